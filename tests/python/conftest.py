import subprocess
from pathlib import Path

import numpy as np
import pytest
from samples import save_dense


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _without_the_users_tuning(monkeypatch):
    monkeypatch.setenv("CLNET_TUNING", "off")


@pytest.fixture
def dense():
    """The path of an ONNX model that scores two classes from four numbers."""
    return save_dense("dense.onnx")


@pytest.fixture
def blobs():
    """Two clouds of points, and their classes."""
    y = np.arange(128) % 2
    return np.random.default_rng(0).normal(size=(128, 4)) + 4 * y[:, None] - 2, y


@pytest.fixture
def set_odd_locale():
    """Code that sets a decimal point of two bytes. Pashto's own locale takes seconds to compile."""
    numeric = 'decimal_point "<U066B>"\nthousands_sep ""\ngrouping -1'
    Path("odd.def").write_text(f"LC_NUMERIC\n{numeric}\nEND LC_NUMERIC\n")
    # Its status tells of the missing categories.
    subprocess.run(["localedef", "-c", "-f", "UTF-8", "-i", "./odd.def", "./odd"], check=False)
    return """
import locale, os
os.environ["LOCPATH"] = os.getcwd()
locale.setlocale(locale.LC_NUMERIC, "odd")
assert locale.localeconv()["decimal_point"] == chr(0x66B)
"""
