"""The rows and names that cases.c wrote, and how far an export is from them."""

import codecs
from dataclasses import dataclass
from pathlib import Path

import numpy as np


def as_latin_1(error):
    return chr(error.object[error.start]), error.start + 1


codecs.register_error("latin", as_latin_1)


@dataclass
class Rows:
    inputs: np.ndarray
    measured: np.ndarray
    outputs: np.ndarray
    classes: np.ndarray


def read_rows(name):
    numbers = [float(word) for word in Path(f"{name}.rows").read_text().split()]
    count, *widths = (int(n) for n in numbers[:4])
    return Rows(*np.split(np.reshape(numbers[4:], (count, -1)), np.cumsum(widths), axis=1))


def check_outputs(name, got, want):
    """A float may miss by its own rounding as well."""
    assert got.shape == want.shape, name
    assert np.array_equal(np.isnan(got), np.isnan(want)), name
    slack = np.abs(want) * np.finfo(got.dtype).eps / 2
    spread = np.nanstd(want, axis=0)
    miss = np.nanmax((np.abs(got - want) - slack) / np.where(spread > 0, spread, 1), initial=0)
    print(f"{name:24} {miss:.1e}")
    assert miss <= 1e-5, name


def check_names(name, inputs, targets):
    """A byte that is not UTF-8 is taken for Latin-1."""
    got = targets[0].get("categories") or [target["name"] for target in targets]
    got = got + [column["name"] for column in inputs]
    got = got + [category for column in inputs for category in column.get("categories", [])]
    assert got == Path(f"{name}.names").read_bytes().decode("utf-8", "latin").split("\0")[:-1], name
