"""The few models that the tests share, since each distinct one takes seconds to compile."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

import clnet
from clnet._graph import Graph

ROOT = Path(__file__).parents[2]
PATIENCE = 600  # seconds; only so that a hang ends
WEIGHT = np.arange(8, dtype="float32").reshape(2, 4) / 10 - 0.3
BIAS = np.array([0.5, -0.5], "float32")


def save_model(path, nodes, inputs, outputs, **initializers):
    """Each input and output is (type, shape)."""
    graph = helper.make_graph(
        nodes,
        "test",
        [helper.make_tensor_value_info(name, *port) for name, port in inputs.items()],
        [helper.make_tensor_value_info(name, *port) for name, port in outputs.items()],
        [numpy_helper.from_array(array, name) for name, array in initializers.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path


def save_dense(path):
    return save_model(
        path,
        [helper.make_node("Gemm", ["x", "weight", "bias"], ["y"], transB=1)],
        {"x": (TensorProto.FLOAT, ["examples", 4])},
        {"y": (TensorProto.FLOAT, ["examples", 2])},
        weight=WEIGHT,
        bias=BIAS,
    )


def weights_of(path):
    return {one.name: numpy_helper.to_array(one) for one in onnx.load(path).graph.initializer}


def counter():
    """In each of two replicas, total += x. Routine 1 only records twice the total."""
    graph = Graph(replicas=2)
    total = graph.state("total", [1, 2, 3], "float32")
    after = graph.map("total + x", total=total, x=graph.input("x", [3], "float32"))
    graph.set_next(total, after)
    graph.probe("total", after)
    graph.probe("step", graph.step(), period=2)
    graph.begin_routine("look")
    graph.probe("twice", graph.map("k * total", k=2, total=total))
    return graph


def run_python(source, status=0, **variables):
    """Runs a script in a process of its own, and returns what it printed."""
    folders = [Path(clnet.__file__).parents[1], Path(__file__).parent]
    done = subprocess.run(
        [sys.executable, "-c", source],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, folders))} | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == status, done.stderr
    return done
