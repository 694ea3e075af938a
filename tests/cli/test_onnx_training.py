"""Training an ONNX file, and what is written back. tests/peers compares with PyTorch."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.helper import make_node
from onnx_files import save_model
from runner import refusal, report, run

rng = np.random.default_rng(0)
X = rng.normal(1, 2, (8, 3)).astype(np.float32)
Y = np.arange(8) % 3
W = rng.normal(size=(3, 3)).astype(np.float32)


def save_network(shape=("batch", 3)):
    """New batch norm's four arrays are merged in the ways of both of PyTorch's exporters."""
    nodes = [
        make_node("Identity", ["zeros"], ["fc.bias"]),
        make_node("BatchNormalization", ["x", "ones", "zeros", "zeros", "ones"], ["normal"]),
        make_node("Clip", ["normal", "", "limit"], ["clipped"]),
        make_node("Gemm", ["clipped", "fc.weight", "fc.bias"], ["logits"]),
        make_node("Softmax", ["logits"], ["chances"]),
        make_node("Identity", ["chances"], ["y"]),
    ]
    weights = {"ones": np.ones(3, "f4"), "zeros": np.zeros(3, "f4"), "fc.weight": W}
    save_model(nodes, {"x": (TensorProto.FLOAT, shape)}, ["y"], limit=np.float32(9), **weights)
    np.savez("data.npz", x_train=X, y_train=Y, x_test=X, y_test=Y)


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True)


def test_one_step_matches_numpy_and_the_saved_model_scores_the_same():
    save_network()
    step = ["--batch", 8, "--optimizer", "sgd", "--lr", 1, "--no-shuffle", "--standardize"]
    trained = report("train", "model.onnx", "--data", "data.npz", *step, "--out", "new.onnx")

    model = onnx.load("new.onnx")
    found = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    kinds = [node.op_type for node in model.graph.node]
    assert kinds[:5] == ["Constant", "Sub", "Constant", "Div", "BatchNormalization"]
    assert kinds[5:] == ["Clip", "Gemm", "Softmax", "Identity"]
    centre, spread = (numpy_helper.to_array(model.graph.node[i].attribute[0].t) for i in (0, 2))
    x = (X - centre) / spread
    assert abs(x.mean()) < 1e-6

    normal = (x - x.mean(0)) / np.sqrt(x.var(0) + 1e-5)
    slope = (softmax(normal @ W) - np.eye(3)[Y]) / len(Y)
    _, scale, bias, mean, variance = model.graph.node[4].input
    wanted = {
        "fc.weight": W - normal.T @ slope,
        "fc.bias": -slope.sum(0),
        scale: 1 - (slope @ W.T * normal).sum(0),
        bias: -(slope @ W.T).sum(0),
        mean: 0.1 * x.mean(0),
        variance: 0.9 + 0.1 * x.var(0, ddof=1),
        "limit": 9,
    }
    assert found.keys() == wanted.keys()
    for name, values in wanted.items():
        np.testing.assert_allclose(found[name], values, atol=1e-5, err_msg=name)

    normal = (x - found[mean]) / np.sqrt(found[variance] + 1e-5) * found[scale] + found[bias]
    chances = softmax(normal @ found["fc.weight"] + found["fc.bias"])
    scored = report("infer", "new.onnx", "--data", "data.npz")
    assert scored["loss"] == pytest.approx(-np.log(chances[np.arange(8), Y]).mean(), rel=1e-5)
    assert scored["accuracy"] == trained["epochs"][0]["test_accuracy"]


@pytest.mark.parametrize(
    ("shape", "words"),
    [
        ([1, 3], "has the shape [1, 3], with a fixed batch size; export it with a free batch"),
        (["batch", "width"], "only the first axis, the batch, is free"),
        (["batch", 4], "has the shape [3] for 4 channels"),
    ],
)
def test_inputs_that_cannot_be_trained(shape, words):
    save_network(shape)
    assert words in refusal("train", "model.onnx", "--data", "data.npz")


@pytest.mark.parametrize("shape", [[1, 3], [1, -1]])
def test_a_batch_size_that_is_built_into_the_graph(shape):
    save_network()
    nodes = [make_node("Mul", ["x", "w"], ["z"]), make_node("Reshape", ["z", "shape"], ["y"])]
    save_model(nodes, {"x": (TensorProto.FLOAT, ["n", 3])}, ["y"], w=W[0], shape=np.array(shape))
    assert "dynamic_shapes" in refusal("train", "model.onnx", "--data", "data.npz")


def test_dropout_draws_only_in_training_or_where_the_file_says_so():
    save_network()

    def plans(*switch):
        nodes = [make_node("Mul", ["x", "w"], ["z"]), make_node("Dropout", ["z", *switch], ["y"])]
        save_model(nodes, {"x": (TensorProto.FLOAT, ["n", 3])}, ["y"], w=W[0], on=np.array(True))
        return run("plan", "model.onnx"), run("plan", "model.onnx", "--data", "data.npz")

    inference, training = plans()
    assert "Dropout" not in inference.stdout
    assert "Dropout" in training.stdout
    inference, _ = plans("", "on")
    assert "Dropout" in inference.stdout
    assert "exported in training mode" in inference.stderr
