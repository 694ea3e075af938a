"""SIGINT and SIGTERM, sent to the whole process group as a terminal does."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pytest
from runner import PES, end_what_was_started, finish, start


def interrupt_at(words_of_progress, number, *words, **settings):
    process = start("--json", *words, preexec_fn=os.setsid, **settings)
    assert any(words_of_progress in line for line in process.stderr)
    os.killpg(process.pid, number)
    return finish(process, 130)


# A cold cache brings in LLVM, which has signal handlers of its own.
@pytest.mark.parametrize(("number", "cold"), [(signal.SIGINT, True), (signal.SIGTERM, False)])
def test_a_simulation_saves_what_it_has(number, cold, tmp_path):
    settings = {"POCL_CACHE_DIR": tmp_path / "pocl"} if cold else {}
    words = ("simulate", PES, "--time", 1e5, "--out", "out.npz", "--plot", "out.png")
    found = json.loads(interrupt_at("steps/s", number, *words, **settings).stdout)
    assert found["interrupted"]
    assert 0 < found["steps"] < 1e8
    with np.load("out.npz") as probes:
        assert probes["pre"].shape == probes["post"].shape == (found["steps"], 3)
        assert len(probes["weights"]) == found["steps"] // 10000
        assert probes["t"][-1] == pytest.approx(found["steps"] / 1000)
        assert np.linalg.norm(probes["pre"][-1]) > 0.5
    assert Path("out.png").stat().st_size > 0
    assert list(Path().glob(".*")) == []


def test_training_saves_what_it_has(blobs):
    words = (*blobs, "--epochs", 10**8, "--out", "out.npz")
    found = json.loads(interrupt_at("steps/s", signal.SIGINT, *words).stdout)
    assert found["interrupted"]
    assert found["epochs"][-1]["test_accuracy"] > 0.9
    with np.load("out.npz") as weights, np.load("blobs.npz") as data:
        outputs = data["x_test"] @ weights["dense1.weight"] + weights["dense1.bias"]
        assert np.mean(outputs.argmax(1) == data["y_test"]) > 0.9


@pytest.mark.parametrize("neurons", [100, 3000], ids=["compiling", "solving"])
def test_before_the_first_step_the_earlier_file_stays(neurons, tmp_path):
    Path("out.npz").write_text("earlier")
    words = ("simulate", PES, "--time", 1e3, "--set", f"neurons={neurons}", "--out", "out.npz")
    done = interrupt_at("using", signal.SIGINT, *words, POCL_CACHE_DIR=tmp_path / "pocl")
    assert "nothing was written" in done.stderr
    assert Path("out.npz").read_text() == "earlier"


def test_an_endless_run_does_not_outlast_its_test(ramp):
    process = start(*ramp, "--time", 1e9)
    assert process.stderr.readline() and process.poll() is None
    end_what_was_started()
    assert process.returncode is not None
