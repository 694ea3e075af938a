"""ONNX files as they come: in every form that holds weights, and broken in every way."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node
from onnx_files import outputs_of, save_model
from runner import refusal, run

FLOAT = TensorProto.FLOAT
X = {"x": (FLOAT, [2, 3])}
WEIGHTS = np.array([0.5, -2, 6e-8], np.float32)


def changed(change):
    model = onnx.load("model.onnx")
    change(model)
    Path("model.onnx").write_bytes(model.SerializeToString())


def save_sum():
    save_model([make_node("Add", ["x", "w"], ["y"])], X, ["y"], w=WEIGHTS)


def make_external(tensor, **entries):
    tensor.ClearField("raw_data")
    tensor.data_location = TensorProto.EXTERNAL
    for key, value in entries.items():
        tensor.external_data.add(key=key, value=str(value))


def cause():
    message = refusal("plan", "model.onnx")
    assert "model.onnx: " in message
    return message


def test_every_form_of_weights_and_of_graph():
    half = WEIGHTS.astype(np.float16)
    brain = WEIGHTS.view(np.uint32) >> 16
    stored = {
        "half": (numpy_helper.from_array(half), half),
        "half_items": (TensorProto(data_type=10, dims=[3], int32_data=half.view(np.uint16)), half),
        "brain": (TensorProto(data_type=16, dims=[3], int32_data=brain), (brain << 16).view("f4")),
        "double": (numpy_helper.from_array(WEIGHTS.astype(np.float64)), WEIGHTS),
        "bytes": (TensorProto(data_type=3, dims=[3], int32_data=[-128, 1, 127]), [-128, 1, 127]),
        "external": (numpy_helper.from_array(WEIGHTS), WEIGHTS),
        "sparse": (numpy_helper.from_array(WEIGHTS[:1]), [0, 0, 0.5]),
    }
    Path("data").mkdir()
    Path("data/weights").write_bytes(b"12345" + WEIGHTS.tobytes())
    make_external(stored["external"][0], location="data/../data/weights", offset=5)
    nodes = [make_node("Mul", ["x", f"{name}.float"], [f"{name}.y"]) for name in stored]
    nodes += [make_node("Cast", [name], [f"{name}.float"], to=FLOAT) for name in stored]
    # Out of order, with shape arithmetic, an open end past 2^53, and a node that nothing needs.
    nodes += [
        make_node("Reshape", ["x", "backwards"], ["turned"]),
        make_node("Slice", ["shape", "last", "end", "", "last"], ["backwards"]),
        make_node("Sub", ["lowest", "last"], ["end"]),
        make_node("Shape", ["x"], ["shape"]),
        make_node("Gather", ["x", "lowest"], ["unused"]),
    ]
    outputs = [f"{name}.y" for name in stored] + ["turned"]
    inputs = {"x": (FLOAT, ["batch", 3])}
    save_model(nodes, inputs, outputs, last=np.array([-1]), lowest=np.array([-(2**63)]))

    def add_weights(model):
        for name, (tensor, _) in stored.items():
            tensor.name = name
            if name != "sparse":
                model.graph.initializer.append(tensor)
        where = numpy_helper.from_array(np.array([2]))
        model.graph.sparse_initializer.add(values=stored["sparse"][0], indices=where, dims=[3])

    changed(add_weights)
    x = np.arange(1, 7, dtype=np.float32).reshape(2, 3)
    np.savez("in.npz", x=x)
    Path("model.onnx").rename("no-extension")
    found = outputs_of("infer", "no-extension", "--inputs", "in.npz")
    for name, (_, wanted) in stored.items():
        np.testing.assert_array_equal(found[f"{name}.y"], x * np.float32(wanted), name)
    np.testing.assert_array_equal(found["turned"], x.reshape(3, 2))


def test_a_file_cut_anywhere_is_truncated():
    save_sum()
    whole = Path("model.onnx").read_bytes()
    for length in [*range(1, len(whole), 9), len(whole) - 1, whole.rindex(b"\x42\x04")]:
        Path("model.onnx").write_bytes(whole[:length])
        assert "truncated" in cause(), length


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "it is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><title>404</title>", "not ONNX"),
        (b"\x08\x08\x3a\x02\x0a\x7f", "damaged at byte 4"),
        (b"\x08\x08\x3d\0\0\0\0", "a field has the wrong encoding"),
    ],
)
def test_files_that_are_no_model(content, words):
    Path("model.onnx").write_bytes(content)
    assert words in cause()


def test_nesting_has_a_limit():
    heads, length = [], 0
    for tag in [0x32, 0x2A, 0x0A] * 30_000 + [0x3A]:  # a graph in an attribute in a node
        digits = [length >> shift & 0x7F | 0x80 for shift in (0, 7, 14)]
        heads.append(bytes([tag, *digits, length >> 21]))
        length += 5
    Path("model.onnx").write_bytes(b"".join(reversed(heads)))
    assert "nest more than 64 deep" in cause()


def test_one_message_lists_every_missing_operator():
    nodes = [make_node(kind, ["x"], [f"y{i}"]) for i, kind in enumerate(["Tan", "LSTM", "Tan"])]
    save_model([*nodes, make_node("Relu", ["x"], ["y"], domain="my.own")], X, ["y"])
    assert "3 operators that clnet lacks: LSTM, Tan (2 nodes), my.own::Relu" in cause()


NUMBERS = {
    "huge": np.array([2**40, 2**40]),
    "most": np.array([2**63 - 1] * 4),
    "three": np.array(3),
    "zero": np.array(0),
    "pair": np.array([4, -1]),
}


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        ([("Add", "x z", "y"), ("Relu", "y", "z")], "the graph has a cycle"),
        ([("Relu", "y", "y")], "the graph has a cycle"),
        ([("Relu", "z", "y")], 'it reads "z", which is no input'),
        ([("Relu", "x", "z")], 'nothing computes the output "y"'),
        ([("Relu", "x", "y"), ("Abs", "x", "y")], '"y" is defined twice'),
        ([("Add", "x", "y")], "it has 1 inputs, and takes at least 2"),
        ([("Relu", "x", "y z")], "it has 2 outputs"),
        ([("Add", "x three", "y")], "must have one type, but are float and int64"),
        ([("MatMul", "x x", "y")], 'node "MatMul y" (MatMul): cannot multiply the matrices [2, 3]'),
        ([("Relu", "x", "y", {"leak": 1})], 'does not know the attribute "leak"'),
        ([("Elu", "x", "y", {"alpha": 1})], '"alpha" must be a float'),
        ([("Softmax", "x", "y", {"axis": 2**32})], "there is no axis 4294967296 among 2"),
        ([("Cast", "x", "y", {"to": 8})], "clnet lacks the element type string"),
        ([("Reshape", "x pair", "y")], "cannot reshape [2, 3] to [4, -1]"),
        ([("Gather", "x three", "y", {"axis": 1})], "the index 3 is out of range for axis 1"),
        ([("Split", "x pair", "y z")], "do not add up to 2"),
        ([("Range", "zero three zero", "y")], "with a step of 0"),
        ([("Conv", "x x", "y")], "must be [examples, channels] and 1 to 3 more axes"),
        ([("ConstantOfShape", "huge", "y")], "too large"),
        ([("Tile", "x huge", "y")], "too large"),
        ([("Pad", "x most", "y")], "cannot be padded by 9223372036854775807"),
    ],
)
def test_bad_graphs(nodes, words):
    made = [make_node(kind, a.split(), b.split(), **dict(*rest)) for kind, a, b, *rest in nodes]
    save_model(made, X, ["y"], **NUMBERS)
    assert words in cause()


@pytest.mark.parametrize(
    ("dims", "words"),
    [
        ([2**32, 2**32, 3], "its size overflows"),
        ([0, 2**62, 2**62], "its size overflows"),
        ([-3], "axis 0 has the size -3"),
        ([4], "takes 16 bytes of float, but it holds 12"),
        ([1] * 8 + [3], "it has 9 axes"),
    ],
)
def test_bad_initializers(dims, words):
    save_sum()
    changed(lambda model: model.graph.initializer[0].dims.__setitem__(slice(None), dims))
    message = cause()
    assert 'initializer "w": ' in message
    assert words in message


def test_bad_inputs():
    save_model([make_node("Relu", ["x"], ["y"])], {"x": (FLOAT, [2**40, 2**40])}, ["y"])
    assert 'input "x": its size overflows' in cause()
    sequence = helper.make_tensor_sequence_value_info("x", FLOAT, [1])
    changed(lambda model: model.graph.input[0].CopyFrom(sequence))
    assert "only plain tensors" in cause()


@pytest.mark.parametrize(
    ("entries", "words"),
    [
        ({"location": "../weights"}, "outside the model's folder"),
        ({"location": "../inside-not/weights"}, "outside the model's folder"),
        ({"location": "{tmp}/weights"}, "must be a relative path"),
        ({"location": "link"}, "outside the model's folder"),
        ({"location": "linked-folder/weights"}, "outside the model's folder"),
        ({"location": "missing"}, "No such file or directory; keep it beside the model"),
        ({"location": "pipe"}, "it is not a plain file"),
        ({"location": "weights", "offset": 1}, "it is truncated"),
        ({"location": "weights", "offset": -1}, "is no count of bytes"),
        ({"location": "weights", "offset": 2**64}, "is no count of bytes"),
        ({"location": "weights", "length": 8}, "the length is 8, but the shape takes 12"),
        ({}, "has no location"),
    ],
)
def test_bad_external_data(entries, words, tmp_path, monkeypatch):
    for folder in (".", "inside", "inside-not"):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "weights").write_bytes(WEIGHTS.tobytes())
    monkeypatch.chdir("inside")
    Path("link").symlink_to("../weights")
    Path("linked-folder").symlink_to("../inside-not")
    os.mkfifo("pipe")
    save_sum()
    entries = {key: str(value).format(tmp=tmp_path) for key, value in entries.items()}
    changed(lambda model: make_external(model.graph.initializer[0], **entries))
    assert words in cause()


def test_a_model_and_its_data_may_both_be_links_into_one_folder():
    save_sum()
    changed(lambda model: make_external(model.graph.initializer[0], location="weights"))
    Path("weights").write_bytes(WEIGHTS.tobytes())
    Path("snapshot").mkdir()
    for name in ("model.onnx", "weights"):
        Path("snapshot", name).symlink_to(f"../{name}")
    assert "Add y" in run("plan", "snapshot/model.onnx").stdout


def test_a_long_chain_backwards_that_decides_a_shape():
    count = 100_000
    nodes = [make_node("Neg", [f"s{i + 1}"], [f"s{i}"]) for i in range(count)]
    nodes += [make_node("Slice", ["s0", "start", "end"], ["shape"])]
    nodes += [make_node("Reshape", ["x", "shape"], ["y"])]
    # Too long to be worked out node by node, so that the whole chain is walked at its end.
    numbers = {f"s{count}": np.arange(65) + 4, "start": np.array([0]), "end": np.array([2])}
    save_model(nodes, X, ["y"], **numbers)
    assert "cannot reshape [2, 3] to [4, 5]" in cause()
