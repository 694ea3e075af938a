"""NumPy files past 4 GiB, read and written. A case takes 4 GiB of memory and 8 GiB of disk."""

import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("CLNET_RUN", ROOT / "build" / "clnet-run")).parent
SIZE = 2**32 + 2**20
MARKS = {0: 1, 2**31: 2, 2**32 - 1: 3, 2**32: 4, SIZE - 1: 5}


def save_alone(path, only, after):
    with path.open("wb") as file:
        np.save(file, only)


@pytest.mark.parametrize("save", [save_alone, np.savez, np.savez_compressed])
def test_a_large_array_comes_back(save, tmp_path):
    array = np.zeros(SIZE, np.uint8)
    array[list(MARKS)] = list(MARKS.values())
    first, copy = tmp_path / "first.npz", tmp_path / "copy.npz"
    try:
        save(first, only=array, after=np.arange(3))
        subprocess.run([BUILD / "tests/npz-copy", first, copy], check=True)
        with np.load(copy) as copied:
            array = copied["only"]
            assert save is save_alone or list(copied["after"]) == [0, 1, 2]
    finally:
        first.unlink(missing_ok=True)
        copy.unlink(missing_ok=True)
    assert array.shape == (SIZE,)
    assert {int(at): int(array[at]) for at in np.flatnonzero(array)} == MARKS
