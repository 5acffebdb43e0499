"""Minimising by expected improvement, beside scikit-learn's Gaussian process. Usage: adaptive.py NNTRAIN SCRATCH

Both start from the same random runs, and choose each further run among the same kind of candidates.
"""

import io
import os
import subprocess
import sys
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
from records import begin_row, begin_table, full_or_quick, put_figures
from scipy.stats import norm
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, Matern
from threadpoolctl import threadpool_limits

SEEDS = full_or_quick(20, 1)
Surrogate = Callable[[np.ndarray, np.ndarray, np.ndarray], tuple[np.ndarray, np.ndarray]]


def branin(u: np.ndarray) -> np.ndarray:
    a, b = 15 * u[:, 0] - 5, 15 * u[:, 1]
    return np.asarray((b - 5.1 * (a / 2 / np.pi) ** 2 + 5 * a / np.pi - 6) ** 2 + (10 - 1.25 / np.pi) * np.cos(a) + 10)


def hartmann(u: np.ndarray) -> np.ndarray:
    sharpness = [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
    centres = [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
    ]
    centres += [
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
    distances = (np.array(sharpness) * (u[:, None] - np.array(centres) / 1e4) ** 2).sum(axis=2)
    return np.asarray(-np.exp(-distances) @ [1, 1.2, 3, 3.2])


# The function, its inputs and least value, and the first runs and all.
PROBLEMS = {
    "Branin": (branin, 2, 0.397887, 10, 27),
    "Hartmann-6": (hartmann, 6, -3.32237, 20, 60),
}


def nntrain(
    program: str,
    flags: list[str],
    scratch: Path,
    x: np.ndarray,
    y: np.ndarray,
    new: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    runs, candidates, model = (scratch / f"{os.getpid()}.{kind}" for kind in ("runs.npy", "new.npy", "nnt"))
    np.save(runs, np.column_stack([x, y]))
    np.save(candidates, new)
    target = ["--target", str(x.shape[1] + 1)]
    subprocess.check_output(
        [
            program,
            "train",
            runs,
            *target,
            *flags,
            "--threads",
            "1",
            "--quiet",
            "-o",
            model,
        ]
    )
    printed = subprocess.check_output([program, "predict", model, candidates, "--deviation", "--quiet"], text=True)
    mean, deviation = np.loadtxt(io.StringIO(printed), delimiter=",", skiprows=1).T
    return mean, deviation


def gaussian_process(x: np.ndarray, y: np.ndarray, new: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    kernel = ConstantKernel() * Matern([0.5] * x.shape[1], (1e-2, 1e2), nu=2.5)
    process = GaussianProcessRegressor(kernel, alpha=1e-8, normalize_y=True, n_restarts_optimizer=2, random_state=0)
    mean, deviation = process.fit(x, y).predict(new, return_std=True)
    return mean, deviation


def regret(surrogate: Surrogate, name: str, seed: int) -> float:
    function, inputs, least, first, runs = PROBLEMS[name]
    random = np.random.default_rng(seed)
    x = random.random((first, inputs))
    warnings.simplefilter("ignore")
    threadpool_limits(1)
    while len(x) < runs:
        y = function(x)
        near = x[y.argmin()] + random.normal(size=(1000, inputs)) * 10 ** random.uniform(-2.5, -0.5, (1000, 1))
        new = np.vstack([random.random((2000, inputs)), near.clip(0, 1)])
        mean, deviation = surrogate(x, y, new)
        z = (y.min() - mean) / np.maximum(deviation, 1e-12)
        x = np.vstack([x, new[np.argmax(deviation * (z * norm.cdf(z) + norm.pdf(z)))]])
    return float(function(x).min() - least)


def main(program: str, scratch: Path) -> None:
    surrogates: dict[str, Surrogate] = {
        "nntrain": partial(nntrain, program, [], scratch),
        "With `--decay 1e-8`": partial(nntrain, program, ["--decay", "1e-8"], scratch),
        "Gaussian process": gaussian_process,
    }
    begin_table("regret", "Distance from the least value")
    with ProcessPoolExecutor() as pool:
        for name in list(PROBLEMS)[: full_or_quick(2, 1)]:
            begin_row(f"{name}, {PROBLEMS[name][4]} runs")
            for label, surrogate in surrogates.items():
                put_figures(label, "", pool.map(partial(regret, surrogate, name), range(SEEDS)))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
