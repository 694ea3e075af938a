"""Small ONNX models, and the outputs of a run."""

import numpy as np
import onnx
from onnx import helper, numpy_helper
from runner import run


def save_model(nodes, inputs, outputs, **initializers):
    """Each input is (type, shape)."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, *port) for name, port in inputs.items()],
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        [numpy_helper.from_array(array, name) for name, array in initializers.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), "model.onnx")


def outputs_of(*words):
    run(*words, "--out", "out.npz")
    with np.load("out.npz") as outputs:
        return dict(outputs)
