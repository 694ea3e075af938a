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
