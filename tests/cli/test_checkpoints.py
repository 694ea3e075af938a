"""Saving and resuming simulations. One network serves all, so that it compiles once."""

import json
import random
import resource
import shutil
import signal
import struct
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from runner import PATIENCE, ROOT, finish, refusal, report, run, saved, start

NETWORK = ROOT / "tests/data/every-part.json"
STORED = ROOT / "tests/data/simulation-v1.ckpt"  # after 0.05 s
SETTINGS = ("--replicas", 2, "--seed", 3)
SAVING = ("--checkpoint", "run.ckpt", "--resume")
TYPES = {"f32": "<f4", "f64": "<f8", "i32": "<i4", "i64": "<i8", "u8": "u1", "bool": "?"}


def simulate(seconds, *more, network=NETWORK):
    return ["simulate", network, *SETTINGS, "--time", seconds, *more]


def read_checkpoint(path):
    """Follows docs/checkpoints.md, and shares nothing with clnet."""
    data = Path(path).read_bytes()
    assert data[:16] == b"\x89CLNETCK" + struct.pack("<q", 1)
    assert data[-16:] == b"CLNETEND" + struct.pack("<q", zlib.crc32(data[:-8]))
    at = 16

    def take(count):
        nonlocal at
        at += count
        return data[at - count : at]

    def number():
        return int.from_bytes(take(8), "little")

    records = {}
    while at < len(data) - 16:
        kind, name, text = number(), take(number()).decode(), take(number()).decode()
        if kind == 1:
            records[name] = text
        else:
            shape = [number() for _ in range(number())]
            size = np.dtype(TYPES[text]).itemsize * int(np.prod(shape))
            records[name] = np.frombuffer(take(size), TYPES[text]).reshape(shape)
    return records


def assert_same_bits(path, other):
    with np.load(path) as a, np.load(other) as b:
        assert a.files == b.files
        for name in a.files:
            assert a[name].shape == b[name].shape
            assert a[name].tobytes() == b[name].tobytes(), name


def wait_for_a_new_checkpoint(process):
    def written():
        return Path("run.ckpt").exists() and Path("run.ckpt").stat().st_mtime_ns

    earlier, deadline = written(), time.monotonic() + PATIENCE
    while written() == earlier:
        assert process.poll() is None
        assert time.monotonic() < deadline
        time.sleep(0.001)


def test_a_run_in_pieces_has_the_bits_of_a_whole_one():
    run(*simulate(40, "--out", "whole.npz", "--checkpoint", "whole.ckpt", "--plot", "whole.svg"))
    assert "starts from the beginning" in run(*simulate(0.003, *SAVING)).stderr
    run(*simulate(20.002, *SAVING, "--checkpoint-every", 1e-9))
    found = report(*simulate(40, *SAVING, "--out", "pieces.npz"))
    assert (found["restored_steps"], found["steps"]) == (20002, 19998)
    assert found["simulated_seconds"] == 40
    assert_same_bits("pieces.npz", "whole.npz")
    assert Path("run.ckpt").read_bytes() == Path("whole.ckpt").read_bytes()

    assert report(*simulate(40, *SAVING, "--out", "again.npz", "--plot", "again.svg"))["steps"] == 0
    assert_same_bits("again.npz", "whole.npz")
    assert Path("again.svg").read_text() == Path("whole.svg").read_text()
    records = read_checkpoint("run.ckpt")
    assert (records["the seed"], records["steps/step"]) == ("3", 40000)
    with np.load("whole.npz") as probes:
        assert np.array_equal(records["probe/weights"], probes["weights"])


def test_signals_lose_nothing():
    endless = simulate(1e6, *SAVING, "--checkpoint-every", 1e-3)
    moments = random.Random(0)
    for number in [signal.SIGKILL] * 4 + [signal.SIGINT, signal.SIGTERM]:
        process = start("--json", *endless)
        try:
            wait_for_a_new_checkpoint(process)
            time.sleep(moments.uniform(0, 0.02))
        finally:
            process.send_signal(number)
        done = finish(process, -number if number == signal.SIGKILL else 130)
        assert len(list(Path().glob(".*"))) <= (number == signal.SIGKILL)
    found = json.loads(done.stdout)
    steps = int(read_checkpoint("run.ckpt")["steps/step"])
    assert found["restored_steps"] + found["steps"] == steps
    run(*simulate(steps / 1000 + 1, *SAVING, "--out", "resumed.npz"))
    run(*simulate(steps / 1000 + 1, "--out", "whole.npz"))
    assert_same_bits("resumed.npz", "whole.npz")


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_a_stored_file_of_version_1_resumes_in_either_shape(shape):
    shutil.copy(STORED, "run.ckpt")
    found = report(*simulate(0.2, *SAVING, "--out", "resumed.npz"), CLNET_TARGET=shape)
    assert found["restored_steps"] == 50
    run(*simulate(0.2, "--out", "whole.npz"), CLNET_TARGET=shape)
    with np.load("resumed.npz") as resumed, np.load("whole.npz") as whole:
        assert np.array_equal(resumed["error"][:, :50], read_checkpoint(STORED)["probe/error"])
        for name in ("error", "weights"):
            assert np.abs(resumed[name] - whole[name]).max() < 1e-4 * np.abs(whole[name]).max()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--seed", 4], "the seed was 3 and is now 4"),
        (["--replicas", 1], "the number of replicas was 2 and is now 1"),
        (["--set", "rate=0.01"], 'the parameter "rate" was 0.001 and is now 0.01'),
        (["--time", 0.04], "the checkpoint is at 0.05 s, past the 0.04 s"),
        (["--out", "./run.ckpt"], "--out and --checkpoint name the same file"),
    ],
)
def test_other_settings_are_refused(words, message):
    shutil.copy(STORED, "run.ckpt")
    assert message in refusal(*simulate(1, *SAVING, *words))
    assert Path("run.ckpt").read_bytes() == STORED.read_bytes()


@pytest.mark.parametrize(
    ("old", "new", "part"),
    [
        ('"tau": 0.01}, "state"', '"tau": 0.02}, "state"', 'the neuron type "lagging"'),
        ("w -= dt", "w += dt", 'the rule type "fade"'),
        ("[1, -1]", "[1, -2]", 'the input "table"'),
        ('{"name": "error"}', '{"name": "error", "function": "2 * x"}', 'the node "error"'),
        ("[-1, 0]", "[-1, 0.5]", 'the population "a"'),
        ("-0.5", "0.5", "connections[2]"),
        ('"rate"}', '"2 * rate"}', "learning rule number 1"),
        ("0.007", "0.008", 'the probe "weights"'),
    ],
)
def test_a_changed_part_is_named(old, new, part):
    shutil.copy(STORED, "run.ckpt")
    Path("changed.json").write_text(NETWORK.read_text().replace(old, new))
    assert f"{part} has changed" in refusal(*simulate(1, *SAVING, network="changed.json"))


def test_the_layout_of_the_network_file_does_not_matter():
    shutil.copy(STORED, "run.ckpt")
    rewritten = saved("rewritten.json", json.loads(NETWORK.read_text()) | {"comment": "new"})
    assert report(*simulate(0.06, *SAVING, network=rewritten))["steps"] == 10


def test_a_damaged_checkpoint_is_reported_and_kept():
    damaged = bytearray(STORED.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    Path("run.ckpt").write_bytes(damaged)
    assert "run.ckpt: the checkpoint is damaged" in refusal(*simulate(1, *SAVING))
    assert Path("run.ckpt").read_bytes() == damaged


def test_a_full_disk_keeps_the_earlier_checkpoint():
    run(*simulate(200, *SAVING))
    earlier = Path("run.ckpt").read_bytes()

    def limit():  # which the samples alone fit, and so do the driver's files
        resource.setrlimit(resource.RLIMIT_FSIZE, (len(earlier) + 10, len(earlier) + 10))

    message = run(*simulate(200.01, *SAVING), status=1, preexec_fn=limit).stderr
    assert "run.ckpt" in message
    assert "cannot write" in message
    assert Path("run.ckpt").read_bytes() == earlier
    assert list(Path().glob(".*")) == []


def test_resuming_needs_a_checkpoint():
    assert "--resume needs --checkpoint FILE" in refusal(*simulate(1, "--resume"))
