import subprocess
import sys
from pathlib import Path

import pytest

CHECKER = Path(__file__).parents[2] / "tools/folder_order.py"
GOOD = {
    "include/clnet/status.h": "#include <stdint.h>",
    "src/base/text.h": "#include <clnet/status.h>",
    "src/plan/plan.h": '#include "base/text.h"',
    "src/runtime/opencl.h": "#include <CL/cl.h>",
    "src/runtime/device.h": '#include "runtime/opencl.h"',
    "tools/run/main.c": "#include <clnet/status.h>",
}


def check(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return subprocess.run([sys.executable, CHECKER, root], capture_output=True, text=True)


def test_an_ordered_tree_passes(tmp_path):
    assert check(tmp_path, GOOD).returncode == 0


def test_an_empty_tree_fails(tmp_path):
    assert check(tmp_path, {}).returncode == 1


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("src/io/a.c", '#include "plan/plan.h"', "a.c:1: src/io may not include plan/plan.h"),
        ("src/io/a.c", '# include "../plan/plan.h"', "may not include"),
        ("include/clnet/a.h", '#include "base/text.h"', "may not include"),
        ("tools/run/a.c", '#include "base/text.h"', "may not include"),
        ("src/plan/a.c", "#include <CL/cl.h>", "only src/runtime may include OpenCL"),
        ("src/jobs/a.c", '#include "runtime/device.h"', "only src/runtime may include OpenCL"),
        ("src/other/a.c", "", "no place in the order"),
    ],
)
def test_a_fault_is_named(tmp_path, name, text, words):
    result = check(tmp_path, {**GOOD, name: text})
    assert result.returncode == 1
    assert words in result.stdout
