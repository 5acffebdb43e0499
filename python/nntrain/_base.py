"""What all estimators share: training, files and the report's page."""

import html
import json
import os
import sys
from pathlib import Path
from typing import Any

from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from . import _options
from ._columns import Floats, Table
from ._library import call, ffi, lib, written
from ._model import Model, new_options, train

FilePath = str | os.PathLike[str]
_ROWS_IN_A_NOTEBOOK = 20000


class Estimator(BaseEstimator):
    summary_: dict[str, Any]
    _model: Model
    _flat: bool  # one target, given as a vector

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    @property
    def _fitted(self) -> Model:
        check_is_fitted(self)
        return self._model

    def _adopt(self, model: Model) -> None:
        self._model, self.summary_, self._flat = model, model.summary(), len(model.targets) == 1

    def _train(self, table: Table, validation: Table | None, comm: Any, **defaults: Any) -> None:
        for name in ("_model", "_shown"):
            self.__dict__.pop(name, None)
        given = {name: value for name, value in self.get_params(deep=False).items() if value is not None}
        options = new_options()
        _options.apply(defaults | given, options, table)
        data, held = table.data(options), None
        if validation:
            own = new_options()
            _options.apply(defaults | given, own, validation)
            held = validation.data(own)
        watched = bool(sys.stderr and sys.stderr.isatty()) or "ipykernel" in sys.modules
        self._adopt(train(data, options, given.get("device"), comm, given.get("progress", watched), held))
        rows = lib.nnt_data_describe(data).rows
        if rows > _ROWS_IN_A_NOTEBOOK:
            step = 1 if self._model.info.longest_delay else rows // _ROWS_IN_A_NOTEBOOK
            chosen = list(range(0, step * _ROWS_IN_A_NOTEBOOK, step))
            data = ffi.gc(call(lib.nnt_data_subset, data, chosen, len(chosen)), lib.nnt_data_free)
        self._shown = data

    def _shaped(self, values: Floats) -> Floats:
        return values[..., 0] if self._flat else values

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "_shown"}

    def save(self, path: FilePath) -> None:
        """Writes a model file, which `nntrain.load`, the command line and C all read."""
        call(lib.nnt_model_save, self._fitted.handle, os.fsencode(path))

    def export(
        self,
        path: FilePath,
        *,
        name: str | None = None,
        floats: bool = False,
        level: float = 0,
        deviation: bool = False,
    ) -> None:
        """Writes C, ONNX or JSON, by the path's extension. With a level, C and ONNX also give intervals."""
        stem = ffi.new("char[]", name.encode()) if name else ffi.NULL
        options = ffi.new(
            "nnt_export_options *", {"name": stem, "floats": floats, "level": level, "deviation": deviation}
        )
        call(lib.nnt_model_export, self._fitted.handle, os.fsencode(path), options)

    def _evaluate(self, table: Table, warmup: int = 0, one_step: int = 0) -> dict[str, Any]:
        model = self._fitted
        with model.runner(warmup, one_step) as runner:
            score = ffi.gc(call(lib.nnt_evaluate, runner, model.data(table)), lib.nnt_score_free)
        model.warn_of_score(score, "given")
        return dict(json.loads(written(lib.nnt_score_json, model.handle, score)))

    def _page(self, data: Any, rows: bytes, path: FilePath | None = None) -> str:
        label = ffi.new("char[]", rows)
        with self._fitted.runner() as runner:
            page = written(
                lib.nnt_page_save_memory, runner, data, after=(ffi.new("nnt_page_options *", {"rows_label": label}),)
            )
        if path is not None:
            Path(path).write_bytes(page)
        return page.decode()

    def _repr_html_inner(self) -> str:
        if "_shown" not in vars(self):
            return str(super()._repr_html_inner())
        page = html.escape(self._page(self._shown, b"training rows"))
        return f'<iframe sandbox srcdoc="{page}" style="width:100%;height:640px;border:0"></iframe>'

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return {"text/plain": repr(self), "text/html": self._repr_html_inner()}
