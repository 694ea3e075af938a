import numpy as np
import pytest

pytest.register_assert_rewrite("runner")

from runner import RAMP, end_what_was_started, saved, use_pocl  # noqa: E402


@pytest.fixture(autouse=True)
def _in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _without_the_users_tuning(monkeypatch):
    monkeypatch.setenv("CLNET_TUNING", "off")


@pytest.fixture(autouse=True)
def _no_process_is_left():
    yield
    end_what_was_started()


@pytest.fixture
def pocl(monkeypatch):
    use_pocl(monkeypatch)


@pytest.fixture
def ramp():
    """The words of a short simulation."""
    return ["simulate", saved("ramp.json", RAMP), "--time", 0.1]


@pytest.fixture
def blobs():
    """The words of a short training run on two clouds of points."""
    y = np.arange(200) % 2
    x = np.random.default_rng(0).normal(size=(200, 4)) + 4 * y[:, None] - 2
    np.savez("blobs.npz", x_train=x[:150], y_train=y[:150], x_test=x[150:], y_test=y[150:])
    model = {"version": 1, "input": 4, "layers": [{"type": "dense", "outputs": 2}]}
    return ["train", saved("blobs.json", model), "--data", "blobs.npz"]
