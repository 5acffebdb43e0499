"""Estimators whose rows are time steps."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from ._base import Estimator, FilePath
from ._columns import Column, Floats, Table, columns_of, index_dates
from ._library import call, ffi, lib, text, warn
from ._model import pointer
from ._options import DynamicOptions

_NONE = -1  # NNT_OFF


@dataclass(frozen=True)
class Linearization:
    """x(t + 1) = A x(t) + B u(t) and y(t) = C x(t) + D u(t), about `input` and `output`. Try `control.ss(*it)`."""

    A: Floats
    B: Floats
    C: Floats
    D: Floats
    dt: float | bool  # True where the time step is not known
    gain: Floats  # the steady one; NaN where the plant integrates
    input: Floats
    output: Floats

    def __iter__(self) -> Iterator[Any]:
        return iter((self.A, self.B, self.C, self.D, self.dt))


@dataclass(frozen=True)
class Forecast:
    """It has a row for each step, of one series after another. As an array it is its values."""

    values: Floats
    low: Floats | None
    high: Floats | None
    dates: NDArray[np.datetime64] | None
    records: NDArray[Any] | None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype)


class DynamicEstimator(DynamicOptions, Estimator):
    def _table(self, X: Any, y: Any, records: Any = None) -> Table:
        """Dates are a column of X or of y, or a pandas index."""
        inputs, targets = (self._model.inputs, self._model.targets) if "_model" in vars(self) else ((), ())
        table = Table().add([] if X is None else columns_of(X, "u", inputs))
        for column in [] if y is None else columns_of(y, "y", targets):
            table.add([column], None if column.kind == lib.NNT_KIND_DATE else "target")
        if all(column.kind != lib.NNT_KIND_DATE for column in table.columns):
            table.add(index_dates(X) or index_dates(y))
        return table.add_optional("sequence", "records", records)

    def _known(self, X: Any, y: Any, records: Any = None) -> Table:
        check_is_fitted(self)
        return self._table(X, y, records)

    def _fit(
        self, X: Any, y: Any, records: Any, sample_weight: Any, validation_data: tuple[Any, Any] | None, comm: Any
    ) -> None:
        self.__dict__.pop("_model", None)
        table = self._table(X, y, records).add_optional("weight", "sample_weight", sample_weight)
        validation = None if validation_data is None else self._table(*validation_data)
        self._train(table, validation, comm, task="regress", net="dynamic")
        self._flat &= np.asarray(y).ndim == 1 or hasattr(y, "columns")

    def _forecast(self, history: Table, future: Table | None, steps: int, level: float | None) -> Forecast:
        model = self._fitted
        past = ffi.gc(call(lib.nnt_data_sort, model.data(history)), lib.nnt_data_free)
        coming = model.data(future, targets=False) if future else ffi.NULL
        values, bounds = np.empty((steps, model.width)), [None, None]
        with model.runner() as runner:
            call(lib.nnt_forecast, runner, past, coming, steps, pointer(values), model.width)
        if level is not None:
            with model.runner() as runner:
                bounds = list(
                    self._shaped(model.bounds(lib.nnt_forecast_intervals, (runner, past, coming, steps), steps, level))
                )
        date, first = ffi.new("char[32]"), lib.nnt_data_describe(past).rows
        if coming and lib.nnt_data_date(coming, 0, date):
            planned, timed = text(date), ffi.gc(call(lib.nnt_data_sort, coming), lib.nnt_data_free)
            if lib.nnt_data_date(past, first, date) and np.datetime64(planned) != np.datetime64(text(date)):
                warn(f"the future starts at {planned}, but the step after the history is {text(date)}")
            past, first = timed, 0
        dates = [text(date) for step in range(steps) if lib.nnt_data_date(past, first + step, date)]
        return Forecast(
            self._shaped(values), bounds[0], bounds[1], np.array(dates, "datetime64") if dates else None, None
        )


class Plant(DynamicEstimator):
    """A model of outputs y that follow the past of inputs u. By default it finds its own structure."""

    def fit(
        self,
        u: Any,
        y: Any,
        *,
        records: Any = None,
        sample_weight: Any = None,
        validation_data: tuple[Any, Any] | None = None,
        comm: Any = None,
    ) -> "Plant":
        """`records` has a label for each row, and tells separate experiments apart."""
        self._fit(u, y, records, sample_weight, validation_data, comm)
        return self

    def simulate(self, u: Any, start: Any = None, *, level: float | None = None) -> Any:
        """A free run, from rest or after the measured outputs `start` of the first rows. A level adds its low and high bounds."""
        model, table = self._fitted, self._table(u, None)
        measured = [] if start is None else columns_of(start, "start", model.targets)
        rows, warmup = len(table.columns[0].values), len(measured[0].values) if measured else _NONE
        if warmup > rows:
            raise ValueError(f"start has {warmup} rows, but u has only {rows}")
        padded = [Column(c.name, np.pad(c.values, (0, rows - warmup), constant_values=np.nan)) for c in measured]
        data = model.data(table.add(padded, "target"), targets=bool(measured))
        with model.runner(warmup) as runner:
            values = self._shaped(model.predict(runner, data))
            if level is None:
                return values
            return values, *self._shaped(model.bounds(lib.nnt_predict_intervals_data, (runner, data), rows, level))

    def forecast(self, u: Any, y: Any, future: Any, *, level: float | None = None) -> Forecast:
        """Follows the record u and y to its end, and then runs free on the future inputs."""
        coming = self._known(future, None)
        return self._forecast(self._table(u, y), coming, len(coming.columns[0].values), level)

    def linearize(self, u: Any, y: Any) -> Linearization:
        """At the state where the record ends, and at its last inputs."""
        model = self._fitted
        with model.runner() as runner:
            found = ffi.gc(call(lib.nnt_linearize, runner, model.data(self._table(u, y))), lib.nnt_linearization_free)
        n, m, p = found.states, found.inputs, found.outputs
        shapes = {"a": (n, n), "b": (n, m), "c": (p, n), "d": (p, m), "gain": (p, m), "input": (m,), "output": (p,)}
        a, b, c, d, *rest = (
            np.reshape(ffi.unpack(getattr(found, name), int(np.prod(shape))), shape) for name, shape in shapes.items()
        )
        return Linearization(a, b, c, d, model.info.time_step or True, *rest)

    def evaluate(self, u: Any, y: Any, *, records: Any = None, warmup: int = 0) -> dict[str, Any]:
        """The scores of a free run, and of one step ahead. By default the warm-up is the model's own."""
        return self._evaluate(self._known(u, y, records), warmup)

    def report(self, u: Any, y: Any, path: FilePath | None = None) -> str:
        """The page of charts for this record, as HTML."""
        return self._page(self._fitted.data(self._table(u, y)), b"given rows", path)


class Forecaster(DynamicEstimator):
    """Forecasts series from their own past, and from any inputs X whose future is known."""

    def fit(self, y: Any, X: Any = None, *, records: Any = None, comm: Any = None) -> "Forecaster":
        """`records` has a label for each row, and tells apart many series that are to share the model."""
        self._fit(X, y, records, None, None, comm)
        self._history = self._table(X, y), None if records is None else np.array(records)
        for column in self._history[0].columns:
            column.values = column.values.copy()
        return self

    def forecast(
        self,
        steps: int,
        *,
        level: float | None = None,
        history: Any = None,
        X: Any = None,
        records: Any = None,
        future: Any = None,
        future_records: Any = None,
    ) -> Forecast:
        """Continues each training series, or else those of `history`, X and `records`. A level adds bands.

        A model with inputs needs their `future`. Of many series, `future_records` says whose each of its rows is.
        """
        check_is_fitted(self)
        coming = None if future is None else self._known(future, None)
        if history is None and "_history" not in vars(self):
            raise ValueError("a model from a file has no series of its own; give the history")
        past, labels = (
            self._history
            if history is None
            else (self._table(X, history), None if records is None else np.asarray(records))
        )
        if labels is None:
            return self._forecast(past, coming, steps, level)
        owners = np.asarray(future_records)
        if labels.shape != past.columns[0].values.shape or (coming and owners.shape != coming.columns[0].values.shape):
            raise ValueError("records and future_records each need a label for every row")
        names = np.unique(labels)
        parts = [
            self._forecast(past.rows(labels == name), coming and coming.rows(owners == name), steps, level)
            for name in names
        ]
        values, low, high, dates = (
            None if getattr(parts[0], name) is None else np.concatenate([getattr(part, name) for part in parts])
            for name in ("values", "low", "high", "dates")
        )
        return Forecast(np.asarray(values), low, high, dates, np.repeat(names, steps))

    def evaluate(self, y: Any, X: Any = None, *, records: Any = None) -> dict[str, Any]:
        """The scores one step ahead, beside those of the last value and the last season."""
        return self._evaluate(self._known(X, y, records), 0, 1)
