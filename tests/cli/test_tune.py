"""clnet-run tune, and what a stored tuning does to other commands. No time is judged."""

import json
import signal
from pathlib import Path

import pytest
from faults import FULL, run_faulty
from runner import PES, on_pocl, refusal, report, run, saved
from test_interrupts import interrupt_at

QUICK_LAUNCHES = {"constants": {"launch_seconds": 1e-7, "unit_rate": 1e5}}


@pytest.fixture(autouse=True)
def _with_its_own_cache(monkeypatch):
    Path("cache").mkdir()
    monkeypatch.setenv("CLNET_CACHE_DIR", "cache")
    for name in ("CLNET_CACHE", "CLNET_TUNING", "CLNET_TARGET", "CLNET_GEMM"):
        monkeypatch.delenv(name, raising=False)


def store(tuning, **settings):
    return Path(saved(report("tune", "--forget", **settings)["file"], tuning))


def plan(**settings):
    found = report("plan", PES, **settings)
    assert found["tuned"] == ("tuned on this device" in found["plan"])
    return found["plan"]


@pytest.mark.parametrize(("shape", "other"), [("cpu", "gpu"), ("gpu", "cpu")])
def test_a_tuning_changes_plans_in_its_own_shape_until_it_is_forgotten(shape, other):
    usual = {name: plan(CLNET_TARGET=name) for name in (shape, other, "h100")}
    assert "resident" in usual[shape]
    store(QUICK_LAUNCHES, CLNET_TARGET=shape)
    tuned = plan(CLNET_TARGET=shape)
    assert "tuned on this device" in tuned
    assert "resident" not in tuned
    assert plan(CLNET_TARGET=other) == usual[other]
    assert plan(CLNET_TARGET="h100") == usual["h100"]
    assert plan(CLNET_TARGET=shape, CLNET_TUNING="off") == usual[shape]
    assert plan(CLNET_TARGET=shape, CLNET_CACHE="off") == usual[shape]
    assert "removed" in run("tune", "--forget", CLNET_TARGET=shape).stdout
    assert plan(CLNET_TARGET=shape) == usual[shape]
    assert "none was stored" in run("tune", "--forget", CLNET_TARGET=shape).stdout


def test_the_variable_overrides_a_tuned_threshold():
    model = {"version": 1, "input": 64, "layers": [{"type": "dense", "outputs": 128}]}
    words = ("plan", saved("model.json", model), "--batch", 64)
    assert "CLBlast" not in run(*words).stdout
    store({"constants": {"clblast_from": 64 * 64 * 128}})
    assert "CLBlast" in run(*words).stdout
    assert "CLBlast" not in run(*words, CLNET_GEMM="own").stdout


def test_reports_say_whether_a_tuning_is_in_use(ramp):
    path = store({"constants": {"clblast_from": 2**40}})
    assert report(*ramp)["tuned"]
    assert "tuning    in use" in run(*ramp).stdout
    path.write_bytes(path.read_bytes()[:-3])
    done = run("--json", *ramp)
    assert not json.loads(done.stdout)["tuned"]
    assert done.stderr.count(f"the tuning in {path} cannot be used") == 1


def test_refusals_come_before_the_work():
    Path("file").touch()
    assert "CLNET_CACHE is off" in refusal("tune", CLNET_CACHE="off")
    assert "CLNET_CACHE_DIR" in refusal("tune", CLNET_CACHE_DIR="file/cache")
    assert "only described" in refusal("tune", CLNET_TARGET="h100")
    assert "leave one out" in refusal("tune", "--forget", "--dry-run")
    assert 'must be "on" or "off"' in refusal("tune", CLNET_TUNING="no")
    homeless = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "CLNET_CACHE_DIR"])
    assert "set CLNET_CACHE_DIR" in refusal("tune", POCL_CACHE_DIR="pocl", **homeless)


@on_pocl
def test_a_team_is_refused_but_its_members_use_their_tuning():
    two = {"POCL_DEVICES": "pthread pthread"}
    assert "name one" in refusal("tune", "--device", "all", **two)
    store(QUICK_LAUNCHES, **two)
    assert report("plan", PES, "--device", "all", **two)["tuned"]


def test_an_interrupt_leaves_the_earlier_tuning():
    path = store(QUICK_LAUNCHES)
    assert interrupt_at("using", signal.SIGINT, "tune").stdout == ""
    assert json.loads(path.read_text()) == QUICK_LAUNCHES


def test_no_time_is_taken_from_wrong_answers():
    path = store(QUICK_LAUNCHES)
    done = run_faulty("#undef get_group_id\n#define get_group_id(axis) 0\n", "tune", status=3)
    assert "wrong results for dense layers" in done.stderr
    assert json.loads(path.read_text()) == QUICK_LAUNCHES


@pytest.mark.skipif(not FULL, reason="set CLNET_TEST_FULL=1")
@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_a_whole_run_stores_what_it_chose(shape):
    store(QUICK_LAUNCHES, CLNET_TARGET=shape)
    found = report("tune", CLNET_TARGET=shape)
    constants = {one["name"]: one for one in found["constants"] if one["name"] != "wide_from"}
    assert ("barrier_seconds" in constants) == (shape == "gpu")
    changed = {name: one for name, one in constants.items() if one["chosen"] != one["default"]}
    assert all(one["chosen"] == one["measured"] for one in changed.values())
    assert all(one["speedup"] >= 1.05 for one in changed.values())
    path = Path(found["file"])
    stored = json.loads(path.read_text())["constants"] if path.exists() else {}
    assert stored == pytest.approx({name: one["chosen"] for name, one in changed.items()})
    assert found["tuned"] == bool(changed)
    run(CLNET_TARGET=shape)  # the built-in check

    table = run("tune", "--dry-run", CLNET_TARGET=shape).stdout
    assert [name for name in constants if f"\n{name} " not in table] == []
    assert (json.loads(path.read_text())["constants"] if path.exists() else {}) == stored
