"""Whole models, as PyTorch's two exporters write them, beside ONNX Runtime."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
import torchvision
from torch import nn

from benchmarks import tree

ROOT = Path(__file__).resolve().parents[2]
CLNET_RUN = os.environ.get("CLNET_RUN", str(ROOT / "build" / "clnet-run"))
TOLERANCE = 1e-4  # relative to an output's largest value


def assert_matches(model, inputs, shape):
    out = model.with_name("out.npz")
    command = [CLNET_RUN, "infer", model, "--inputs", inputs, "--out", out, "--quiet"]
    subprocess.run(command, check=True, env=os.environ | {"CLNET_TARGET": shape})
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    with np.load(inputs) as feeds, np.load(out) as found:
        assert list(found) == [output.name for output in session.get_outputs()]
        for name, wanted in zip(found, session.run(None, dict(feeds)), strict=True):
            assert found[name].shape == wanted.shape
            assert np.abs(found[name] - wanted).max() <= TOLERANCE * np.abs(wanted).max(), name


def calibrated(model):
    """With batch norm's first statistics, a deep network's outputs hardly depend on its input."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1
            nn.init.normal_(layer.bias, std=0.1)
    with torch.no_grad():
        model(torch.randn(4, 3, 224, 224))
    return model


def encoder():
    layer = nn.TransformerEncoderLayer(64, 4, 128, activation="gelu", batch_first=True)
    stack = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
    return nn.Sequential(nn.Embedding(100, 64), stack)


def images(count):
    return torch.randn(count, 3, 224, 224)


MODELS = {
    "resnet18": (lambda: calibrated(torchvision.models.resnet18()), images),
    "mobilenet_v2": (lambda: calibrated(torchvision.models.mobilenet_v2()), images),
    "encoder": (encoder, lambda count: torch.randint(100, (count, 19))),
}
EXPORTERS = {
    "dynamo": {"dynamo": True, "dynamic_shapes": ({0: torch.export.Dim("batch")},)},
    "torchscript": {"dynamo": False, "dynamic_axes": {"x": {0: "batch"}, "y": {0: "batch"}}},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("name", MODELS)
def test_exported_models(name, exporter, tmp_path):
    torch.manual_seed(0)
    make, examples = MODELS[name]
    model, inputs = tmp_path / "model.onnx", tmp_path / "in.npz"
    names = {"input_names": ["x"], "output_names": ["y"]}
    torch.onnx.export(make().eval(), (examples(2),), model, **names, **EXPORTERS[exporter])
    for shape, batch in (("cpu", 3), ("gpu", 1)):
        np.savez(inputs, x=examples(batch).numpy())
        assert_matches(model, inputs, shape)


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize(("width", "seed"), [(1, 2), (37, 3), (64, 4), (256, 5), (1000, 6)])
def test_the_tree(width, seed, shape, tmp_path):
    tree.write(tmp_path, width, seed)
    assert_matches(tmp_path / "tree.onnx", tmp_path / "inputs.npz", shape)
