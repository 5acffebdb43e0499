"""Checks NAME.onnx and NAME_f.onnx, for each NAME given, and runs them in ONNX Runtime."""

import json
import sys

import numpy as np
import onnx
import onnxruntime
from rows import check_names, check_outputs, read_rows


def run(session, dtype, **feeds):
    ports = [port.name for port in session.get_inputs()]
    results = session.run(None, {port: feeds[port].astype(dtype) for port in ports})
    return {port.name: result for port, result in zip(session.get_outputs(), results)}


def run_in_time(session, dtype, rows, width):
    """A second stream in the batch takes the rows backwards, and must not disturb the first."""
    state, steps = np.zeros((2, width)), []
    for t in range(len(rows.outputs)):
        pair = [t, -1 - t]
        steps.append(
            run(
                session,
                dtype,
                input=rows.inputs[pair],
                measured=rows.measured[pair],
                state=state,
            )
        )
        state = steps[-1]["next_state"]
    return {port: np.array([step[port][0] for step in steps]) for port in steps[0]}


def check(name, path, dtype):
    model = onnx.load(path)
    onnx.checker.check_model(model, full_check=True)
    assert (model.ir_version, model.opset_import[0].version) == (6, 11)
    if dtype == np.float32:
        values = onnx.shape_inference.infer_shapes(model).graph.value_info
        types = [v.type.tensor_type.elem_type for v in values] + [t.data_type for t in model.graph.initializer]
        assert onnx.TensorProto.DOUBLE not in types, path
    metadata = {entry.key: json.loads(entry.value) for entry in model.metadata_props}
    check_names(name, metadata["inputs"], metadata["targets"])

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    shapes = {port.name: port.shape for port in session.get_inputs()}
    assert all(shape[0] == "batch" for shape in shapes.values()), path
    rows = read_rows(name)
    if "state" in shapes:
        results = run_in_time(session, dtype, rows, shapes["state"][1])
    else:
        results = run(session, dtype, input=rows.inputs)
        assert run(session, dtype, input=rows.inputs[:1])["output"].shape == (
            1,
            rows.outputs.shape[1],
        ), path
    check_outputs(path, results["output"], rows.outputs)
    if "categories" in metadata["targets"][0]:
        assert np.array_equal(results["class"], rows.classes, equal_nan=True), path


for case in sys.argv[1:]:
    check(case, f"{case}.onnx", np.float64)
    check(case, f"{case}_f.onnx", np.float32)
