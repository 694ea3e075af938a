"""The recurrent example learns a task that needs memory, and cannot without its recurrence."""

import json
import subprocess
import sys

import pytest
from runner import ROOT, refusal, report, saved

EXAMPLE = ROOT / "examples/recurrent.json"


@pytest.fixture
def cues():
    subprocess.run([sys.executable, ROOT / "examples/recurrent_data.py", "cues.npz"], check=True)
    return [
        "--data",
        "cues.npz",
        "--epochs",
        3,
        "--batch",
        40,
        "--optimizer",
        "adam",
        "--lr",
        0.001,
    ]


def changed(**settings):
    model = json.loads(EXAMPLE.read_text())
    model["layers"][0] |= settings
    return model


def test_it_holds_a_cue_for_ten_time_constants(cues):
    assert report("train", EXAMPLE, *cues)["epochs"][-1]["test_accuracy"] > 0.95


def test_without_recurrence_it_can_only_guess(cues):
    epochs = report("train", saved("control.json", changed(recurrence=False)), *cues)["epochs"]
    # Four deviations of 1,000 guesses.
    assert epochs[-1]["test_accuracy"] == pytest.approx(0.5, abs=0.064)


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (changed(average_last=71), "average_last is 71, but its input has only 70 steps"),
        (changed(tau=-1), "tau"),
        (changed() | {"input": 1120}, "shape [steps, features], and has [1120]"),
    ],
)
def test_bad_layers_are_refused(model, words, blobs):
    assert words in refusal("train", saved("bad.json", model), *blobs[2:])
