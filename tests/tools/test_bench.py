"""The method and the verdicts of tools/bench, on made-up sides."""

import sys
from contextlib import closing
from functools import partial
from itertools import repeat
from pathlib import Path

import numpy as np
import pytest

from benchmarks import command
from benchmarks.method import (
    BenchError,
    Comparison,
    Side,
    Timing,
    checked,
    contenders,
    race,
    time_text,
)
from benchmarks.programs import Programs, Server, report_of
from benchmarks.score import score
from benchmarks.serving import PART_SECONDS, steps_of_part
from benchmarks.sweeps import Grid
from benchmarks.table import HEADINGS, TIMES, Row, record, row_of, row_of_wait
from benchmarks.workloads import GROUPS, WORKLOADS, Workload

TOOLS = Path(__file__).parents[2] / "tools"


def side(label, times, log=None, right=True, has_parts=False, work=None):
    times, log = iter(times), [] if log is None else log

    def run(entry=label):
        log.append(entry)
        return {"run_seconds": next(times), "steps": 1}

    def check(report):
        log.append(f"check {label}")
        if not right:
            raise BenchError("wrong")

    part = partial(run, f"part of {label}") if has_parts else None
    return Side(label, run, check, part=part, work=work)


def comparison(ours, theirs, reports=({}, {})):
    return Comparison(Timing("clnet", [ours], reports[0]), Timing("peer", [theirs], reports[1]))


def test_sides_are_checked_then_timed_in_turn():
    log = []
    sides = side("a", [99, 1, 2, 8], log), side("b", [99, 10, 30, 40], log, has_parts=True)
    result = Comparison(*race([checked([one]) for one in sides], runs=3))
    assert log == ["a", "check a", "b", "check b", *["a", "part of b"] * 3]
    assert (result.ratio, result.spread) == (15, (5, 15))
    assert result.figures("run_seconds") == [8, 40]


def test_wrong_results_are_not_timed():
    with pytest.raises(BenchError):
        checked([side("a", [1]), side("b", [1], right=False)])


def test_trials_drop_only_a_setting_that_always_loses_clearly():
    trials = {
        "lucky once": [5, 14, 14],
        "steady": [10, 10, 10],
        "close": [11, 11, 11],
        "unlucky twice": [30, 30, 10],
        "slow": [13, 13, 13],
    }
    kept = contenders([side(label, times, has_parts=True) for label, times in trials.items()])
    assert [one.label for one in kept] == ["lucky once", "steady", "close", "unlucky twice"]


def test_the_timed_runs_pick_the_peers_best_settings():
    settings = [side("best in trials", [9] * 4 + [3, 12, 12], has_parts=True)]
    settings += [side("best in runs", [10] * 4 + [8, 8, 30], has_parts=True)]
    (best,) = race([checked(settings)], runs=3)
    assert (best.label, best.median) == ("best in runs", 8)


@pytest.mark.parametrize(
    ("name", "theirs", "ratio", "goal"),
    [
        ("pes-100", 49, f"49.0{TIMES}", "FLOOR MISSED"),
        ("pes-100", 50, f"50.0{TIMES}", f"100{TIMES} missed"),
        ("pes-100", 100, f"100{TIMES}", f"100{TIMES} met"),
        ("pes-97", 0.5, f"0.50{TIMES}", ""),
        ("probing", 0.75, "25.0% of the time", "FLOOR MISSED"),
        ("probing", 0.9, "10.0% of the time", "floor met"),
        ("scaling-compile", 0.4, f"2.50{TIMES} as long", "FLOOR MISSED"),
        ("scaling-compile", 0.8, f"1.25{TIMES} as long", "floor met"),
    ],
)
def test_verdicts(name, theirs, ratio, goal):
    row = row_of(name, WORKLOADS[name], comparison(1, theirs))
    assert (row.ratio, row.goal) == (ratio, goal)


@pytest.mark.parametrize(("median", "goal"), [(0.29, "0.3 s met"), (0.31, "0.3 s missed")])
def test_a_wait_is_set_against_its_aim(median, goal):
    timing = Timing("clnet", [0.1, median, 2], {})
    row = row_of_wait("tree-64-warm", WORKLOADS["tree-64-warm"], timing)
    assert (row.spread, row.goal) == ("100 ms to 2.00 s", goal)


@pytest.mark.parametrize(("ours", "goal"), [(300, f"1.5{TIMES} met"), (301, "FLOOR MISSED")])
def test_more_memory_than_the_peer_misses_the_floor(ours, goal):
    result = comparison(1, 2, [{"peak_bytes": size * 2**20} for size in (ours, 300)])
    row = row_of("mnist-conv", WORKLOADS["mnist-conv"], result)
    assert (row.clnet, row.peer, row.goal) == (f"1.00 s, {ours} MiB", "2.00 s, 300 MiB", goal)


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(1.9e-7, "0.19 µs"), (3.612e-5, "36.1 µs"), (9.996e-4, "1.00 ms"), (60.34, "60.3 s")],
)
def test_times_have_three_figures(seconds, text):
    assert time_text(seconds) == text


class MadeUpJob:
    def __init__(self, peer_seconds):
        self.peer_seconds = peer_seconds

    def ours(self, programs):
        return side("clnet", repeat(2), work=lambda: 0.5)

    def theirs(self, programs):
        return [side("listed", repeat(self.peer_seconds))]


@pytest.mark.parametrize(
    ("peer_seconds", "other_is_right", "status"), [(20, True, 0), (2, True, 1), (20, False, 2)]
)
def test_goals_count_against_the_listed_peer_alone(
    peer_seconds, other_is_right, status, tmp_path, monkeypatch
):
    other = side("other", repeat(1), right=other_is_right)
    monkeypatch.setitem(WORKLOADS, "x", Workload(MadeUpJob(peer_seconds), 5, 8, lambda _: [other]))
    page = tmp_path / "page.md"
    assert command.measure(Programs(*[tmp_path] * 4), ["x"], 5, page) == status
    listed, *others = page.read_text().splitlines()[2:]
    assert listed.endswith("| listed |")
    assert "| 25.0% |" in listed
    wanted = f"| `x` | 2.00 s | 1.00 s | 0.50{TIMES} | 0.50 to 0.50 |  |  | other |"
    assert others == [wanted] * other_is_right


def test_a_record_changes_only_its_workloads_rows(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("Before\n")
    for rows in ([Row("a", "1"), Row("a", "2")], [Row("a-cold", "3")]):
        record(page, rows)
    page.write_text(page.read_text() + "\n| `a` | in another table |\n")
    record(page, [Row("a", "4")])
    before, _, heading, _, *rest = page.read_text().splitlines()
    assert (before, heading) == ("Before", f"| {' | '.join(HEADINGS)} |")
    rows = [Row("a", "4").markdown(), Row("a-cold", "3").markdown()]
    assert rest == [*rows, "", "| `a` | in another table |"]


def test_groups_stand_for_their_workloads():
    assert command.parse_arguments([]).names == list(WORKLOADS)
    words = ["mlp", "start-up", "--runs", "7", "tree-64-cold"]
    assert command.parse_arguments(words).names == ["mlp", *GROUPS["start-up"]]


@pytest.mark.parametrize("words", [["nothing"], ["--runs", "0"], ["--record", "no/folder.md"]])
def test_bad_usage_is_refused(words):
    with pytest.raises(SystemExit, match="2"):
        command.parse_arguments(words)


def test_the_page_describes_every_workload():
    page = (TOOLS.parent / "docs/benchmarks.md").read_text().partition("## Workloads")[2]
    assert [name for name in [*GROUPS, *WORKLOADS] if f"`{name}`" not in page] == []


def test_the_share_of_the_peak_counts_the_named_routines(tmp_path, monkeypatch):
    rates = iter([1, 4, *[2] * 8])
    monkeypatch.setattr("benchmarks.programs.DOCTOR_PAUSE_SECONDS", 0)

    def doctor(*_):
        chosen = {"chosen": True, "gflops": next(rates)}
        return {"devices": [chosen, chosen, {"chosen": False, "gflops": 99}]}

    monkeypatch.setattr(Programs, "clnet", doctor)
    launches = [{"routine": "step", "flops": 16e9}, {"routine": "test", "flops": 8e9}]
    programs, report = Programs(*[tmp_path] * 4), {"profile": {"launches": launches}}
    assert programs.seconds_at_peak(report, "step") == 2
    assert programs.seconds_at_peak(report) == 3


@pytest.mark.parametrize(("step", "steps"), [(PART_SECONDS / 700, 700), (1e-9, 1000), (9, 4)])
def test_a_part_is_sized_by_its_time(step, steps):
    assert steps_of_part(lambda count: {"run_seconds": count * step}, 1000) == steps


SERVING = """
import os, sys
from benchmarks.serving import serve
def run(steps):
    if sys.argv[1:]:
        sys.exit(sys.argv[1])
    print("chatter")
    return {"steps": steps, "run_seconds": steps / 100, "process": os.getpid()}
serve(run, 500)
"""


def test_one_process_serves_all_of_a_peers_runs(tmp_path):
    words, environment = [sys.executable, "-c", SERVING], {"PYTHONPATH": str(TOOLS)}
    with closing(Server(words, environment, tmp_path / "log")) as server:
        part, whole = server.ask("part"), server.ask("whole")
    assert (part["steps"], whole["steps"]) == (30, 500)
    assert part["process"] == whole["process"]
    assert whole["peak_bytes"] > 2**20
    assert not Path(f"/proc/{part['process']}").exists()
    failing = Server([*words, "why"], environment, tmp_path / "log")
    with closing(failing), pytest.raises(BenchError, match="status 1:\nwhy"):
        failing.ask("whole")


def test_a_report_gains_the_peak_of_memory():
    small, large = (
        report_of([sys.executable, "-c", f"b'x' * {size}; print('{{}}')"], {})["peak_bytes"]
        for size in (1, 2**28)
    )
    assert small < 2**28 < large
    with pytest.raises(BenchError, match="status 1:\nwhy"):
        report_of([sys.executable, "-c", "import sys; sys.exit('why')"], {})


@pytest.mark.parametrize(
    ("epochs", "accuracy", "words"),
    [([5, 4], 1, "5 epochs"), ([5], 1, "2 net"), ([5, 5], 0.95, "95%")],
)
def test_a_sweep_that_falls_short_is_not_timed(epochs, accuracy, words):
    models = [{"epochs": count, "test_accuracy": accuracy} for count in epochs]
    with pytest.raises(BenchError, match=words):
        Grid((1, 2), (8,), seeds=1, epochs=5, batch=32).check("clnet", {"models": models})


def test_the_score_reads_the_last_quarter():
    wanted = np.linspace(1, 2, 400)[:, None]
    got = np.where(np.arange(400)[:, None] < 300, 0, wanted + 0.5)
    assert score(wanted, got) == pytest.approx((1, 0.25))
    assert score(wanted, 0 * wanted)[0] == 0
