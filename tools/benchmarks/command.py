"""Times clnet beside its peers, and prints each ratio with its floor and target."""

import argparse
import statistics
import subprocess
import tempfile
from pathlib import Path

from benchmarks.back_end import Growth
from benchmarks.inference import Scaling
from benchmarks.method import FEWEST_RUNS, BenchError, Comparison, NoPeerError, compare, note
from benchmarks.programs import ROOT, Programs, thread_counts
from benchmarks.workloads import WORKLOADS, Probing, Workload

HEADINGS = [
    "workload",
    "clnet",
    "peer",
    "ratio",
    "spread",
    "floor",
    "target",
    "verdict",
    "peer was",
    "also (clnet, peer)",
]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog="CLNET_PLATFORM and CLNET_DEVICE pick the device. "
        "The status is 1 if a floor is missed, and 2 if a workload could not be timed.",
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="WORKLOAD", help=f"of {', '.join(WORKLOADS)}; default all")
    add("--runs", type=int, default=FEWEST_RUNS, help="timed runs of each side (%(default)s)")
    add("--python", type=Path, help="a Python with the peers; default one made under build/")
    add("--clnet-run", type=Path, help="the program to time; default built in build/")
    add("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST")
    arguments = parser.parse_args()
    for name in arguments.names:
        if name not in WORKLOADS:
            parser.error(f"no workload {name!r}; there are {', '.join(WORKLOADS)}")
    if arguments.runs < 1:
        parser.error("--runs takes a number from 1")
    return arguments


def output_of(*words: str) -> str:
    done = subprocess.run(words, cwd=ROOT, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        raise BenchError(f"{' '.join(words)} failed:\n{done.stdout}")
    return done.stdout.strip()


def built_runner() -> Path:
    output_of("tools/setup")
    output_of("cmake", "-S", ".", "-B", "build")
    targets = ("--target", "clnet-run", "clnet")
    output_of("cmake", "--build", "build", *targets, f"-j{thread_counts()[-1]}")
    return ROOT / "build/clnet-run"


def holds(workload: Workload, result: Comparison) -> bool:
    peaks = result.figures("peak_bytes")
    return result.ratio >= workload.floor and (not workload.no_more_memory or peaks[0] <= peaks[1])


def time_text(seconds: float) -> str:
    return f"{seconds * 1e6:.2f} us" if seconds < 1e-2 else f"{seconds * 1e3:.1f} ms"


def remark(workload: Workload, result: Comparison) -> str:
    if workload.no_more_memory:
        ours, theirs = result.figures("peak_bytes")
        return f"peak MiB: {ours / 2**20:.0f}, {theirs / 2**20:.0f}"
    launches = ", ".join(f"{count:.0f}" for count in result.figures("launches_a_call"))
    return launches and f"launches a call: {launches}"


def row_of(name: str, workload: Workload, result: Comparison, peer: str) -> list[str]:
    times = [time_text(statistics.median(side)) for side in (result.ours, result.theirs)]
    low, high = result.spread
    verdict = "floor met" if holds(workload, result) else "FLOOR MISSED"
    if holds(workload, result) and workload.target and result.ratio >= workload.target:
        verdict = "target met"
    if isinstance(workload.job, Probing):
        figures = [f"{1 - result.ratio:.1%} of the time", f"{1 - high:.1%} to {1 - low:.1%}"]
        goals = [f"under {1 - workload.floor:.0%}", ""]
    elif isinstance(workload.job, Scaling | Growth):
        figures = [f"{1 / result.ratio:.2f}x as long", f"{1 / high:.2f} to {1 / low:.2f}"]
        goals = [f"at most {1 / workload.floor:g}x", ""]
    else:
        figures = [f"{result.ratio:.2f}x", f"{low:.2f} to {high:.2f}"]
        goals = [f"{workload.floor:g}x", f"{workload.target:g}x" if workload.target else ""]
    return [name, *times, *figures, *goals, verdict, peer, remark(workload, result)]


def table_of(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(HEADINGS, *rows, strict=True)]
    lines = [HEADINGS, ["-" * width for width in widths], *rows]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def measure(programs: Programs, names: list[str], runs: int) -> int:
    device = next(one for one in programs.clnet("devices")["devices"] if one["chosen"])
    rows, status = [], 0
    for name in names:
        note(name)
        workload = WORKLOADS[name]
        try:
            theirs = workload.job.theirs(programs)
            result = compare(workload.job.ours(programs), theirs, runs * workload.repeats)
        except NoPeerError as error:
            rows.append([name, *[""] * 6, "no peer", str(error), ""])
        except BenchError as error:
            note(f"tools/bench: {name}: {error}")
            rows.append([name, *[""] * 6, "NOT TIMED", "", ""])
            status = 2
        else:
            rows.append(row_of(name, workload, result, theirs.label))
            status = max(status, 0 if holds(workload, result) else 1)
    print(f"Device: {device['name']}, driver {device['driver_version']}.")
    print(f"Cores: {thread_counts()[-1]}. Times are per step, the median of {runs} runs or more.")
    if runs < FEWEST_RUNS:
        print(f"With fewer than {FEWEST_RUNS} runs, these figures are only a rough guide.")
    print(f"\n{table_of(rows)}")
    return status


def main() -> int:
    arguments = parse_arguments()
    try:
        runner = arguments.clnet_run or built_runner()
        python = arguments.python or Path(output_of("tools/venv", "peers"))
        with tempfile.TemporaryDirectory(prefix="clnet-bench-") as scratch:
            programs = Programs(runner.absolute(), python, arguments.data, Path(scratch))
            return measure(programs, arguments.names or list(WORKLOADS), arguments.runs)
    except BenchError as error:
        note(f"tools/bench: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
