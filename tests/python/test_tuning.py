"""clnet.tune, beside clnet-run. tests/cli/test_tune.py has a whole run."""

import os
from pathlib import Path

import pytest
from runner import report, saved
from samples import run_python

import clnet


@pytest.fixture
def own_cache(monkeypatch):
    monkeypatch.setenv("CLNET_CACHE_DIR", os.curdir)
    for name in ("CLNET_CACHE", "CLNET_TUNING"):
        monkeypatch.delenv(name, raising=False)


def test_forgetting_and_stopping(own_cache, dense):
    forgotten = clnet.tune(forget=True)
    assert forgotten == report("tune", "--forget")
    assert not clnet.Session(dense).report["tuned"]

    path = Path(saved(forgotten["file"], {"constants": {"unit_rate": 1e9}}))
    assert clnet.Session(dense).report["tuned"]
    assert clnet.tune(on_progress=lambda *_: False) == forgotten | {"tuned": True}
    assert clnet.tune(forget=True) == forgotten
    assert not path.exists()
    with pytest.raises(clnet.InputError, match="leave one out"):
        clnet.tune(forget=True, dry_run=True)


def test_a_tuning_is_read_under_a_decimal_point_of_two_bytes(own_cache, dense, set_odd_locale):
    saved(clnet.tune(forget=True)["file"], {"constants": {"launch_seconds": 0.00025}})
    run_python(f"""{set_odd_locale}
import clnet
assert clnet.Session("dense.onnx").report["tuned"]
""")
