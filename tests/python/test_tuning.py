"""clnet.tune, beside clnet-run. tests/cli/test_tune.py has a whole run."""

import os
from pathlib import Path

import pytest
from runner import report, saved

import clnet


def test_forgetting_and_stopping(monkeypatch, dense):
    monkeypatch.setenv("CLNET_CACHE_DIR", os.curdir)
    for name in ("CLNET_CACHE", "CLNET_TUNING"):
        monkeypatch.delenv(name, raising=False)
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
