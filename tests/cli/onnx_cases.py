"""The ONNX project's own cases, run many to a model, since each program takes time to compile."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, compose, defs, helper, numpy_helper
from runner import ROOT, run

DEBIAN = Path("/usr/share/libonnx-testdata/data")
TYPES = {TensorProto.FLOAT, TensorProto.INT32, TensorProto.INT64, TensorProto.BOOL}
# The manual's list, so that it cannot promise an operator that is not tested.
OPERATORS = set((ROOT / "docs/onnx.md").read_text().split("```text")[1].split("```")[0].split())
# docs/onnx.md gives the reasons.
EXCEPTIONS = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True",
    "test_training_dropout",
    "test_training_dropout_default",
    "test_training_dropout_default_mask",
    "test_training_dropout_mask",
}


class Case(NamedTuple):
    name: str
    model: onnx.ModelProto
    inputs: list
    outputs: list


def is_eligible(name, model):
    graph = model.graph
    return (
        all(node.op_type in OPERATORS and not node.domain for node in graph.node)
        and all(port.type.tensor_type.elem_type in TYPES for port in [*graph.input, *graph.output])
        and name not in EXCEPTIONS
    )


def cases_in(folder):
    def arrays(path, role):
        files = sorted(path.glob(f"test_data_set_0/{role}_*.pb"))
        return [numpy_helper.to_array(onnx.load_tensor(str(file))) for file in files]

    models = {path.parent: onnx.load(str(path)) for path in sorted(folder.glob("*/*/model.onnx"))}
    return [
        Case(path.name, model, arrays(path, "input"), arrays(path, "output"))
        for path, model in models.items()
        if is_eligible(path.name, model)
    ]


def write_case(folder, model, inputs, outputs):
    (folder / "test_data_set_0").mkdir(parents=True)
    (folder / "model.onnx").write_bytes(model.SerializeToString())
    for role, arrays in (("input", inputs), ("output", outputs)):
        for i, x in enumerate(arrays):
            tensor = x if isinstance(x, TensorProto) else numpy_helper.from_array(np.asarray(x))
            (folder / f"test_data_set_0/{role}_{i}.pb").write_bytes(tensor.SerializeToString())


def latest_opset(model):
    """The last one in which all of its operators are still what they are in its own."""

    def versions(opset):
        return [defs.get_schema(node.op_type, opset).since_version for node in model.graph.node]

    opset = next(entry.version for entry in model.opset_import if not entry.domain)
    while opset < defs.onnx_opset_version() and versions(opset + 1) == versions(opset):
        opset += 1
    return opset


def by_opset(cases):
    groups = defaultdict(list)
    for case in cases:
        groups[latest_opset(case.model)].append(case)
    return groups


def failures(cases, opset, folder, shape):
    """Runs the cases side by side, and describes those that differ from what ONNX expects."""
    whole = helper.make_graph([], "cases", [], [])
    feeds, wanted = {}, {}
    for number, case in enumerate(cases):
        graph = compose.add_prefix_graph(case.model.graph, f"{number}.{case.name}.")
        stored = {tensor.name for tensor in graph.initializer}
        names = [port.name for port in graph.input if port.name not in stored]
        feeds |= zip(names, case.inputs, strict=True)
        wanted |= zip([port.name for port in graph.output], case.outputs, strict=True)
        for port in [*graph.input, *graph.output]:
            for size in port.type.tensor_type.shape.dim:
                if size.dim_param:
                    size.dim_param += f".{number}"
        whole.MergeFrom(graph)
    model = helper.make_model(whole, opset_imports=[helper.make_opsetid("", opset)])
    onnx.save(model, str(folder / "cases.onnx"))
    np.savez(folder / "in.npz", **feeds)
    files = [folder / "cases.onnx", "--inputs", folder / "in.npz", "--out", folder / "out.npz"]
    run("infer", *files, CLNET_TARGET=shape)
    with np.load(folder / "out.npz") as found:
        return [
            f"{name}: {found[name]!r} is not {right!r}"
            for name, right in wanted.items()
            if not matches(found[name], right)
        ]


def matches(got, wanted):
    """With the tolerances of ONNX's own runner."""
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        return False
    if wanted.dtype.kind != "f":
        return np.array_equal(got, wanted)
    return np.allclose(got, wanted, rtol=1e-3, atol=1e-7, equal_nan=True)
