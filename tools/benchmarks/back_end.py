"""Nengo models through `clnet.nengo`, beside Nengo's own simulator and NengoOCL."""

import itertools
import subprocess
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.method import BenchError, NoPeerError, Report, Side, fastest, note, per_step
from benchmarks.programs import ROOT, Programs, thread_counts

TRIAL_STEPS = 300


@dataclass(frozen=True)
class NengoModel:
    model: str
    size: int
    steps: int
    least_rho: float
    most_mse: float
    mode: str = "run"  # or "step" for a loop of single steps, or "construct"

    def side(self, programs: Programs, simulator: str, label: str, threads: int = 1) -> Side:
        latest: Report = {}

        def run() -> float:
            words = (simulator, self.model, self.size, self.steps, self.mode)
            latest.update(programs.peer("nengo_models", *words, threads=threads))
            return per_step(latest)

        def check() -> None:
            found = f"{label}: rho {latest['rho']:.3f}, MSE {latest['mse']:.2g}"
            note(f"  {found}")
            if latest["samples"] != self.steps:
                raise BenchError(f"{label} gave {latest['samples']} samples")
            if not (latest["rho"] >= self.least_rho and latest["mse"] <= self.most_mse):
                raise BenchError(f"{found}; the limits are {self.least_rho} and {self.most_mse}")

        return Side(label, run, check)

    def ours(self, programs: Programs) -> Side:
        return self.side(programs, "clnet", "clnet")

    def nengo(self, programs: Programs, threads: int, bits: int) -> Side:
        label = f"Nengo (threads {threads}, float{bits})"
        return self.side(programs, f"nengo{bits}", label, threads)

    def theirs(self, programs: Programs) -> Side:
        settings = list(itertools.product(thread_counts(), (64, 32)))
        trial = replace(self, steps=min(self.steps, TRIAL_STEPS))
        best = fastest([trial.nengo(programs, *each) for each in settings])
        return self.nengo(programs, *settings[best])


@dataclass(frozen=True)
class BesideNengoOCL:
    """NengoOCL needs Nengo 3.1, and so a Python of its own."""

    model: NengoModel

    def ours(self, programs: Programs) -> Side:
        return self.model.ours(programs)

    def theirs(self, programs: Programs) -> Side:
        made = subprocess.run([ROOT / "tools/venv", "nengo-ocl"], stdout=subprocess.PIPE, text=True)
        if made.returncode != 0:
            raise NoPeerError("NengoOCL does not install here")
        python = Path(made.stdout.strip())
        return self.model.side(replace(programs, python=python), "ocl", "NengoOCL 3.0")


@dataclass(frozen=True)
class Growth:
    """A model ten times the size against the model itself."""

    small: NengoModel

    def ours(self, programs: Programs) -> Side:
        return replace(self.small, size=10 * self.small.size).ours(programs)

    def theirs(self, programs: Programs) -> Side:
        return self.small.side(programs, "clnet", f"clnet at size {self.small.size}")
