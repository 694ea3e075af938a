"""Starting clnet-run and the peers. Each gives its report as a JSON object."""

import functools
import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.method import BenchError, Report, Side
from benchmarks.serving import SERVE_VARIABLE

ROOT = Path(__file__).resolve().parents[2]

# These would keep the peer's OpenBLAS from picking the best code for the processor.
HANDICAPS = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREAD_VARIABLES = ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS")
CACHE_VARIABLES = ("XDG_CACHE_HOME", "POCL_CACHE_DIR", "CUDA_CACHE_PATH")
DOCTOR_RUNS = 10
DOCTOR_PAUSE_SECONDS = 2  # a shared host can be slow for several seconds


def report_of(words: Iterable[object], environment: Mapping[str, str]) -> Report:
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


class Server:
    """A peer that stays between its runs, as serving.py lets it. The first run starts it."""

    def __init__(self, words: Iterable[object], environment: Mapping[str, str], log: Path) -> None:
        self.command = [str(word) for word in words]
        self.environment = {**environment, SERVE_VARIABLE: "1"}
        self.log = log
        self.process: subprocess.Popen[str] | None = None

    def start(self) -> subprocess.Popen[str]:
        pipe = subprocess.PIPE
        with self.log.open("w") as errors:
            try:
                return subprocess.Popen(
                    self.command, env=self.environment, stdin=pipe, stdout=pipe, stderr=errors,
                    text=True, bufsize=1,
                )  # fmt: skip
            except OSError as error:
                raise BenchError(f"cannot run {self.command[0]}: {error.strerror}") from error

    def ask(self, request: str) -> Report:
        process = self.process = self.process or self.start()
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(f"{request}\n")
        # A library may print lines of its own.
        line = next((line for line in process.stdout if line.startswith("{")), None)
        if not line:
            failure = f"{' '.join(self.command)} gave status {process.wait()}"
            raise BenchError(f"{failure}:\n{self.log.read_text()}")
        report: Report = json.loads(line)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        return report | ({"peak_bytes": 1024 * int(peak[1])} if peak else {})

    def close(self) -> None:
        if self.process:
            with suppress(BrokenPipeError), self.process:
                self.process.kill()


def thread_counts() -> list[int]:
    """1, 2, 4 and so on, and every core that this process may use."""
    cores = len(os.sched_getaffinity(0))
    return sorted({cores, *(2**power for power in range(cores.bit_length()))})


def threads_text(threads: int) -> str:
    return f"{threads} thread{'s' * (threads > 1)}"


def caches_in(folder: Path | str) -> dict[str, str]:
    """Variables that move clnet's cache and the driver's, and leave them as a new user has them."""
    return {"CLNET_CACHE_DIR": "", **dict.fromkeys(CACHE_VARIABLES, str(folder))}


@dataclass(frozen=True, eq=False)  # compared by identity, so that results can be cached under it
class Programs:
    runner: Path
    python: Path
    data: Path
    scratch: Path
    peer_cache: Path = ROOT / "build/peer-cache"  # outlasts the run
    launcher: tuple[str, ...] = ()  # the words before clnet-run
    variables: dict[str, str] = field(default_factory=dict)  # for clnet
    servers: ExitStack = field(default_factory=ExitStack)  # closing it ends them

    def clnet(self, *words: object, **variables: str) -> Report:
        command = [*self.launcher, self.runner, "--json", "--quiet", *words]
        return report_of(command, os.environ | self.variables | variables)

    def cold_clnet(self, *words: object) -> Report:
        with tempfile.TemporaryDirectory(dir=self.scratch) as empty:
            return self.clnet(*words, **caches_in(empty))

    def python_environment(self, threads: int) -> dict[str, str]:
        environment = {name: value for name, value in os.environ.items() if name not in HANDICAPS}
        environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
        environment["PYTHONPATH"] = os.pathsep.join([str(ROOT / "tools"), str(ROOT / "python")])
        environment["JAX_COMPILATION_CACHE_DIR"] = str(self.peer_cache / "jax")
        environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
        environment["XLA_FLAGS"] = "--xla_cpu_prefer_vector_width=512"  # it would stop at 256 bits
        environment["TORCHINDUCTOR_CACHE_DIR"] = str(self.peer_cache / "inductor")
        environment.setdefault("CLNET_LIBRARY", str(self.runner.with_name("libclnet.so")))
        environment.setdefault("PYOPENCL_CTX", "0")  # or NengoOCL would ask
        return environment | self.variables

    def script(self, module: str, *words: object, threads: int = 1, **variables: str) -> Report:
        """Runs one of this package's modules once."""
        command = [self.python, "-m", f"benchmarks.{module}", *words]
        return report_of(command, self.python_environment(threads) | variables)

    def peer(
        self,
        label: str,
        words: Iterable[object],
        check: Callable[[str, Report], None],
        threads: int,
        has_parts: bool = True,
    ) -> Side:
        """The side of a module that serves runs. `words` starts with its name."""
        module, *rest = words
        command = [self.python, "-m", f"benchmarks.{module}", *rest]
        server = Server(command, self.python_environment(threads), self.scratch / f"{label}.log")
        self.servers.callback(server.close)
        whole, part = (functools.partial(server.ask, request) for request in ("whole", "part"))
        return Side(label, whole, functools.partial(check, label), part=part if has_parts else None)

    def seconds_at_peak(self, report: Report, *routines: str) -> float:
        """The least time for the arithmetic in a report's profile, or in some of its routines."""
        launches = report["profile"]["launches"]
        flops = sum(one["flops"] for one in launches if not routines or one["routine"] in routines)
        return float(flops) / peak_rate(self)


@functools.cache
def peak_rate(programs: Programs) -> float:
    """Operations a second on the chosen devices. A busy machine shows less, so the best counts."""
    visits = []
    for _ in range(DOCTOR_RUNS):
        visits.append(programs.clnet("doctor")["devices"])
        time.sleep(DOCTOR_PAUSE_SECONDS)
    rates = [sum(one["gflops"] or 0 for one in devices if one["chosen"]) for devices in visits]
    if not max(rates):
        raise BenchError("the doctor could not measure the device's arithmetic")
    return 1e9 * float(max(rates))
