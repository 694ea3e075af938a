"""Starting clnet-run and the peers. Each prints one JSON object."""

import json
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.method import BenchError

ROOT = Path(__file__).resolve().parents[2]

# These would keep the peer's OpenBLAS from picking the best code for the processor.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")

Report = dict[str, Any]


def report_of(words: list[object], environment: Mapping[str, str]) -> Report:
    command = [str(word) for word in words]
    try:
        done = subprocess.run(command, env=environment, capture_output=True, text=True)
    except OSError as error:
        raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
    if done.returncode != 0:
        raise BenchError(f"{' '.join(command)} gave status {done.returncode}:\n{done.stderr}")
    report: Report = json.loads(done.stdout)
    return report


def thread_counts() -> list[int]:
    """1, 2, 4 and so on, and every core that this process may use."""
    cores = len(os.sched_getaffinity(0))
    return sorted({cores, *(2**power for power in range(cores.bit_length()))})


@dataclass(frozen=True)
class Programs:
    runner: Path
    python: Path
    data: Path
    scratch: Path

    def clnet(self, *words: object) -> Report:
        return report_of([self.runner, "--json", "--quiet", *words], os.environ)

    def peer(self, module: str, *words: object, threads: int = 1) -> Report:
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = str(ROOT / "tools")
        return report_of([self.python, "-m", f"benchmarks.{module}", *words], environment)
