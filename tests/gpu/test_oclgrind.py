"""The GPU shape under Oclgrind, with NVIDIA's limits. See also watched_*.c."""

import functools
import json
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx_files import save_model
from runner import MPES, PATIENCE, PROGRAM, ROOT, report, run, saved

WATCHED = PROGRAM.parent / "tests/gpu"
OCLGRIND = """oclgrind --data-races --uniform-writes --uninitialized --check-api --max-errors 4
    --constant-mem-size 65536 --num-threads 1 --build-options -cl-opt-disable"""


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def watch(program, *words, units=2, group=1024, local=49152, **variables):
    """Fails on any finding. Gives what the run reached, and leaves its own output in stdout.txt."""
    environment = {name: value for name, value in os.environ.items() if "CLNET_" not in name}
    environment |= {"CLNET_CACHE": "off", "CLNET_DRIVER_CHECK": "off"} | variables
    limits = ["--compute-units", units, "--max-wgsize", group, "--local-mem-size", local]
    with tempfile.NamedTemporaryFile("r") as log:
        command = [
            *OCLGRIND.split(),
            *limits,
            "--log",
            log.name,
            WATCHED / f"{program}-watched",
            *words,
        ]
        done = subprocess.run(
            list(map(str, command)),
            env=environment,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        findings = log.read()
    # Oclgrind leaves the exit status alone.
    assert not findings, findings
    assert done.returncode == 0, done.stderr
    Path("stdout.txt").write_text(re.sub(r"^reached .*\n", "", done.stdout, flags=re.M))
    return set(re.findall(r"^reached (.*)", done.stdout, re.M))


def graph(name, schedule, **settings):
    return functools.partial(watch, "graphs", name, schedule, **settings)


def job(words, out, *more, **settings):
    """The answers must be those of the ordinary device, in the other shape."""
    reached = watch("clnet-run", *words, *more, "--out", f"found{out}", **settings)
    run(*words, "--out", f"wanted{out}", CLNET_TARGET="cpu")
    arrays = ".weights.npz" if out == ".json" else out
    with np.load(f"found{arrays}") as found, np.load(f"wanted{arrays}") as wanted:
        assert list(found) == list(wanted) != []
        for name, array in wanted.items():
            np.testing.assert_allclose(found[name], array, rtol=1e-4, atol=1e-6, err_msg=name)
    return reached


def simulate():
    words = ["simulate", MPES, "--set", "neurons=7", "--time", 0.004]
    reached = job(words, ".npz", group=64)
    with np.load("found.npz") as probes:
        assert probes["post"].any(), "no neuron fired"
    return reached


def infer():
    random = np.random.default_rng(0)
    x, w = random.normal(size=(3, 37)).astype("f4"), random.normal(size=(37, 5)).astype("f4")
    nodes = [helper.make_node("MatMul", ["x", "w"], ["z"]), helper.make_node("Softmax", "z", "y")]
    save_model(nodes, {"x": (TensorProto.FLOAT, x.shape)}, ["y"], w=w)
    np.savez("in.npz", x=x)
    reached = watch("clnet-run", "infer", "model.onnx", "--inputs", "in.npz", "--out", "out.npz")
    chances = np.exp(x.astype(float) @ w)
    with np.load("out.npz") as found:
        np.testing.assert_allclose(found["y"], chances / chances.sum(1, keepdims=True), atol=1e-6)
    return reached


def training(shape, *layers):
    """Five examples, in a full batch and a short one."""
    x = np.random.default_rng(0).normal(size=(5, *shape)).astype("f4")
    np.savez("data.npz", x_train=x, y_train=np.arange(5) % 3)
    model = {"version": 1, "input": shape, "layers": [*layers, {"type": "dense", "outputs": 3}]}
    words = ["--data", "data.npz", "--batch", 3, "--optimizer", "sgd", "--lr", 0.1]
    return ["train", saved("model.json", model), *words]


def train():
    convolution = {"type": "conv", "outputs": 5, "kernel": 3, "padding": 1, "activation": "relu"}
    words = training([1, 5, 3], convolution, {"type": "max_pool", "kernel": 2})
    return job(words, ".json", group=32)


def train_in_a_team():
    """With one launch a step, no third thread calls Oclgrind."""
    return job(training([7]), ".json", "--device", "0,1", "--schedule", "resident", group=16)


def sweep():
    """Six networks, for the four groups of one compute unit."""
    x = np.random.default_rng(0).normal(size=(7, 3)).astype("f4")
    np.savez("data.npz", x_train=x, y_train=np.arange(7) % 2)
    words = [
        "sweep",
        "--data",
        "data.npz",
        "--width",
        "3,9",
        "--seeds",
        3,
        "--epochs",
        1,
        "--lr",
        0.1,
    ]
    reached = watch("clnet-run", *words, "--json", units=1, group=8)
    found, wanted = (
        {(*one["hidden"], one["seed"]): one["validation_loss"] for one in ranking["models"]}
        for ranking in (
            json.loads(Path("stdout.txt").read_text()),
            report(*words, CLNET_TARGET="cpu"),
        )
    )
    assert len(found) == 6
    assert found == pytest.approx(wanted, rel=1e-4)
    return reached


# Smaller groups take less time, and leave other parts of a tile empty.
CASES = {
    "maps-resident": graph("maps", "resident"),
    "maps-wide": graph("maps", "wide", group=32),
    "reductions-resident": graph("reductions", "resident"),
    "reductions-wide": graph("reductions", "wide", units=132, group=64),
    "reductions-tabled": graph("reductions", "no-batch", group=64),
    "long-arrays": graph("long", "wide"),
    "products": graph("products", "wide"),
    "mixture": graph("mixture", "auto", group=64),
    "little-local-memory": graph("relay", "resident", local=1024),
    "kernels-allow-24": graph("product", "wide", CLNET_TEST_KERNEL_GROUP="24"),
    "kernels-allow-1": graph("product", "wide", CLNET_TEST_KERNEL_GROUP="1"),
    "simulate": simulate,
    "infer": infer,
    "train": train,
    "train-in-a-team": train_in_a_team,
    "sweep": sweep,
}


@functools.cache
def reached_by(case):
    return CASES[case]()


@pytest.mark.parametrize("case", CASES)
def test_no_finding_and_the_right_answers(case):
    assert any(name.startswith("gpu_") for name in reached_by(case))


def test_groups_shrink_to_what_the_kernels_allow():
    assert "groups of 16" in reached_by("kernels-allow-24")
    assert "groups of 1" in reached_by("kernels-allow-1")


CPU_SHAPE = {
    "cpu_columns",
    "cpu_crew",
    "cpu_crew_level",
    "cpu_listen",
    "cpu_map",
    "cpu_product",
    "cpu_rows",
    "cpu_transpose",
    "table_shares",
    "vectors",
}
DOCTORS = {"known_answers", "speed"}  # cli/test_doctor.py runs them under Oclgrind
WAYS = {
    *(f"{n}-phase reduction along {axis}" for n in (1, 2, 3) for axis in ("outputs", "terms")),
    *(f"product of {tile}" for tile in ("1 by 1", "4 by 2", "4 by 4")),
    *(f"{kind}, {code}" for kind in ("serial", "wide") for code in ("tabled", "written out")),
    "resident, local scratch, written out",
    "resident, local scratch, tabled",
    "resident, global scratch, written out",
    "products in one launch",
    "several strands in a group",
    "split reduction",
    "map of several pieces",
    "groups of 256",
}


def test_every_template_and_way_of_running_it_is_reached():
    files = (ROOT / "kernels_cl").glob("*.cl")
    templates = {file.name for file in files if file.stem not in CPU_SHAPE | DOCTORS}
    assert (templates | WAYS) - set().union(*map(reached_by, CASES)) == set()


RELAY, PRODUCT = graph("relay", "resident"), graph("product", "wide", group=16)
PLANTED = {
    "no barrier": (PRODUCT, "BARRIER(CLK_LOCAL_MEM_FENCE);", "", "data race at local"),
    "no global fence": (
        graph("relay", "resident", local=1024),
        " | CLK_GLOBAL_MEM_FENCE",
        "",
        "data race at global",
    ),
    "overrun within a pool": (RELAY, "output < $outputs", "output <= $outputs", "mapped"),
    "scratch left unwritten": (
        graph("relay", "wide"),
        "output < $outputs",
        "output < $outputs - 1",
        "Uninitialized value",
    ),
    "divergent barrier": (
        RELAY,
        "barrier(fences)",
        "if (get_local_id(0)) barrier(fences)",
        "diverge",
    ),
}


@pytest.mark.parametrize("fault", PLANTED)
def test_a_planted_fault_is_found(fault):
    case, old, new, finding = PLANTED[fault]
    with pytest.raises(AssertionError, match=finding):
        case(CLNET_TEST_OLD=old, CLNET_TEST_NEW=new)
