"""Regressor and Classifier, as scikit-learn's users meet them."""

import os
import pickle
import signal
import threading
import time
import warnings
from dataclasses import fields

import joblib
import nntrain
import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

BRIEF = {"algorithm": "lm", "hidden": 6, "epochs": 30}
WEIGHTS = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows are split and scaled otherwise"
    for kind in ("dense", "sparse")
}


def surface(rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (rows, 3))
    return X, np.sin(2 * X[:, 0]) + X[:, 1] ** 2 + rng.normal(0, 0.05, rows)


def frame(rows=200):
    X, y = surface(rows)
    table = pd.DataFrame(
        {"größe": X[:, 0], "b": X[:, 1], "site": np.array(["Nord", "Süd", "a,b"])[np.arange(rows) % 3]}
    )
    table["day"] = pd.date_range("2020-01-01", periods=rows)
    table.loc[3, "b"], table.loc[5, "site"] = np.nan, None
    return table, pd.Series(y + (table["site"] == "Süd"), name="yield")


@parametrize_with_checks(
    [nntrain.Regressor(effort="quick"), nntrain.Classifier(effort="quick")], expected_failed_checks=lambda _: WEIGHTS
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_every_option_is_a_parameter_or_an_argument():
    parameters = {field.name for kind in (nntrain.Regressor, nntrain.Plant) for field in fields(kind)}
    arguments = {"target", "inputs", "weight", "group", "sequence", "gradients", "task"}
    of_files = {"header", "separator", "decimal", "labels", "skip"}
    assert parameters - {"device", "progress"} == set(nntrain.options()) - arguments - of_files


def test_searches_pipelines_and_processes():
    X, y = surface(150)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), nntrain.Regressor(**BRIEF)), {"regressor__hidden": [1, (6, 3)]}, cv=3, n_jobs=2
    )
    assert search.fit(X, y).best_params_ == {"regressor__hidden": (6, 3)}
    elsewhere = joblib.Parallel(2)(joblib.delayed(search.best_estimator_.predict)(X) for _ in range(2))
    assert np.array_equal(elsewhere[0], pickle.loads(pickle.dumps(search)).predict(X))


def test_frames_of_either_library_give_one_model(tmp_path):
    X, y = frame()
    model = nntrain.Regressor(**BRIEF).fit(X, y)
    polar = pl.DataFrame({name: [None if pd.isna(cell) else cell for cell in X[name]] for name in X})
    assert np.array_equal(
        nntrain.Regressor(**BRIEF).fit(polar, pl.Series("yield", y.to_numpy())).predict(polar), model.predict(X)
    )
    assert model.score(X, y) > 0.9
    model.save(tmp_path / "ü.nnt")
    assert np.array_equal(nntrain.load(tmp_path / "ü.nnt").predict(X[X.columns[::-1]]), model.predict(X))
    assert "größe" in model._repr_mimebundle_()["text/html"]


def test_intervals_derivatives_and_importances():
    model, (X, y) = nntrain.Regressor(effort="quick").fit(*surface(400)), surface(1000, 1)
    low, high = model.predict_interval(X, 0.9)
    assert 0.84 < np.mean((low < y) & (y < high)) < 0.96
    assert 0.04 < model.predict(X, return_std=True)[1].mean() < 0.07
    assert np.allclose(model.jacobian([[0.0, 0.5, 0.0]]), [[2, 1, 0]], atol=0.2)
    assert list(np.argsort(model.importances(X))) == [2, 1, 0]
    assert model.evaluate(X, y)["rmse"] == pytest.approx(np.sqrt(np.mean((model.predict(X) - y) ** 2)))


def test_gradients_and_groups_reach_the_library():
    X, later = surface(12)[0], surface(200, 1)[0]
    y, slopes = np.sin(2 * X).sum(axis=1), 2 * np.cos(2 * X)
    errors = [
        np.std(
            nntrain.Regressor(effort="quick").fit(X, y, gradients=given).predict(later) - np.sin(2 * later).sum(axis=1)
        )
        for given in (None, slopes)
    ]
    assert errors[1] < errors[0] / 3
    model = nntrain.Regressor(**BRIEF, validation=0.15).fit(*surface(100), groups=np.arange(100) % 4)
    assert model.summary_["validation"]["rows"] == 25


@pytest.mark.parametrize("labels", [["cat", "dog"], [-1, 7], [False, True], ["01", "1"]])
def test_classes_come_back_as_they_went_in(labels):
    X, y = surface(120)
    y = np.array(labels)[(y > 0.3).astype(int)]
    model = nntrain.Classifier(effort="quick").fit(X, y)
    assert model.predict(X).dtype == y.dtype
    assert model.score(X, y) > 0.9
    assert model.predict_set(X, 0.95)[np.arange(120), np.searchsorted(model.classes_, y)].mean() > 0.9


def test_exports_by_extension(tmp_path):
    model = nntrain.Regressor(**BRIEF).fit(*surface(80))
    model.export(tmp_path / "pump.h", name="pump")
    assert "pump_predict" in (tmp_path / "pump.h").read_text()
    with pytest.raises(OSError, match="absent"):
        model.export(tmp_path / "absent" / "pump.onnx")


def test_messages_name_the_column_and_spell_options_as_python_does():
    X, y = frame()
    with pytest.raises(ValueError, match="'b'.* infinite"):
        nntrain.Regressor().fit(X.assign(b=np.inf), y)
    with pytest.raises(ValueError, match="site"):
        nntrain.Regressor(increasing="site").fit(X, y)
    with pytest.raises(ValueError, match="noise_decay") as caught:
        nntrain.Regressor(algorithm="adam", noise_decay=1).fit(X, y)
    assert "--" not in str(caught.value)
    model = nntrain.Regressor(**BRIEF).fit(X, y)
    with pytest.warns(nntrain.NntrainWarning, match="site"):
        model.predict(X.assign(site="West"))
    plain = nntrain.Regressor(**BRIEF).fit(*surface(80))
    with pytest.warns(nntrain.NntrainWarning, match="x0"):
        plain.predict(np.array([[1e3, 0, 0]]))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        plain.predict(np.zeros((1, 3)))


def test_other_threads_run_and_ctrl_c_stops_a_fit(capfd):
    model = nntrain.Regressor(algorithm="adam", epochs=10**9, validation=0, progress=True)
    previous, start = signal.signal(signal.SIGINT, signal.default_int_handler), time.monotonic()
    threading.Timer(1.6, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        model.fit(*surface(500))
    signal.signal(signal.SIGINT, previous)
    assert time.monotonic() - start < 60
    assert "epoch" in capfd.readouterr().err
    assert not hasattr(model, "summary_")


def test_a_build_without_devices_says_how_to_get_them():
    with pytest.raises(ValueError, match="NNTRAIN_CUDA"):
        nntrain.Regressor(device="cuda").fit(*surface(50))


def test_named_columns_are_found_in_any_order(tmp_path):
    X = pd.DataFrame(surface(100)[0], columns=list("abc"))
    y = pd.DataFrame({"p": X @ [1, 2, 3], "q": 10 - X["a"]})
    model = nntrain.Regressor(**BRIEF).fit(X, y, validation_data=(X + 0.01, y[["q", "p"]]))
    assert model.evaluate(X, y[["q", "p"]])["r2"] > 0.99
    model.save(tmp_path / "m.nnt")
    assert np.allclose(
        nntrain.load(tmp_path / "m.nnt").jacobian(X[["c", "b", "a"]])[:, 0].mean(axis=0), [3, 2, 1], atol=0.1
    )
    slopes = pd.DataFrame({"c": 3.0, "b": 2.0, "a": 1.0}, X.index)
    assert np.allclose(nntrain.Regressor(**BRIEF).fit(X, y["p"], gradients=slopes).jacobian(X), [1, 2, 3], atol=0.1)


def test_a_left_out_column_is_the_one_that_the_warning_names(tmp_path):
    X, y = surface(100)
    X = np.c_[np.arange(100), X]
    with pytest.warns(nntrain.NntrainWarning, match="ignore=0"):
        nntrain.Regressor(**BRIEF).fit(X, y)
    model = nntrain.Regressor(**BRIEF, ignore=0).fit(X, y)
    model.save(tmp_path / "m.nnt")
    assert np.array_equal(nntrain.load(tmp_path / "m.nnt").predict(X), model.predict(X))


def test_markers_and_masks_are_missing_values():
    X, y = surface(100)
    X[:5, 1] = -999
    model = nntrain.Regressor(**BRIEF, missing=-999).fit(X, y)
    assert model.predict(X[:1]) == pytest.approx(model.predict(X)[0], 1e-5)
    assert np.array_equal(model.predict(np.ma.array(np.maximum(X, -1), mask=X < -1)), model.predict(X))
