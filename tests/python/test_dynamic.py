"""Plant and Forecaster."""

import pickle

import control
import nntrain
import numpy as np
import pandas as pd
import pytest


def lag(rows, seed):
    """A first-order plant with a gain of 2."""
    rng = np.random.default_rng(seed)
    u, y = np.repeat(rng.uniform(-1, 1, rows // 5), 5), np.zeros(rows)
    for t in range(1, rows):
        y[t] = 0.8 * y[t - 1] + 0.4 * u[t - 1]
    return u, y + rng.normal(0, 0.01, rows)


def sales(months, scale=1):
    t = np.arange(months)
    values = scale * (100 + t + 20 * np.sin(np.pi * t / 6) + np.random.default_rng(0).normal(0, 1, months))
    return pd.Series(values, pd.date_range("2015-01-01", periods=months, freq="MS"), name="sales")


@pytest.fixture(scope="module")
def plant():
    return nntrain.Plant(effort="quick").fit(*lag(500, 0))


def test_a_plant_runs_free_within_its_band(plant):
    u, y = lag(300, 1)
    run, low, high = plant.simulate(u, y[:24], level=0.9)
    assert np.std(run[24:] - y[24:]) < 0.02
    assert np.mean((low < y)[24:] & (y < high)[24:]) > 0.8
    assert np.std(plant.simulate(u) - y) < 0.05
    assert np.allclose(plant.forecast(u[:200], y[:200], u[200:]), y[200:], atol=0.06)
    assert plant.evaluate(u, y)["rmse"] < 0.02


def test_the_linearization_goes_into_python_control(plant):
    linear = plant.linearize(*lag(300, 1))
    assert control.dcgain(control.ss(*linear)) == pytest.approx(2, 0.03)
    assert linear.gain[0, 0] == pytest.approx(2, 0.03)


def test_a_plant_comes_back_from_a_file_and_a_pickle(plant, tmp_path):
    u = lag(100, 2)[0]
    plant.save(tmp_path / "plant.nnt")
    for copy in (nntrain.load(tmp_path / "plant.nnt"), pickle.loads(pickle.dumps(plant))):
        assert np.array_equal(copy.simulate(u), plant.simulate(u))


def test_a_forecast_has_dates_and_widening_bands():
    y = sales(84)
    forecast = nntrain.Forecaster().fit(y[:72]).forecast(12, level=0.9)
    assert np.allclose(forecast, y[72:], atol=5)
    assert list(forecast.dates) == list(y.index[72:].to_numpy())
    assert 0 < (forecast.high - forecast.low)[0] < (forecast.high - forecast.low)[-1]


def test_many_series_each_get_their_own_forecast():
    y = pd.concat([sales(60, 100), sales(60)])
    forecast = nntrain.Forecaster().fit(y, records=np.repeat(["b", "a"], 60)).forecast(2)
    assert list(forecast.records) == ["a", "a", "b", "b"]
    assert np.allclose(forecast, np.r_[sales(62)[60:], sales(62, 100)[60:]], 0.04)


def test_records_of_other_lengths_are_refused():
    with pytest.raises(ValueError, match="inconsistent numbers"):
        nntrain.Plant().fit(np.zeros(200), np.zeros(150))


def test_each_series_gets_its_own_future():
    x = np.random.default_rng(0).uniform(size=200)
    model = nntrain.Forecaster(algorithm="lm", hidden=0).fit(10 * x, x, records=np.repeat(["north", "east"], 100))
    forecast = model.forecast(1, future=[0.2, 0.5, 0.9], future_records=["north", "north", "east"])
    assert np.allclose(forecast, [9, 2], atol=0.1)
    with pytest.raises(ValueError, match="future_records"):
        model.forecast(1, future=[0.2, 0.9])


def test_dates_may_be_text():
    y = sales(48)
    rows = pd.DataFrame({"month": y.index.strftime("%Y-%m"), "sales": y.to_numpy()})
    assert nntrain.Forecaster().fit(rows).forecast(1).dates[0] == np.datetime64("2019-01")
