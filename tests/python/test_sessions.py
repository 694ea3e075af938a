"""clnet.devices and clnet.Session."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from onnx import TensorProto, helper
from samples import BIAS, WEIGHT, save_model

import clnet

X = np.arange(12, dtype="float32").reshape(3, 4)


def test_a_listed_device_can_be_named(dense):
    device = clnet.devices()[-1]
    assert device["type"] in ("cpu", "gpu", "other")
    assert device["memory_bytes"] > 0
    session = clnet.Session(dense, platform=device["platform"], device=device["index"])
    keys = ("platform", "index", "name", "type")
    assert session.report["devices"] == [{key: device[key] for key in keys}]
    with pytest.raises(clnet.DeviceError, match="no such thing"):
        clnet.Session(dense, device="no such thing")


def test_runs_and_their_report(dense):
    with clnet.Session(Path(dense)) as session:
        assert session.inputs == {"x": clnet.Port(np.dtype("float32"), (None, 4), False)}
        first, second = session.run({"x": X}), session.run({"x": -X})
        report = session.report
    assert list(first) == list(session.outputs) == ["y"]
    assert first["y"].dtype == np.float32
    assert_allclose(first["y"], X @ WEIGHT.T + BIAS, atol=1e-5)
    assert_allclose(second["y"], -X @ WEIGHT.T + BIAS, atol=1e-5)
    assert report["steps"] == 2
    for key in ("launches", "bytes_to_device", "bytes_from_device", "compile_seconds"):
        assert report[key] > 0
    with pytest.raises(clnet.InputError, match="closed"):
        session.run({"x": X})
    session.close()


def test_any_layout_or_type_of_numbers_will_do(dense):
    session = clnet.Session(dense)
    wanted = session.run({"x": X})["y"]
    layouts = [X.tolist(), np.asfortranarray(X), np.repeat(X, 2, axis=1)[:, ::2]]
    for given in [*layouts, *(X.astype(name) for name in ("f8", "f2", ">f4", "u1", "i2"))]:
        assert_array_equal(session.run({"x": given})["y"], wanted)


def test_whole_numbers_scalars_and_empty_arrays():
    ports = {"n": (TensorProto.INT32, []), "e": (TensorProto.FLOAT, [0, 2])}
    nodes = [helper.make_node("Neg", [name], [f"-{name}"]) for name in ports]
    outputs = {f"-{name}": port for name, port in ports.items()}
    session = clnet.Session(save_model("negate.onnx", nodes, ports, outputs))
    found = session.run({"e": np.zeros((0, 2)), "n": 7})
    assert_array_equal(found["-n"], np.int32(-7), strict=True)
    assert found["-e"].shape == (0, 2)
    for n in (2**31, 0.5, np.nan):
        with pytest.raises(clnet.InputError, match='input "n" must be int32'):
            session.run({"e": np.zeros((0, 2)), "n": n})


@pytest.mark.parametrize(
    ("inputs", "words"),
    [
        ({}, "missing"),
        ({"xx": X}, 'no input "xx"'),
        ({"x": X.T}, r"\[4, 3\]"),
        ({"x": X * 1j}, "real numbers"),
        ({"x": [[1, 2], [3]]}, 'input "x"'),
        ({"x": np.ma.masked_less(X, 1)}, "masked"),
        ({"x": np.zeros([1] * 9)}, "9 axes"),
    ],
)
def test_bad_inputs(dense, inputs, words):
    with pytest.raises(clnet.InputError, match=words):
        clnet.Session(dense).run(inputs)


def test_bad_arguments(dense):
    with pytest.raises(TypeError, match='"x": '):
        clnet.Session(dense).run(X)
    with pytest.raises(ValueError, match=r"absent\.onnx"):
        clnet.Session("absent.onnx")
    with pytest.raises(clnet.Error, match="seed"):
        clnet.Session(dense, seed=-1)


def test_threads_share_a_session(dense):
    session = clnet.Session(dense)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda n: session.run({"x": X + n})["y"], range(200)))
    assert_allclose(found, [(X + n) @ WEIGHT.T + BIAS for n in range(200)], atol=1e-3)
