"""Estimators for tables, as scikit-learn has them."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, column_or_1d, compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data

from ._base import Estimator, FilePath
from ._columns import Column, Floats, Table, as_table, columns_of, is_frame
from ._library import call, lib
from ._model import Model, pointer
from ._options import TableOptions


class TableEstimator(TableOptions, Estimator):
    _task: str
    _names: list[str]  # of the columns of X
    _takes_rows: bool  # an array's row can go to the model as it is

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self._names, self._takes_rows = model.inputs, False

    def _targets(self, y: Any, names: Sequence[str] = ()) -> list[Column]:
        return columns_of(y, "y", names)

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        groups: Any = None,
        gradients: Any = None,
        validation_data: tuple[Any, Any] | None = None,
        comm: Any = None,
    ) -> Self:
        """X is an array or a frame, with text, categories, dates and gaps as they are.

        Rows of one group are held out together. The gradients have a column for each numeric input, for each target in
        turn. With an mpi4py communicator, all ranks call this together, each with all the rows or with its own.
        """
        X = as_table(X, estimator=self)
        validate_data(self, X, y, skip_check_array=True)
        table = Table().add(columns_of(X, "x"))
        names = [column.name for column in table.columns]
        targets = self._targets(y)
        table.add(targets, "target")
        if sample_weight is not None:
            sample_weight = _check_sample_weight(sample_weight, table.columns[0].values)
        if np.ndim(gradients) == 3:
            gradients = np.reshape(gradients, (len(gradients), -1))
        table.add_optional("weight", "sample_weight", sample_weight).add_optional("group", "groups", groups)
        table.add_optional("gradients", "gradient", gradients, names)
        validation = None
        if validation_data is not None:
            validation = (
                Table()
                .add(columns_of(validation_data[0], "x", names))
                .add(self._targets(validation_data[1], [c.name for c in targets]), "target")
            )
        self._train(table, validation, comm, task=self._task)
        self._names, self._flat = names, np.asarray(y).ndim == 1
        plain = self._model.numeric and self.missing is None and not hasattr(self, "feature_names_in_")
        self._takes_rows = plain and names == self._model.inputs
        return self

    def _table(self, X: Any, y: Any = None) -> Table:
        model = self._fitted
        X = as_table(X, estimator=self)
        if hasattr(self, "n_features_in_"):
            validate_data(self, X, reset=False, skip_check_array=True)
        table = Table().add(columns_of(X, "x", self._names))
        for column, name in zip(table.columns, self._names, strict=False):
            column.name = name if hasattr(self, "n_features_in_") else column.name
        return table if y is None else table.add(self._targets(y, model.targets), "target")

    def _inputs(self, X: Any) -> Any:
        return self._fitted.data(self._table(X), targets=False)

    def _predict(self, X: Any) -> Floats:
        own = vars(self)
        if (
            type(X) is np.ndarray
            and "_model" in own
            and self._takes_rows
            and X.shape == (1, len(self._names))
            and X.dtype.kind == "f"
        ):
            return self._model.step(np.ascontiguousarray(X, float))
        data = self._inputs(X)
        with self._model.runner() as runner:
            return self._model.predict(runner, data)

    def _bounds(self, X: Any, level: float | None) -> Floats:
        data = self._inputs(X)
        with self._model.runner() as runner:
            return self._model.bounds(
                lib.nnt_predict_intervals_data, (runner, data), lib.nnt_data_describe(data).rows, level
            )

    def _by_feature(self, values: Floats, X: Any) -> Floats:
        """From the model's inputs to the columns of X, with 0 for those that it left out."""
        own = hasattr(self, "n_features_in_")
        names = self._names if own else [c.name for c in columns_of(X, "x", () if is_frame(X) else self._names)]
        places = {name: i for i, name in enumerate(names)}
        result = np.zeros((*values.shape[:-1], len(names)))
        result[..., [places[name] for name in self._model.inputs]] = values
        return result

    def jacobian(self, X: Any) -> Floats:
        """For each row and output, the derivative by each column of X. One target has no axis of its own."""
        data, info = self._inputs(X), self._model.info
        result = np.empty((lib.nnt_data_describe(data).rows, info.outputs, info.inputs))
        with self._model.runner() as runner:
            call(lib.nnt_jacobian_data, runner, data, pointer(result), info.outputs * info.inputs)
        return self._by_feature(result[:, 0] if self._flat and not info.classes else result, X)

    def importances(self, X: Any) -> Floats:
        """For each column, the share of the predictions' variance over these rows that depends on it."""
        data = self._inputs(X)
        result = np.empty(self._model.info.inputs)
        with self._model.runner() as runner:
            call(lib.nnt_importance, runner, data, pointer(result), len(result))
        return self._by_feature(result, X)

    def calibrate(self, X: Any, y: Any) -> Self:
        """Takes the intervals from these rows, which training did not see."""
        model = Model.of_bytes(self._fitted.file())
        call(lib.nnt_model_calibrate, model.handle, model.data(self._table(X, y)), 0)
        self._model, self.summary_ = model, model.summary()
        return self

    def evaluate(self, X: Any, y: Any) -> dict[str, Any]:
        """The library's scores, beside those of a baseline."""
        return self._evaluate(self._table(X, y))

    def report(self, X: Any, y: Any, path: FilePath | None = None) -> str:
        """The page of charts for these rows, as HTML."""
        return self._page(self._fitted.data(self._table(X, y)), b"given rows", path)


class Regressor(RegressorMixin, TableEstimator):
    """Predicts one or several numbers. Its parameters are the library's options, and by default it searches."""

    _task = "regress"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def predict(self, X: Any, return_std: bool = False) -> Any:
        """With `return_std`, also the standard deviation of each prediction's error, noise included."""
        values = self._predict(X)
        return (self._shaped(values), self._shaped(self._bounds(X, None)[0])) if return_std else self._shaped(values)

    def predict_interval(self, X: Any, level: float = 0.9) -> tuple[Floats, Floats]:
        """The low and the high bounds, between which this share of the true values lies."""
        bounds = self._bounds(X, level)
        return self._shaped(bounds[0]), self._shaped(bounds[1])


class Classifier(ClassifierMixin, TableEstimator):
    """Predicts classes and their probabilities. Its parameters are the library's options, and by default it searches."""

    _task = "classify"
    classes_: NDArray[Any]

    def _targets(self, y: Any, names: Sequence[str] = ()) -> list[Column]:
        labels = column_or_1d(y, warn=True)
        try:
            check_classification_targets(labels)
        except TypeError as mixed:
            raise ValueError("y has missing classes, or mixes text with numbers") from mixed
        name = getattr(y, "name", None)
        names = names or ([name] if isinstance(name, str) and name else [])
        return columns_of(labels.astype(str) if labels.dtype == bool else labels, "y", names)

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.classes_, self._places = model.labels(), list(range(len(model.classes)))

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **more: Any) -> "Classifier":
        """As for `Regressor.fit`."""
        if isinstance(self.class_weight, dict):
            sample_weight = compute_sample_weight(self.class_weight, y) * (
                1 if sample_weight is None else np.asarray(sample_weight)
            )
        super().fit(X, y, sample_weight, **more)
        known, self.classes_ = self.classes_, np.unique(np.asarray(y))
        worded = isinstance(self.classes_[0], str | np.bool_)
        labels = (self.classes_.astype(str) if worded else self.classes_).tolist()
        self._places = [labels.index(label) for label in (self._model.classes if worded else known)]
        return self

    def _by_class(self, values: Floats) -> Floats:
        """A class whose rows all weigh nothing is not in the model."""
        result = np.zeros((len(values), len(self.classes_)))
        result[:, self._places] = values
        return result

    def predict_proba(self, X: Any) -> Floats:
        return self._by_class(self._predict(X)[:, 1:])

    def predict(self, X: Any) -> NDArray[Any]:
        chances = self.predict_proba(X)
        if np.isnan(chances).any():
            raise ValueError(f"row {np.isnan(chances).any(axis=1).argmax()} has no input at all, and so no class")
        return np.asarray(self.classes_[chances.argmax(axis=1)])

    def predict_set(self, X: Any, level: float = 0.9) -> NDArray[np.bool_]:
        """For each row and class, whether it is in the set that holds this share of the true classes."""
        return self._by_class(self._bounds(X, level)[1]) > 0
