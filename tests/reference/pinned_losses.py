#!/usr/bin/env python3
"""Prints the losses that PyTorch gives for the cases in tests/support/training_cases.c."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import torch
from torch.nn import functional
from torch.optim import lr_scheduler

TRAIN, TEST, BATCH, EPOCHS = 23, 263, 8, 10
INPUTS, HIDDEN, CLASSES = 7, 33, 3
STEPS, WARMUP = 30, 4

Activation = Callable[[torch.Tensor], torch.Tensor]
Optimizer = Callable[[list[torch.Tensor]], torch.optim.Optimizer]
Schedule = Callable[[torch.optim.Optimizer], lr_scheduler.LRScheduler]


class Case(NamedTuple):
    name: str
    optimizer: Optimizer
    activation: Activation = torch.tanh
    squared: bool = False
    by_step: Schedule | None = None
    by_epoch: Schedule | None = None
    clip: float = 0
    frozen: int = 0  # how many of the first parameters


def warm_cosine(optimizer: torch.optim.Optimizer) -> lr_scheduler.LRScheduler:
    rise = lr_scheduler.LinearLR(optimizer, 1 / WARMUP, total_iters=WARMUP - 1)
    fall = lr_scheduler.CosineAnnealingLR(optimizer, STEPS - WARMUP)
    return lr_scheduler.SequentialLR(optimizer, [rise, fall], [WARMUP])


CASES = [
    Case("adam", partial(torch.optim.Adam, lr=0.01), torch.relu),
    Case("sgd with momentum", partial(torch.optim.SGD, lr=0.1, momentum=0.9)),
    Case("rmsprop", torch.optim.RMSprop, torch.sigmoid, True),
    Case("adamw, cosine", partial(torch.optim.AdamW, lr=0.05), by_step=warm_cosine, clip=0.7),
    Case("sgd", torch.optim.SGD, functional.gelu, True),
    Case("rmsprop with momentum", partial(torch.optim.RMSprop, momentum=0.5), functional.softplus),
    Case("default adam", torch.optim.Adam, squared=True),
    Case(
        "sgd, steps",
        partial(torch.optim.SGD, lr=0.1, momentum=0.9, weight_decay=0.05),
        by_epoch=partial(lr_scheduler.StepLR, step_size=3, gamma=0.5),
        clip=0.7,
        frozen=2,
    ),
    Case(
        "adam, linear",
        partial(torch.optim.Adam, lr=0.01, weight_decay=0.02),
        by_step=partial(lr_scheduler.LinearLR, start_factor=1, end_factor=0, total_iters=STEPS),
    ),
    Case(
        "rmsprop, exponential",
        partial(torch.optim.RMSprop, weight_decay=0.01),
        by_epoch=partial(lr_scheduler.ExponentialLR, gamma=0.95),
    ),
]


def uniforms(seed: int) -> Iterator[float]:
    """The sequence of next_uniform in tests/support/check.c."""
    while True:
        seed = (seed * 6364136223846793005 + 1442695040888963407) % 2**64
        yield ((seed ^ seed >> 29) * 0xBF58476D1CE4E5B9 % 2**64 >> 11) / 2**53


def train(case: Case) -> list[float]:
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
        out = case.activation(x[rows] @ weights[0] + weights[1]) @ weights[2] + weights[3]
        if case.squared:
            loss = functional.mse_loss(out, functional.one_hot(labels[rows], CLASSES).double())
        else:
            loss = functional.cross_entropy(out, labels[rows])
        return loss, int((out.argmax(1) == labels[rows]).sum())

    trained = weights[case.frozen :]
    optimizer = case.optimizer(trained)
    by_step = case.by_step(optimizer) if case.by_step else None
    by_epoch = case.by_epoch(optimizer) if case.by_epoch else None
    losses = []
    for _ in range(EPOCHS):
        total, correct = 0.0, 0
        for start in range(0, TRAIN, BATCH):
            end = min(start + BATCH, TRAIN)
            loss, hits = score(slice(start, end))
            optimizer.zero_grad()
            loss.backward()
            if case.clip:
                torch.nn.utils.clip_grad_norm_(trained, case.clip)
            optimizer.step()
            if by_step:
                by_step.step()
            total += loss.item() * (end - start)
            correct += hits
        if by_epoch:
            by_epoch.step()
        losses.append(total / TRAIN)
    test_loss, test_correct = score(slice(TRAIN, None))
    return [*losses, correct, test_loss.item(), test_correct]


def main() -> None:
    for case in CASES:
        print(f"{case.name}: " + ", ".join(f"{number:.9g}" for number in train(case)))


if __name__ == "__main__":
    main()
