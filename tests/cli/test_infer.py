"""clnet-run infer and plan, on ONNX models and named arrays."""

import shlex
import signal
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_files import outputs_of, save_model
from runner import MLP, finish, refusal, report, run, start

TABLE = np.arange(15, dtype=np.float32).reshape(5, 3)
INPUTS = {"x": np.array([[1, 2, 3], [4, 5, 6]], "f4"), "rows": np.array([4, -5])}
CALL = ["infer", "model.onnx", "--inputs", "in.npz"]


@pytest.fixture(autouse=True)
def _lookup(_in_a_fresh_folder):
    """y = x + table[rows], and outputs that need no work."""
    nodes = [
        helper.make_node("Gather", ["table", "rows"], ["found"], "look up"),
        helper.make_node("Add", ["x", "found"], ["y"]),
        helper.make_node("Identity", ["y"], ["again"]),
        helper.make_node("Shape", ["x"], ["sizes"]),
    ]
    inputs = {
        "x": (TensorProto.FLOAT, ["batch", 3]),
        "rows": (TensorProto.INT64, ["batch"]),
        "table": (TensorProto.FLOAT, [5, 3]),
    }
    save_model(nodes, inputs, ["y", "again", "sizes", "rows"], table=TABLE)
    np.savez("in.npz", **INPUTS)


def test_arrays_are_matched_by_name_and_converted():
    np.savez("in.npz", rows=INPUTS["rows"].astype(">i2"), x=INPUTS["x"].astype("f8", order="F"))
    found = outputs_of(*CALL)
    y = INPUTS["x"] + TABLE[INPUTS["rows"]]
    wanted = {"y": y, "again": y, "sizes": np.array([2, 3]), "rows": INPUTS["rows"]}
    assert list(found) == list(wanted)
    for name, array in wanted.items():
        np.testing.assert_array_equal(found[name], array, strict=True)
    assert "y [2, 3]: 13 15 17 4 6 8\n" in run(*CALL).stdout


def test_an_initializer_that_is_an_input_may_be_replaced():
    np.savez("in.npz", **INPUTS, table=-TABLE)
    np.testing.assert_array_equal(outputs_of(*CALL)["y"], INPUTS["x"] - TABLE[INPUTS["rows"]])


def test_the_report_tells_of_outputs_that_are_not_finite():
    assert report(*CALL)["finite"] is True
    assert "warning" not in run(*CALL).stdout
    x = np.array([[1, 3e38, 3], [4, 5, np.nan]], "f4")
    np.savez("in.npz", x=x, rows=INPUTS["rows"], table=np.full((5, 3), 3e38, "f4"))
    assert report(*CALL)["finite"] is False
    assert 'NaN or infinite values in the outputs: 4, first in "y"' in run(*CALL).stdout


def test_an_empty_batch():
    np.savez("in.npz", x=np.zeros((0, 3)), rows=np.zeros(0))
    found = outputs_of(*CALL)
    assert (found["y"].shape, list(found["sizes"])) == ((0, 3), [0, 3])


def test_an_npy_serves_a_model_with_one_input_and_none_needs_no_file():
    relu = [helper.make_node("Relu", ["x"], ["y"])]
    np.save("x.npy", [-1, 2])
    assert "takes 2 inputs" in refusal("infer", "model.onnx", "--inputs", "x.npy")
    save_model(relu, {"x": (TensorProto.FLOAT, [2])}, ["y"])
    assert list(outputs_of("infer", "model.onnx", "--inputs", "x.npy")["y"]) == [0, 2]
    save_model(relu, {}, ["y"], x=np.float32([3, -4]))
    assert list(outputs_of("infer", "model.onnx")["y"]) == [3, 0]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rows": None}, ['input "rows": it is missing', "i64 [batch]"]),
        ({"rows": None, "row": [0, 0]}, ['in.npz: model.onnx has no input "row"', 'mean "rows"']),
        ({"extra": [1]}, ['no input "extra"; it takes x, rows']),
        ({"x": np.ones((2, 4))}, ['"x"', "[2, 4]", "[batch, 3]"]),
        ({"x": np.ones(6)}, ['"x"', "[6]", "[batch, 3]"]),
        ({"rows": [0, 1, 2]}, ['"rows"', "batch"]),
        ({"rows": [0, 0.5]}, ['"rows"', "0.5, which i64 cannot hold"]),
        ({"x": np.array([{}], object)}, ['"x"', "object array"]),
        *[({"rows": [0, bad]}, ["look up", "index"]) for bad in (5, -6, 2**32, -(2**63))],
    ],
)
def test_bad_inputs(change, words):
    np.savez("in.npz", **{name: x for name, x in (INPUTS | change).items() if x is not None})
    Path("out.npz").write_text("earlier")
    message = refusal(*CALL, "--out", "out.npz")
    assert [word for word in words if word not in message] == [], message
    assert Path("out.npz").read_text() == "earlier"


def test_every_shape_is_checked_before_any_array_is_unpacked():
    np.savez_compressed("in.npz", rows=[0, 0.5], x=np.zeros((2, 2**20), "u1"))
    assert "[2, 1048576], but the model takes [batch, 3]" in refusal(*CALL)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("infer model.onnx", "needs --inputs FILE or --data DATA"),
        ("infer absent.onnx --inputs in.npz", "absent.onnx"),
        ("infer model.onnx --inputs absent.npz", "absent.npz"),
        ("infer model.onnx --inputs in.npz --data in.npz", "exclude each other"),
        ("infer model.onnx --data in.npz --repeat 2", "exclude each other"),
        ("infer model.onnx --inputs in.npz --spiking-steps 3", "needs --data"),
        ("infer model.onnx --inputs in.npz --set a=1", "does not apply to an ONNX model"),
        ("infer model.onnx --inputs in.npz --out in.npz", "own input"),
        ("infer model.onnx --inputs in.npz --out model.onnx", "own input"),
        ("infer model.onnx --inputs in.npz --out absent/out.npz", "absent"),
        (f"infer '{MLP}' --inputs in.npz", "has no values yet"),
        ("simulate model.onnx --time 1", "for clnet-run infer"),
        ("plan model.onnx --lr 0.1", "--data plans training"),
        ("plan model.onnx --inputs in.npz --batch 2", "leave out --batch"),
        ("plan model.onnx --dot --source", "exclude each other"),
    ],
)
def test_bad_usage(line, words):
    assert words in refusal(*shlex.split(line))


def test_an_interrupt_saves_the_outputs():
    process = start(*CALL, "--repeat", 10**12, "--out", "out.npz")
    try:
        while "left" not in process.stderr.readline():
            assert process.poll() is None
    finally:
        process.send_signal(signal.SIGINT)
    assert "then interrupted" in finish(process, 130).stdout
    with np.load("out.npz") as outputs:
        np.testing.assert_array_equal(outputs["y"], INPUTS["x"] + TABLE[INPUTS["rows"]])


def test_plans_take_shapes_from_the_model_the_batch_or_the_inputs():
    plans = [
        report("plan", "model.onnx", "--source", *words)["source"]
        for words in ([], ["--batch", 1], ["--batch", 2], ["--inputs", "in.npz"])
    ]
    assert plans[0] == plans[1] != plans[2] == plans[3]
    assert "look up" in run("plan", "model.onnx").stdout


def test_a_plan_needs_the_inputs_that_decide_shapes():
    ports = {"x": (TensorProto.FLOAT, [6]), "shape": (TensorProto.INT64, [2])}
    save_model([helper.make_node("Reshape", ["x", "shape"], ["y"])], ports, ["y"])
    assert 'input "shape": its values decide shapes' in refusal("plan", "model.onnx")
    np.savez("in.npz", shape=[3, 2])
    assert "launch" in run("plan", "model.onnx", "--inputs", "in.npz").stdout


def test_a_long_chain_is_planned():
    kinds = ["Neg", "Tanh", "Abs", "Sigmoid"]
    nodes = [helper.make_node(kinds[i % 4], [f"v{i}"], [f"v{i + 1}"]) for i in range(100_000)]
    save_model(nodes, {"v0": (TensorProto.FLOAT, [8])}, ["v100000"])
    assert "launch" in run("plan", "model.onnx").stdout
    assert "kernel " in run("plan", "model.onnx", "--source").stdout


def test_narrow_integers_must_fit_their_own_type():
    kinds = {"int8": TensorProto.INT8, "int16": TensorProto.INT16, "uint16": TensorProto.UINT16}
    kinds |= {"uint32": TensorProto.UINT32}
    save_model([], {name: (kind, [2]) for name, kind in kinds.items()}, list(kinds))
    ends = {name: np.array([np.iinfo(name).min, np.iinfo(name).max]) for name in kinds}
    np.savez("in.npz", **ends)
    np.testing.assert_equal(outputs_of(*CALL), ends)
    for i, name in enumerate(kinds):
        beyond = ends[name] + [(-1, 0), (0, 1)][i % 2]
        np.savez("in.npz", **ends | {name: beyond})
        cause = f'input "{name}": element {i % 2} is {beyond[i % 2]}, which {name} cannot hold'
        assert cause in refusal(*CALL)
