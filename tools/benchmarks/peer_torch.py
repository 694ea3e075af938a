"""Training in PyTorch.

peer_torch.py MODEL DATA BATCH EPOCHS fused|foreach contiguous_format|channels_last [cpu|cuda]
"""

import json
import sys
import time
from pathlib import Path

import torch
from torch import nn

from benchmarks.images import read

WARM_UP_STEPS = 10


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def mnist_conv() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, 32, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Conv2d(32, 64, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(inplace=True), nn.Linear(512, 10),
    )  # fmt: skip


def cifar_conv() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 64, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(64, 64, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1),
        nn.Flatten(), nn.Linear(2304, 384), nn.ReLU(inplace=True),
        nn.Linear(384, 192), nn.ReLU(inplace=True), nn.Linear(192, 10),
    )  # fmt: skip


MODELS = {"mlp": mlp, "mnist-conv": mnist_conv, "cifar-conv": cifar_conv}


def train(
    model: nn.Module, x: torch.Tensor, y: torch.Tensor, batch: int, epochs: int, adam: str
) -> None:
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001, **{adam: True})
    for _ in range(epochs):
        for rows in torch.randperm(len(x), device=x.device).split(batch):
            optimizer.zero_grad()
            outputs = model(x.index_select(0, rows))
            nn.functional.cross_entropy(outputs, y.index_select(0, rows)).backward()
            optimizer.step()
    if x.is_cuda:
        torch.cuda.synchronize()


def main() -> None:
    make, arrays = MODELS[sys.argv[1]], read(Path(sys.argv[2]))
    batch, epochs, adam = int(sys.argv[3]), int(sys.argv[4]), sys.argv[5]
    layout = getattr(torch, sys.argv[6])  # convolutions follow the layout of their weights
    device = sys.argv[7] if len(sys.argv) > 7 else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # Adam's moments decay into subnormals, which are slow
    x, x_test = (torch.tensor(arrays[name]) / 255 for name in ("x_train", "x_test"))
    y, y_test = (torch.tensor(arrays[name], dtype=torch.int64) for name in ("y_train", "y_test"))
    x, x_test, y, y_test = (array.to(device) for array in (x, x_test, y, y_test))
    if make is mlp:
        x, x_test = x.flatten(1), x_test.flatten(1)
    train(make().to(device, memory_format=layout), x[: WARM_UP_STEPS * batch], y, batch, 1, adam)
    model = make().to(device, memory_format=layout)
    start = time.perf_counter()
    train(model, x, y, batch, epochs, adam)
    elapsed = time.perf_counter() - start
    with torch.no_grad():  # in batches, so that the test does not set the peak of memory
        guesses = torch.cat([model(part).argmax(1) for part in x_test.split(batch)])
    accuracy = float((guesses == y_test).double().mean())
    steps = epochs * -(-len(x) // batch)
    print(json.dumps({"run_seconds": elapsed, "steps": steps, "test_accuracy": accuracy}))


if __name__ == "__main__":
    main()
