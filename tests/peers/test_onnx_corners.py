"""Random nodes beside ONNX Runtime, for the attributes, opsets and values that ONNX's cases miss.

The interpreter also checks their gradients, and runs each once more with constant inputs, which
clnet works out while building.
"""

import subprocess

import numpy as np
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from onnx_cases import Case, by_opset, failures, write_case
from runner import PROGRAM

CASES_OF_A_KIND = 80
rng = np.random.default_rng(0)


def pick(*choices):
    return choices[rng.integers(len(choices))]


def ints(low, high, count):
    return rng.integers(low, high + 1, count).tolist()


def floats(*shape):
    """Whole eighths, so that sums are exact in any order, and there are ties."""
    return (rng.integers(-40, 40, shape) / 8).astype(np.float32)


def any_array(least=1):
    return floats(*ints(least, 4, rng.integers(1, 5)))


def window(rank, extent):
    settings = {"strides": ints(1, 3, rank), "auto_pad": pick("NOTSET", "NOTSET", "VALID", "SAME")}
    if settings["auto_pad"] == "SAME":
        settings["strides"] = np.minimum(settings["strides"], extent).tolist()
        return settings | {"auto_pad": pick("SAME_UPPER", "SAME_LOWER")}
    if settings["auto_pad"] == "NOTSET":
        settings["pads"] = [int(rng.integers(size)) for size in extent * 2]
    return settings | {"dilations": ints(1, 2, rank)}


def conv():
    rank, groups = pick(1, 2, 3), pick(1, 2)
    extent = ints(1, 3, rank)
    x = floats(2, 2 * groups, *ints(5, 6, rank))
    inputs = [x, floats(3 * groups, 2, *extent), floats(3 * groups)]
    return "Conv", pick(7, 11, 22), inputs[: pick(2, 3)], window(rank, extent) | {"group": groups}


def conv_transpose():
    rank, groups = pick(1, 2, 3), pick(1, 2)
    extent = ints(1, 3, rank)
    settings = window(rank, extent) | {"group": groups}
    inputs = [floats(1, 2 * groups, *ints(3, 4, rank)), floats(2 * groups, 3, *extent)]
    if "SAME" not in settings["auto_pad"]:
        settings["output_padding"] = [int(rng.integers(step)) for step in settings["strides"]]
    if "pads" in settings and pick(0, 1):
        del settings["pads"]
        settings["output_shape"] = [2 * step + 1 for step in settings["strides"]]
    return "ConvTranspose", pick(11, 22), [*inputs, floats(3 * groups)], settings


def pool():
    rank = pick(1, 2, 3)
    extent = ints(1, 3, rank)
    settings = window(rank, extent) | {"kernel_shape": extent}
    settings["ceil_mode"] = pick(0, 1) if "pads" in settings else 0
    x = floats(2, 2, *ints(5, 7, rank))
    if pick(0, 1):
        return "AveragePool", 22, [x], settings | {"count_include_pad": pick(0, 1)}
    return "MaxPool", 22, [x], settings | {"storage_order": pick(0, 1), "outputs": 2}


def pad():
    x = any_array(least=3)
    mode = pick("constant", "reflect", "edge", "wrap")
    pads = ints(*{"constant": (-1, 5), "edge": (0, 5)}.get(mode, (0, 2)), 2 * x.ndim)
    return "Pad", 19, [x, np.array(pads), floats()], {"mode": mode}


def slice_():
    x = any_array(least=0)
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)] - pick(0, x.ndim)
    steps = np.array([pick(1, 2, -1, -3, 2**40) for _ in axes])
    starts = np.array([pick(-2, -1, 0, 1, 3, 2**63 - 1) for _ in axes])
    ends = np.array([pick(-9, -1, 0, 2, 9, 2**62, -(2**63)) for _ in axes])
    return "Slice", pick(11, 13), [x, starts, ends, axes, steps], {}


def reduce():
    kind = pick("Sum", "Mean", "Max", "Min", "Prod", "L2", "LogSumExp")
    x = any_array()
    if kind in ("Sum", "Mean", "Max", "Min") and pick(0, 1):
        x = (8 * x).astype(np.int32)
    axes = rng.permutation(x.ndim)[: rng.integers(1, x.ndim + 1)] - pick(0, x.ndim)
    settings = {"keepdims": pick(0, 1)}
    if pick(0, 1):
        return f"Reduce{kind}", 11, [x], settings | {"axes": axes.tolist()}
    return f"Reduce{kind}", 18, [x, axes][: pick(1, 2)], settings


def along_an_axis():
    x = any_array()
    settings = {"axis": int(rng.integers(-x.ndim, x.ndim))}
    if pick(0, 1):
        return pick("Softmax", "LogSoftmax", "Flatten"), pick(11, 13), [x], settings
    settings |= {"keepdims": pick(0, 1), "select_last_index": pick(0, 1)}
    return pick("ArgMax", "ArgMin"), 13, [np.round(x / 3)], settings


def gather():
    x = any_array()
    axis = int(rng.integers(x.ndim))
    if pick(0, 1):
        kind, shape = "Gather", ints(1, 3, rng.integers(3))
    else:
        kind, shape = "GatherElements", [int(rng.integers(1, size + 1)) for size in x.shape]
    indices = rng.integers(-x.shape[axis], x.shape[axis], shape).astype(pick(np.int32, np.int64))
    return kind, 13, [x, np.asarray(indices)], {"axis": axis}


def repeat():
    x = any_array()
    if pick(0, 1):
        return "Tile", 13, [x, np.array(ints(0, 3, x.ndim))], {}
    shape = [3] + [pick(1, size if size > 1 else 4) for size in x.shape]
    return "Expand", 13, [x, np.array(shape)[pick(0, 1) :]], {}


def integers():
    kind = pick("Add", "Mul", "Div", "Mod", "Pow", "Cast")
    dtype = (
        pick(np.int32, np.int64) if kind == "Pow" else pick(np.int8, np.uint8, np.int16, np.int64)
    )
    a = rng.integers(-120, 120, (3, 4)).astype(dtype)
    if kind == "Cast":
        return kind, 14, [a * 77], {"to": pick(1, 2, 3, 4, 5, 6, 9)}
    b = np.array([1, 2, 3, 4] if kind == "Pow" else [-7, 2, -3, 100]).astype(dtype)
    return kind, 14, [a, b], {"fmod": pick(0, 1)} if kind == "Mod" else {}


def norm():
    x = floats(2, 5, 3, 2)
    if pick(0, 1):
        return "LRN", 13, [x], {"size": pick(1, 3, 7), "alpha": 0.5, "beta": 0.6, "bias": 2.0}
    statistics = [floats(5), floats(5) ** 2]
    return "BatchNormalization", pick(7, 9, 15), [x, floats(5), floats(5), *statistics], {}


KINDS = [
    conv,
    conv_transpose,
    pool,
    pad,
    slice_,
    reduce,
    along_an_axis,
    gather,
    repeat,
    integers,
    norm,
]


def model_of(kind, opset, inputs, settings, *, constant):
    names = [f"x{i}" for i in range(len(inputs))]
    attributes = dict(settings)
    outputs = [f"y{i}" for i in range(attributes.pop("outputs", 1))]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in zip(names, inputs, strict=True)
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, names, outputs, **attributes)],
        kind,
        [] if constant else ports,
        [helper.make_empty_tensor_value_info(name) for name in outputs],
        list(map(numpy_helper.from_array, inputs, names)) if constant else [],
    )
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10)


@pytest.fixture(scope="module")
def nodes():
    """Each node's description, and the case that ONNX Runtime makes of it."""
    made = []
    for make in KINDS:
        for number in range(CASES_OF_A_KIND):
            kind, opset, inputs, settings = make()
            node = kind, opset, [np.asarray(x) for x in inputs], settings
            model = model_of(*node, constant=False)
            session = onnxruntime.InferenceSession(model.SerializeToString())
            outputs = session.run(None, {f"x{i}": x for i, x in enumerate(node[2])})
            made.append((node, Case(f"{kind}-{number}", model, node[2], outputs)))
    return made


def test_in_the_interpreter(nodes, tmp_path):
    for node, case in nodes:
        write_case(tmp_path / "inputs" / case.name, case.model, case.inputs, case.outputs)
        constant = model_of(*node, constant=True)
        write_case(tmp_path / "constants" / case.name, constant, [], case.outputs)
    command = [PROGRAM.parent / "tests/test_onnx_cases", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    assert f"{2 * len(nodes)} cases of {2 * len(nodes)} pass" in done.stdout


@pytest.mark.parametrize(("first", "shape"), [(0, "cpu"), (1, "gpu")])
def test_a_tenth_on_the_device(nodes, first, shape, tmp_path):
    saved_as_they_are = {np.dtype(name) for name in ("f4", "i4", "i8", "u1", "?")}
    cases = [case for _, case in nodes[first::10] if case.outputs[0].dtype in saved_as_they_are]
    for opset, group in by_opset(cases).items():
        assert failures(group, opset, tmp_path, shape) == []
