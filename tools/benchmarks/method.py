"""How two programs are timed against each other, whatever they do."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

FEWEST_RUNS = 5

Report = dict[str, Any]


class BenchError(Exception):
    """A side failed or gave wrong results, so its time would mean nothing."""


class NoPeerError(BenchError):
    """An optional peer cannot be had on this machine."""


@dataclass(frozen=True)
class Side:
    """A program with its settings."""

    label: str
    run: Callable[[], float]  # returns the seconds per step
    check: Callable[[], None]  # raises BenchError unless the latest run's results are right
    latest: Report = field(default_factory=dict)  # what else `run` found


@dataclass(frozen=True)
class Comparison:
    ours: list[float]
    theirs: list[float]
    reports: Sequence[Report] = ()  # the latest of each side

    @property
    def ratio(self) -> float:
        return statistics.median(self.theirs) / statistics.median(self.ours)

    @property
    def spread(self) -> tuple[float, float]:
        """The least and greatest ratio of two neighbouring runs."""
        ratios = [theirs / ours for ours, theirs in zip(self.ours, self.theirs, strict=True)]
        return min(ratios), max(ratios)

    def figures(self, key: str) -> list[float]:
        """Ours and then theirs, from the reports that have the key."""
        return [report[key] for report in self.reports if key in report]


def per_step(report: Report) -> float:
    return float(report["run_seconds"] / report["steps"])


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def fastest(trials: Sequence[Side]) -> int:
    """The index of the settings with the best of two short runs each."""
    times = [min(trial.run(), trial.run()) for trial in trials]
    for trial, seconds in zip(trials, times, strict=True):
        note(f"  trial of {trial.label}: {seconds * 1e6:.1f} us a step")
    return times.index(min(times))


def compare(ours: Side, theirs: Side, runs: int) -> Comparison:
    """Checks both sides, which also warms their caches, then times them in turn."""
    for side in (ours, theirs):
        side.run()
        side.check()
    result = Comparison([], [], (ours.latest, theirs.latest))
    for number in range(1, runs + 1):
        result.ours.append(ours.run())
        result.theirs.append(theirs.run())
        note(
            f"  run {number}: {ours.label} {result.ours[-1] * 1e6:.2f} us, "
            f"{theirs.label} {result.theirs[-1] * 1e6:.2f} us"
        )
    return result
