"""A pytest plugin that points Nengo's own suite at clnet. See "Nengo's tests" in docs/nengo.md."""

import importlib.metadata

import nengo
import pytest
from exclusions import IN_BOTH, IN_FLOAT32, ROUNDING
from sample import SAMPLE

import clnet.nengo
from clnet.nengo._outline import Outline


def pytest_addoption(parser):
    parser.addoption("--dtype", choices=["float32", "float64"], default="float32")
    parser.addoption("--sample", action="store_true", help="run only the cases of sample.py")


def pytest_configure(config):
    # The class itself must be the one under test, since cases pickle it and look it up by name.
    clnet.nengo.Simulator.__init__.__kwdefaults__["dtype"] = config.getoption("dtype")


def name_of(item):
    return f"{item.module.__name__.removeprefix('nengo.').replace('.', '/')}.py::{item.name}"


def pytest_collection_modifyitems(config, items):
    if config.getoption("sample"):
        items[:] = [item for item in items if name_of(item) in SAMPLE]
        if missing := set(SAMPLE) - set(map(name_of, items)):
            raise pytest.UsageError(f"Nengo has no cases {sorted(missing)}")
    excluded = IN_BOTH | (IN_FLOAT32 if config.getoption("dtype") == "float32" else {})
    for item in items:
        # Seeds are hashed from the id, which would otherwise depend on how pytest was called.
        # These are the ids in Nengo's own repository.
        item._nodeid = f"nengo/{name_of(item)}"
        if reason := excluded.get(name_of(item)):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=reason != ROUNDING))
        if item.name == "test_entry_point" and not any(
            importlib.metadata.distributions(name="clnet")
        ):
            item.add_marker(pytest.mark.skip("clnet runs from its sources, and is not installed"))


@pytest.fixture(autouse=True)
def without_waiting():
    """Processes that share the decoder cache wait for its lock, and a progress bar for a timer."""
    nengo.rc["decoder_cache"]["enabled"] = "False"
    nengo.rc["progress"]["progress_bar"] = "False"


@pytest.fixture(autouse=True)
def no_built_in_type_falls_back(monkeypatch):
    fallen = []
    outline = Outline.__init__

    def watched(self, model):
        outline(self, model)
        fallen.extend(type(guest.choice.code) for guest in self.guests if guest.choice.unknown)

    monkeypatch.setattr(Outline, "__init__", watched)
    yield
    paths = {kind: kind.__module__.split(".") for kind in fallen}
    assert not [kind for kind, path in paths.items() if path[0] == "nengo" and "tests" not in path]
