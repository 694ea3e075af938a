"""The method and the verdicts of tools/bench, on made-up sides."""

import sys

import numpy as np
import pytest

from benchmarks.command import row_of
from benchmarks.method import BenchError, Comparison, Side, compare, fastest
from benchmarks.programs import Programs, report_of
from benchmarks.score import score
from benchmarks.sweeps import Grid, Sweep
from benchmarks.workloads import WORKLOADS


def side(label, times, log, right=True):
    times = iter(times)

    def run():
        log.append(label)
        return next(times)

    def check():
        log.append(f"check {label}")
        if not right:
            raise BenchError("wrong")

    return Side(label, run, check)


def test_sides_are_checked_then_timed_in_turn():
    log = []
    result = compare(side("a", [99, 1, 2, 8], log), side("b", [99, 10, 30, 40], log), runs=3)
    assert log == ["a", "check a", "b", "check b", *"ababab"]
    assert (result.ratio, result.spread) == (15, (5, 15))


def test_wrong_results_are_not_timed():
    log = []
    with pytest.raises(BenchError):
        compare(side("a", [1], log, right=False), side("b", [1], log), runs=5)
    assert log == ["a", "check a"]


def test_the_peer_gets_its_best_settings():
    assert fastest([side("a", [3, 3], []), side("b", [9, 2], []), side("c", [4, 4], [])]) == 1


@pytest.mark.parametrize(
    ("name", "theirs", "figure", "verdict"),
    [
        ("pes-100", 49, "49.00x", "FLOOR MISSED"),
        ("pes-100", 50, "50.00x", "floor met"),
        ("pes-100", 100, "100.00x", "target met"),
        ("probing", 0.75, "25.0% of the time", "FLOOR MISSED"),
        ("probing", 0.9, "10.0% of the time", "floor met"),
        ("scaling-compile", 0.4, "2.50x as long", "FLOOR MISSED"),
        ("scaling-compile", 0.8, "1.25x as long", "floor met"),
    ],
)
def test_verdicts(name, theirs, figure, verdict):
    row = row_of(name, WORKLOADS[name], Comparison([1], [theirs]), "peer")
    assert figure in row
    assert verdict in row


@pytest.mark.parametrize(("ours", "verdict"), [(300, "target met"), (301, "FLOOR MISSED")])
def test_more_memory_than_the_peer_misses_the_floor(ours, verdict):
    result = Comparison([1], [2], [{"peak_bytes": size * 2**20} for size in (ours, 300)])
    row = row_of("mnist-conv", WORKLOADS["mnist-conv"], result, "peer")
    assert verdict in row
    assert f"peak MiB: {ours}, 300" in row


def test_a_report_gains_the_peak_of_memory():
    small, large = (
        report_of([sys.executable, "-c", f"b'x' * {size}; print('{{}}')"], {})["peak_bytes"]
        for size in (1, 2**28)
    )
    assert small < 2**28 < large
    with pytest.raises(BenchError, match="status 1:\nwhy"):
        report_of([sys.executable, "-c", "import sys; sys.exit('why')"], {})


class MadeUpPrograms:
    def __init__(self, scratch):
        self.scratch, self.full_runs = scratch, 0

    def peer(self, module, *words, threads=1):
        self.full_runs += "1,2" in words
        seconds = self.full_runs or (2 if "serial" in words else 3)
        return {"run_seconds": seconds, "process_seconds": 10 * seconds}


def test_both_sweeps_share_the_runs_of_jax(tmp_path):
    programs, grid = MadeUpPrograms(tmp_path), Grid((1, 2), (8,), seeds=1, epochs=5, batch=32)
    warm, cold = (Sweep(grid, cold).theirs(programs) for cold in (False, True))
    assert "serial" in warm.label
    assert [warm.run(), warm.run(), cold.run(), cold.run(), cold.run()] == [1, 2, 10, 20, 30]
    assert programs.full_runs == 3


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


def test_results_can_be_cached_for_a_set_of_programs(tmp_path):
    programs = Programs(tmp_path, tmp_path, tmp_path, tmp_path, variables={"A": "b"})
    assert {programs: 1}[programs] == 1
