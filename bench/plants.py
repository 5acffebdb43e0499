"""Plants beside jax-sysid and published errors, and series beside Theta and ETS. Usage: plants.py NNTRAIN FOLDER

The folder is named plants or series, and is laid out as default_fit.py says. Its cases.csv also gives each case's
warm-up or season, and the errors of its peers on the same rows.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from records import begin_row, begin_table, full_or_quick, put_figures

RACED = ("tanks", "cstr", "silverbox")


def seconds() -> float:
    return time.process_time() + sum(os.times()[2:4])


def nntrain(program: str, file: Path, test: pd.DataFrame, targets: list[str], warmup: int) -> pd.DataFrame:
    with tempfile.TemporaryDirectory() as folder:
        model = f"{folder}/model.nnt"
        train = [program, "train", str(file), "--target", ",".join(targets), "--net", "dynamic", "-q", "-o", model]
        subprocess.check_output(train)
        ask = ["predict", model, "-", "--warmup", str(warmup)]
        if not warmup:
            ask = ["forecast", model, str(file), "--steps", str(len(test))]
        call = [program, *ask, "--interval", "0.9", "-q"]
        return pd.read_csv(io.StringIO(subprocess.check_output(call, input=test.to_csv(index=False), text=True)))


def jax_sysid(train: pd.DataFrame, test: pd.DataFrame, targets: list[str], warmup: int) -> np.ndarray:
    """Four states, linear plus 16 tanh units, by Adam and then L-BFGS. Its smoother finds the first state."""
    import jax
    from jax_sysid.models import Model

    jax.config.update("jax_enable_x64", True)
    known, new = ((rows - train.mean()) / train.std() for rows in (train, test))
    u, y = known.drop(columns=targets).to_numpy(), known[targets].to_numpy()
    shapes = [(4, 4), (4, u.shape[1]), (len(targets), 4), (16, 4), (16, u.shape[1]), (16,), (4, 16), (len(targets), 16)]
    random = np.random.default_rng(0)
    start = [0.1 * random.standard_normal(shape) for shape in shapes]
    start[0] = 0.5 * np.eye(4)

    def hidden(x: Any, u: Any, params: Any) -> Any:
        return jax.numpy.tanh(params[3] @ x + params[4] @ u + params[5])

    model = Model(
        4,
        len(targets),
        u.shape[1],
        state_fcn=lambda x, u, params: params[0] @ x + params[1] @ u + params[6] @ hidden(x, u, params),
        output_fcn=lambda x, u, params: params[2] @ x + params[7] @ hidden(x, u, params),
    )
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        model.init(params=start)
        model.loss(rho_x0=1e-6, rho_th=1e-7 if len(u) > 2000 else 1e-4)
        model.optimization(adam_epochs=300, lbfgs_epochs=1200, iprint=-1)
        model.fit(y, u)
        inputs = new.drop(columns=targets).to_numpy()
        first = model.learn_x0(inputs[:warmup], new[targets].to_numpy()[:warmup], RTS_epochs=10)
        outputs = np.asarray(model.predict(first, inputs)[0])
    return np.asarray(outputs * train[targets].std().to_numpy() + train[targets].mean().to_numpy())


def error(case: dict[str, float], predicted: np.ndarray, truth: np.ndarray, past: np.ndarray) -> float:
    """MASE for a series; RMSE for one output, and its mean share of the deviation for several."""
    if season := int(case["season"]):
        return float(np.abs(predicted - truth).mean() / np.abs(past[season:] - past[:-season]).mean())
    rmse = np.sqrt(np.mean((predicted - truth) ** 2, axis=0))
    return float(rmse[0] if len(rmse) == 1 else np.mean(rmse / truth.std(axis=0)))


def main(program: str, folder: Path) -> None:
    cases = pd.read_csv(folder / "cases.csv").fillna(0).to_dict("records")
    ratios: dict[str, list[float]] = {}
    inside, spent = [], 0.0
    begin_table("errors", "Record")
    for case in cases[: full_or_quick(len(cases), 1)]:
        file, warmup = folder / f"{case['train']}.train.csv", int(case["warmup"])
        train, test = pd.read_csv(file), pd.read_csv(folder / f"{case['name']}.test.csv")
        targets = list(train)[-case["targets"] :]
        truth, past, before = test[targets].to_numpy()[warmup:], train[targets].to_numpy(), seconds()
        got = nntrain(program, file, test, targets, warmup)[warmup:]
        own, took = error(case, got[targets].to_numpy(), truth, past), seconds() - before
        low, high = (got[[f"{name}_{side}" for name in targets]].to_numpy() for side in ("low", "high"))
        inside += [100 * float(np.mean((low <= truth) & (truth <= high)))] * int(case["intervals"])
        spent += took
        peers = {name: float(theirs) for name, theirs in (pair.split("=") for pair in case["peers"].split())}
        for name, theirs in peers.items():
            ratios.setdefault(name, []).append(own / theirs)
        if "published" not in peers and case["name"] not in RACED:
            continue
        begin_row(case["name"])
        put_figures("Test error", "", [own])
        put_figures("CPU time", "s", [took])
        for name, theirs in peers.items():
            put_figures(name.capitalize(), "", [theirs])
        if case["name"] in RACED and "jax-sysid" in os.environ.get("WITH", ""):
            before = seconds()
            put_figures("jax-sysid", "", [error(case, jax_sysid(train, test, targets, warmup)[warmup:], truth, past)])
            put_figures("Its CPU time", "s", [seconds() - before])
    begin_table("means", "Against")
    for name, values in ratios.items():
        begin_row(name)
        put_figures("Cases", "", [len(values)])
        put_figures("Mean ratio", "x", [float(np.exp(np.log(np.maximum(values, 0.5)).mean()))])
        put_figures("Worst", "x", [max(values)])
    begin_table("totals", "All cases")
    begin_row(folder.name)
    put_figures("Inside the 90% band, mean", "%", [float(np.mean(inside))])
    put_figures("CPU time", "s", [spent])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
