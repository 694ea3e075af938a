"""What the examples must achieve."""

import os
import re
import time
from pathlib import Path

import numpy as np
import pytest
from runner import FASHION, MLP, MPES, PES, finish, report, run, start

from benchmarks.score import score


@pytest.mark.parametrize(("file", "least_rho", "most_mse"), [(PES, 0.82, 0.21), (MPES, 0.96, 0.03)])
def test_twenty_replicas_learn_as_in_nengo(file, least_rho, most_mse):
    run("simulate", file, "--time", 30, "--replicas", 20, "--out", "out.npz")
    with np.load("out.npz") as probes:
        assert probes["pre"].shape == probes["post"].shape == (20, 30000, 3)
        assert probes["weights"].shape[:2] == (20, 3)
        scores = [score(*pair) for pair in zip(probes["pre"], probes["post"], strict=True)]
    assert len(set(scores)) == 20
    rho, mse = np.mean(scores, axis=0)
    assert rho > least_rho
    assert mse < most_mse


def test_pes_takes_few_launches_and_is_uploaded_once():
    short, full = (report("simulate", PES, "--time", t, "--out", "out.npz") for t in (3, 30))
    assert full["steps"] == 30000
    assert full["launches"] < 100
    assert full["bytes_to_device"] == short["bytes_to_device"] > 0


def test_no_batch_shows_what_the_scheduler_saves(ramp):
    assert report(*ramp, "--no-batch")["launches"] >= 100 > report(*ramp)["launches"]


def test_the_seed_decides_the_result():
    def post(seed):
        run("simulate", PES, "--time", 0.5, "--seed", seed, "--out", "out.npz")
        return np.load("out.npz")["post"].tobytes()

    assert post(7) == post(7) != post(8)


def peak_memory(*words):
    # ASan would hold on to freed memory. getrusage would also count Python's, from before exec.
    options = os.environ.get("ASAN_OPTIONS", "") + ":quarantine_size_mb=0"
    process = start(*words, ASAN_OPTIONS=options)
    peak = 0
    while found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
        peak = int(found[1])
        time.sleep(0.002)
    finish(process)
    return peak


def test_ten_times_the_time_takes_no_more_memory():
    words = ("simulate", PES, "--out", "out.npz", "--plot", "out.png", "--time")
    run(*words, 60)  # the compiler's memory would hide the rest
    short = peak_memory(*words, 60)
    # Beside a driver that takes much memory, the samples of a still longer run are needed to show.
    times = max(10, 1 + int(0.11 * short * 1024 / Path("out.npz").stat().st_size))
    long = peak_memory(*words, 60 * times)
    assert Path("out.npz").stat().st_size > 0.1 * short * 1024
    assert long <= 1.1 * short


def test_mlp_learns_fashion_mnist():
    words = ("--epochs", 5, "--optimizer", "adam", "--lr", 0.001, "--batch", 64)
    found = report("train", MLP, "--data", FASHION, *words)
    assert found["steps"] == 5 * 938
    assert found["epochs"][-1]["test_accuracy"] >= 0.86
