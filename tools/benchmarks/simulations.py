"""The workloads that run a learning network from its file."""

import json
import math
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.back_end import NengoModel
from benchmarks.method import BenchError, Report, Side
from benchmarks.programs import ROOT, Programs, thread_counts

SCAN_WAYS = ("default", "one-kernel")


@dataclass(frozen=True)
class Simulation:
    model: NengoModel  # the same network, with the limits of its scores

    @property
    def network(self) -> Path:
        return ROOT / "examples" / f"{self.model.name}.json"

    def words(self, programs: Programs, network: Path | None = None) -> tuple[object, ...]:
        network, seconds = network or self.network, self.model.steps / 1000
        return (
            *("simulate", network, "--time", seconds, "--out", self.out(programs, network)),
            *("--set", f"neurons={self.model.size}", "--set", f"learn_seconds={seconds + 1}"),
        )

    def out(self, programs: Programs, network: Path) -> Path:
        return programs.scratch / f"{network.stem}.npz"

    def ours(self, programs: Programs) -> Side:
        run = partial(programs.clnet, *self.words(programs))

        def check(_: Report) -> None:
            self.model.check("clnet", programs.script("score", self.out(programs, self.network)))

        def work() -> float:
            return programs.seconds_at_peak(run("--profile")) / self.model.steps

        return Side("clnet", run, check, work=work)

    def theirs(self, programs: Programs) -> list[Side]:
        return self.model.theirs(programs)

    def jax_scan(self, programs: Programs) -> list[Side]:
        words = ("peer_scan", self.model.size, self.model.steps)
        check, threads = self.model.check, thread_counts()[-1]
        return [
            programs.peer(f"JAX scan ({way} loop)", (*words, way), check, threads, has_parts=False)
            for way in SCAN_WAYS
        ]


@dataclass(frozen=True)
class Probing:
    """A simulation against itself without the probes of its outputs."""

    simulation: Simulation

    def ours(self, programs: Programs) -> Side:
        return self.simulation.ours(programs)

    def theirs(self, programs: Programs) -> list[Side]:
        simulation, unprobed = self.simulation, programs.scratch / "unprobed.json"
        # The rare probe of the weights stays, so that none of the work can be dropped as unused.
        described = json.loads(simulation.network.read_text())
        described["probes"] = [one for one in described["probes"] if one.get("name") == "weights"]
        unprobed.write_text(json.dumps(described))

        def check(_: Report) -> None:
            probed, without = (
                programs.script("score", simulation.out(programs, network))["weights_norm"]
                for network in (simulation.network, unprobed)
            )
            if not math.isclose(without, probed, rel_tol=0.05):
                raise BenchError(f"the weights' norm is {probed} with probes and {without} without")

        run = partial(programs.clnet, *simulation.words(programs, unprobed))
        return [Side("clnet without probes", run, check)]
