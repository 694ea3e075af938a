"""How long a user waits for a first result."""

from dataclasses import dataclass
from functools import partial

from benchmarks.inference import Tree
from benchmarks.method import Side, whole_process
from benchmarks.programs import Programs, caches_in
from benchmarks.simulations import Simulation


@dataclass(frozen=True)
class StartUp:
    """A whole process of clnet-run: a new user's first, or else a later one."""

    job: Simulation | Tree
    cold: bool

    def ours(self, programs: Programs) -> Side:
        words = self.job.words(programs)
        if self.cold:
            run = partial(programs.cold_clnet, *words)
        else:
            caches = programs.scratch / "caches"
            caches.mkdir(exist_ok=True)
            run = partial(programs.clnet, *words, **caches_in(caches))
        return Side("clnet", run, self.job.ours(programs).check, whole_process)
