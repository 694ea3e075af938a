"""A file that cannot be written at the end of a run costs none of the run's other results."""

import json
import signal
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto
from onnx.helper import make_node
from onnx_files import save_model
from runner import PES, finish, start
from test_sweep import classifying


def lose_the_folder(*words):
    """Runs until the work is under way, and ends it once its output's folder is gone."""
    Path("gone").mkdir()
    process = start(*words)
    assert any("/s, " in line for line in process.stderr)
    Path("gone").rmdir()
    process.send_signal(signal.SIGINT)
    done = finish(process, 1)
    assert "gone/" in done.stderr.splitlines()[-1]
    return done.stdout


def report_without(path, *words):
    found = json.loads(lose_the_folder("--json", *words, "--out", f"gone/{path}"))
    assert f"gone/{path}" in found["save_error"]
    assert found["interrupted"]
    assert found["steps"] > 0
    return found


def test_a_sweep_keeps_its_ranking_and_its_plot():
    words = classifying(epochs=10**9, patience=10**9)
    found = report_without("best.onnx", *words, "--plot", "plot.svg")
    assert len(found["models"]) == 4
    assert Path("plot.svg").exists()


def test_training_keeps_its_epochs_and_its_profile(blobs):
    found = report_without("out.npz", *blobs, "--epochs", 10**8, "--profile")
    assert found["epochs"][-1]["test_accuracy"] > 0.9
    assert found["profile"]["launches"]


def test_a_simulation_keeps_its_report():
    found = report_without("out.npz", "simulate", PES, "--time", 1e5)
    assert found["simulated_seconds"] == pytest.approx(found["steps"] / 1000)


def test_a_call_shows_its_outputs_and_claims_no_file():
    save_model([make_node("Neg", ["x"], ["y"])], {"x": (TensorProto.FLOAT, [2])}, ["y"])
    np.savez("in.npz", x=np.array([1, 2], "f4"))
    words = ("infer", "model.onnx", "--inputs", "in.npz", "--repeat", 10**12)
    text = lose_the_folder(*words, "--out", "gone/out.npz")
    assert "y [2]: -1 -2" in text
    assert [line.split("gone/")[0] for line in text.splitlines() if "gone/" in line] == [
        "not saved "
    ]
