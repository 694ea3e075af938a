"""The workloads: their jobs, what their results must be, and their goals."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol

from benchmarks.back_end import BesideNengoOCL, Growth, NengoModel
from benchmarks.inference import Batching, Scaling, Tree
from benchmarks.method import Side
from benchmarks.programs import Programs
from benchmarks.simulations import Probing, Simulation
from benchmarks.start_up import StartUp
from benchmarks.sweeps import Grid, Sweep
from benchmarks.teams import Team
from benchmarks.training import Training

# Gives a side for each of a peer's settings.
Peer = Callable[[Programs], list[Side]]


class Job(Protocol):
    def ours(self, programs: Programs) -> Side: ...

    def theirs(self, programs: Programs) -> list[Side]: ...


@dataclass(frozen=True)
class Workload:
    job: Job
    floor: float | None = None  # the least ratio of the peer's time to clnet's
    target: float | None = None
    other_peer: Peer | None = None  # shown too, though the goals are not set against it
    repeats: int = 1  # multiplies the number of runs
    no_more_memory: bool = False  # than the peer, as part of the floor


@dataclass(frozen=True)
class Wait:
    """A time with no peer."""

    job: StartUp
    aim_seconds: float


def learning(rule: str, neurons: int, seconds: int = 20) -> NengoModel:
    return NengoModel(rule, neurons, 1000 * seconds, least_rho=0.9, most_mse=0.05)


NENGO_PES = learning("pes", 100)
NENGO_CCONV = NengoModel("cconv", 128, 2000, least_rho=0.95, most_mse=1e-3)
NENGO_FEEDBACK = NengoModel("feedback", 100, 20_000, least_rho=0.95, most_mse=0.01)
CONSTRUCTING = replace(NENGO_CCONV, steps=200, mode="construct")
PES_10 = Simulation(replace(learning("pes", 10), least_rho=0.5, most_mse=0.35))
PES_97, PES_100 = Simulation(learning("pes", 97)), Simulation(NENGO_PES)
TREE_64, TREE_256 = Tree(64, calls=5000), Tree(256, calls=2000)
MNIST_CONV = Training("mnist-conv", 64, epochs=1, least_accuracy=0.7, image=(1, 28), steps=100)
CIFAR_CONV = Training("cifar-conv", 128, epochs=1, least_accuracy=0.55, image=(3, 24), steps=40)
GRID = Grid(depths=(1, 2, 3), widths=(8, 16, 32, 64), seeds=4, epochs=100, batch=32)
SWEEP = Sweep(GRID, cold=False)
ODD_SWEEP = Sweep(replace(GRID, depths=(1, 2), widths=(20, 50), batch=50), cold=False)

GROUPS: dict[str, dict[str, Workload | Wait]] = {
    "targets": {
        "pes-10": Workload(PES_10, 200, 500),
        "pes-100": Workload(PES_100, 50, 100, PES_100.jax_scan),
        "pes-1000": Workload(Simulation(learning("pes", 1000, seconds=10)), 8, 15),
        "mpes-100": Workload(Simulation(learning("mpes", 100)), 15, 30),
        "nengo-pes-100": Workload(NENGO_PES, 20, 30),
        "nengo-cconv-128": Workload(NENGO_CCONV, 15, 30),
        "tree-64": Workload(TREE_64, 3, 5),
        "tree-256": Workload(TREE_256, 2, 4),
        "mlp": Workload(Training("mlp", batch=64, epochs=3, least_accuracy=0.84), 1.25, 2),
        "mnist-conv": Workload(MNIST_CONV, 1, 1.5, MNIST_CONV.torch_compile, no_more_memory=True),
        "cifar-conv": Workload(CIFAR_CONV, 0.9, 1.25, no_more_memory=True),
        "sweep": Workload(SWEEP, 2, 4, SWEEP.jax_on_threads),
        "cifar-conv-devices": Workload(Team(CIFAR_CONV.ours, as_ranks=False), 1.7, 1.9),
    },
    "start-up": {
        "pes-100-cold": Wait(StartUp(PES_100, cold=True), 3),
        "pes-100-warm": Wait(StartUp(PES_100, cold=False), 0.3),
        "tree-64-cold": Wait(StartUp(Tree(64, calls=1), cold=True), 3),
        "tree-64-warm": Wait(StartUp(Tree(64, calls=1), cold=False), 0.3),
    },
    "neighbours": {
        "pes-97": Workload(PES_97, other_peer=PES_97.jax_scan),
        "tree-61": Workload(replace(TREE_64, width=61)),
        "mnist-conv-48": Workload(replace(MNIST_CONV, channels=48)),
        "mnist-conv-batch-50": Workload(replace(MNIST_CONV, batch=50)),
        "sweep-odd": Workload(ODD_SWEEP),
    },
    "others": {
        "nengo-step": Workload(replace(NENGO_PES, mode="step"), floor=1),
        "nengo-feedback": Workload(NENGO_FEEDBACK, floor=1),
        "tree-64-no-batch": Workload(Batching(TREE_64), floor=1),
        "tree-256-no-batch": Workload(Batching(TREE_256), floor=1),
        "scaling-plan": Workload(Scaling(Tree(64, 1, size=10), compiles=False), floor=1 / 15),
        "scaling-compile": Workload(Scaling(Tree(64, 1), compiles=True), floor=1 / 2),
        "cifar-conv-ranks": Workload(Team(CIFAR_CONV.ours, as_ranks=True), 1.7, 1.9),
        # A small difference between two runs of 20 ms needs many of them to stand out.
        "probing": Workload(Probing(PES_100), floor=0.8, repeats=10),
    },
    "slow": {
        "nengo-pes-100-ocl": Workload(BesideNengoOCL(NENGO_PES), floor=1),
        "nengo-cconv-128-ocl": Workload(BesideNengoOCL(NENGO_CCONV), floor=1),
        "nengo-construct": Workload(CONSTRUCTING, floor=1),
        "nengo-construct-1280": Workload(Growth(CONSTRUCTING), floor=1 / 15),
        "sweep-cold": Workload(Sweep(GRID, cold=True), floor=10),
    },
}
WORKLOADS = {name: workload for group in GROUPS.values() for name, workload in group.items()}
