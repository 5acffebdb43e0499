"""One seed and one table give one model, from every front end."""

import os
import subprocess
from pathlib import Path

import nntrain
import numpy as np
import pandas as pd
import pytest

PROJECT = Path(__file__).parents[2]
BUILD = Path(os.environ.get("BUILD", PROJECT / "build"))
PROGRAM = """
#include "nntrain.h"
int main(void) {
    nnt_error err = {0};
    nnt_train_options options = {.effort = NNT_EFFORT_QUICK, .seed = 7};
    nnt_model *model = nnt_fit(nnt_data_load("table.csv", NULL, &err), NULL, &options, &err);
    return nnt_model_save(model, "other.nnt", &err);
}"""
SCRIPT = """
c = textscan(fopen('table.csv'), '%s %s %s %s', 'Delimiter', ',', 'HeaderLines', 1);
X = struct('x', str2double(c{1}), 'site', {c{2}}, 'on', {c{3}});
nntrain.save_model(nntrain.fit(X, struct('y', str2double(c{4})), 'effort', 'quick', 'seed', 7), 'other.nnt');"""
COMMANDS = {
    "C": [
        ["cc", f"-I{PROJECT}", "fit.c", BUILD / "library.o", "-o", "fit", "-lm", "-pthread"],
        ["./fit"],
    ],
    "command line": [[BUILD / "nntrain", "train", "table.csv", "--effort=quick", "--seed=7", "-o", "other.nnt"]],
    "Octave": [["octave-cli", "-fH", "-p", PROJECT / "matlab", "-p", BUILD / "octave", "--eval", SCRIPT]],
}


@pytest.mark.parametrize("front_end", COMMANDS)
def test_the_model_is_that_of_python(front_end, tmp_path, monkeypatch):
    if front_end == "Octave" and not (BUILD / "octave").exists() and "CI" not in os.environ:
        pytest.skip("Octave is not installed")
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.uniform(size=90), "site": rng.choice(["north", "east", "south"], 90)})
    table["y"] = np.sin(4 * table["x"]) + (table["site"] == "east") + rng.normal(0, 0.1, 90)
    table.loc[4, "x"] = np.nan
    table.insert(2, "on", table["y"] + rng.normal(size=90) > 1)
    table.to_csv("table.csv", index=False)
    Path("fit.c").write_text(PROGRAM)
    for command in COMMANDS[front_end]:
        subprocess.run(command, check=True)
    own, other = (
        nntrain.Regressor(effort="quick", seed=7).fit(table[["x", "site", "on"]], table["y"]),
        nntrain.load("other.nnt"),
    )
    own.export("own.json", name="m")
    other.export("other.json", name="m")
    assert Path("own.json").read_bytes() == Path("other.json").read_bytes()
    assert own.summary_["validation"] == other.summary_["validation"]
    assert np.array_equal(
        own.predict_interval(table[["x", "site", "on"]]), other.predict_interval(table[["x", "site", "on"]])
    )
