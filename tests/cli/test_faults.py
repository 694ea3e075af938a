"""Each job over a failing driver and allocator: right results or a clear error, and no harm."""

import json
import re
import subprocess
from itertools import count
from pathlib import Path

import numpy as np
import pytest
from fault_jobs import (
    CPU,
    GPU,
    PLANS,
    RUNS,
    TWO_DEVICES,
    infer,
    noise,
    plan_old_onnx,
    simulate,
    train,
)
from faults import FAULTY, FULL, WRONG_MATHS, Trial, run_faulty
from onnx import TensorProto
from onnx.helper import make_node
from onnx_files import save_model
from runner import PROGRAM, on_pocl

# The layer's frames, the arena's, and two or three of their callers.
SITE_FRAMES = 8
CALL_FRAMES = 4

# Jobs share most of their code, so a site is tried only in the first job that reaches it.
tried_sites = set()

# clSVMAlloc gives no code, so clnet takes its failure for a lack of memory.
SVM = "|allocating.*ALLOCATION_FAILURE"
WORDS = {
    -4: r"while .*\(-4\).*out of memory",
    -5: r"while .*\(-5\).*kernel failed",
    -36: r"while .*\(-36\).*watchdog" + SVM,
    999: "while .*: code 999" + SVM,
}

only_in_full = pytest.mark.skipif(not FULL, reason="set CLNET_TEST_FULL=1")


def some(turns, about):
    """Turns from first to last, evenly spread."""
    return range(turns, 0, -max(1, turns // (20 * about if FULL else about)))


def turns_of(trial, kind):
    """All of them. A team makes several times as many calls, so by default it gets a sample."""
    turns, sites = trial.survey(kind, CALL_FRAMES)
    if FULL or trial.job.variables != TWO_DEVICES:
        return range(1, turns + 1)
    return sorted({turn for turn, _ in sites if kind == "call"}.union(some(turns, 12)))


@pytest.mark.parametrize("job", RUNS)
def test_each_opencl_call_fails_at_once_or_late(job):
    with Trial(job()) as trial:
        calls = turns_of(trial, "call")
        for n in calls:
            trial.attempt(f"call {n} 999", 3, WORDS[999])
        assert trial.refusals > len(calls) / 4
        for n in some(calls[-1], 10):
            trial.attempt(f"lost {n} -36", 3, WORDS[-36])
        for n in turns_of(trial, "late"):
            for code in WORDS if FULL else [list(WORDS)[n % len(WORDS)]]:
                trial.attempt(f"late {n} {code}", 3, WORDS[code])


def turns_at_new_sites(trial):
    allocations, sites = trial.survey("allocation", SITE_FRAMES)
    turns = {turn for turn, site in sites if site not in tried_sites}
    tried_sites.update(site for _, site in sites)
    return allocations, turns


@pytest.mark.parametrize("job", RUNS + PLANS)
def test_host_allocations_fail(job):
    with Trial(job()) as trial:
        allocations, turns = turns_at_new_sites(trial)
        turns.update(range(1, allocations + 1) if FULL else some(allocations, 15))
        for n in sorted(turns):
            trial.attempt(f"allocation {n}", 1, "memory|cannot start a thread")
        assert trial.refusals > len(turns) / 2
        for n in some(allocations, 10):
            trial.attempt(f"exhaustion {n}", 1, "memory|cannot start a thread")


@only_in_full
def test_host_allocations_fail_in_each_onnx_operator():
    cases = sorted(Path("/usr/share/libonnx-testdata/data").glob("[np]*/*/model.onnx"))
    with Trial(plan_old_onnx()) as trial:
        for case in cases:
            trial.words = ["plan", str(case), "--source"]
            trial.sound = trial.run("none")
            if trial.sound["status"] == 0:
                for n in sorted(turns_at_new_sites(trial)[1]):
                    trial.attempt(f"allocation {n}", 1, "memory")
        assert trial.refusals > 100


# ---- What a process does only once


def fail_until_remembered(trial, fault, status, words):
    """Fails turn after turn, until the process keeps a result. Returns the messages."""
    messages = []
    for n in count(1):
        ending = trial.run(fault.format(n))
        if ending["leaks"]:
            return messages
        assert not trial.judge(ending, status, words), ending
        messages.append(ending["stderr"])


@on_pocl
def test_finding_the_devices_fails():
    with Trial(infer()) as trial:
        more = {}
        for kind in ("allocation", "call"):
            trial.restart()
            more[kind] = trial.survey(kind)[0] - trial.survey(kind)[0]
        trial.restart()
        trial.server.run("none", ["--version"])
        messages = fail_until_remembered(trial, "allocation {}", 1, "memory")
        assert len(messages) >= more["allocation"] > 10
        assert "warning" not in "".join(messages)
        # A platform that has failed is not asked again.
        for n in some(more["call"], 5):
            trial.restart()
            trial.attempt(f"call {n} 999", 3, WORDS[999])
        assert trial.refusals > 0


def test_a_new_driver_is_checked_until_a_check_gets_through():
    variables = CPU | {"CLNET_DRIVER_CHECK": None, "CLNET_CACHE": "off"}
    with Trial(simulate()._replace(variables=variables)) as trial:
        trial.restart()
        trial.attempt(WRONG_MATHS, 3, "gives wrong results in floating-point")
        assert trial.refusals == 1
        trial.restart()
        trial.server.run("none", ["devices"])
        messages = fail_until_remembered(trial, "call {} 999", 3, WORDS[999])
        assert sum("checking the driver" in message for message in messages) >= 10


# ---- Odd devices


@pytest.mark.parametrize("job", [simulate, infer, train])
def test_a_busy_device_and_a_silent_compiler_are_explained(job):
    with Trial(job()) as trial:
        trial.attempt("busy", 3, r"opening the device.*\(-33\).*another process")
        for log_bytes in (0, 1):
            trial.attempt(f"no-log {log_bytes}", 3, "compiling.*gave no reason")
        assert trial.refusals == 3


@pytest.mark.parametrize("job", [simulate, infer, train])
def test_a_largest_buffer_that_is_too_small_is_named(job):
    with Trial(job()) as trial:
        trial.attempt("buffer 64", 3, "largest buffer")
        assert trial.refusals == 1


def test_data_past_the_largest_buffer_is_streamed():
    with Trial(train(examples=4096)) as trial:
        assert not json.loads(trial.sound["stdout"])["streamed"]
        ending = trial.attempt("buffer 32768", 0, "")
        assert json.loads(ending["stdout"])["streamed"]


def test_groups_of_one_item_compute_products_and_reductions():
    x, w = noise(70, 40), noise(40, 72) / 8
    nodes = [make_node("MatMul", ["x", "w"], ["h"]), make_node("Softmax", ["h"], ["y"])]
    save_model(nodes, {"x": (TensorProto.FLOAT, x.shape)}, ["y"], w=w)
    np.savez("inputs.npz", x=x)
    words = ["infer", "model.onnx", "--inputs", "inputs.npz", "--out", "out.npz"]
    run_faulty("group 1", *words, **GPU)
    wanted = np.exp(x.astype(float) @ w)
    with np.load("out.npz") as outputs:
        np.testing.assert_allclose(outputs["y"], wanted / wanted.sum(1, keepdims=True), rtol=1e-5)


@only_in_full
def test_groups_of_one_item_simulate_and_train():
    report = json.loads(run_faulty("group 1", "--json", CLNET_DRIVER_CHECK=None, **GPU).stdout)
    assert [check["passed"] for check in report["checks"]] == [True] * 3


# ---- The layer itself


def test_the_layer_stands_in_for_every_call_that_clnet_makes():
    def symbols(*words):
        listing = subprocess.run(["nm", *words], capture_output=True, text=True, check=True)
        return set(re.findall(r"\w+", listing.stdout))

    needed = "(cl|CLBlast)[A-Z].*|(m|c|re|aligned_)alloc|posix_memalign|strn?dup|v?asprintf|getline"
    called = {name for name in symbols("--undefined-only", PROGRAM) if re.fullmatch(needed, name)}
    assert "clFinish" in called
    assert {f"__wrap_{name}" for name in called} - symbols(FAULTY) == set()
