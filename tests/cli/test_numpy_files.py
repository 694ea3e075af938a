"""Files that NumPy writes are read rightly, and the other way round."""

import struct
import subprocess
import zipfile
from pathlib import Path

import numpy as np
import pytest
from runner import PROGRAM

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "g"]
TYPES += ["c8", "c16", "G"]


def copy(path):
    return subprocess.run(
        [PROGRAM.parent / "tests/npz-copy", path, "copy.npz"], capture_output=True, text=True
    )


def assert_copied(path, arrays):
    done = copy(path)
    assert done.returncode == 0, done.stderr
    with np.load("copy.npz") as copied:
        assert list(copied) == list(arrays)
        for name, array in arrays.items():
            assert copied[name].shape == array.shape
            np.testing.assert_array_equal(copied[name], array, err_msg=name)


def assert_refused(path, words):
    done = copy(path)
    assert done.returncode == 1
    assert done.stderr.startswith(path)
    assert words in done.stderr


def extremes(kind):
    values = np.arange(2 * 3 * 7).astype(kind)
    if values.dtype.kind in "fc":
        values[:6] = -0.375, 2.0**-24, 65504, np.inf, -np.inf, np.nan
    elif values.dtype.kind != "b":
        values[:2] = np.iinfo(kind).min, min(np.iinfo(kind).max, 2**63 - 1)
    return values.reshape(2, 3, 7)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_every_numeric_type_and_order(save):
    arrays = {
        f"{end}{kind}{order}": extremes(kind).astype(end + kind, order=order)
        for kind in TYPES
        for end in "<>"
        for order in "CF"
    }
    arrays |= {"scalar": np.array(2.5), "empty": np.zeros((0, 3)), "naïve/name.x": np.ones(1)}
    arrays["large"] = np.asfortranarray(np.arange(257 * 1031.0).reshape(257, -1))
    save("all.npz", **arrays)
    assert_copied("all.npz", arrays)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_every_version_of_npy(version):
    with Path("one.npy").open("wb") as file:
        np.lib.format.write_array(file, extremes("f4"), version)
    assert_copied("one.npy", {"only": extremes("f4")})


def test_files_that_only_look_right_are_refused():
    Path("pointer.npz").write_text("version https://git-lfs.github.com/spec/v1\n")
    assert_refused("pointer.npz", "git lfs pull")
    np.savez("twice.npz", x=np.ones(1))
    with zipfile.ZipFile("twice.npz", "a") as archive:
        archive.writestr("x", archive.read("x.npy"))
    assert_refused("twice.npz", 'two arrays are named "x"')


def test_an_archive_with_no_arrays():
    np.savez("none.npz")
    assert_copied("none.npz", {})


@pytest.mark.parametrize(
    ("array", "words"),
    [
        (np.array([{}, 1], object), 'array "x": it holds Python objects'),
        (np.array(["text"]), "text"),
        (np.array([1, 1j]), "element 1 is complex"),
        (np.zeros(1, "f4,i4"), "records"),
        (np.array([2**63], "u8"), "i64 cannot hold"),
    ],
)
def test_what_is_not_a_real_number_is_refused(array, words):
    np.savez("bad.npz", x=array)
    assert_refused("bad.npz", words)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_a_size_that_the_file_cannot_hold_is_refused(save):
    save("lie.npz", x=np.zeros(4))
    archive = bytearray(Path("lie.npz").read_bytes())
    struct.pack_into("<I", archive, archive.rindex(b"PK\1\2") + 24, 2**31)
    Path("lie.npz").write_bytes(archive)
    assert_refused("lie.npz", "claims 2.0 GiB")
