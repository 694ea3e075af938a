import os
import sys
from pathlib import Path

import pytest
from runner import PROGRAM, use_pocl
from stand_ins import write_stand_ins


@pytest.fixture
def readers_folder(tmp_path, monkeypatch):
    """A working folder and a home with the stand-ins, and with the build's programs in build/."""
    use_pocl(monkeypatch)
    monkeypatch.chdir(tmp_path)
    write_stand_ins()
    Path("build").mkdir()
    for built in [PROGRAM, *PROGRAM.parent.glob("libclnet.*")]:
        Path("build", built.name).symlink_to(built)

    # Only the driver's cache outlasts a page, so that no example can tune another test's plans.
    caches = Path(os.environ.get("XDG_CACHE_HOME", tmp_path))
    monkeypatch.setenv("POCL_CACHE_DIR", str(caches / "pocl/kcache"))
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CACHE_HOME", "CLNET_CACHE", "CLNET_CACHE_DIR", "CLNET_DRIVER_CHECK"):
        monkeypatch.delenv(name, raising=False)
    for folder in (Path(sys.executable).parent, PROGRAM.parent):
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
