"""Results as Markdown and as CSV."""

import csv
import math
from collections.abc import Callable
from pathlib import Path

from records import Figures, Results, Table

SECONDS = [(1.0, " s"), (1e-3, " ms"), (1e-6, " us"), (1e-9, " ns")]


def number(value: float) -> str:
    """Three digits, and no exponent."""
    if not math.isfinite(value) or value == round(value):
        return f"{value:.0f}"
    return f"{value:.{max(0, 2 - math.floor(math.log10(abs(value))))}f}"


def with_range(
    median: float,
    low: float,
    high: float,
    suffix: str,
    show: Callable[[float], str] = number,
) -> str:
    return show(median) + suffix + (f" ({show(low)} to {show(high)})" if show(low) != show(high) else "")


def cell(figures: Figures | str) -> str:
    """The median. A bare number then has its whole range, a percentage its middle, and the rest half of that."""
    if isinstance(figures, str):
        return figures
    median, (low, high), unit = figures.median, figures.middle, figures.unit
    if unit == "":
        return with_range(median, min(figures.values), max(figures.values), "")
    if unit == "%":
        return with_range(median, low, high, "%", lambda value: f"{value:.1f}".removesuffix(".0"))
    scale, suffix = 1.0, unit if unit == "x" else f" {unit}"
    if unit == "s":
        scale, suffix = next((pair for pair in SECONDS if abs(median) >= pair[0]), SECONDS[0])
    if len(figures.values) == 1 or not high - low < abs(median):
        return with_range(median / scale, low / scale, high / scale, suffix)
    return f"{number(median / scale)}{suffix} ±{50 * (high - low) / abs(median):.0f}%"


def markdown(table: Table) -> str:
    lines = [[table.heading, *table.columns]]
    lines += [[label, *(cell(row.get(column, "")) for column in table.columns)] for label, row in table.rows.items()]
    head, *body = ("| " + " | ".join(line) + " |" for line in lines)
    return "\n".join([head, "|" + "---|" * len(lines[0]), *body])


def peers(results: Results) -> list[str]:
    return [f"{peer} {version}" for peer, version in results.versions.items()]


def caption(results: Results) -> str:
    return "<sub>" + "; ".join([f"`{results.command}` on {results.machine}", *peers(results)]) + ".</sub>"


def section(name: str, results: Results, plots: list[Path]) -> str:
    parts = [f"## {name}", *(f"Missing: {words}." for words in results.missing)]
    if results.failed:
        parts.append("**It failed.**")
    parts += [markdown(table) for table in results.tables.values()]
    if results.tables:
        parts.append(caption(results))
    return "\n\n".join(parts + [f"![{plot.stem}]({plot.name})" for plot in plots]) + "\n"


def page(runs: dict[str, Results], folder: Path) -> str:
    """Runs of single benchmarks gather in one folder, so there may be several machines and commands."""
    heading = {
        "Machine": [results.machine for results in runs.values()],
        "Peers": [peer for results in runs.values() for peer in peers(results)],
        "Missing": [words for results in runs.values() for words in results.missing],
    }
    lines = [f"- **{label}:** {'; '.join(dict.fromkeys(items))}" for label, items in heading.items() if items]
    sections = [section(name, results, sorted(folder.glob(f"{name}.*.svg"))) for name, results in runs.items()]
    legend = "A figure is the median of its repeats; ± is half the distance between their quartiles.\n"
    return "\n".join(["# Benchmarks\n", *lines, "", legend, *sections])


def write_csv(runs: dict[str, Results], path: Path) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerow(["benchmark", "table", "row", "column", "unit", "repeat", "value"])
        for name, results in runs.items():
            for key, table in results.tables.items():
                for label, row in table.rows.items():
                    for column, figures in row.items():
                        if isinstance(figures, Figures):
                            place = [name, key, label, column, figures.unit]
                            writer.writerows([*place, i, value] for i, value in enumerate(figures.values, 1))
