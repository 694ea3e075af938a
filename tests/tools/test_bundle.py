"""The bundle's `run`, around stand-ins for the programs. peers/test_bundle.py makes a real one."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

BUNDLED = Path(__file__).parents[2] / "tools/bundled"

# The clock moves only when a stand-in moves it.
DATE = 'cat "$CLOCK"'
START = """
case $* in
"clnet-run doctor") echo "the verdict"; exit ${DOCTOR_STATUS:-0} ;;
"clnet-run devices") printf 'device 0: card (gpu; 1)\\n runs use this one\\n' ;;
*mlp.json*) echo '{"examples_per_second": 64000, "test_accuracy": 0.1,
                   "examples_per_second": 32000, "test_accuracy": 0.8}' ;;
*conv.json*) echo '{"examples_per_second": 1, "test_accuracy": 0.1}' ;;
clnet-run*) echo '{"steps": 4000, "compile_seconds": 1.5, "run_seconds": 0.01}' ;;
test_a_faulty) echo "wrong as $CLNET_TARGET on $CLNET_DEVICE"; exit 1 ;;
test_b_slow) echo 1000 > "$CLOCK" ;;
esac
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(BUNDLED, "a bundle")
    Path("bin").mkdir()
    scripts = {"bin/date": DATE, "bin/python3": "exit 1", "a bundle/libexec/start": START}
    for path, text in scripts.items():
        Path(path).write_text(f"#!/bin/sh\n{text}")
        Path(path).chmod(0o755)
    for name in ("libexec/test_a_faulty", "libexec/test_b_slow", "libexec/test_c", "VERSION"):
        Path("a bundle", name).touch()
    Path("clock").write_text("0")
    monkeypatch.setenv("CLOCK", str(tmp_path / "clock"))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"), prepend=os.pathsep)

    def run(*words, status):
        done = subprocess.run(["a bundle/run", *words], capture_output=True, text=True, check=False)
        assert done.returncode == status, done.stderr
        return done.stderr if status == 2 else Path("clnet-report.md").read_text()

    return run


def test_figures(run):
    report = run("--only", "pes-100$|mlp|test_c", status=0)
    assert "| pes-100 | 2.50 |  | 1.5 |" in report
    assert "| mlp | 1500.00 | 0.8 |" in report
    assert "| test_c.gpu | passed | 0 |\n| test_c.cpu | passed | 0 |" in report
    assert "PyTorch was not found" in report
    assert "Failed: none." in report


def test_what_failed_or_did_not_fit_is_named(run):
    report = run("--only=cifar|test_", "--jobs=1", "--device=7", status=1)
    assert "Failed: cifar-conv test_a_faulty.gpu." in report
    assert "lack of time: test_a_faulty.cpu test_b_slow.cpu test_c.cpu test_c.gpu." in report
    assert "| cifar-conv | FAILED with accuracy 0.1 |" in report
    assert "    wrong as gpu on 7" in report


def test_nothing_runs_on_a_device_that_is_not_usable(run, monkeypatch):
    monkeypatch.setenv("DOCTOR_STATUS", "3")
    report = run(status=3)
    assert "    the verdict" in report
    assert "|" not in report


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--budgte", "1"], "no option --budgte"),
        (["--budget"], "needs a value"),
        (["--budget", "8m"], "whole number"),
        (["--only", "("], "pattern"),
        (["--python", "nowhere"], "cannot run nowhere"),
        (["--out", "nowhere/report"], "cannot write"),
    ],
)
def test_bad_usage(run, words, cause):
    assert cause in run(*words, status=2)


def test_a_step_that_hangs_is_stopped(tmp_path):
    command = [BUNDLED / "libexec/step", tmp_path / "hang", str(2**40), "1", "sleep", "600"]
    subprocess.run(command, check=True)
    assert (tmp_path / "hang.result").read_text().startswith("stopped\n")
