"""Training in PyTorch.

peer_torch.py MODEL DATA BATCH EPOCHS fused|foreach contiguous_format|channels_last [cpu|cuda]
              [compiled]
"""

import itertools
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import torch
from torch import nn

from benchmarks.images import read
from benchmarks.serving import serve

WARM_UP_STEPS = 4


def mlp() -> nn.Module:
    return nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))


def mnist_conv(first: int = 32, second: int = 64) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(1, first, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Conv2d(first, second, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(2),
        nn.Flatten(), nn.Linear(49 * second, 512), nn.ReLU(inplace=True), nn.Linear(512, 10),
    )  # fmt: skip


def cifar_conv() -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(3, 64, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1),
        nn.Conv2d(64, 64, 5, padding=2), nn.ReLU(inplace=True), nn.MaxPool2d(3, 2, 1),
        nn.Flatten(), nn.Linear(2304, 384), nn.ReLU(inplace=True),
        nn.Linear(384, 192), nn.ReLU(inplace=True), nn.Linear(192, 10),
    )  # fmt: skip


MODELS: dict[str, Callable[[], nn.Module]] = {
    "mlp": mlp,
    "mnist-conv": mnist_conv,
    "mnist-conv-48": partial(mnist_conv, 48, 48),
    "cifar-conv": cifar_conv,
}


def shuffled_batches(x: torch.Tensor, batch: int) -> Iterator[torch.Tensor]:
    while True:
        yield from torch.randperm(len(x), device=x.device).split(batch)


def restart(model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    """In place, so that a run has nothing to allocate or compile again."""
    torch.manual_seed(0)
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            layer.reset_parameters()
    for state in optimizer.state.values():
        for array in state.values():
            array.zero_()


def main() -> None:
    name, arrays = sys.argv[1], read(Path(sys.argv[2]))
    batch, epochs, adam = int(sys.argv[3]), int(sys.argv[4]), sys.argv[5]
    layout = getattr(torch, sys.argv[6])  # convolutions follow the layout of their weights
    device = sys.argv[7] if len(sys.argv) > 7 else "cpu"
    torch.backends.cudnn.benchmark = True
    torch.set_flush_denormal(True)  # Adam's moments decay into subnormals, which are slow
    x, x_test = (torch.tensor(arrays[part]) / 255 for part in ("x_train", "x_test"))
    y, y_test = (torch.tensor(arrays[part], dtype=torch.int64) for part in ("y_train", "y_test"))
    x, x_test, y, y_test = (array.to(device) for array in (x, x_test, y, y_test))
    if name == "mlp":
        x, x_test = x.flatten(1), x_test.flatten(1)
    model = MODELS[name]().to(device, memory_format=layout)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001, **{adam: True})
    whole = epochs * -(-len(x) // batch)

    def loss_of(images: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        return nn.functional.cross_entropy(model(images), labels)

    loss = torch.compile(loss_of, dynamic=False) if "compiled" in sys.argv[8:] else loss_of

    def train(steps: int) -> None:
        for rows in itertools.islice(shuffled_batches(x, batch), steps):
            optimizer.zero_grad()
            loss(x.index_select(0, rows), y.index_select(0, rows)).backward()
            optimizer.step()
        if x.is_cuda:
            torch.cuda.synchronize()

    def accuracy() -> float:
        with torch.no_grad():  # in batches, so that the test does not set the peak of memory
            guesses = torch.cat([model(part).argmax(1) for part in x_test.split(batch)])
        return float((guesses == y_test).double().mean())

    def run(steps: int) -> dict[str, float]:
        restart(model, optimizer)
        train(1)  # wakes the threads and fills the caches
        start = time.perf_counter()
        train(steps)
        timing = {"run_seconds": time.perf_counter() - start, "steps": steps}
        return timing | ({"test_accuracy": accuracy()} if steps == whole else {})

    train(WARM_UP_STEPS)
    serve(run, whole)


if __name__ == "__main__":
    main()
