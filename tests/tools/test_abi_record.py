"""tools/abi notices each kind of change, planted in a copy of the headers."""

import re
import shutil
import subprocess

import pytest
from runner import PROGRAM, ROOT

pytestmark = pytest.mark.skipif(not shutil.which("abidiff"), reason="needs abigail-tools")
LIBRARY = PROGRAM.parent / "libclnet.so"


@pytest.fixture
def abi(tmp_path):
    shutil.copytree(ROOT / "include", tmp_path / "include")
    shutil.copy(ROOT / "CMakeLists.txt", tmp_path)
    for folder in ("abi", "tools"):
        (tmp_path / folder).mkdir()
    script = shutil.copy(ROOT / "tools/abi", tmp_path / "tools")

    def run(word):
        done = subprocess.run([script, word], capture_output=True, text=True)
        return done.returncode, done.stdout

    assert run("--record")[0] == 0
    return run


def plant(path, pattern, replacement):
    text, count = re.subn(pattern, replacement, path.read_text(), count=1)
    assert count == 1
    path.write_text(text)


@pytest.mark.parametrize(
    ("file", "pattern", "replacement", "named"),
    [
        ("status.h", r"CLNET_API .*clnet_version.*", "", "clnet_version"),
        ("status.h", r"clnet_version\(void", "clnet_version(int more", "clnet_version"),
        ("status.h", r"CLNET_ERROR_IO = 4", "CLNET_ERROR_IO = 40", "CLNET_ERROR_IO"),
        ("train.h", r"double momentum;", "int64_t momentum;", "momentum"),
        ("train.h", r"double momentum;", "double inertia;", "inertia"),
        ("train.h", r"double momentum;", "double planted; double momentum;", "planted"),
        ("train.h", r"(clnet_epoch_callback\)\()void \*context, ", r"\1", "clnet_epoch"),
        ("graph.h", r"CLNET_NO_VALUE 0", "CLNET_NO_VALUE 1", "CLNET_NO_VALUE"),
    ],
)
def test_a_break_fails_and_is_named(abi, tmp_path, file, pattern, replacement, named):
    plant(tmp_path / "include/clnet" / file, pattern, replacement)
    status, report = abi(LIBRARY)
    assert status == 1
    assert named in report


def test_growth_passes_once_it_is_recorded(abi, tmp_path):
    assert abi(LIBRARY)[0] == 0
    plant(tmp_path / "include/clnet/train.h", r"(} clnet_train_options;)", r"int64_t planted; \1")
    assert abi(LIBRARY)[0] == 1
    assert "planted" in abi("--record")[1]
    assert abi(LIBRARY)[0] == 0
    assert str(tmp_path) not in (tmp_path / "abi/libclnet.abi").read_text()


def test_the_library_itself_is_compared(abi, tmp_path):
    plant(
        tmp_path / "include/clnet/status.h",
        r"#endif\n$",
        "CLNET_API void clnet_planted(void);\n#endif\n",
    )
    plant(tmp_path / "CMakeLists.txt", r"SOVERSION \d+", "SOVERSION 99")
    abi("--record")
    status, report = abi(LIBRARY)
    assert status == 1
    assert "clnet_planted" in report
    assert "libclnet.so.99" in report
