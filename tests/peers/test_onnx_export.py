"""Models of layers that clnet saves as ONNX give its own outputs in ONNX Runtime."""

import json
import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

ROOT = Path(__file__).resolve().parents[2]
CLNET_RUN = os.environ.get("CLNET_RUN", str(ROOT / "build" / "clnet-run"))
ACTIVATIONS = ["tanh", "gelu", "silu", "elu", "softplus", "hardswish", "relu6", "sigmoid", "relu"]

IMAGES = {
    "input": [2, 8, 7],
    "scale": 0.5,
    "layers": [
        {"type": "conv", "outputs": 4, "kernel": [3, 2], "padding": "same", "groups": 2},
        {"type": "batch_norm", "activation": "leaky_relu"},
        {"type": "max_pool", "kernel": 3, "stride": 2, "padding": 1},
        {"type": "local_response_norm", "channels": 3, "alpha": 0.7},
        {"type": "average_pool", "kernel": 2, "padding": 1},
        {"type": "dropout", "rate": 0.25},
        {"type": "dense", "outputs": 3, "bias": False},
    ],
}
DENSE = {
    "input": [5],
    "classes": ["a", "b", "c"],
    "layers": [
        {"type": "dense", "outputs": 16},
        *({"type": name} for name in ACTIVATIONS),
        {"type": "dense", "outputs": 3},
    ],
}


@pytest.mark.parametrize("model", [IMAGES, DENSE], ids=["images", "dense"])
def test_outputs_agree(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    x = np.random.default_rng(0).normal(3, 2, size=(12, *model["input"])).astype(np.float32)
    np.savez("data.npz", x_train=x, y_train=np.arange(12) % 3)
    np.savez("x.npz", x=x)
    Path("model.json").write_text(json.dumps({"version": 1} | model))
    for out in ("trained.onnx", "trained.npz"):
        words = ["train", "model.json", "--data", "data.npz", "--standardize", "--out", out]
        subprocess.run([CLNET_RUN, *words], check=True)
    words = ["infer", "trained.npz", "--inputs", "x.npz", "--out", "y.npz"]
    subprocess.run([CLNET_RUN, *words], check=True)
    wanted = np.load("y.npz")["y"]
    if "classes" in model:
        wanted = np.exp(wanted) / np.exp(wanted).sum(1, keepdims=True)
    onnx.checker.check_model("trained.onnx", full_check=True)
    session = onnxruntime.InferenceSession("trained.onnx", providers=["CPUExecutionProvider"])
    for count in (12, 1):
        np.testing.assert_allclose(
            session.run(["y"], {"x": x[:count]})[0], wanted[:count], atol=1e-5
        )
