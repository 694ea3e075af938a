"""Starting clnet-run and the peers. Each prints one JSON object."""

import json
import os
import subprocess
import tempfile
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.method import BenchError, Report

ROOT = Path(__file__).resolve().parents[2]

# These would keep the peer's OpenBLAS from picking the best code for the processor.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
CACHE_VARIABLES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")


def report_of(words: list[object], environment: Mapping[str, str]) -> Report:
    """The program's report, with its `peak_bytes` of resident memory and `process_seconds`."""
    command = [str(word) for word in words]
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        try:
            process = subprocess.Popen(command, env=environment, stdout=out, stderr=errors)
        except OSError as error:
            raise BenchError(f"cannot run {command[0]}: {error.strerror}") from error
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        code = process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if code != 0:
            raise BenchError(f"{' '.join(command)} gave status {code}:\n{errors.read()}")
        report: Report = json.load(out)
    return report | {"peak_bytes": 1024 * usage.ru_maxrss, "process_seconds": seconds}


def thread_counts() -> list[int]:
    """1, 2, 4 and so on, and every core that this process may use."""
    cores = len(os.sched_getaffinity(0))
    return sorted({cores, *(2**power for power in range(cores.bit_length()))})


@dataclass(frozen=True, eq=False)  # compared by identity, so that results can be cached under it
class Programs:
    runner: Path
    python: Path
    data: Path
    scratch: Path
    launcher: tuple[str, ...] = ()  # the words before clnet-run
    variables: dict[str, str] = field(default_factory=dict)  # for clnet-run

    def clnet(self, *words: object, **variables: str) -> Report:
        command = [*self.launcher, self.runner, "--json", "--quiet", *words]
        return report_of(command, os.environ | self.variables | variables)

    def cold_clnet(self, *words: object) -> Report:
        """As for a new user: with nothing in clnet's cache or the driver's."""
        with tempfile.TemporaryDirectory(dir=self.scratch) as empty:
            return self.clnet(*words, CLNET_CACHE_DIR="", **dict.fromkeys(CACHE_VARIABLES, empty))

    def peer(self, module: str, *words: object, threads: int = 1) -> Report:
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join([str(ROOT / "tools"), str(ROOT / "python")])
        environment.setdefault("CLNET_LIBRARY", str(self.runner.with_name("libclnet.so")))
        environment.setdefault("PYOPENCL_CTX", "0")  # or NengoOCL would ask
        return report_of([self.python, "-m", f"benchmarks.{module}", *words], environment)
