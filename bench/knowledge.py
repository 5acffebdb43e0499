"""The intervals' coverage, and what derivatives and monotone inputs gain. Usage: knowledge.py NNTRAIN SCRATCH"""

import io
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from records import begin_row, begin_table, full_or_quick, put_figures

SEEDS = full_or_quick(5, 1)
Figures = Iterator[tuple[str, str, float]]


def borehole(u: np.ndarray) -> np.ndarray:
    low = np.array([0.05, 100, 63070, 990, 63.1, 700, 1120, 9855])
    high = np.array([0.15, 50000, 115600, 1110, 116, 820, 1680, 12045])
    well, reach, upper, head, lower, foot, length, conductivity = (low + u * (high - low)).T
    drag = np.log(reach / well) * (1 + upper / lower) + 2 * length * upper / (well**2 * conductivity)
    return np.asarray(2 * np.pi * upper * (head - foot) / drag)


def friedman(u: np.ndarray) -> np.ndarray:
    return np.asarray(10 * np.sin(np.pi * u[:, 0] * u[:, 1]) + 20 * (u[:, 2] - 0.5) ** 2 + 10 * u[:, 3] + 5 * u[:, 4])


def sensor(u: np.ndarray) -> np.ndarray:
    return np.asarray(np.tanh(6 * u[:, 0] * (1 + np.sin(4 * u[:, 1]) / 2)) + u[:, 1] / 5)


def predict(columns: list[np.ndarray], new: np.ndarray, *flags: str) -> pd.DataFrame:
    """The columns are the inputs, the target y and any others."""
    program, scratch = sys.argv[1], Path(sys.argv[2])
    rows, model, inputs = scratch / "rows.csv", scratch / "model.nnt", new.shape[1]
    table = pd.DataFrame(np.column_stack(columns)).add_prefix("x").rename(columns={f"x{inputs}": "y"})
    table.to_csv(rows, index=False)
    subprocess.check_output([program, "train", rows, "--target", "y", *flags, "--quiet", "-o", model])
    call: list[str | Path] = [
        program,
        "predict",
        model,
        "-",
        "--interval",
        "0.9",
        "--derivatives",
        "--quiet",
    ]
    given = pd.DataFrame(new).add_prefix("x").to_csv(index=False)
    return pd.read_csv(io.StringIO(subprocess.check_output(call, input=given, text=True)))


def inside(found: pd.DataFrame, truth: np.ndarray) -> np.ndarray:
    return np.asarray((found["y_low"] <= truth) & (truth <= found["y_high"]))


def coverages(random: np.random.Generator) -> Figures:
    x, new = random.random((1000, 6)), random.random((5000, 6))
    y, truth = (friedman(u) + 0.2 * 10 ** u[:, 5] * random.normal(size=len(u)) for u in (x, new))
    hits = inside(predict([x, y], new), truth)[np.argsort(new[:, 5])]
    for fifth, part in enumerate(np.array_split(hits, 5), 1):
        yield f"Uneven noise, 1000 rows: fifth {fifth}", "Inside at 90%", part.mean()
    for name, function, inputs, noise in (
        ("The borehole", borehole, 8, 0),
        ("Friedman's function", friedman, 5, 0.5),
    ):
        x, new = random.random((200, inputs)), random.random((2000, inputs)) + 0.5
        y, truth = (function(u) + noise * random.normal(size=len(u)) for u in (x, new))
        yield (
            f"{name}, 200 rows: the shifted box",
            "Inside at 90%",
            inside(predict([x, y], new), truth).mean(),
        )
    rare = np.arange(2000) % 20 == 0
    x, new = (
        random.normal(size=(2000, 3)) + rare[:, None] / 2,
        random.normal(size=(2000, 3)) + 0.5,
    )
    yield (
        "The rare class, 2000 rows",
        "Inside at 90%",
        predict([x, rare], new, "--task", "classify")["in_1"].mean(),
    )


def gains(random: np.random.Generator) -> Figures:
    x, new = random.random((30, 8)), random.random((2000, 8))
    slopes = [(borehole(x + step) - borehole(x - step)) / 2e-6 for step in 1e-6 * np.eye(8)]
    for label, flag in (("values alone", "--ignore"), ("`--gradients`", "--gradients")):
        misses = predict([x, borehole(x), *slopes], new, flag, "10:")["y"] - borehole(new)
        yield (
            f"The borehole, 30 runs: {label}",
            "Error",
            np.sqrt(np.mean(misses**2)) / borehole(new).std(),
        )
    x, new = random.random((200, 2)), random.random((2000, 2))
    y = sensor(x) + 0.03 * random.normal(size=200)
    for label, flags in (("free", []), ("`--increasing`", ["--increasing", "1"])):
        found, row = (
            predict([x, y], new, *flags),
            f"A saturating sensor, 200 noisy rows: {label}",
        )
        yield (
            row,
            "Error",
            np.sqrt(np.mean((found["y"] - sensor(new)) ** 2)) / sensor(new).std(),
        )
        yield row, "Slopes of the wrong sign", (found["d(y)/d(x0)"] < 0).mean()


if __name__ == "__main__":
    for key, measure in (("coverage", coverages), ("gains", gains)):
        begin_table(key, "Case")
        for seed in range(SEEDS):
            for case, column, share in measure(np.random.default_rng(seed)):
                begin_row(case)
                put_figures(column, "%", [100 * share])
