"""--profile, --trace and plan --dot. The models are those that other tests compile too."""

import json
import re
from pathlib import Path

import pytest
from runner import MLP, refusal, report, run

PARTS = ("kernel_seconds", "upload_seconds", "download_seconds", "gap_seconds", "host_seconds")


def slices(track):
    events = json.loads(Path("trace.json").read_text())["traceEvents"]
    names = {one["args"]["name"]: one.get("tid") for one in events if one["ph"] == "M"}
    return [one for one in events if one["ph"] == "X" and one["tid"] == names[track]]


def profile_of(*words):
    """Checks what holds for every run: the profile, the trace and the report agree."""
    found = report(*words, "--profile", "--trace", "trace.json")
    profile = found["profile"]
    assert sum(profile[part] for part in PARTS) == pytest.approx(profile["seconds"])
    assert profile["setup_bytes"] + profile["bytes_to_device"] == found["bytes_to_device"]
    assert profile["bytes_from_device"] == found["bytes_from_device"]
    assert re.fullmatch(r"[A-Z][^\n]*; [^\n]*\.", profile["verdict"])
    for launch in profile["launches"]:
        assert launch["share"] == pytest.approx(launch["seconds"] / profile["seconds"])
        assert launch["gflops_per_second"] * launch["seconds"] == pytest.approx(
            launch["flops"] / 1e9
        )

    launches = slices("launches")
    assert len(launches) == sum(launch["calls"] for launch in profile["launches"])
    assert sum(one["dur"] for one in launches) == pytest.approx(
        1e6 * profile["kernel_seconds"], abs=0.002 * len(launches)
    )
    assert sum(one["args"]["bytes"] for one in slices("uploads")) == profile["bytes_to_device"]
    assert len(slices("downloads")) == profile["downloads"]
    return profile


def test_a_simulation(ramp):
    (launch,) = profile_of(*ramp, "--out", "out.npz")["launches"]
    assert "ramp" in launch["nodes"]
    assert launch["bytes"] == 100 * 4
    assert sum(one["args"]["steps"] for one in slices("launches")) == 100


def test_training_and_scoring(blobs):
    launches = profile_of(*blobs, "--out", "out.npz")["launches"]
    assert {"step", "short step", "test"} <= {launch["routine"] for launch in launches}
    assert any("dense1 gradient" in launch["nodes"] for launch in launches)
    launches = profile_of("infer", "out.npz", "--data", "blobs.npz")["launches"]
    assert sum(launch["flops"] for launch in launches) >= 50 * 4 * 2 * 2


def test_the_table_ends_the_report_with_one_sentence(ramp):
    lines = run(*ramp, "--profile").stdout.splitlines()
    assert any(re.match(r"step 0 +1 +[\d.]+ +[\d.]+% .* ramp", line) for line in lines)
    assert any(line.startswith("waiting on the host") for line in lines)
    assert lines[-2] == ""
    assert re.fullmatch(r"[A-Z].*; .*\.", lines[-1])


def test_nothing_is_profiled_unasked(ramp):
    assert "profile" not in report(*ramp)
    assert "profile" not in report(*ramp, "--trace", "trace.json")
    assert len(slices("launches")) == 1


def test_the_trace_path_is_checked_first(ramp):
    assert "no/trace.json: cannot create" in refusal(*ramp, "--trace", "no/trace.json")
    assert "this run's own input" in refusal(*ramp, "--trace", "ramp.json")


def test_the_picture_has_the_launches_of_the_plan():
    words = ("plan", MLP, "--no-batch")
    picture = run(*words, "--dot").stdout
    assert picture.startswith("digraph plan {\n")
    planned = re.findall(r"^  (launch \d+: .*)$", run(*words).stdout, re.MULTILINE)
    assert re.findall(r'label="(launch \d+: .*?)\\l', picture) == planned
    nodes = set(re.findall(r"^    (\w+) \[", picture, re.MULTILINE))
    arrows = re.findall(r"(\w+) -> (\w+) \[", picture)
    assert {end for arrow in arrows for end in arrow} <= nodes
    # Whatever a launch computes goes somewhere.
    assert {start for start, _ in arrows} >= {node for node in nodes if "launch" in node}
