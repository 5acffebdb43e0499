"""What the Python package costs, beside the command line and scikit-learn. Usage: python_calls.py NNTRAIN SCRATCH"""

import subprocess
import sys
import timeit
import warnings
from functools import partial
from pathlib import Path

import nntrain
import numpy as np
from records import begin_row, begin_table, full_or_quick, put_figures, put_ratio
from sklearn.neural_network import MLPRegressor

warnings.simplefilter("ignore")
random = np.random.default_rng(0)
X = random.uniform(-1, 1, (1000, 8))
y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + random.normal(0, 0.05, 1000)
table = Path(sys.argv[2]) / "rows.csv"
np.savetxt(table, np.column_stack([X, y]), delimiter=",")
train = partial(subprocess.check_output, [sys.argv[1], "train", str(table), "--threads=1", "--quiet"])
ours = nntrain.Regressor(algorithm="adam", hidden=[64, 64], activation="tanh", epochs=1).fit(X, y)
theirs = MLPRegressor(hidden_layer_sizes=[64, 64], activation="tanh", max_iter=1).fit(X, y)

begin_table("calls", "Call")
for _ in range(full_or_quick(7, 1)):
    begin_row("A default fit of 1000 rows, beside the command line")
    put_figures("Python", "s", [timeit.timeit(partial(nntrain.Regressor(threads=1).fit, X, y), number=1)])
    put_figures("Peer", "s", [timeit.timeit(train, number=1)])
    put_ratio("Python over the peer", "Python", "Peer")
    begin_row("10,000 single rows through 8-64-64-1, beside `MLPRegressor`")
    for column, model in (("Python", ours), ("Peer", theirs)):
        put_figures(column, "s", [timeit.timeit(partial(model.predict, X[:1]), number=10000)])
    put_ratio("Python over the peer", "Python", "Peer")
