"""The records that bench.h defines: printing them, and reading them into tables."""

import math
import os
import statistics
from collections.abc import Iterable
from dataclasses import dataclass, field


def full_or_quick(full: int, quick: int) -> int:
    return quick if os.environ.get("BENCH_QUICK") else full


def begin_table(name: str, heading: str) -> None:
    print("table", name, heading, sep="\t")


def begin_row(label: str) -> None:
    print("row", label, sep="\t")


def put_figures(column: str, unit: str, values: Iterable[float]) -> None:
    print("figures", column, unit, *values, sep="\t")


def put_ratio(column: str, over: str, under: str) -> None:
    print("ratio", column, over, under, sep="\t")


def put_text(column: str, words: str) -> None:
    print("text", column, words, sep="\t")


@dataclass
class Figures:
    unit: str
    values: list[float]

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def middle(self) -> tuple[float, float]:
        """The quartiles, or the whole range of under five repeats. Either is one of the values."""
        ordered = sorted(self.values)
        beyond = (len(ordered) - 1) // 4
        return ordered[beyond], ordered[-1 - beyond]

    def over(self, under: "Figures") -> "Figures":
        """Repeats are paired, where both have as many."""
        divisors = under.values if len(under.values) == len(self.values) else [under.median] * len(self.values)
        ratios = [a / b if b else math.inf for a, b in zip(self.values, divisors, strict=True)]
        return Figures("x", [ratio for ratio in ratios if not math.isnan(ratio)] or [math.nan])


Row = dict[str, Figures | str]


@dataclass
class Table:
    heading: str
    rows: dict[str, Row] = field(default_factory=dict)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(column for row in self.rows.values() for column in row))


@dataclass
class Results:
    """One run of one benchmark. bench/run.py adds the records `command`, `machine`, `missing` and `failed`."""

    tables: dict[str, Table] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    command: str = ""
    machine: str = ""
    failed: bool = False


def read(text: str) -> Results:
    """Passes over other lines, such as make's."""
    results, table = Results(), Table("")
    row: Row = {}
    for line in text.splitlines():
        match line.split("\t"):
            case ["table", name, heading]:
                table = results.tables.setdefault(name, Table(heading))
            case ["row", label]:
                row = table.rows.setdefault(label, {})
            case ["figures", column, unit, *values] if values:
                earlier = row.get(column)
                repeats = earlier.values if isinstance(earlier, Figures) else []
                row[column] = Figures(unit, repeats + [float(value) for value in values])
            case ["ratio", column, over, under]:
                above, below = row.get(over), row.get(under)
                if isinstance(above, Figures) and isinstance(below, Figures):
                    row[column] = above.over(below)
            case ["text", column, words]:
                row[column] = words
            case ["version", peer, words]:
                results.versions[peer] = words
            case ["missing", words]:
                results.missing.append(words)
            case ["command", words]:
                results.command = words
            case ["machine", words]:
                results.machine = words
            case ["failed"]:
                results.failed = True
    return results
