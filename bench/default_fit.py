"""The default fit on public tables, beside scikit-learn. Usage: default_fit.py NNTRAIN FOLDER SCRATCH"""

import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from records import begin_row, begin_table, full_or_quick, put_figures, put_text
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

SEEDS = full_or_quick(3, 1)

# The name, the file, its header lines, and the target's column from 1.
TABLES = [
    ("Yacht", "yacht_hydrodynamics.data", 0, 7),
    ("Concrete", "Concrete_Data.csv", 1, 9),
    ("Airfoil", "airfoil_self_noise.dat", 0, 6),
    ("Energy, heating load", "ENB2012_data.csv", 1, 9),
    ("kin8nm", "kin8nm.txt", 0, 9),
    ("Power plant", "Folds5x2_pp.csv", 1, 5),
][: full_or_quick(6, 1)]


def read(path: Path, header: int, columns: int) -> np.ndarray:
    lines = path.read_text(encoding="utf-8-sig").splitlines()[header:]
    return np.array([re.split(r"[,\s]+", line.strip())[:columns] for line in lines if line.strip(", ")], dtype=float)


def peer_errors(train: np.ndarray, test: np.ndarray, seed: int) -> list[float]:
    mlp = make_pipeline(StandardScaler(), MLPRegressor(random_state=seed))
    boosting = HistGradientBoostingRegressor(max_iter=500, random_state=seed)
    peers = [TransformedTargetRegressor(mlp, transformer=StandardScaler()), boosting]
    predictions = [peer.fit(train[:, :-1], train[:, -1]).predict(test[:, :-1]) for peer in peers]
    return [float(np.sqrt(np.mean((p - test[:, -1]) ** 2))) for p in predictions]


def main(program: str, folder: Path, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    begin_table("errors", "Test RMSE")
    for name, file, header, columns in TABLES:
        rows = read(folder / file, header, columns)
        held = np.arange(len(rows)) % 5 == 4
        files = [str(scratch / "train.txt"), str(scratch / "test.txt")]
        np.savetxt(files[0], rows[~held])
        np.savetxt(files[1], rows[held])
        call = [program, "train", files[0], "--test", files[1], "--threads", "2", "--json", "--quiet", "--seed"]
        ours = [json.loads(subprocess.check_output([*call, str(seed)])) for seed in range(SEEDS)]
        mlp, boosting = zip(*(peer_errors(rows[~held], rows[held], seed) for seed in range(SEEDS)), strict=True)
        begin_row(name)
        put_figures("nntrain", "", [fit["test"]["rmse"] for fit in ours])
        put_figures("MLP", "", mlp)
        put_figures("Boosting", "", boosting)
        put_figures("Our training", "s", [fit["seconds"] for fit in ours])
        put_text("The first seed's search chose", ours[0]["search"].split(":")[0])


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
