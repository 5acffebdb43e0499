"""The library's options as parameters. `nntrain.options()` says what each does, and None leaves it to the library."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._columns import Table
from ._library import OPTIONS, call, lib

Columns = str | int | Sequence[str | int] | None
Numbers = int | Sequence[int] | str | None

_OF_COLUMNS = {"ignore", "categorical", "each", "increasing", "decreasing", "transform_columns"}
_REPEATED = {"missing", "not_missing"}
_OF_THE_PACKAGE = {"device", "progress"}


@dataclass(kw_only=True, eq=False, repr=False)
class Options:
    effort: str | None = None
    algorithm: str | None = None
    net: str | None = None
    hidden: Numbers = None
    seed: int | None = None
    threads: int | None = None
    members: int | None = None
    epochs: int | None = None
    batch: int | None = None
    patience: int | None = None
    embedding: int | None = None
    streams: int | None = None
    decouple: int | None = None
    work_items: int | None = None
    activation: str | None = None
    output_activation: str | None = None
    init: str | None = None
    loss: str | None = None
    schedule: str | None = None
    scale: str | None = None
    transformation: str | None = None
    split: str | None = None
    keep: str | None = None
    isa: str | None = None
    spread: str | None = None
    device: str | None = None
    time_limit: float | None = None
    validation: float | None = None
    goal: float | None = None
    huber: float | None = None
    density: float | None = None
    rate: float | None = None
    momentum: float | None = None
    weight_decay: float | None = None
    noise_decay: float | None = None
    damping: float | None = None
    damping_up: float | None = None
    damping_down: float | None = None
    damping_max: float | None = None
    min_gradient: float | None = None
    p0: float | None = None
    r: float | None = None
    q: float | None = None
    q_end: float | None = None
    device_memory: float | None = None
    decay: float | str | None = None
    linear_link: bool | None = None
    tune: bool | None = None
    tf32: bool | None = None
    bias: bool | Sequence[bool] | None = None
    init_range: Sequence[float] | None = None
    ignore: Columns = None
    categorical: Columns = None
    transform_columns: Columns = None
    missing: float | str | Sequence[float | str] | None = None
    not_missing: float | str | Sequence[float | str] | None = None
    progress: bool | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class TableOptions(Options):
    each: Columns = None
    increasing: Columns = None
    decreasing: Columns = None
    bins: int | None = None
    relevance: bool | None = None
    bank: bool | None = None
    quantile: float | None = None
    class_weight: str | dict[Any, float] | None = None


@dataclass(kw_only=True, eq=False, repr=False)
class DynamicOptions(Options):
    input_delays: Numbers = None
    output_delays: Numbers = None
    states: int | None = None
    difference: int | None = None
    warmup: int | None = None
    window: int | None = None
    one_step: bool | None = None


def _spelt(value: Any) -> str:
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    return str(value) if np.ndim(value) == 0 else ",".join(map(_spelt, value)) or "none"


def apply(parameters: dict[str, Any], options: Any, table: Table) -> None:
    for name, value in parameters.items():
        if value is None or name in _OF_THE_PACKAGE or (name in _OF_COLUMNS and not np.size(value)):
            continue
        if name == "class_weight" and isinstance(value, dict):
            continue  # it is in the rows' weights
        if name in _OF_COLUMNS:
            value = table.listing(value)
        for item in value if name in _REPEATED and np.ndim(value) else [value]:
            call(lib.nnt_options_set, options, OPTIONS[name]["name"].encode(), _spelt(item).encode())
