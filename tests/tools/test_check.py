"""The options of tools/check, in a tree where stand-ins take the place of each step."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PROGRAM = Path(os.environ.get("CLNET_RUN", ROOT / "build/clnet-run")).absolute()
TELLING = 'echo "step ${0##*/}: $CLNET_PLATFORM/$CLNET_DEVICE"'
STAND_INS = {
    "tools/setup": "",
    "tools/venv": "echo bin/python",
    "bin/cmake": "",
    "bin/ctest": TELLING,
    "bin/python": TELLING,
    "build/clnet-run": "",
}


@pytest.fixture
def check(tmp_path):
    for name, text in STAND_INS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(f"#!/bin/sh\n{text}\n")
        (tmp_path / name).chmod(0o755)
    script = shutil.copy(ROOT / "tools/check", tmp_path / "tools")
    environment = os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
    return lambda *words: subprocess.run(
        [script, *words], env=environment, capture_output=True, text=True
    )


def test_every_step_is_told_the_device(check):
    done = check("--platform", "some maker", "--full", "--device=1")
    assert done.returncode == 0, done.stderr
    steps = done.stdout.splitlines()
    assert set(steps) == {"step ctest: some maker/1", "step python: some maker/1"}
    assert len(steps) > len(check().stdout.splitlines()) > 0


def test_the_parts_alone_make_up_the_full_check(check, tmp_path):
    for program in ("bin/ctest", "bin/python"):
        (tmp_path / program).write_text('#!/bin/sh\necho "$*"\n')
    parts = re.findall(r"^  (\w+)  ", check("--help").stdout, re.MULTILINE)
    steps = [check("--only", part).stdout for part in parts]
    assert all(steps)
    assert len(set(steps)) == len(parts) > 2
    assert check("--full").stdout == "".join(steps)
    assert check().stdout == check(f"--only={parts[0]},{parts[1]}").stdout == "".join(steps[:2])


@pytest.mark.parametrize("program", ["bin/ctest", "bin/python", "tools/venv"])
def test_a_step_that_fails_ends_it(check, tmp_path, program):
    (tmp_path / program).write_text("#!/bin/sh\necho failing >&2\nexit 5\n")
    done = check("--full")
    assert (done.returncode, done.stderr.count("failing")) == (5, 1)


def test_a_missing_device_stops_it_before_any_test(check, tmp_path):
    (tmp_path / "build/clnet-run").write_text(f'#!/bin/sh\nexec "{PROGRAM}" "$@"\n')
    done = check("--device", "no such thing")
    assert done.returncode == 3
    assert 'there is no device "no such thing"' in done.stderr
    assert "step " not in done.stdout


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--quick", 'no option "--quick"'),
        ("--device", "--device needs a value"),
        ("--platform --full", "--platform needs a value"),
        ("--only nengo,pears", 'no part "pears"'),
        ("--only=,", "--only needs a value"),
        ("--device=0,1", "one device"),
    ],
)
def test_bad_options_are_refused(check, words, message):
    done = check(*words.split())
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
