"""clnet.sweep, beside clnet-run."""

import inspect
import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from runner import report, run
from sweep_samples import GRID, NAMES, ROWS, examples, flags, heights, save_table

import clnet
from clnet._data import _are_classes

X, Y = examples()
LABELS = np.array(NAMES)[Y]
SHORT = GRID | {"epochs": 3}
FITTING = {"depth": 0, "seeds": 2, "lr": 0.1, "patience": 0, "epochs": 150}


def test_each_flag_is_a_keyword():
    given = set(re.findall(r"^  --([\w-]+)", run("sweep", "--help").stdout, re.M))
    keywords = {name.replace("_", "-") for name in inspect.signature(clnet.sweep).parameters}
    assert given - keywords == {"plot", "json", "version", "help"}


def test_it_gives_what_the_command_line_gives(capsys):
    options = GRID | {"lr": [0.02, 1e6], "seed": 5, "split_seed": 3, "epochs": 30, "patience": 2}
    table = save_table("trees.csv", X, LABELS)
    wanted = report("sweep", "--data", table, "--target", 1, *flags(options))
    for data in ({"x": X, "y": LABELS}, {"data": Path(table), "target": 1}):
        found = json.loads(json.dumps(clnet.sweep(**data, **options)))
        assert found.keys() == wanted.keys()
        for key in ("split", "classes", "confusion", "steps", "interrupted"):
            assert found[key] == wanted[key]
        for ours, theirs in zip(found["models"], wanted["models"], strict=True):
            assert ours.pop("hidden") == theirs["hidden"]
            assert ours == pytest.approx({key: theirs[key] for key in theirs.keys() - {"hidden"}})
    assert "best of 8 for 3 classes" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("y", "classes"),
    [
        (LABELS.tolist(), NAMES),
        (LABELS.astype(object), NAMES),
        (LABELS.astype(bytes)[:, None], NAMES),
        (Y + 1.0, ["1", "2", "3"]),
        (np.array([-1, 2, 2**40])[Y], ["-1", "2", str(2**40)]),
        (np.eye(3)[Y], ["0", "1", "2"]),
    ],
)
def test_labels_of_any_kind_give_the_same_networks(y, classes, capsys):
    found = clnet.sweep(X, y, **SHORT, quiet=True)
    assert (found["classes"], capsys.readouterr().err) == (classes, "")
    assert found["models"] == clnet.sweep(X, Y, **SHORT)["models"]


@pytest.mark.parametrize(
    ("values", "rows", "loss", "wanted"),
    [
        (range(1, 33), 64, None, True),
        (range(1, 33), 63, None, False),
        (range(1, 34), 1000, None, False),
        (range(100), 1000, None, True),
        ([0.5, 1], 1000, None, False),
        ([0.5, 1], 1000, "cross_entropy", True),
        ([0, 1], 1000, "squared_error", False),
    ],
)
def test_which_numbers_are_classes(values, rows, loss, wanted):
    assert _are_classes(np.array(values), rows, loss) == wanted


def test_the_saved_network_scales_and_predicts_in_the_targets_units():
    found = clnet.sweep(X, heights(X), **FITTING, out="best.onnx", profile=True)
    assert (found["classes"], found["confusion"], found["models"][0]["epochs"]) == (None, None, 150)
    assert found["profile"]["launches"]
    with clnet.Session("best.onnx") as session:
        np.testing.assert_allclose(session.run({"x": X})["y"][:, 0], heights(X), atol=2)


def test_whole_numbers_such_as_ages_are_fitted():
    assert clnet.sweep(X, 18 + np.arange(ROWS) % 40, **FITTING)["classes"] is None


def test_ctrl_c_saves_the_best_so_far():
    def interrupt(done, total):
        assert total == 4 * 10**9
        if done > 40:
            signal.raise_signal(signal.SIGINT)

    endless = GRID | {"epochs": 10**9, "patience": 10**9}
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            clnet.sweep(X, Y, **endless, out="best.onnx", on_progress=interrupt)
    finally:
        signal.signal(signal.SIGINT, before)
    assert Path("best.onnx").exists()


def test_a_stop_before_any_result():
    found = clnet.sweep(X, Y, **SHORT, out="best.onnx", on_progress=lambda *_: False)
    assert (found["interrupted"], found["models"], found["split"]) == (True, [], None)
    assert not Path("best.onnx").exists()


def test_all_diverging_is_an_error():
    with pytest.raises(clnet.RunError, match="all 4 networks diverged"):
        clnet.sweep(X, np.sort(Y), **GRID | {"lr": 1e9})


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"width": [8, 0]}, "width must be from 1"),
        ({"depth": []}, "list for depth is empty"),
        ({"depth": np.array([1, 1])}, "listed twice"),
        ({"lr": (0.1, 0)}, "lr must be"),
        ({"patience": -1}, "patience must be from 0"),
        ({"out": "absent/best.onnx"}, "absent"),
        ({"target": "kind"}, "the targets are y"),
        ({"y": None}, "give x and y"),
        ({"y": [*LABELS[1:], np.nan]}, r"y\[119\] is nan"),
        ({"y": [*Y[1:], np.nan]}, "(?i)finite|nan"),
        ({"y": ["ash"] * ROWS}, "only 'ash'"),
        ({"y": LABELS[1:]}, "119 targets"),
        ({"y": []}, "the shape is"),
        ({"x_test": X, "y_test": LABELS}, "both hold text"),
    ],
)
def test_bad_arguments(options, words):
    with pytest.raises(clnet.InputError, match=words):
        clnet.sweep(**{"x": X, "y": Y} | options)
