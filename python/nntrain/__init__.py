"""Fast, accurate small neural networks for surrogates, tables, plants and forecasts."""

from ._dynamic import Forecast, Forecaster, Linearization, Plant
from ._library import NntrainWarning, options, version
from ._loading import load
from ._tables import Classifier, Regressor

__version__ = version
__all__ = [
    "Classifier",
    "Forecast",
    "Forecaster",
    "Linearization",
    "NntrainWarning",
    "Plant",
    "Regressor",
    "load",
    "options",
]
