"""Listing and choosing devices, and the program cache."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
from faults import WRONG_MATHS, run_faulty
from runner import finish, on_pocl, refusal, report, run, start

TWO_DEVICES = {"POCL_DEVICES": "pthread pthread"}
OWN_CACHE = {"CLNET_CACHE": None, "CLNET_CACHE_DIR": "cache", "CLNET_DRIVER_CHECK": "off"}


@on_pocl
def test_the_bare_command_checks_the_named_device():
    found = report("--device", 1, **TWO_DEVICES)
    assert [(device["index"], device["type"]) for device in found["devices"]] == [(1, "cpu")]
    assert [check["passed"] for check in found["checks"]] == [True] * 3


def test_the_bare_command_catches_a_driver_that_computes_wrongly():
    done = run_faulty(WRONG_MATHS, status=3, CLNET_CACHE="off", CLNET_DRIVER_CHECK="off")
    assert "simulate  FAILED" in done.stdout
    assert "train     FAILED" in done.stdout
    assert "wrong results" in done.stderr


@on_pocl
def test_devices_are_listed_with_their_indices():
    text = run("devices", **TWO_DEVICES).stdout
    found = report("devices", CLNET_DEVICE="1", **TWO_DEVICES)
    (chosen,) = [device for device in found["devices"] if device["chosen"]]
    assert chosen["index"] == 1
    assert f"device 0: {chosen['name']}" in text
    assert f"device 1: {chosen['name']}" in text


@on_pocl
def test_an_option_overrides_the_environment(ramp):
    assert report(*ramp, CLNET_DEVICE="1", **TWO_DEVICES)["devices"][0]["index"] == 1
    assert report(*ramp, "--device=0", CLNET_DEVICE="1", **TWO_DEVICES)["devices"][0]["index"] == 0
    assert "no GPU" in run(*ramp, CLNET_DEVICE=None, **TWO_DEVICES).stdout


@pytest.mark.parametrize("option", ["--device=2", "--device=gpu", "--device=zzz", "--platform=99"])
@on_pocl
def test_a_missing_device_lists_those_that_exist(option):
    message = refusal(option, status=3, **TWO_DEVICES)
    assert f'"{option.split("=")[1]}"' in message
    assert re.search(r"device 1: .* \(cpu\)", message)


def test_the_variable_that_named_a_missing_device_is_named():
    assert "CLNET_DEVICE=99" in refusal(status=3, CLNET_DEVICE="99")


def test_no_driver_at_all(tmp_path):
    assert "pocl-opencl-icd" in refusal(status=3, OCL_ICD_VENDORS=tmp_path)


def test_parallel_jobs_share_one_cold_cache(ramp, tmp_path):
    settings = {"POCL_CACHE_DIR": tmp_path / "pocl", **OWN_CACHE}
    jobs = [start(*ramp, "--quiet", "--out", f"{i}.npz", **settings) for i in range(4)]
    assert [finish(job).stderr for job in jobs] == [""] * 4
    for i in range(4):
        assert np.load(f"{i}.npz")["ramp"][-1] == pytest.approx(0.2)
    (entry,) = Path("cache").iterdir()
    written = entry.stat()
    assert run(*ramp, "--quiet", **OWN_CACHE).stderr == ""
    assert (entry.stat().st_ino, entry.stat().st_mtime_ns) == (written.st_ino, written.st_mtime_ns)


def test_a_damaged_cache_is_a_warning_once(ramp):
    run(*ramp, **OWN_CACHE)
    (entry,) = Path("cache").iterdir()
    damaged = bytearray(entry.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    entry.write_bytes(damaged)
    done = run(*ramp, "--json", "--quiet", **OWN_CACHE)
    assert f"warning: the program cache entry {entry} is damaged" in done.stderr
    assert json.loads(done.stdout)["steps"] == 100
    assert run(*ramp, "--quiet", **OWN_CACHE).stderr == ""


def test_the_cache_follows_xdg_and_can_be_turned_off(ramp, tmp_path):
    settings = {"XDG_CACHE_HOME": tmp_path, "CLNET_CACHE_DIR": None}
    run(*ramp, CLNET_CACHE="off", **settings)
    assert not Path("clnet").exists()
    run(*ramp, CLNET_CACHE=None, POCL_KERNEL_CACHE="0", **settings)
    assert len(list(Path("clnet").glob("*.bin"))) == 1


def test_pocl_is_left_to_keep_its_own_programs(ramp, tmp_path):
    settings = {"XDG_CACHE_HOME": tmp_path, "CLNET_CACHE_DIR": None, "CLNET_CACHE": None}
    report = json.loads(run(*ramp, "--json", **settings).stdout)
    pocl_keeps_it = any(Path("pocl").rglob("*.so"))
    assert report["steps"] == 100
    assert len(list(Path("clnet").glob("*.bin"))) == (0 if pocl_keeps_it else 1)


@on_pocl
def test_an_unwritable_home_is_a_warning(ramp, tmp_path):
    Path("home").write_text("a file, since root may write to any folder")
    unset = dict.fromkeys(["XDG_CACHE_HOME", "POCL_CACHE_DIR", "CLNET_CACHE_DIR", "CLNET_CACHE"])
    settings = {"HOME": tmp_path / "home", **unset}
    warnings = run(*ramp, "--quiet", TMPDIR=tmp_path, **settings).stderr
    assert "warning: PoCL cannot write its cache folder" in warnings
    assert "warning: the program cache cannot be written" in warnings
    assert "POCL_CACHE_DIR" in refusal(*ramp, status=3, TMPDIR=tmp_path / "home", **settings)


@on_pocl
def test_a_team_reports_each_device_and_says_when_it_cannot_gain(ramp):
    found = report(*ramp, "--replicas", 3, CLNET_DEVICE="1,0", **TWO_DEVICES)
    shares = [(one["rank"], one["index"], round(3 * one["work_share"])) for one in found["devices"]]
    assert shares == [(0, 1, 2), (0, 0, 1)]
    assert all(0 < one["busy_share"] <= 1 for one in found["devices"])
    text = run(*ramp, "--replicas", 2, "--device", "all", POCL_MAX_PTHREAD_COUNT="2", **TWO_DEVICES)
    assert "device 1): 50% of the work" in text.stdout
    assert "too small to gain: the first device alone runs 2 replicas" in text.stdout
    assert "only 1 of 2 devices" in report(*ramp, "--device", "all", **TWO_DEVICES)["advice"]
    assert report(*ramp)["advice"] is None


@on_pocl
def test_commands_for_one_device_meet_a_team(ramp):
    found = report("devices", "--device", "all", **TWO_DEVICES)["devices"]
    assert [device["index"] for device in found if device["chosen"]] == [0, 1]
    assert "for the first of these" in run("plan", ramp[1], "--device=0,1", **TWO_DEVICES).stderr
    checks = report("--device", "1,0", **TWO_DEVICES)["checks"]
    assert [(one["device"], one["passed"]) for one in checks] == [(1, True)] * 3 + [(0, True)] * 3
    assert "0 is named twice" in refusal(*ramp, CLNET_DEVICE="0,0")
