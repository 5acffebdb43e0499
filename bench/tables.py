"""The default fit on public tables, beside scikit-learn. Usage: tables.py NNTRAIN FOLDER SCRATCH"""

import json
import re
import subprocess
import sys
import warnings
from pathlib import Path

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

# The file, its header lines, the target's column from 1, and the test RMSE to reach.
TABLES = [
    ("Concrete_Data.csv", 1, 9, 4.30),
    ("airfoil_self_noise.dat", 0, 6, 1.45),
    ("ENB2012_data.csv", 1, 9, 0.47),
    ("yacht_hydrodynamics.data", 0, 7, 0.48),
    ("kin8nm.txt", 0, 9, 0.072),
    ("Folds5x2_pp.csv", 1, 5, 3.80),
]


def read(path: Path, header: int, columns: int) -> np.ndarray:
    lines = path.read_text(encoding="utf-8-sig").splitlines()[header:]
    return np.array([re.split(r"[,\s]+", line.strip())[:columns] for line in lines if line.strip(", ")], dtype=float)


def peer_errors(train: np.ndarray, test: np.ndarray) -> list[float]:
    mlp = make_pipeline(StandardScaler(), MLPRegressor(random_state=0))
    boosting = HistGradientBoostingRegressor(max_iter=500)
    peers = [TransformedTargetRegressor(mlp, transformer=StandardScaler()), boosting]
    predictions = [peer.fit(train[:, :-1], train[:, -1]).predict(test[:, :-1]) for peer in peers]
    return [float(np.sqrt(np.mean((p - test[:, -1]) ** 2))) for p in predictions]


def main(program: str, folder: Path, scratch: Path) -> None:
    warnings.simplefilter("ignore")
    print(f"{'Test RMSE':26}{'nntrain':>9}{'target':>9}{'MLP':>9}{'boosting':>9}{'seconds':>9}  chosen")
    for name, header, columns, target in TABLES:
        rows = read(folder / name, header, columns)
        held = np.arange(len(rows)) % 5 == 4
        files = [str(scratch / "train.txt"), str(scratch / "test.txt")]
        np.savetxt(files[0], rows[~held])
        np.savetxt(files[1], rows[held])
        call = [program, "train", files[0], "--test", files[1], "--threads", "2", "--json", "--quiet"]
        ours = json.loads(subprocess.run(call, check=True, capture_output=True).stdout)
        figures = [ours["test"]["rmse"], target, *peer_errors(rows[~held], rows[held]), ours["seconds"]]
        print(f"{name:26}{''.join(f'{f:9.3g}' for f in figures)}  {ours['members']} of {ours['search'].split(':')[0]}")


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
