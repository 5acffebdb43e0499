"""A trained model of the library, and its training."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tqdm.auto import tqdm

from ._columns import Floats, Table
from ._library import call, check, ffi, lib, text, warn, written


def new_options() -> Any:
    return ffi.gc(call(lib.nnt_options_create, b""), lib.nnt_options_free)


def pointer(values: Floats) -> Any:
    return ffi.from_buffer("double[]", values)


def _listed(getter: Callable[[Any, int], Any], handle: Any, count: int) -> list[Any]:
    return [getter(handle, i) for i in range(count)]


class Model:
    """It pickles as its file, and any number of threads may use it."""

    def __init__(self, handle: Any) -> None:
        self.handle = ffi.gc(handle, lib.nnt_model_free)
        self.info = lib.nnt_model_describe(handle)
        inputs, targets = (
            _listed(lib.nnt_model_input, handle, self.info.inputs),
            _listed(lib.nnt_model_target, handle, self.info.targets),
        )
        self.inputs, self.targets = [text(c.name) for c in inputs], [text(c.name) for c in targets]
        self.classes = [text(targets[0].categories[k]) for k in range(self.info.classes)]
        self.numeric = not self.info.dated and all(column.kind == lib.NNT_KIND_NUMBER for column in inputs)
        self.width: int = self.info.targets + self.info.classes
        self._idle: list[Any] = []

    @classmethod
    def of_bytes(cls, file: bytes) -> "Model":
        return cls(call(lib.nnt_model_load_memory, file, len(file)))

    def file(self) -> bytes:
        return written(lib.nnt_model_save_memory, self.handle)

    def __reduce__(self) -> tuple[Any, ...]:
        return Model.of_bytes, (self.file(),)

    def labels(self) -> NDArray[Any]:
        """The classes: numbers, if they were in training, and else text."""
        try:
            codes = np.array(self.classes, float)
        except ValueError:
            return np.array(self.classes)
        if [
            lib.nnt_model_class_name(self.handle, code) and text(lib.nnt_model_class_name(self.handle, code))
            for code in codes
        ] != self.classes:
            return np.array(self.classes)
        return codes.astype(int) if np.all(codes == np.round(codes)) else codes

    def summary(self) -> dict[str, Any]:
        return dict(json.loads(written(lib.nnt_summary_json, self.handle)))

    def data(self, table: Table, targets: bool = True) -> Any:
        options = new_options()
        lib.nnt_options_for_load(options).model = self.handle
        if not targets:
            call(lib.nnt_options_set, options, b"target", b"none")
        return table.data(options)

    def _new_runner(self) -> Any:
        return ffi.gc(call(lib.nnt_runner_create, self.handle), lib.nnt_runner_free)

    @staticmethod
    def _pass_on_warnings(runner: Any) -> None:
        index = 0
        while message := lib.nnt_runner_warning(runner, index):
            warn(text(message))
            index += 1

    @contextmanager
    def runner(self, warmup: int = 0, one_step: int = 0) -> Iterator[Any]:
        runner = self._new_runner()
        call(lib.nnt_runner_set_feedback, runner, warmup, one_step)
        yield runner
        self._pass_on_warnings(runner)

    def step(self, row: Floats) -> Floats:
        """One row of a static model, on a runner that is kept for as long as it has nothing to warn of."""
        try:
            runner, error = self._idle.pop()
        except IndexError:
            runner, error = self._new_runner(), ffi.new("nnt_error *")
        result = np.empty((1, self.width))
        if lib.nnt_step(runner, pointer(row), row.size, pointer(result), self.width, error):
            check(error)
        if lib.nnt_runner_warning(runner, 0):
            self._pass_on_warnings(runner)
        else:
            self._idle.append((runner, error))
        return result

    def predict(self, runner: Any, data: Any) -> Floats:
        result = np.empty((lib.nnt_data_describe(data).rows, self.width))
        call(lib.nnt_predict_data, runner, data, pointer(result), self.width)
        return result

    def bounds(self, function: Any, arguments: tuple[Any, ...], rows: int, level: float | None) -> Floats:
        """The low and the high bounds at a level, or else the deviations alone."""
        result = np.empty((1 if level is None else 2, rows, self.info.outputs))
        parts = (
            {"deviation": pointer(result)}
            if level is None
            else {"level": level, "low": pointer(result[0]), "high": pointer(result[1])}
        )
        call(function, *arguments, ffi.new("nnt_intervals *", {"width": self.info.outputs, **parts}))
        return result

    def warn_of_score(self, score: Any, rows: str) -> None:
        sentence, index = ffi.new("char[400]"), 0
        while lib.nnt_score_warning(self.handle, score, index, sentence):
            warn(f"on the {rows} rows {text(sentence)}")
            index += 1


def _follow(future: Any, watch: Any, progress: bool) -> None:
    """Python's own thread stays free for Ctrl-C, and for a bar that shows once a second has passed."""
    if wait([future], 1).done:
        return
    with tqdm(unit="epoch", leave=False, disable=not progress) as bar:
        while not wait([future], 0.2).done:
            now = watch.progress
            bar.total, bar.n = now.epochs, min(now.epoch, now.epochs)
            bar.set_description(f"round {max(now.round, 1)}, loss {now.train_loss:.4g}")


def train(data: Any, options: Any, device: str | None, comm: Any, progress: bool, validation: Any) -> Model:
    settings, watch = lib.nnt_options_for_train(options), ffi.new("binding_watch *")
    settings.validation_data = validation or ffi.NULL
    settings.callback, settings.user = ffi.addressof(lib, "binding_callback"), watch

    def run(*_kept_alive: Any) -> Model:
        try:
            if device not in (None, "cpu"):
                settings.device = call(lib.binding_open_device, str(device).encode())
            if comm is not None:
                settings.group = call(lib.binding_open_group, comm.py2f())
            return Model(call(lib.nnt_fit, data, lib.nnt_options_for_net(options), settings))
        finally:
            lib.binding_close(settings.device, settings.group)

    with ThreadPoolExecutor(1) as pool:
        try:
            future = pool.submit(run, watch, validation)
            _follow(future, watch, progress and (comm is None or comm.rank == 0))
        finally:
            watch.stop = 1
    model = future.result()
    report = model.info.report
    if report.stop == lib.NNT_STOP_CALLBACK:  # on another rank
        raise KeyboardInterrupt
    for line in text(report.warnings).splitlines():
        warn(line)
    model.warn_of_score(report.validation or report.train, "validation" if report.validation else "training")
    return model
