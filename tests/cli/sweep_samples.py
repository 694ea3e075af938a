"""The data and the grid that the tests of sweeps share, since each other shape is compiled anew."""

import csv
from pathlib import Path

import numpy as np

ROWS = 120
NAMES = ["ash", "birch", "cedar"]
GRID = {"depth": [0, 2], "width": 8, "lr": 0.02, "seeds": 2}
SPLIT = {"training": 84, "validation": 18, "test": 18}


def examples(seed=0):
    """Three clouds of points, far from standardised, and their class numbers."""
    y = np.arange(ROWS) % 3
    x = np.random.default_rng(seed).normal(size=(ROWS, 4)) + 5 * np.eye(4)[y]
    return np.round(x * [1, 10, 100, 1] + 1000, 2), y


def heights(x):
    """Numbers to fit, with a variance of about 700."""
    return np.round(10 * x[:, 0] - x[:, 3] + 0.125, 3)


def save_table(path, x, targets=None):
    rows = [["a", "b", "c", "d"], *x.tolist()]
    if targets is not None:
        rows = [[target, *row] for target, row in zip(["Kind", *targets], rows, strict=True)]
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def flags(keywords):
    """The keywords of clnet.sweep as the words of a command."""
    texts = {name: ",".join(map(str, np.atleast_1d(value))) for name, value in keywords.items()}
    return [f"--{name.replace('_', '-')}={text}" for name, text in texts.items()]
