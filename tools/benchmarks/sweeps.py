"""The workloads that train a grid of small networks."""

import itertools
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path

from benchmarks.method import BenchError, Report, Side, note, whole_process
from benchmarks.programs import Programs, thread_counts, threads_text

LEAST_ACCURACY = 0.95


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


def digits(programs: Programs) -> Path:
    path = programs.scratch / "digits.npz"
    if not path.exists():
        programs.script("digits", path)
    return path


@dataclass(frozen=True)
class Sweep:
    grid: Grid
    cold: bool  # times the whole process with empty caches, and not just the training

    def ours(self, programs: Programs) -> Side:
        words = ("sweep", "--patience", 0, *itertools.chain(*self.grid.options(programs).items()))
        check = partial(self.grid.check, "clnet")
        if self.cold:
            return Side("clnet", partial(programs.cold_clnet, *words), check, whole_process)
        run = partial(programs.clnet, *words)

        def work() -> float:
            return programs.seconds_at_peak(run("--profile"))

        return Side("clnet", run, check, itemgetter("run_seconds"), work=work)

    def jax(self, programs: Programs, label: str, shapes_at_once: int) -> Side:
        words = (*self.grid.options(programs).values(), shapes_at_once)
        threads = thread_counts()[-1]
        if self.cold:
            no_cache = {"JAX_ENABLE_COMPILATION_CACHE": "false"}
            run = partial(programs.script, "peer_jax", *words, threads=threads, **no_cache)
            return Side(label, run, partial(self.grid.check, label), whole_process)
        side = programs.peer(label, ("peer_jax", *words), self.grid.check, threads, has_parts=False)
        return replace(side, seconds=itemgetter("run_seconds"))

    def theirs(self, programs: Programs) -> list[Side]:
        return [self.jax(programs, "JAX", shapes_at_once=1)]

    def jax_on_threads(self, programs: Programs) -> list[Side]:
        """JAX's products are too small to share between cores, but its shapes can be shared out."""
        threads = thread_counts()[-1]
        return [self.jax(programs, f"JAX (shapes shared by {threads_text(threads)})", threads)]
