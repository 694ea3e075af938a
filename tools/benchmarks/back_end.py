"""Nengo models through `clnet.nengo`, beside Nengo's own simulator and NengoOCL."""

import itertools
import subprocess
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from benchmarks.method import BenchError, NoPeerError, Report, Side, note
from benchmarks.programs import ROOT, Programs, thread_counts, threads_text


@dataclass(frozen=True)
class NengoModel:
    name: str
    size: int
    steps: int
    least_rho: float
    most_mse: float
    mode: str = "run"  # or "step" for a loop of single steps, or "construct"

    def check(self, label: str, scores: Report) -> None:
        found = f"{label}: rho {scores['rho']:.3f}, MSE {scores['mse']:.2g}"
        note(f"  {found}")
        if scores["samples"] != self.steps:
            raise BenchError(f"{label} gave {scores['samples']} samples")
        if not (scores["rho"] >= self.least_rho and scores["mse"] <= self.most_mse):
            raise BenchError(f"{found}; the limits are {self.least_rho} and {self.most_mse}")

    def words(self, simulator: str) -> tuple[str, str, str, int, int, str]:
        return ("nengo_models", simulator, self.name, self.size, self.steps, self.mode)

    def fresh(self, programs: Programs, simulator: str, label: str, threads: int = 1) -> Side:
        run = partial(programs.script, *self.words(simulator), threads=threads)
        return Side(label, run, partial(self.check, label))

    def ours(self, programs: Programs) -> Side:
        def work() -> float:
            profiled = programs.script(*self.words("clnet-profiled"))
            return programs.seconds_at_peak(profiled) / self.steps

        side = self.fresh(programs, "clnet", "clnet")
        return side if self.mode == "construct" else replace(side, work=work)

    def nengo(self, programs: Programs, threads: int, bits: int) -> Side:
        label = f"Nengo ({threads_text(threads)}, float{bits})"
        if self.mode == "construct":
            return self.fresh(programs, f"nengo{bits}", label, threads)
        return programs.peer(label, self.words(f"nengo{bits}"), self.check, threads)

    def theirs(self, programs: Programs) -> list[Side]:
        settings = itertools.product(thread_counts(), (64, 32))
        return [self.nengo(programs, *each) for each in settings]


@dataclass(frozen=True)
class BesideNengoOCL:
    """NengoOCL needs Nengo 3.1, and so a Python of its own."""

    model: NengoModel

    def ours(self, programs: Programs) -> Side:
        return self.model.ours(programs)

    def theirs(self, programs: Programs) -> list[Side]:
        made = subprocess.run([ROOT / "tools/venv", "nengo-ocl"], stdout=subprocess.PIPE, text=True)
        if made.returncode != 0:
            raise NoPeerError("NengoOCL does not install here")
        python = Path(made.stdout.strip())
        return [self.model.fresh(replace(programs, python=python), "ocl", "NengoOCL 3.0")]


@dataclass(frozen=True)
class Growth:
    """A model ten times the size against the model itself."""

    small: NengoModel

    def ours(self, programs: Programs) -> Side:
        return replace(self.small, size=10 * self.small.size).ours(programs)

    def theirs(self, programs: Programs) -> list[Side]:
        return [self.small.fresh(programs, "clnet", f"clnet at size {self.small.size}")]
