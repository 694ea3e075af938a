"""The tree workload: hundreds of tiny operations, in a few launches."""

import re
from pathlib import Path

import numpy as np
import pytest
from onnx import numpy_helper
from runner import report

from benchmarks import tree

OPERATORS = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "MatMul": np.matmul,
    "Gemm": lambda a, b, c: a @ b + c,
    "Relu": lambda x: np.maximum(x, 0),
    "Concat": lambda *parts: np.concatenate(parts),
    "ReduceSum": lambda x, axes: x.sum(int(axes[0]), keepdims=True),
    "Split": lambda x: np.split(x, len(x)),
}
CALL = ["infer", "tree.onnx", "--inputs", "inputs.npz"]


def evaluate(model):
    with np.load("inputs.npz") as inputs:
        values = {name: array.astype(float) for name, array in inputs.items()}
    values |= {one.name: numpy_helper.to_array(one) for one in model.graph.initializer}
    for node in model.graph.node:
        result = OPERATORS[node.op_type](*(values[name] for name in node.input))
        values |= zip(node.output, result if node.op_type == "Split" else [result], strict=True)
    return {output.name: values[output.name] for output in model.graph.output}


def assert_outputs(wanted):
    with np.load("out.npz") as found:
        assert list(found) == list(wanted)
        for name, array in wanted.items():
            assert found[name].shape == array.shape
            np.testing.assert_allclose(found[name], array, rtol=1e-5, atol=1e-5, err_msg=name)


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize(("width", "seed"), [(64, 0), (256, 0), (13, 1)])
def test_results_launches_and_transfers(width, seed, shape):
    wanted = evaluate(tree.write(Path(), width, seed))
    once = report(*CALL, "--profile", CLNET_TARGET=shape)
    often = report(*CALL, "--profile", "--repeat", 11, "--out", "out.npz", CLNET_TARGET=shape)
    assert_outputs(wanted)
    assert (once["steps"], often["steps"]) == (1, 11)
    assert 1 <= (often["launches"] - once["launches"]) / 10 <= 20
    for key in ("uploads", "downloads"):
        assert often["profile"][key] - once["profile"][key] == 10
    received = (often["bytes_from_device"] - once["bytes_from_device"]) / 10
    assert 1 <= received / sum(4 * array.size for array in wanted.values()) < 2


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize("width", [64, 256])
def test_any_seed_is_planned_in_a_few_launches(width, shape):
    for seed in range(1, 6):
        tree.write(Path(), width, seed)
        plan = report("plan", "tree.onnx", CLNET_TARGET=shape)["plan"]
        assert 1 <= len(re.findall(r"^  launch \d+:", plan, re.M)) <= 20, f"seed {seed}"
