"""The workloads: how each side runs them, and what their results must be."""

import itertools
import json
import math
import statistics
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from benchmarks.back_end import BesideNengoOCL, Growth, NengoModel
from benchmarks.inference import Batching, Scaling, Tree
from benchmarks.method import BenchError, Report, Side, fastest, note, per_step
from benchmarks.programs import ROOT, Programs, thread_counts
from benchmarks.sweeps import Grid, Sweep
from benchmarks.teams import Team

LEARN_SECONDS = 22  # past the end of every timed run
TRIAL_SECONDS = 1
TRIAL_STEPS = 10


@dataclass(frozen=True)
class Simulation:
    rule: str
    neurons: int
    seconds: int
    least_rho: float
    most_mse: float

    @property
    def network(self) -> Path:
        return ROOT / "examples" / f"{self.rule}.json"

    def check(self, programs: Programs, probes: Path) -> None:
        score = programs.peer("score", probes)
        found = f"{probes.stem}: rho {score['rho']:.3f}, MSE {score['mse']:.3f}"
        note(f"  {found}")
        if score["samples"] != 1000 * self.seconds:
            raise BenchError(f"{probes.stem} gave {score['samples']} samples")
        if not (score["rho"] >= self.least_rho and score["mse"] <= self.most_mse):
            raise BenchError(f"{found}, but they must reach {self.least_rho} and {self.most_mse}")

    def clnet_report(self, programs: Programs, network: Path, out: Path) -> Report:
        return programs.clnet(
            *("simulate", network, "--time", self.seconds, "--out", out),
            *("--set", f"neurons={self.neurons}", "--set", f"learn_seconds={LEARN_SECONDS}"),
        )

    def ours(self, programs: Programs) -> Side:
        out = programs.scratch / "clnet.npz"
        return Side(
            "clnet",
            lambda: per_step(self.clnet_report(programs, self.network, out)),
            lambda: self.check(programs, out),
        )

    def nengo(self, programs: Programs, threads: int, bits: int) -> Side:
        out = programs.scratch / "nengo.npz"
        words = (self.rule, self.neurons, self.seconds, LEARN_SECONDS, bits, out)
        return Side(
            f"Nengo (threads {threads}, float{bits})",
            lambda: per_step(programs.peer("peer_nengo", *words, threads=threads)),
            lambda: self.check(programs, out),
        )

    def theirs(self, programs: Programs) -> Side:
        settings = list(itertools.product(thread_counts(), (64, 32)))
        trial = replace(self, seconds=TRIAL_SECONDS)
        best = fastest([trial.nengo(programs, *each) for each in settings])
        return self.nengo(programs, *settings[best])


@dataclass(frozen=True)
class Probing:
    """A simulation against itself without the probes of its outputs."""

    simulation: Simulation

    def ours(self, programs: Programs) -> Side:
        return self.simulation.ours(programs)

    def theirs(self, programs: Programs) -> Side:
        # The rare probe of the weights stays, so that none of the work can be dropped as unused.
        described = json.loads(self.simulation.network.read_text())
        described["probes"] = [one for one in described["probes"] if one.get("name") == "weights"]
        network, out = programs.scratch / "unprobed.json", programs.scratch / "unprobed.npz"
        network.write_text(json.dumps(described))

        def check() -> None:
            scores = (programs.peer("score", path) for path in (out, out.with_stem("clnet")))
            without, probed = (score["weights_norm"] for score in scores)
            if not math.isclose(without, probed, rel_tol=0.05):
                raise BenchError(f"the weights' norm is {probed} with probes and {without} without")

        return Side(
            "clnet without probes",
            lambda: per_step(self.simulation.clnet_report(programs, network, out)),
            check,
        )


@dataclass(frozen=True)
class Training:
    model: str
    batch: int
    epochs: int
    least_accuracy: float
    image: tuple[int, int] | None = None  # the channels and side of a convolutional model's input
    steps: int = 0  # with `image`, the data is cut to this many batches

    def data(self, programs: Programs) -> Path:
        if not self.image:
            return programs.data
        path = programs.scratch / f"{self.model}-{self.steps}.npz"
        if not path.exists():
            programs.peer("images", programs.data, path, self.steps * self.batch, *self.image)
        return path

    def check(self, label: str, accuracy: float) -> None:
        note(f"  {label}: test accuracy {accuracy:.2%}")
        if not accuracy >= self.least_accuracy:
            raise BenchError(f"{label} scored {accuracy:.2%}, under {self.least_accuracy:.0%}")

    def ours(self, programs: Programs) -> Side:
        latest: Report = {}

        def run() -> float:
            latest.update(
                programs.clnet(
                    *("train", ROOT / "examples" / f"{self.model}.json"),
                    *(
                        "--data",
                        self.data(programs),
                        "--epochs",
                        self.epochs,
                        "--batch",
                        self.batch,
                    ),
                    *("--optimizer", "adam", "--lr", 0.001),
                )
            )
            # These rates leave out the upload and the tests, as the peer's time does.
            rates = [epoch["examples_per_second"] for epoch in latest["epochs"]]
            return self.batch / float(statistics.harmonic_mean(rates))

        return Side(
            "clnet", run, lambda: self.check("clnet", latest["epochs"][-1]["test_accuracy"]), latest
        )

    def torch(self, programs: Programs, threads: int, adam: str, layout: str) -> Side:
        latest: Report = {}

        def run() -> float:
            words = (self.model, self.data(programs), self.batch, self.epochs, adam, layout)
            latest.update(programs.peer("peer_torch", *words, threads=threads))
            return per_step(latest)

        label = f"PyTorch (threads {threads}, {layout if self.image else adam + ' Adam'})"
        return Side(label, run, lambda: self.check("PyTorch", latest["test_accuracy"]), latest)

    def theirs(self, programs: Programs) -> Side:
        other = ("fused", "channels_last") if self.image else ("foreach", "contiguous_format")
        ways = [("fused", "contiguous_format"), other]
        settings = [(threads, *way) for threads in thread_counts() for way in ways]
        trial = replace(self, epochs=1, steps=TRIAL_STEPS)
        best = fastest([trial.torch(programs, *each) for each in settings])
        return self.torch(programs, *settings[best])


class Job(Protocol):
    def ours(self, programs: Programs) -> Side: ...

    def theirs(self, programs: Programs) -> Side: ...


@dataclass(frozen=True)
class Workload:
    job: Job
    floor: float  # the least ratio of the other side's time to clnet's
    target: float | None
    repeats: int = 1  # multiplies the number of runs
    no_more_memory: bool = False  # than the peer, as part of the floor


PES_100 = Simulation("pes", 100, seconds=20, least_rho=0.9, most_mse=0.05)
TREE_64, TREE_256 = Tree(64, calls=5000), Tree(256, calls=2000)
MNIST_CONV = Training("mnist-conv", 64, epochs=1, least_accuracy=0.7, image=(1, 28), steps=100)
CIFAR_CONV = Training("cifar-conv", 128, epochs=1, least_accuracy=0.55, image=(3, 24), steps=40)
NENGO_PES = NengoModel("pes", 100, 20_000, least_rho=0.9, most_mse=0.05)
NENGO_CCONV = NengoModel("cconv", 128, 2000, least_rho=0.95, most_mse=1e-3)
NENGO_FEEDBACK = NengoModel("feedback", 100, 20_000, least_rho=0.95, most_mse=0.01)
CONSTRUCTING = replace(NENGO_CCONV, steps=200, mode="construct")
GRID = Grid(depths=(1, 2, 3), widths=(8, 16, 32, 64), seeds=4, epochs=100, batch=32)
WORKLOADS = {
    "pes-10": Workload(Simulation("pes", 10, 20, least_rho=0.5, most_mse=0.35), 200, 500),
    "pes-100": Workload(PES_100, 50, 100),
    "pes-1000": Workload(Simulation("pes", 1000, 10, least_rho=0.9, most_mse=0.05), 8, 15),
    "mpes-100": Workload(Simulation("mpes", 100, 20, least_rho=0.9, most_mse=0.05), 15, 30),
    "nengo-pes-100": Workload(NENGO_PES, 20, 30),
    "nengo-cconv-128": Workload(NENGO_CCONV, 15, 30),
    "nengo-pes-100-ocl": Workload(BesideNengoOCL(NENGO_PES), floor=1, target=None),
    "nengo-cconv-128-ocl": Workload(BesideNengoOCL(NENGO_CCONV), floor=1, target=None),
    "nengo-step": Workload(replace(NENGO_PES, mode="step"), floor=1, target=None),
    "nengo-feedback": Workload(NENGO_FEEDBACK, floor=1, target=None),
    "nengo-construct": Workload(CONSTRUCTING, floor=1, target=None),
    "nengo-construct-1280": Workload(Growth(CONSTRUCTING), floor=1 / 15, target=None),
    "tree-64": Workload(TREE_64, 3, 5),
    "tree-256": Workload(TREE_256, 2, 4),
    "tree-64-no-batch": Workload(Batching(TREE_64), floor=1, target=None),
    "tree-256-no-batch": Workload(Batching(TREE_256), floor=1, target=None),
    "scaling-plan": Workload(Scaling(Tree(64, 1, size=10), compiles=False), 1 / 15, None),
    "scaling-compile": Workload(Scaling(Tree(64, 1), compiles=True), 1 / 2, None),
    "mlp": Workload(Training("mlp", batch=64, epochs=3, least_accuracy=0.84), 1.25, 2),
    "mnist-conv": Workload(MNIST_CONV, 1, 1.5, no_more_memory=True),
    "cifar-conv": Workload(CIFAR_CONV, 0.9, 1.25, no_more_memory=True),
    "sweep": Workload(Sweep(GRID, cold=False), 2, 4),
    "sweep-cold": Workload(Sweep(GRID, cold=True), floor=10, target=None),
    "cifar-conv-devices": Workload(Team(CIFAR_CONV.ours, as_ranks=False), 1.7, 1.9),
    "cifar-conv-ranks": Workload(Team(CIFAR_CONV.ours, as_ranks=True), 1.7, 1.9),
    # A small difference between two runs of 20 ms needs many of them to stand out from the noise.
    "probing": Workload(Probing(PES_100), floor=0.8, target=None, repeats=10),
}
