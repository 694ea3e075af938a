"""Training runs that are too slow for every check."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from torch import nn

ROOT = Path(__file__).resolve().parents[2]
CLNET_RUN = os.environ.get("CLNET_RUN", str(ROOT / "build" / "clnet-run"))
TRAIN, TEST = 160, 64


def report(*words):
    command = [CLNET_RUN, "--json", *map(str, words)]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def test_cifar_conv_learns_from_generated_batches(tmp_path, monkeypatch):
    """The class sets the colour, which crops and flips keep."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    y = rng.integers(0, 8, TRAIN + TEST).astype(np.uint8)
    colours = 120 * (y[:, None] >> np.arange(3) & 1)
    x = (rng.integers(0, 128, (len(y), 3, 32, 32)) + colours[:, :, None, None]).astype(np.uint8)
    records = np.column_stack([y, x.reshape(len(y), -1)])
    Path("cifar").mkdir()
    for number, batch in enumerate(np.split(records[:TRAIN], 5), 1):
        batch.tofile(f"cifar/data_batch_{number}.bin")
    records[TRAIN:].tofile("cifar/test_batch.bin")
    x, y = x.transpose(0, 2, 3, 1), y[:, None]
    np.savez("keras.npz", x_train=x[:TRAIN], y_train=y[:TRAIN], x_test=x[TRAIN:], y_test=y[TRAIN:])

    words = ("train", ROOT / "examples/cifar-conv.json", "--batch", 16, "--epochs", 4)
    last = report(*words, "--data", "cifar", "--out", "trained.json")["epochs"][-1]
    assert last["test_accuracy"] > 0.9
    streamed = report(*words, "--data", "cifar", "--data-limit", 0.5)
    assert streamed["streamed"]
    assert streamed["epochs"][-1]["test_loss"] == last["test_loss"]
    score = report("infer", "trained.json", "--data", "keras.npz")
    assert score["accuracy"] == last["test_accuracy"]
    assert score["loss"] == pytest.approx(last["test_loss"], abs=1e-5)


def test_an_onnx_model_keeps_its_standardisation(tmp_path, monkeypatch):
    """The run is made in two parts, and ONNX Runtime gets the centres of the plain images."""
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    model = nn.Sequential(nn.Conv2d(3, 4, 3), nn.Tanh(), nn.Flatten(), nn.Linear(16, 3))
    free = {"input_names": ["x"], "dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(model, (torch.zeros(2, 3, 4, 4),), "model.onnx", dynamo=False, **free)
    rng = np.random.default_rng(0)
    x = (rng.integers(0, 80, (32, 6, 6, 3)) * [1, 2, 3]).astype(np.uint8)
    y = rng.integers(0, 3, (32, 1))
    np.savez("data.npz", x_train=x[:24], y_train=y[:24], x_test=x[24:], y_test=y[24:])
    words = ("train", "model.onnx", "--data", "data.npz", "--batch", 8, "--crop", "--standardize")
    words = (*words, "--freeze", "0", "--checkpoint", "run.ckpt", "--resume", "--out", "out.onnx")
    report(*words)
    resumed = report(*words, "--epochs", 2)
    assert resumed["restored_steps"] == resumed["steps"] == 3
    loss = resumed["epochs"][-1]["test_loss"]
    assert report("infer", "out.onnx", "--data", "data.npz")["loss"] == pytest.approx(loss, 1e-5)

    images = (x.transpose(0, 3, 1, 2) / 255).astype(np.float32)
    centres = images[24:, :, 1:5, 1:5]
    scores = torch.tensor(onnxruntime.InferenceSession("out.onnx").run(None, {"x": centres})[0])
    assert nn.functional.cross_entropy(scores, torch.tensor(y[24:, 0])) == pytest.approx(loss, 1e-5)
    trained = {
        each.name: torch.tensor(onnx.numpy_helper.to_array(each))
        for each in onnx.load("out.onnx").graph.initializer
    }
    for name, first in model.state_dict().items():
        assert torch.equal(trained[name], first) == name.startswith("0.")
    model.load_state_dict(trained)
    mean, deviation = (f(images[:24], (0, 2, 3), keepdims=True) for f in (np.mean, np.std))
    torch.testing.assert_close(scores, model(torch.tensor((centres - mean) / deviation)))
