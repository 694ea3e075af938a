"""Files that release 0.1.0 wrote give what they gave then, which expected.npz holds.

Users have such files, so none of these may be written again. A failure means that a change has
moved something that docs/checkpoints.md says stays: keep it, or translate the old files on reading.
"""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from onnx_files import outputs_of
from runner import ROOT, report, run
from test_checkpoints import read_checkpoint

STORED = ROOT / "tests/data/version-1"
# Every built-in neuron type, learning rule and kind of input, with arrays in network.npz.
NETWORK = ["simulate", "network.json", "--seed", 5]
# Every type of layer that has settings, trained already.
LAYERS = [
    *("train", "layers.json", "--data", "images.npz", "--seed", 2, "--batch", 6, "--flip"),
    *("--optimizer", "rmsprop", "--lr", 0.003, "--momentum", 0.5, "--weight-decay", 0.01),
    *("--clip", 2, "--lr-schedule", "step", "--lr-period", 2, "--freeze", "dense1.bias"),
]
# A sweep's best network.
ONNX = [
    *("train", "best.onnx", "--data", "table.csv", "--batch", 8),
    *("--optimizer", "sgd", "--lr", 0.5, "--momentum", 0.9),
]


@pytest.fixture(autouse=True, params=["cpu", "gpu"])
def _with_copies_in_each_shape(request, monkeypatch, tmp_path):
    monkeypatch.setenv("CLNET_TARGET", request.param)
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)


def assert_as_expected(job, arrays):
    with np.load(STORED / "expected.npz") as file:
        expected = {name.partition("/")[2]: file[name] for name in file if name.startswith(job)}
    assert expected
    for name, wanted in expected.items():
        assert np.shape(arrays[name]) == wanted.shape, name
        assert np.abs(arrays[name] - wanted).max() <= 1e-4 * np.abs(wanted).max(), name


def test_a_network_runs():
    assert_as_expected("network/", outputs_of(*NETWORK, "--time", 0.06))


def test_a_simulation_resumes():
    resumed = ["--time", 0.06, "--checkpoint", "network.ckpt", "--resume", "--out", "out.npz"]
    found = report(*NETWORK, *resumed)
    assert (found["restored_steps"], found["steps"]) == (30, 30)
    with np.load("out.npz") as probes:
        assert_as_expected("network/", probes)


@pytest.mark.parametrize("model", ["layers.json", "layers.npz"])
def test_trained_layers_infer(model):
    with np.load("images.npz") as images:
        np.savez("in.npz", x=images["x_test"])
    assert_as_expected("layers/", outputs_of("infer", model, "--inputs", "in.npz"))


@pytest.mark.parametrize(("job", "words"), [("layers", LAYERS), ("best", ONNX)])
def test_training_resumes(job, words):
    saved_steps = read_checkpoint(f"{job}.ckpt")["steps/step"]
    resumed = ["--epochs", 3, "--checkpoint", f"{job}.ckpt", "--resume", "--out", "out.npz"]
    found = report(*words, *resumed)
    assert (found["restored_steps"], found["steps"]) == (saved_steps, 2 * saved_steps)
    with np.load("out.npz") as weights:
        losses = [epoch["loss"] for epoch in found["epochs"]]
        assert_as_expected(f"{job} trained/", {**weights, "losses": losses})


def test_the_best_of_a_sweep_knows_its_columns_classes_and_scaling():
    Path("new.csv").write_text("mass,length\n480,20.5\n910,9.5\n640,16.5\n")
    run("infer", "best.onnx", "--data", "new.csv", "--out", "out.csv")
    with Path("out.csv").open(newline="", encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    assert header == ["prediction", "P(low)", "P(mid)", "P(très haut)"]
    assert [row[0] for row in rows] == ["très haut", "low", "mid"]
    # From ONNX Runtime.
    assert [float(row[2]) for row in rows] == pytest.approx([0.0220388, 0.0239957, 0.702082], 1e-4)
