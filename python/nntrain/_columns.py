"""Arrays and data frames as the library's columns."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from ._library import call, ffi, lib, text, warn

Floats = NDArray[np.float64]


@dataclass
class Column:
    name: str
    values: Floats
    kind: int = lib.NNT_KIND_NUMBER
    categories: Sequence[str] = ()


def _words(name: str, cells: Iterable[Any]) -> Column:
    indices: dict[str, int] = {}
    codes = [indices.setdefault("" if cell is None else str(cell), len(indices)) for cell in cells]
    return Column(name, np.array(codes, float), lib.NNT_KIND_CATEGORY, list(indices))


def _from_array(name: str, values: NDArray[Any]) -> Column:
    if values.dtype.kind == "M":
        seconds = (values.astype("datetime64[us]") - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        return Column(name, seconds, lib.NNT_KIND_DATE)
    if values.dtype.kind == "m":
        return Column(name, values / np.timedelta64(1, "s"))
    if values.dtype.kind == "c":
        raise ValueError(f"Complex data not supported, in {name!r}")
    if values.dtype.kind == "S":
        values = values.astype(str)
    if values.dtype.kind not in "OUT":
        return Column(name, np.asarray(values, float))
    cells = [None if isinstance(cell, float) and np.isnan(cell) else cell for cell in values.tolist()]
    present = [cell for cell in cells if cell is not None]
    if present and all(hasattr(cell, "toordinal") for cell in present):
        return _from_array(name, np.array(cells, "datetime64[us]"))
    if present and isinstance(present[0], str) and re.match(r"\d{4}-\d\d", present[0]):
        with suppress(ValueError):
            return _from_array(name, np.array(cells, "datetime64[us]"))
    if all(hasattr(cell, "__float__") and not isinstance(cell, str) for cell in present):
        return Column(name, np.array(cells, float))
    return _words(name, cells)


def _from_series(name: str, series: nw.Series[Any], is_input: bool) -> Column:
    if isinstance(series.dtype, nw.Datetime) and series.dtype.time_zone:
        series = series.dt.replace_time_zone(None)
    missing = series.is_null().to_numpy()
    if series.dtype.is_temporal() or not missing.any():
        values = series.to_numpy()
    else:
        values = np.full(len(series), None if not series.dtype.is_numeric() else np.nan)
        values[~missing] = series.drop_nulls().to_numpy()
    if is_input and any(isinstance(cell, bool) for cell in values[~missing][:1].tolist()):
        return _words(name, values.tolist())  # as in a file
    if series.dtype in (nw.Categorical, nw.Enum):
        return _words(
            name, [int(cell) if isinstance(cell, float) and cell.is_integer() else cell for cell in values.tolist()]
        )
    return _from_array(name, values)


def is_frame(table: Any) -> bool:
    return nw.dependencies.is_into_dataframe(table) and all(isinstance(name, str) for name in _names(table))


def _names(frame: Any) -> list[Any]:
    return list(nw.from_native(frame, eager_only=True).columns)


def as_table(table: Any, **checks: Any) -> Any:
    """A frame as it is, and anything else as an array."""
    if nw.dependencies.is_into_dataframe(table) or nw.dependencies.is_into_series(table):
        return table
    if np.ma.is_masked(table):
        table = table.astype(float if table.dtype.kind in "biuf" else object).filled(np.nan)
    if isinstance(table, list | tuple) and np.asarray(table).dtype.kind == "U":
        table = np.array(table, object)  # or its numbers would become text too
    return check_array(table, dtype=None, ensure_all_finite=False, **checks)


def columns_of(table: Any, stem: str, names: Sequence[str] = ()) -> list[Column]:
    """Columns without names of their own take the given ones, or else the stem and a number.

    Named ones that include all the given names come in that order."""
    table = as_table(table, ensure_2d=False, input_name=stem)
    parts: list[Any]
    if isinstance(table, np.ndarray):
        parts = list(table.reshape(len(table), -1).T)
    elif nw.dependencies.is_into_series(table):
        parts = [nw.from_native(table, series_only=True)]
    else:
        parts = list(nw.from_native(table, eager_only=True).iter_columns())
    numbered = [f"{stem}{i}" for i in range(len(parts))]
    if is_frame(table) or (
        len(parts) == 1 and not names and isinstance(getattr(parts[0], "name", None), str) and parts[0].name
    ):
        if set(names) <= {part.name for part in parts}:
            parts.sort(key=lambda part: list(names).index(part.name) if part.name in names else len(names))
        names = [part.name for part in parts]
    elif set(names) < set(numbered) and list(names) != numbered[: len(names)]:
        names = numbered  # the model left some out
    elif names and len(names) != len(parts):
        raise ValueError(f"{stem} has {len(parts)} columns, but the model takes {len(names)}: {', '.join(names)}")
    names = names or ([stem] if len(parts) == 1 and stem != "x" else numbered)
    return [
        _from_array(name, part) if isinstance(part, np.ndarray) else _from_series(name, part, stem in ("x", "u"))
        for name, part in zip(names, parts, strict=True)
    ]


def index_dates(table: Any) -> list[Column]:
    """The dates in a pandas index, if it has any."""
    index = getattr(table, "index", None)
    if hasattr(index, "freq") and hasattr(index, "to_timestamp"):
        index = index.to_timestamp()  # type: ignore[union-attr]
    return columns_of(index.to_series(name="date"), "date") if hasattr(index, "tz") else []  # type: ignore[union-attr]


class Table:
    """Columns on their way to a data set, with the options that give them their roles."""

    def __init__(self) -> None:
        self.columns: list[Column] = []
        self.roles: dict[str, list[int]] = {}

    def add(self, columns: Iterable[Column], role: str | None = None) -> "Table":
        taken = {column.name for column in self.columns}
        for column in columns:
            if self.columns and len(column.values) != len(self.columns[0].values):
                first = self.columns[0]
                raise ValueError(
                    f"inconsistent numbers of samples: {column.name!r} has {len(column.values)}, and {first.name!r} has {len(first.values)}"
                )
            while column.name in taken:
                column.name += "_"
            taken.add(column.name)
            if role:
                self.roles.setdefault(role, []).append(len(self.columns))
            self.columns.append(column)
        return self

    def add_optional(self, role: str, stem: str, values: Any, order: Sequence[str] = ()) -> "Table":
        if values is None:
            return self
        columns = columns_of(values, stem, order if is_frame(values) else ())
        for column in columns if role != "gradients" else ():
            column.name = stem
        return self.add(columns, role)

    def rows(self, chosen: Any) -> "Table":
        part = Table()
        part.columns, part.roles = (
            [replace(column, values=column.values[chosen]) for column in self.columns],
            self.roles,
        )
        return part

    def listing(self, chosen: Any) -> str:
        """A list of columns for an option, from names or from places counted from 0. The library counts from 1."""
        names = [column.name for column in self.columns]
        items = [chosen] if np.ndim(chosen) == 0 else chosen
        for item in items:
            if not isinstance(item, str) and not 0 <= item < len(names):
                raise ValueError(f"there is no column {item}; they count from 0")
        return ",".join(
            item if isinstance(item, str) else names[item] if str(item + 1) in names else str(item + 1)
            for item in items
        )

    def data(self, options: Any) -> Any:
        for role, places in self.roles.items():
            call(lib.nnt_options_set, options, role.encode(), self.listing(places).encode())
        arrays, kept = ffi.new("nnt_array[]", len(self.columns)), []
        for array, column in zip(arrays, self.columns, strict=True):
            values = (
                column.values if column.values.strides[0] > 0 and column.values.flags.aligned else column.values.copy()
            )
            names = [ffi.new("char[]", name.encode(errors="replace")) for name in (column.name, *column.categories)]
            pointers = ffi.new("char *[]", names[1:])
            kept.append((values, names, pointers))
            array.name, array.kind, array.categories, array.category_count = (
                names[0],
                column.kind,
                pointers,
                len(pointers),
            )
            array.values, array.stride = ffi.cast("double *", values.ctypes.data), values.strides[0] // 8
        rows = len(self.columns[0].values) if self.columns else 0
        data = ffi.gc(
            call(lib.nnt_data_from_columns, rows, arrays, len(arrays), lib.nnt_options_for_load(options)),
            lib.nnt_data_free,
        )
        info = lib.nnt_data_describe(data)
        for i in range(info.note_count):
            if "holds dates" not in (note := text(info.notes[i])):  # they still give the rows their time
                warn(note)
        return data
