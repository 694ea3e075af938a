#!/usr/bin/env python3
"""Prints the losses that PyTorch gives for the cases in tests/support/training_cases.c."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch.nn import functional

TRAIN, TEST, BATCH, EPOCHS = 23, 263, 8, 10
INPUTS, HIDDEN, CLASSES = 7, 33, 3

Activation = Callable[[torch.Tensor], torch.Tensor]
Optimizer = Callable[[list[torch.Tensor]], torch.optim.Optimizer]

CASES: list[tuple[str, Optimizer, Activation, bool]] = [
    ("adam", partial(torch.optim.Adam, lr=0.01), torch.relu, False),
    ("sgd with momentum", partial(torch.optim.SGD, lr=0.1, momentum=0.9), torch.tanh, False),
    ("rmsprop", torch.optim.RMSprop, torch.sigmoid, True),
    ("sgd", torch.optim.SGD, functional.gelu, True),
    (
        "rmsprop with momentum",
        partial(torch.optim.RMSprop, momentum=0.5),
        functional.softplus,
        False,
    ),
    ("default adam", torch.optim.Adam, torch.tanh, True),
]


def uniforms(seed: int) -> Iterator[float]:
    """The sequence of next_uniform in tests/support/check.c."""
    while True:
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        yield ((seed ^ seed >> 29) * 0xBF58476D1CE4E5B9 % 2**64 >> 11) / 2**53


def train(make_optimizer: Optimizer, activation: Activation, squared: bool) -> list[float]:
    """Returns each epoch's loss, then the last count correct, test loss and test count correct."""
    numbers = uniforms(1)

    def draw(*shape: int) -> torch.Tensor:
        values = [next(numbers) for _ in range(torch.Size(shape).numel())]
        return torch.tensor(values, dtype=torch.float64).reshape(shape)

    shapes = [(INPUTS, HIDDEN), (HIDDEN,), (HIDDEN, CLASSES), (CLASSES,)]
    weights = [(draw(*shape) - 0.5).float().double().requires_grad_() for shape in shapes]
    x = (draw(TRAIN + TEST, INPUTS) * 256).floor() / 255
    labels = x[:, :CLASSES].argmax(1)

    def score(rows: slice) -> tuple[torch.Tensor, int]:
        out = activation(x[rows] @ weights[0] + weights[1]) @ weights[2] + weights[3]
        if squared:
            loss = functional.mse_loss(out, functional.one_hot(labels[rows], CLASSES).double())
        else:
            loss = functional.cross_entropy(out, labels[rows])
        return loss, int((out.argmax(1) == labels[rows]).sum())

    optimizer = make_optimizer(weights)
    losses = []
    for _ in range(EPOCHS):
        total, correct = 0.0, 0
        for start in range(0, TRAIN, BATCH):
            end = min(start + BATCH, TRAIN)
            loss, hits = score(slice(start, end))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item() * (end - start)
            correct += hits
        losses.append(total / TRAIN)
    test_loss, test_correct = score(slice(TRAIN, None))
    return [*losses, correct, test_loss.item(), test_correct]


def main() -> None:
    for name, optimizer, activation, squared in CASES:
        numbers = train(optimizer, activation, squared)
        print(f"{name}: " + ", ".join(f"{number:.9g}" for number in numbers))


if __name__ == "__main__":
    main()
