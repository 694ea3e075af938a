"""How programs are timed against each other, whatever they do."""

import statistics
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

FEWEST_RUNS = 5
TRIAL_ROUNDS = 3
CLEAR_LEAD = 1.2

Report = dict[str, Any]


class BenchError(Exception):
    """A side failed or gave wrong results, so its time would mean nothing."""


class NoPeerError(BenchError):
    """An optional peer cannot be had on this machine."""


def per_step(report: Report) -> float:
    return float(report["run_seconds"] / report["steps"])


def whole_process(report: Report) -> float:
    return float(report["process_seconds"])


@dataclass(frozen=True)
class Side:
    """A program with its settings."""

    label: str
    run: Callable[[], Report]  # the whole workload
    check: Callable[[Report], None]  # raises BenchError unless the latest run's results are right
    seconds: Callable[[Report], float] = per_step
    part: Callable[[], Report] | None = None  # fewer of the same steps, to time in place of `run`
    work: Callable[[], float] | None = None  # the seconds that a step would take at the peak rate


@dataclass(frozen=True)
class Timing:
    label: str
    times: list[float]  # one for each round
    report: Report  # of the last run, whose memory no compiler has swollen

    @property
    def median(self) -> float:
        return statistics.median(self.times)


@dataclass(frozen=True)
class Comparison:
    ours: Timing
    theirs: Timing

    @property
    def ratio(self) -> float:
        return self.theirs.median / self.ours.median

    @property
    def spread(self) -> tuple[float, float]:
        """The least and greatest ratio within one round."""
        pairs = zip(self.ours.times, self.theirs.times, strict=True)
        ratios = [theirs / ours for ours, theirs in pairs]
        return min(ratios), max(ratios)

    def figures(self, key: str) -> list[float]:
        """Ours and then theirs, from the reports that have the key."""
        return [side.report[key] for side in (self.ours, self.theirs) if key in side.report]


def note(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def time_text(seconds: float) -> str:
    """To three figures."""
    rounded = float(f"{seconds:.3g}")
    unit, scale = ("s", 1) if rounded >= 1 else ("ms", 1e3) if rounded >= 1e-3 else ("µs", 1e6)
    return f"{number_text(rounded * scale)} {unit}"


def number_text(number: float) -> str:
    return f"{number:.{2 if number < 9.995 else 1 if number < 99.95 else 0}f}"


def take_turns(sides: Sequence[Side], rounds: int, purpose: str) -> list[Timing]:
    """A round runs each side once, so that the machine's slow spells hit them all."""
    reports = [[(side.part or side.run)() for side in sides] for _ in range(rounds)]
    timings = [
        Timing(side.label, list(map(side.seconds, own)), own[-1])
        for side, *own in zip(sides, *reports, strict=True)
    ]
    for timing in timings:
        note(f"  {purpose} of {timing.label}: {', '.join(map(time_text, timing.times))}")
    return timings


def contenders(settings: Sequence[Side]) -> list[Side]:
    """Leaves out only the settings that one other beats clearly in every round of trials."""
    if len(settings) < 2 or not all(side.part for side in settings):
        return list(settings)
    trials = take_turns(settings, TRIAL_ROUNDS, "trials")

    def beats(one: Timing, other: Timing) -> bool:
        return Comparison(one, other).spread[0] > CLEAR_LEAD

    pairs = zip(settings, trials, strict=True)
    return [side for side, own in pairs if not any(beats(rival, own) for rival in trials)]


def checked(settings: Sequence[Side]) -> list[Side]:
    """The settings that may be a program's best. Their check also warms the caches."""
    sides = contenders(settings)
    for side in sides:
        side.check(side.run())
    return sides


def race(programs: Sequence[Sequence[Side]], runs: int) -> list[Timing]:
    """Times all the settings of all the programs in turn, and gives each program its best."""
    timings = iter(take_turns(list(chain(*programs)), runs, "runs"))
    return [min(islice(timings, len(one)), key=lambda timing: timing.median) for one in programs]
