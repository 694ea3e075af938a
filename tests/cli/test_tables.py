"""Training on a table and predicting for another. tests/host has the dialects and the refusals."""

import csv
import json
from pathlib import Path

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose
from onnx.numpy_helper import to_array
from runner import refusal, report, run, saved

ROWS = 24
NAMES = ["+cmd|\x1b[2J\x9b", "-1", "épi, mûr"]  # in the order of their classes
Y = np.arange(ROWS)[::-1] % 3
X = np.round((np.random.default_rng(0).normal(size=(ROWS, 2)) + 6 * np.eye(3, 2)[Y]) * [1, 50], 2)
TRAINING = ["--epochs", 60, "--lr", 0.1, "--standardize"]


def table(path, columns, encoding="utf-8", delimiter=","):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if delimiter == ";":
        rows = [["Harvest, 2024"], *([str(cell).replace(".", ",") for cell in row] for row in rows)]
    with Path(path).open("w", newline="", encoding=encoding) as file:
        csv.writer(file, delimiter=delimiter).writerows(rows)
    return path


def dense(outputs):
    layers = [{"type": "dense", "outputs": outputs}]
    return saved("model.json", {"version": 1, "input": 2, "layers": layers})


LABELLED = {"Kind": [NAMES[y] for y in Y], "a": X[:, 0], "b": X[:, 1]}
SWAPPED = {"B": X[:, 1], "A": X[:, 0]}


@pytest.fixture
def trained():
    data = table("clean.csv", LABELLED)
    run("train", dense(3), "--data", data, "--target", "kind", *TRAINING, "--out", "best.onnx")
    return "best.onnx"


def probabilities(path):
    weight, bias = map(to_array, onnx.load(path).graph.initializer)
    powers = np.exp((X - X.mean(0)) / X.std(0) @ weight + bias)
    return powers / powers.sum(1, keepdims=True)


def test_another_dialect_trains_to_the_same_file(trained):
    data = table("other.txt", LABELLED, "utf-16", ";")
    done = run("train", dense(3), "--data", data, "--target", 1, *TRAINING, "--out", "other.onnx")
    assert 'the target is column 1 ("Kind"), with 3 classes' in done.stderr
    assert Path("other.onnx").read_bytes() == Path(trained).read_bytes()
    model = onnx.load(trained)
    onnx.checker.check_model(model, full_check=True)
    legend = json.loads({one.key: one.value for one in model.metadata_props}["clnet.legend"])
    assert legend == {"features": ["a", "b"], "target": "Kind", "target_place": 1, "classes": NAMES}


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_each_row_gets_its_class(trained, shape):
    words = ["infer", trained, "--data", table("new.csv", SWAPPED), "--batch", 5]
    found = report(*words, "--out", "p.csv", CLNET_TARGET=shape)
    assert found["predictions"] == LABELLED["Kind"]
    assert (found["examples"], found["accuracy"], found["loss"]) == (ROWS, None, None)
    with Path("p.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header[::2] == ["prediction", "P(-1)"]
    assert [row[0] for row in rows[:3]] == [NAMES[2], "-1", "'" + NAMES[0]]
    assert_allclose(np.float64([row[1:] for row in rows]), probabilities(trained), atol=1e-5)


def test_what_is_shown_and_saved(trained):
    words = ["infer", trained, "--data", table("new.csv", SWAPPED), "--batch", 5]
    lines = run(*words, CLNET_TARGET="cpu").stdout.splitlines()
    assert lines[1:4] == ["1         épi, mûr", "2         -1", "3         +cmd|?[2J??"]
    assert lines[ROWS].startswith(f"{ROWS} ")
    assert run(*words, "--json", "--out", "p.npz", CLNET_TARGET="cpu").stdout.isascii()
    with np.load("p.npz") as arrays:
        assert arrays["classes"].tolist() == Y.tolist()
        assert_allclose(arrays["y"], probabilities(trained), atol=1e-5)


def test_a_table_with_its_target_is_scored(trained):
    wrong = np.where(np.arange(ROWS) < 6, 1, Y)
    data = table("new.csv", SWAPPED | {"KIND": [NAMES[y] for y in wrong]})
    found = report("infer", trained, "--data", data)
    assert found["accuracy"] == pytest.approx(np.mean(wrong == Y))
    losses = -np.log(probabilities(trained)[np.arange(ROWS), wrong])
    assert found["loss"] == pytest.approx(losses.mean(), rel=1e-4)


def test_numbers_are_fitted_with_the_squared_error():
    heights = X @ [0.5, -0.01] + 0.125
    data = table("t.csv", {"a": X[:, 0], "b": X[:, 1], "height": heights})
    more = ["--epochs", 300, "--out", "fit.npz"]
    done = run("train", dense(1), "--data", data, *TRAINING, *more)
    assert "with numbers to fit; --target chooses another" in done.stderr
    found = report("infer", "fit.npz", "--data", data)
    assert found["accuracy"] is None
    assert found["loss"] < 1e-4
    assert_allclose(found["predictions"], heights, atol=0.01)


def test_bad_usage():
    data = table("t.csv", LABELLED)
    assert "--target needs --data" in refusal("plan", dense(3), "--target", 1)
    assert "own input" in refusal("infer", dense(3), "--data", data, "--out", data)
    assert 't.csv: row 2, column 1 ("Kind")' in refusal("train", dense(3), "--data", data)
