"""The README's chart of error against time, from the latest runs. Usage: chart.py FOLDER FILE"""

import sys
from pathlib import Path

import matplotlib
import records
from matplotlib.axes import Axes
from matplotlib.figure import Figure

PANELS = {"tables": ("Public tables", "CatBoost"), "surrogates": ("Surrogates", "Gaussian process")}


def draw(axes: Axes, table: records.Table, title: str, peer: str) -> None:
    ours = []
    for label, row in table.rows.items():
        time, error = row["CPU time"], row["Mean ratio"]
        assert isinstance(time, records.Figures) and isinstance(error, records.Figures)
        point, own = (time.median, error.median), "--effort" in label
        ours += [point] * own
        axes.plot(*point, "o" if own else "s", color="C0" if own else "0.4")
        name = label.strip("`").replace("--effort ", "nntrain,\n")
        axes.annotate(name, point, xytext=(-16, -28) if own else (0, 8), textcoords="offset points", ha="center")
    axes.plot(*zip(*ours, strict=True), color="C0")
    axes.set(title=title, xscale="log", xlabel="CPU seconds for all cases", ylabel=f"Mean test error / {peer}'s")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.margins(0.3, 0.25)
    axes.grid(alpha=0.3)


def main(folder: Path, path: Path) -> None:
    files = [folder / f"{name}.tsv" for name in PANELS]
    tables = [records.read(file.read_text(encoding="utf-8")).tables.get("means") for file in files if file.exists()]
    if len(tables) < len(PANELS) or None in tables:
        print("Left alone:", path)
        return
    figure = Figure(figsize=(10, 4), layout="constrained")
    for axes, table, labels in zip(figure.subplots(1, 2), filter(None, tables), PANELS.values(), strict=True):
        draw(axes, table, *labels)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "nntrain"}):
        figure.savefig(path, metadata={"Date": None})


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]))
