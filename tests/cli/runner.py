"""Running clnet-run as a user would."""

import json
import os
import subprocess
from contextlib import suppress
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("CLNET_RUN", ROOT / "build/clnet-run")).absolute()
PES, MPES, MLP = (ROOT / "examples" / f"{name}.json" for name in ("pes", "mpes", "mlp"))
FASHION = "/usr/share/datasets/fashion-mnist"
PATIENCE = 600  # seconds; only so that a hang ends

# A network that compiles quickly.
RAMP = {
    "version": 1,
    "inputs": [{"name": "ramp", "function": "2 * t"}],
    "probes": [{"target": "ramp"}],
}

_started = []


def start(
    *words,
    program=None,
    stdout=subprocess.PIPE,
    stderr=subprocess.PIPE,
    preexec_fn=None,
    **variables,
):
    """Keywords in capitals set environment variables, and None removes one."""
    environment = {name: value for name, value in (os.environ | variables).items() if value}
    process = subprocess.Popen(
        [program or PROGRAM, *map(str, words)],
        env=environment,
        stdout=stdout,
        stderr=stderr,
        preexec_fn=preexec_fn,
        text=True,
        errors="replace",
    )
    _started.append(process)
    return process


def end_what_was_started():
    """For a test that fails before `finish`. SIGTERM comes first, which mpirun passes on."""
    while _started:
        with _started.pop() as process:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(timeout=5)
            process.kill()


def finish(process, status=0):
    try:
        stdout, stderr = process.communicate(timeout=PATIENCE)
    finally:
        process.kill()
    assert process.returncode == status, stderr
    # A sanitizer exits with 1, which some tests expect.
    assert "Sanitizer" not in (stderr or ""), stderr
    return subprocess.CompletedProcess(process.args, status, stdout, stderr)


def run(*words, status=0, **settings):
    return finish(start(*words, **settings), status)


def report(*words, **settings):
    return json.loads(run("--json", *words, **settings).stdout)


def refusal(*words, status=2, **settings):
    """The message of a run that must fail before it has anything to report."""
    done = run(*words, status=status, **settings)
    assert done.stdout == ""
    return done.stderr


@cache
def platform_names():
    found = report("devices", CLNET_PLATFORM=None, CLNET_DEVICE=None)
    return [platform["name"] for platform in found["platforms"]]


def skip_without_pocl():
    if "Portable Computing Language" not in platform_names():
        pytest.skip("needs PoCL, which is not among the drivers")


def use_pocl(monkeypatch):
    """For a test of what only PoCL has. It overrides the device that was named for the tests."""
    skip_without_pocl()
    monkeypatch.setenv("CLNET_PLATFORM", "pocl")
    monkeypatch.delenv("CLNET_DEVICE", raising=False)


on_pocl = pytest.mark.usefixtures("pocl")


def saved(name, description):
    Path(name).write_text(json.dumps(description))
    return name
