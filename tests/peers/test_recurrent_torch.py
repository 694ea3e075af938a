"""Recurrent LIF layers against PyTorch's autograd, on the equations of docs/recurrent.md."""

import json
import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from runner import use_pocl

PROGRAM = os.environ.get("CLNET_RUN", Path(__file__).parents[2] / "build/clnet-run")
STEPS, FEATURES, CLASSES, EXAMPLES, BATCH, RATE = 12, 5, 3, 20, 8, 0.5
LAYERS = [
    {"type": "recurrent_lif", "name": "a", "outputs": 19},
    {"type": "recurrent_lif", "name": "b", "outputs": 9, "recurrence": False, "sharpness": 2},
    {"type": "recurrent_lif", "name": "c", "outputs": 16, "tau": 0.004, "average_last": 5},
]


class Spike(torch.autograd.Function):
    @staticmethod
    def forward(context, excess, sharpness):
        # Nearer than this, f32 and f64 might disagree on a spike.
        assert excess.abs().min() > 1e-5
        context.slope = 1 / (1 + sharpness * excess.abs()) ** 2
        return (excess > 0).double()

    @staticmethod
    def backward(context, gradient):
        return gradient * context.slope, None


def recurrent_lif(layer, weights, x):
    name = layer["name"]
    decay = math.exp(-0.001 / layer.get("tau", 0.02))
    voltage = spikes = torch.zeros(len(x), layer["outputs"], dtype=torch.float64)
    trains = []
    for step in range(STEPS):
        voltage = decay * voltage * (1 - spikes.detach())
        voltage = voltage + x[:, step] @ weights[f"{name}.weight"] + weights[f"{name}.bias"]
        if layer.get("recurrence", True):
            voltage = voltage + spikes @ weights[f"{name}.recurrent_weight"]
        spikes = Spike.apply(voltage - 1, layer.get("sharpness", 10))
        trains.append(spikes)
    trains = torch.stack(trains, 1)
    assert 0.02 < trains.mean() < 0.8
    return trains[:, -layer["average_last"] :].mean(1) if "average_last" in layer else trains


def first_weights(random):
    shapes = {}
    inputs = FEATURES
    for layer in LAYERS:
        name, outputs = layer["name"], layer["outputs"]
        shapes |= {f"{name}.weight": (inputs, outputs), f"{name}.bias": (outputs,)}
        if layer.get("recurrence", True):
            shapes[f"{name}.recurrent_weight"] = (outputs, outputs)
        inputs = outputs
    shapes |= {"dense1.weight": (inputs, CLASSES), "dense1.bias": (CLASSES,)}
    return {name: random.normal(0.05, 0.3, shape).astype("f") for name, shape in shapes.items()}


def trained_by_torch(first, x, y):
    weights = {name: torch.tensor(array).double().requires_grad_() for name, array in first.items()}
    optimizer = torch.optim.SGD(weights.values(), lr=RATE)
    for start in range(0, EXAMPLES, BATCH):
        values = torch.tensor(x[start : start + BATCH]).double()
        for layer in LAYERS:
            values = recurrent_lif(layer, weights, values)
        outputs = values @ weights["dense1.weight"] + weights["dense1.bias"]
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(
            outputs, torch.tensor(y[start : start + BATCH])
        ).backward()
        optimizer.step()
    return {name: weight.detach().numpy() for name, weight in weights.items()}


@pytest.mark.parametrize(("shape", "team"), [("cpu", False), ("gpu", False), ("cpu", True)])
def test_an_epoch_with_a_short_last_batch_matches(shape, team, tmp_path, monkeypatch):
    if team:
        use_pocl(monkeypatch)
    random = np.random.default_rng(1)
    x = random.normal(size=(EXAMPLES, STEPS, FEATURES)).astype("f")
    y = random.integers(CLASSES, size=EXAMPLES)
    first = first_weights(random)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y)
    np.savez(tmp_path / "first.npz", **first)
    model = {
        "version": 1,
        "input": [STEPS, FEATURES],
        "weights": "first.npz",
        "layers": [*LAYERS, {"type": "dense", "outputs": CLASSES}],
    }
    (tmp_path / "model.json").write_text(json.dumps(model))
    wanted = trained_by_torch(first, x, y)
    words = f"train model.json --data data.npz --epochs 1 --batch {BATCH} --no-shuffle"
    words += f" --optimizer sgd --lr {RATE} --out trained.npz --quiet"
    environment = os.environ | {"CLNET_TARGET": shape}
    if team:
        environment |= {"POCL_DEVICES": "basic basic", "CLNET_DEVICE": "0,1"}
    subprocess.run([PROGRAM, *words.split()], cwd=tmp_path, env=environment, check=True)
    got = np.load(tmp_path / "trained.npz")
    for name, start in first.items():
        change = np.linalg.norm(wanted[name] - start)
        assert np.linalg.norm(got[name] - wanted[name]) < 1e-3 * change, name
