"""A table as a plot: a line of dots for each row, with a colour for each column."""

import math
from collections import Counter
from pathlib import Path

from matplotlib.figure import Figure
from records import Figures, Table


def draw(table: Table, path: Path) -> None:
    """It shows the columns of the commonest unit, if there are three figures of it. Shares and factors win a tie."""
    cells = [(y, column, figures) for y, row in enumerate(table.rows.values()) for column, figures in row.items()]
    dots = [(y, column, f) for y, column, f in cells if isinstance(f, Figures) and 0 < f.median < math.inf]
    units = Counter(figures.unit for _, _, figures in dots if figures.unit or len(figures.values) > 1)
    if not units or max(units.values()) < 3:
        return
    unit = max(units, key=lambda name: (units[name], name in ("%", "x")))
    dots = [dot for dot in dots if dot[2].unit == unit and (unit or len(dot[2].values) > 1)]
    figure = Figure(figsize=(9, 1.6 + 0.35 * len(table.rows)), layout="constrained")
    axes = figure.subplots()
    for index, name in enumerate(dict.fromkeys(column for _, column, _ in dots)):
        series = {y: figures for y, column, figures in dots if column == name}
        axes.plot(
            [f.median for f in series.values()],
            list(series),
            "osD^v<>"[index % 7],
            label=name.replace("`", ""),
        )
        lows, highs = zip(*(figures.middle for figures in series.values()), strict=True)
        axes.hlines(list(series), lows, highs, color=f"C{index}")
    axes.set_yticks(range(len(table.rows)), list(table.rows))
    axes.set(
        title=table.heading.replace("`", ""),
        xlabel=unit,
        xscale="linear" if unit == "%" else "log",
    )
    axes.set_ylim(len(table.rows) - 0.5, -0.5)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside lower center", ncols=4, frameon=False)
    figure.savefig(path)
