"""Holds the intervals and deviations of exported C and ONNX to the library's, for each NAME given.

NAME.intervals has the library's for the rows of NAME.rows, and NAME_bounds.txt what the C gave for them.
"""

import sys

import numpy as np
import onnx
import onnxruntime
from rows import read_rows


def check(name, got, want):
    """The variances are sums of squares in float, which lose more than the outputs do."""
    assert np.array_equal(np.isnan(got), np.isnan(want)), name
    miss = np.nanmax(np.abs(got - want) / (np.abs(want) + np.nanstd(want, axis=0)))
    print(f"{name:24} {miss:.1e}")
    assert miss <= 1e-3, name


for case in sys.argv[1:]:
    wanted, inputs = np.loadtxt(f"{case}.intervals"), read_rows(case).inputs
    for suffix, dtype in (("", np.float64), ("_f", np.float32)):
        path = f"{case}_bounds{suffix}"
        onnx.checker.check_model(f"{path}.onnx", full_check=True)
        session = onnxruntime.InferenceSession(f"{path}.onnx", providers=["CPUExecutionProvider"])
        results = session.run(["low", "high", "deviation"], {"input": inputs.astype(dtype)})
        check(f"{path}.onnx", np.hstack(results), wanted)
        check(f"{path}.h", np.loadtxt(f"{path}.txt"), wanted)
