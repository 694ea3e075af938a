"""Trains the same layers in PyTorch and in clnet-run, and compares their weights and outputs."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
from torch import nn

ROOT = Path(__file__).resolve().parents[2]
CLNET_RUN = os.environ.get("CLNET_RUN", str(ROOT / "build" / "clnet-run"))
BATCH, STEPS, CLASSES, RATE = 6, 3, 4, 0.1


class SmoothLIF(nn.Module):
    """A maximum rate of 100 Hz, an intercept of 0 and an amplitude of 0.01."""

    def forward(self, x):
        gain = 1 / np.expm1((1 / 100 - 0.002) / 0.02)
        drive = nn.functional.softplus(gain * x, beta=1 / 0.02)
        return 0.01 / (0.002 + 0.02 * torch.log1p(1 / drive))


def layer(kind, **keys):
    return {"type": kind, **keys}


def images():
    return (3, 11, 10), [
        (
            layer("conv", outputs=6, kernel=[3, 2], stride=[2, 1], padding=[2, 1], groups=3),
            nn.Conv2d(3, 6, (3, 2), (2, 1), (2, 1), groups=3),
        ),
        (layer("leaky_relu"), nn.LeakyReLU()),
        (layer("max_pool", kernel=3, stride=2, padding=1), nn.MaxPool2d(3, 2, 1)),
        (layer("local_response_norm", channels=4, alpha=2), nn.LocalResponseNorm(4, alpha=2)),
        (
            layer("conv", outputs=5, kernel=2, padding="same", bias=False),
            nn.Conv2d(6, 5, 2, padding="same", bias=False),
        ),
        (layer("batch_norm"), nn.BatchNorm2d(5)),
        (layer("neurons", max_rate=100, parameters={"amplitude": 0.01}), SmoothLIF()),
        (layer("average_pool", kernel=2, padding=1), nn.AvgPool2d(2, padding=1)),
        (layer("flatten"), nn.Flatten()),
        (layer("dense", outputs=CLASSES), nn.Linear(60, CLASSES)),
    ]


def signals():
    return (2, 17), [
        (layer("conv", outputs=4, kernel=3, dilation=2), nn.Conv1d(2, 4, 3, dilation=2)),
        (layer("silu"), nn.SiLU()),
        (layer("max_pool", kernel=2, dilation=2), nn.MaxPool1d(2, dilation=2)),
        (
            layer("average_pool", kernel=3, padding=1, exclude_padding=True),
            nn.AvgPool1d(3, padding=1, count_include_pad=False),
        ),
        (layer("flatten"), nn.Flatten()),
        (layer("batch_norm", momentum=0.4, epsilon=0.01), nn.BatchNorm1d(8, 0.01, 0.4)),
        (layer("hardswish"), nn.Hardswish()),
        (layer("softmax"), nn.Softmax(1)),
        (layer("dense", outputs=CLASSES, bias=False), nn.Linear(8, CLASSES, bias=False)),
    ]


def volumes():
    return (2, 5, 4, 6), [
        (layer("conv", outputs=3, kernel=2, padding=1), nn.Conv3d(2, 3, 2, padding=1)),
        (layer("elu"), nn.ELU()),
        (layer("max_pool", kernel=[2, 1, 3]), nn.MaxPool3d((2, 1, 3))),
        (layer("relu6"), nn.ReLU6()),
        (layer("average_pool", **{"global": True}), nn.AdaptiveAvgPool3d(1)),
        (layer("flatten"), nn.Flatten()),
        (layer("dense", outputs=CLASSES), nn.Linear(3, CLASSES)),
    ]


def weights_of(net):
    weights = {}
    for name, tensor in net.state_dict().items():
        is_dense = isinstance(net[int(name.split(".")[0])], nn.Linear)
        if not name.endswith("num_batches_tracked"):
            weights[name] = (tensor.t() if is_dense else tensor).numpy().copy()
    return weights


def assert_close(got, wanted, name):
    assert np.abs(got - wanted).max() <= 1e-3 * np.abs(wanted).max(), name


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize("make", [images, signals, volumes])
def test_training_and_scoring_match_pytorch(tmp_path, make, shape):
    torch.manual_seed(0)
    example, pairs = make()
    net = nn.Sequential(*(module for _, module in pairs)).double()
    layers = [keys | {"name": str(index)} for index, (keys, _) in enumerate(pairs)]
    x = torch.randn(BATCH * STEPS, *example)
    y = torch.randint(CLASSES, (len(x),))
    first = weights_of(net)
    model = {"version": 1, "input": example, "layers": layers, "weights": "first.npz"}
    (tmp_path / "model.json").write_text(json.dumps(model))
    np.savez(tmp_path / "first.npz", **first)
    np.savez(tmp_path / "data.npz", x_train=x, y_train=y)
    np.savez(tmp_path / "x.npz", x=x)

    optimizer = torch.optim.SGD(net.parameters(), RATE)
    for inputs, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
        optimizer.zero_grad()
        nn.functional.cross_entropy(net(inputs.double()), labels).backward()
        optimizer.step()
    for command in (
        f"train model.json --data data.npz --optimizer sgd --lr {RATE} --batch {BATCH}"
        " --no-shuffle --out trained.json",
        "infer trained.json --inputs x.npz --out y.npz",
    ):
        environment = os.environ | {"CLNET_TARGET": shape}
        subprocess.run([CLNET_RUN, *command.split()], check=True, cwd=tmp_path, env=environment)

    # What training changed is compared, since that is small beside the weights themselves.
    with np.load(tmp_path / "trained.weights.npz") as trained:
        assert set(trained) == set(first)
        for name, wanted in weights_of(net).items():
            assert_close(trained[name] - first[name], wanted - first[name], name)
    with np.load(tmp_path / "y.npz") as outputs, torch.no_grad():
        assert_close(outputs["y"], net.eval()(x.double()).numpy(), "outputs")
