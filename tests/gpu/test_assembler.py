"""The benchmarks' workloads, planned for NVIDIA's cards and put through their assembler."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from assembler import CARDS, assemble, assert_fills, needs_ptxas
from runner import PATIENCE, PROGRAM, ROOT, saved

from benchmarks import tree
from benchmarks.workloads import GRID

FULL = os.environ.get("CLNET_TEST_FULL") == "1"

# With more, a compute unit holds only one group, and waits whenever that does.
MOST_REGISTERS = 128

pytestmark = needs_ptxas


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def example(name):
    return ROOT / "examples" / f"{name}.json"


def simulation(name, neurons):
    return ["plan", example(name), "--source", "--set", f"neurons={neurons}"]


def call(width):
    tree.write(Path(), width, 0)
    return ["plan", "tree.onnx", "--source"]


def images(shape, count):
    x, y = np.zeros((count, *shape), np.uint8), np.arange(count) % 10
    x[::2] = 255
    np.savez("data.npz", x_train=x, y_train=y, x_test=x, y_test=y)
    return ["--data", "data.npz"]


def training(name, shape, batch, *options, with_data=FULL):
    """Data adds the routines that test and that take a short last batch."""
    data = images(shape, 2 * batch + 3) if with_data else []
    return ["plan", example(name), "--source", "--batch", batch, *data, *options]


def spiking_test():
    shapes = {"conv1": (32, 1, 3, 3), "conv2": (64, 32, 3, 3), "conv3": (128, 64, 3, 3)}
    weights = {f"{name}.weight": np.ones(shape, "f4") for name, shape in shapes.items()}
    weights |= {f"{name}.bias": np.ones(shape[0], "f4") for name, shape in shapes.items()}
    weights |= {"dense1.weight": np.ones((3200, 10), "f4"), "dense1.bias": np.ones(10, "f4")}
    np.savez("weights.npz", **weights)
    model = json.loads(example("spiking-conv").read_text()) | {"weights": "weights.npz"}
    return ["infer", saved("model.json", model), *images(MNIST, 256), "--spiking-steps", 30]


def sweep():
    grid = ["--depth", ",".join(map(str, GRID.depths)), "--width", ",".join(map(str, GRID.widths))]
    return ["sweep", *images((64,), 1797), *grid, "--seeds", GRID.seeds, "--batch", GRID.batch]


MNIST, CIFAR = (1, 28, 28), (3, 32, 32)
SMALL = {
    "pes-10": lambda: simulation("pes", 10),
    "pes-100": lambda: simulation("pes", 100),
    "mpes-100": lambda: simulation("mpes", 100),
    "tree-64": lambda: call(64),
    "tree-256": lambda: call(256),
    "mlp": lambda: training("mlp", MNIST, 64, with_data=True),
    "sweep": sweep,
}
LARGE = {
    "pes-1000": lambda: simulation("pes", 1000),
    "mnist-conv": lambda: training("mnist-conv", MNIST, 64),
    "cifar-conv": lambda: training("cifar-conv", CIFAR, 128),
    "spiking-conv": lambda: training("spiking-conv", MNIST, 200, "--optimizer", "rmsprop"),
    "spiking-conv-test": spiking_test,
}


def planned(words, card):
    command = [PROGRAM.parent / "tests/gpu/clnet-run-to-source", *map(str, words)]
    subprocess.run(command, env=os.environ | {"CLNET_TARGET": card}, check=True, timeout=PATIENCE)
    return Path("plan.txt").read_text(), Path("source.cl").read_text()


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("workload", SMALL | LARGE)
def test_workload(workload, card):
    plan, source = planned((SMALL | LARGE)[workload](), card)
    units = CARDS[card].units
    assert plan.startswith(f"GPU kernel shape, groups of 256, {units} compute units")
    assert "typedef int position;" in source
    registers = assemble(source, card)
    assert registers
    if workload in LARGE:
        assert_fills(plan, units)
        assert max(registers.values()) <= MOST_REGISTERS


def test_a_plan_for_a_small_card_does_not_fill_a_large_one():
    plan, _ = planned(LARGE["mnist-conv"](), "rtx2080")
    with pytest.raises(AssertionError, match="too few groups"):
        assert_fills(plan, CARDS["h100"].units)


MANY = range(300)
PLANTED = {
    "too much shared data": """
        local float held[12289];
        held[i] = x[i];
        barrier(CLK_LOCAL_MEM_FENCE);
        x[i] = held[n];""",
    "too much global constant data": "x[i] = numbers[n];",
    "keeps a private array": """
        float own[64] = {0};
        for (int k = 0; k < n; k++)
            own[(int)x[k]] += 1;
        x[i] = own[i % 64];""",
    "spills registers": "".join(f"float v{j} = x[i + {j}];" for j in MANY)
    + "for (int k = 0; k < n; k++) {"
    + "".join(f"v{j} = v{j} * v{j - 1 if j else 299} + 1;" for j in MANY)
    + "}"
    + "".join(f"x[i + {j}] = v{j};" for j in MANY),
}


@pytest.mark.parametrize("card", CARDS)
@pytest.mark.parametrize("complaint", PLANTED)
def test_a_planted_kernel_is_refused(complaint, card):
    numbers = "constant float numbers[16385] = {1};" if "constant" in complaint else ""
    source = f"""{numbers}
#define KERNEL kernel void
KERNEL planted(global float *x, int n) {{
    const int i = get_local_id(0);
    {PLANTED[complaint]}
}}"""
    with pytest.raises(AssertionError, match=complaint):
        assemble(source, card)
