"""Options, help, reports and progress."""

import os
import pty
import re
import shlex
from pathlib import Path

import numpy as np
import pytest
from runner import MLP, PES, RAMP, ROOT, finish, refusal, report, run, saved, start

TOTALS = ["steps", "launches", "bytes_to_device", "bytes_from_device"]


@pytest.mark.parametrize(
    "command", ["", "devices", "doctor", "simulate", "train", "sweep", "infer", "plan", "tune"]
)
def test_help_has_an_example_and_matches_the_manual(command):
    text = run(*command.split(), "--help").stdout
    assert f"Example:\n  clnet-run {command}" in text
    manual = (ROOT / "docs/command-line.md").read_text()
    assert [option for option in re.findall(r"--[a-z-]+", text) if option not in manual] == []


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("simulat", 'did you mean "simulate"'),
        ("--devcie 0", 'did you mean "--device"'),
        ("--schedule wid", 'did you mean "wide"'),
        ("--zzzzzz", "--help"),
        ("simulate", "needs a file"),
        ("simulate a", "needs --time SECONDS"),
        ("train a", "needs --data DATA"),
        ("simulate a b --time 1", 'does not expect "b"'),
        ("devices a", 'does not expect "a"'),
        ("simulate a --time", "--time needs a value"),
        ("simulate a --time --json", "--time needs a value"),
        ("--device ''", "--device needs a value"),
        ("--json=yes", "takes no value"),
        *[(f"simulate a --time {bad}", "a number above 0") for bad in ("0", "-1", "nan", "1s")],
        *[(f"--seed {bad}", "a whole number") for bad in ("-1", "1.5", 2**64)],
        *[(f"train a --batch {bad}", "a whole number from 1") for bad in ("0", "x", 2**63)],
        ("train a --momentum 1", "below 1"),
        ("train a --optimizer adma", "adam"),
        ("plan a --set neurons", "NAME=VALUE"),
        (
            "simulate a --time 1 --epochs 2",
            "is an option of train, sweep and plan, not of simulate",
        ),
        (
            "plan a --trace t",
            "--trace is an option of simulate, train, sweep and infer, not of plan",
        ),
        ("train a --data d --batch-size 2", 'did you mean "--batch"?'),
        ("train a --data d --warmup -1", "a whole number from 0"),
        ("--time 1", "no command was given"),
        ("--no-batch --schedule wide", "leave out"),
        (f"plan '{PES}' --batch 2", "does not apply to a spiking network"),
        (f"plan '{MLP}' --replicas 2", "does not apply to a model"),
        (f"simulate '{MLP}' --time 1", "clnet-run train"),
        (f"train '{PES}' --data a", "clnet-run simulate"),
    ],
)
def test_bad_usage(line, words):
    assert words in refusal(*shlex.split(line))


def test_options_stand_anywhere():
    saved("-ramp.json", RAMP)
    assert report("--time=0.05", "simulate", "--quiet", "--", "-ramp.json")["steps"] == 50


def test_the_report_of_a_simulation(ramp):
    found = report(*ramp, "--out", "ramp.npz")
    assert [list(device)[:4] for device in found["devices"]] == [
        ["platform", "index", "name", "type"]
    ]
    assert all(isinstance(found[key], int) for key in TOTALS)
    assert found["steps"] == 100
    assert found["bytes_from_device"] >= 4 * 100
    assert min(found["launches"], found["compile_seconds"], found["run_seconds"]) > 0
    assert found["devices"][0]["name"] in run(*ramp, "--quiet").stdout
    with np.load("ramp.npz") as probes:
        np.testing.assert_allclose(probes["t"], np.arange(1, 101) / 1000)
        np.testing.assert_allclose(probes["ramp"], 2 * probes["t"][:, None], rtol=1e-6)


def test_the_report_of_training(blobs):
    found = report(*blobs, "--epochs", 3, "--lr", 0.1, "--out", "weights.npz")
    assert found["steps"] == 3 * 3
    first, _, last = found["epochs"]
    assert last["loss"] < first["loss"]
    assert last["test_accuracy"] > 0.9
    assert last["examples_per_second"] > 0
    with np.load("weights.npz") as weights:
        assert weights["dense1.weight"].shape == (4, 2)


def test_each_training_option_is_heard(blobs):
    changes = ["--seed 1", "--batch 50", "--lr 0.1", "--momentum 0.9", "--scale 2", "--no-shuffle"]
    lines = ["", "", "--optimizer rmsprop", *changes]
    words = [*blobs, "--optimizer", "sgd"]
    losses = [report(*words, *line.split())["epochs"][0]["loss"] for line in lines]
    assert losses[0] == losses[1]
    assert len(set(losses)) == len(lines) - 1


def test_progress_is_plain_unless_on_a_terminal_and_quiet_hides_it(ramp):
    assert re.fullmatch(r"[^\r\033]+", run(*ramp).stderr)
    assert run(*ramp, "--quiet").stderr == ""
    screen, terminal = pty.openpty()
    process = start(*ramp, "--time", 1e9, stderr=terminal)
    os.close(terminal)
    shown = b""
    try:
        while b"left" not in shown:
            shown += os.read(screen, 1024)
    finally:
        process.terminate()
    finish(process, 130)
    os.close(screen)
    assert re.search(rb"\r\[[#-]+\] +\d+%, [\d.]+ steps/s, [\d:]+ left", shown)


@pytest.mark.parametrize("file", [PES, MLP])
def test_plans(file):
    text = run("plan", file).stdout
    assert "launch" in text
    assert "memory" in text
    assert "kernel " in run("plan", file, "--source").stdout
    assert report("plan", file)["plan"] in text
    assert run("plan", file, "--no-batch").stdout != text


def test_a_report_that_cannot_be_written_is_a_failure():
    with Path("/dev/full").open("w") as full:
        assert "standard output" in run("--version", stdout=full, status=1).stderr
