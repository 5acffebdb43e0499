"""Opens a model file as the estimator that suits it."""

import os

from ._base import FilePath
from ._dynamic import Forecaster, Plant
from ._library import call, lib
from ._model import Model
from ._tables import Classifier, Regressor


def load(path: FilePath) -> Regressor | Classifier | Plant | Forecaster:
    """The file may come from any front end, or be a FANN net. A frame's columns are then found by name."""
    model = Model(call(lib.nnt_model_load, os.fsencode(path)))
    if model.info.longest_delay and model.classes:
        raise ValueError("a model of a sequence of symbols is for the command line and for C")
    estimator: Regressor | Classifier | Plant | Forecaster
    if model.info.longest_delay:
        estimator = Plant() if model.inputs else Forecaster()
    else:
        estimator = Classifier() if model.classes else Regressor()
    estimator._adopt(model)
    return estimator
