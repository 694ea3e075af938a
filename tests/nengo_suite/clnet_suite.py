"""A pytest plugin that points Nengo's own suite at clnet. tools/nengo-suite runs it."""

import pytest
from exclusions import IN_BOTH, IN_FLOAT32

import clnet.nengo
from clnet.nengo._outline import Outline


def pytest_addoption(parser):
    parser.addoption("--dtype", choices=["float32", "float64"], default="float32")


def pytest_configure(config):
    # The class itself must be the one under test, since cases pickle it and look it up by name.
    clnet.nengo.Simulator.__init__.__kwdefaults__["dtype"] = config.getoption("dtype")


def pytest_collection_modifyitems(config, items):
    excluded = IN_BOTH | (IN_FLOAT32 if config.getoption("dtype") == "float32" else {})
    for item in items:
        module = item.module.__name__.removeprefix("nengo.").replace(".", "/")
        if reason := excluded.get(f"{module}.py::{item.name}"):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.fixture(autouse=True)
def no_built_in_type_falls_back(monkeypatch):
    fallen = []
    outline = Outline.__init__

    def watched(self, model):
        outline(self, model)
        fallen.extend(type(guest.choice.code) for guest in self.guests if guest.choice.unknown)

    monkeypatch.setattr(Outline, "__init__", watched)
    yield
    modules = {kind: kind.__module__.split(".") for kind in fallen}
    assert not [
        kind for kind, path in modules.items() if path[0] == "nengo" and "tests" not in path
    ]
