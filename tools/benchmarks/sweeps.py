"""The workloads that train a grid of small networks."""

import functools
import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.method import BenchError, Report, Side, fastest, note
from benchmarks.programs import Programs, thread_counts

LEAST_ACCURACY = 0.95
JAX_SETTINGS = ("threaded", "serial")


@dataclass(frozen=True)
class Grid:
    depths: tuple[int, ...]
    widths: tuple[int, ...]
    seeds: int
    epochs: int
    batch: int

    def options(self, programs: Programs) -> dict[str, object]:
        """Those of clnet-run sweep, in the order in which JAX takes their values."""
        return {
            "--data": digits(programs),
            "--depth": ",".join(map(str, self.depths)),
            "--width": ",".join(map(str, self.widths)),
            "--seeds": self.seeds,
            "--epochs": self.epochs,
            "--batch": self.batch,
        }

    def check(self, label: str, report: Report) -> None:
        models, count = report["models"], len(self.depths) * len(self.widths) * self.seeds
        if [model["epochs"] for model in models] != [self.epochs] * count:
            raise BenchError(f"{label} did not train {count} networks for {self.epochs} epochs")
        accuracy = models[0]["test_accuracy"]
        note(f"  {label}: the best network's test accuracy is {accuracy:.2%}")
        if not accuracy > LEAST_ACCURACY:
            raise BenchError(f"{label} scored {accuracy:.2%}, not over {LEAST_ACCURACY:.0%}")

    def jax(self, programs: Programs, setting: str) -> Report:
        words = (*self.options(programs).values(), setting)
        return programs.peer("peer_jax", *words, threads=thread_counts()[-1])


def digits(programs: Programs) -> Path:
    path = programs.scratch / "digits.npz"
    if not path.exists():
        programs.peer("digits", path)
    return path


@functools.cache
def best_jax_setting(programs: Programs, grid: Grid) -> str:
    trial = replace(grid, depths=grid.depths[-1:], widths=grid.widths[-1:])

    def side(setting: str) -> Side:
        return Side(setting, lambda: trial.jax(programs, setting)["run_seconds"], lambda: None)

    return JAX_SETTINGS[fastest([side(setting) for setting in JAX_SETTINGS])]


@functools.cache
def jax_run(programs: Programs, grid: Grid, _number: int) -> Report:
    """Each takes over a minute, so the warm and the cold workload share them."""
    return grid.jax(programs, best_jax_setting(programs, grid))


@dataclass(frozen=True)
class Sweep:
    grid: Grid
    cold: bool  # times the whole process with empty caches, and not just the training

    def seconds(self, report: Report) -> float:
        return float(report["process_seconds" if self.cold else "run_seconds"])

    def ours(self, programs: Programs) -> Side:
        latest: Report = {}
        words = ("sweep", "--patience", 0, *itertools.chain(*self.grid.options(programs).items()))

        def run() -> float:
            latest.update(programs.cold_clnet(*words) if self.cold else programs.clnet(*words))
            return self.seconds(latest)

        return Side("clnet", run, lambda: self.grid.check("clnet", latest))

    def theirs(self, programs: Programs) -> Side:
        latest: Report = {}
        numbers = itertools.count()

        def run() -> float:
            latest.update(jax_run(programs, self.grid, next(numbers)))
            return self.seconds(latest)

        label = f"JAX ({best_jax_setting(programs, self.grid)} products)"
        return Side(label, run, lambda: self.grid.check("JAX", latest))
