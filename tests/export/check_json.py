"""Evaluates NAME.json, for each NAME given, by the formula that it states and nothing else."""

import json
import math
import sys
from pathlib import Path

import numpy as np
from rows import check_names, check_outputs, read_rows

FUNCTIONS = {name: getattr(math, name) for name in ("tanh", "atanh", "log", "sin", "sqrt")}
FUNCTIONS.update(exp=np.exp, sign=np.sign, largest=np.max)
INVERSES = {None: float, "log": math.exp, "sqrt": lambda y: max(y, 0) ** 2}


def activate(model, name, sums):
    formula = model["activations"][name]
    if name == "softmax":
        return eval(formula, FUNCTIONS, {"x": sums})
    return np.array([eval(formula, FUNCTIONS, {"x": x}) for x in sums])


def field(units, key):
    return np.array([unit[key] for unit in units])


def transform(unit, raw):
    if "transform" not in unit:
        return raw
    return FUNCTIONS[unit["transform"]](unit["least"] if raw <= unit["above"] else raw)


def scale(units, raw):
    raw = np.array([transform(*pair) for pair in zip(units, raw)])
    low, high = (
        [unit.get("low", -1e15) for unit in units],
        [unit.get("high", 1e15) for unit in units],
    )
    return np.clip((raw - field(units, "offset")) / field(units, "scale"), low, high)


def feature(model, ramp, inputs, scaled):
    if ramp["of"] == "date":
        v = inputs[-1] / ramp["period"] % 1
    elif ramp["of"] == "missing":
        v = math.isnan(inputs[ramp["input"]])
    else:
        before = [column for column in model["inputs"][: ramp["input"]] if column.get("transform") != "embedding"]
        v = scaled[sum(len(column.get("categories", [0])) for column in before)]
    return 0 if math.isnan(v) else min(max((v - ramp["start"]) * ramp["gain"], 0), 1) - ramp["mean"]


def raw_units(columns, values):
    """NaN where the value is missing, or is no category of its column; and which units are missing."""
    raw, missing = [], []
    for column, value in sorted(zip(columns, values), key=lambda pair: pair[0].get("transform") == "embedding"):
        if column["kind"] == "number":
            units = [value]
        elif column.get("transform") == "embedding":
            units = [value if value in range(len(column["categories"])) else math.nan]
        else:
            codes = column.get("codes", range(len(column["categories"])))
            units = [float(value == code) if value in codes else math.nan for code in codes]
        raw += units
        missing += [math.isnan(value)] * len(units)
    return np.array(raw), np.array(missing, dtype=bool)


def apply(model, layer, sources):
    if "operation" not in layer:
        return activate(
            model,
            layer["activation"],
            np.dot(layer["weights"], np.concatenate(sources)) + layer["biases"],
        )
    if layer["operation"] == "gather":
        index = int(sources[0][0])
        return np.array(layer["table"][index - 1]) if index else np.zeros(layer["units"])
    return eval(model["operations"][layer["operation"]], {}, {"a": sources[0], "b": sources[1]})


def step(model, net, history, inputs):
    """Appends the values of the net's layers to its history."""
    features = model.get("features", [])
    units, layers = model["input_units"][len(features) :], net["layers"]
    raw, missing = raw_units(model["inputs"], inputs)
    values = [scale(units, np.where(np.isnan(raw), field(units, "mean"), raw))]
    values[0] = np.concatenate([[feature(model, ramp, inputs, values[0]) for ramp in features], values[0]])
    if model["longest_delay"]:
        values[0] = np.where(missing, history[-1][0] if history else 0, values[0])
    history.append(values)
    for layer in layers[1:]:
        sources = [
            history[-1 - s["delay"]][s["layer"]] if s["delay"] < len(history) else np.zeros(layers[s["layer"]]["units"])
            for s in layer["sources"]
        ]
        sources = [x[s.get("first", 0) :][: s.get("units")] for x, s in zip(sources, layer["sources"])]
        values.append(apply(model, layer, sources))
    if model["longest_delay"]:
        values[-1] = np.clip(values[-1], -1e6, 1e6)


def predict(model, histories, inputs, measured):
    units = model["output_units"]
    given: list[list[tuple]] = [[] for _ in units]
    for net, history in zip(model["nets"], histories):
        step(model, net, history, inputs)
        for j, y in enumerate(history[-1][-1]):
            given[net["first_output"] + j].append((y, net.get("share", 1)))
        if model["longest_delay"]:
            raw, _ = raw_units(model["targets"], measured)
            history[-1][-1] = np.where(np.isnan(raw), history[-1][-1], scale(units, raw))
    means = [np.average(pairs[:, 0], weights=pairs[:, 1]) for pairs in map(np.array, given)]
    low, high = (
        [unit.get("low", -np.inf) for unit in units],
        [unit.get("high", np.inf) for unit in units],
    )
    outputs = field(units, "offset") + field(units, "scale") * np.clip(means, low, high)
    outputs = np.array([INVERSES[unit.get("transform")](y) for unit, y in zip(units, outputs)])
    if model["task"] == "classify":
        p = np.maximum(outputs, 0)
        outputs = p / p.sum() if p.sum() else np.eye(len(p))[np.argmax(outputs)]
    empty = np.isnan(inputs[: len(model["inputs"])]).all()
    return outputs if model["longest_delay"] or not empty else outputs * math.nan


def check(name):
    model, rows = (
        json.loads(Path(f"{name}.json").read_text(encoding="utf-8")),
        read_rows(name),
    )
    histories: list[list] = [[] for _ in model["nets"]]
    got = np.array([predict(model, histories, *row) for row in zip(rows.inputs, rows.measured)])
    check_outputs(name, got, rows.outputs)
    check_names(name, model["inputs"], model["targets"])


for case in sys.argv[1:]:
    check(case)
