"""Times clnet beside its peers, and prints each ratio with its spread and its goal."""

import argparse
import os
import subprocess
import tempfile
import textwrap
import time
from dataclasses import replace
from pathlib import Path

from benchmarks.method import FEWEST_RUNS, BenchError, Comparison, NoPeerError, checked, note, race
from benchmarks.programs import ROOT, Programs, peak_rate, thread_counts
from benchmarks.table import FLOOR_MISSED, HEADINGS, Row, record, row_of, row_of_wait
from benchmarks.workloads import GROUPS, WORKLOADS, Wait, Workload

NOT_TIMED = "NOT TIMED"
STATUSES = {FLOOR_MISSED: 1, NOT_TIMED: 2}


def epilog() -> str:
    groups = (f"  {group}: {', '.join(names)}" for group, names in GROUPS.items())
    lines = [textwrap.fill(one, subsequent_indent="    ", break_on_hyphens=False) for one in groups]
    closing = (
        "CLNET_PLATFORM and CLNET_DEVICE pick the device. "
        "The status is 1 if a floor is missed, and 2 if a workload could not be timed."
    )
    return "\n".join(["groups and their workloads:", *lines, "", textwrap.fill(closing)])


def parse_arguments(words: list[str] | None = None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tools/bench",
        description=__doc__,
        epilog=epilog(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="a group or a workload; default all")
    add("--runs", type=int, default=FEWEST_RUNS, help="timed runs of each side (%(default)s)")
    add("--record", type=Path, metavar="PAGE", help="also put the rows in this Markdown file")
    add("--python", type=Path, help="a Python with the peers; default one made under build/")
    add("--clnet-run", type=Path, help="the program to time; default built in build/")
    add("--data", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST")
    arguments = parser.parse_intermixed_args(words)
    for name in arguments.names:
        if name not in WORKLOADS and name not in GROUPS:
            parser.error(f"no group or workload {name!r}; --help lists them")
    if arguments.runs < 1:
        parser.error("--runs takes a number from 1")
    page = arguments.record
    if page and (page.is_dir() or not os.access(page if page.exists() else page.parent, os.W_OK)):
        parser.error(f"--record cannot write {page}")
    names = (name for word in arguments.names or GROUPS for name in GROUPS.get(word, [word]))
    arguments.names = list(dict.fromkeys(names))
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


def failure(name: str, error: BenchError) -> Row:
    if isinstance(error, NoPeerError):
        return Row(name, goal="no peer", beside=str(error))
    note(f"tools/bench: {name}: {error}")
    return Row(name, goal=NOT_TIMED)


def rows_of(name: str, workload: Workload | Wait, programs: Programs, runs: int) -> list[Row]:
    if isinstance(workload, Wait):
        (timing,) = race([checked([workload.job.ours(programs)])], runs)
        return [row_of_wait(name, workload, timing)]
    settings, side = workload.job.theirs(programs), workload.job.ours(programs)
    entrants, failures = [checked([side]), checked(settings)], []
    work = side.work() if side.work else None
    try:
        if workload.other_peer:
            entrants.append(checked(workload.other_peer(programs)))
    except BenchError as error:
        failures.append(failure(name, error))
    ours, theirs, *others = race(entrants, runs * workload.repeats)
    return [
        row_of(name, workload, Comparison(ours, theirs), work),
        *(row_of(name, replace(workload, floor=None), Comparison(ours, one)) for one in others),
        *failures,
    ]


def print_heading(programs: Programs, runs: int) -> None:
    device = next(one for one in programs.clnet("devices")["devices"] if one["chosen"])
    print(f"Device: {device['name']}, driver {device['driver_version']}.")
    print(f"Cores: {thread_counts()[-1]}. Measured peak: {1e-9 * peak_rate(programs):.0f} GFLOP/s.")
    print(f"Times are the median of {runs} runs or more.")
    if runs < FEWEST_RUNS:
        print(f"With fewer than {FEWEST_RUNS} runs, these figures are only a rough guide.")
    print(f"\n{HEADINGS.aligned()}", flush=True)


def measure(programs: Programs, names: list[str], runs: int, page: Path | None) -> int:
    status = 0
    for name in names:
        note(name)
        start = time.perf_counter()
        try:
            with programs.servers:
                rows = rows_of(name, WORKLOADS[name], programs, runs)
        except BenchError as error:
            rows = [failure(name, error)]
        note(f"  took {time.perf_counter() - start:.0f} s")
        for row in rows:
            print(row.aligned(), flush=True)
            status = max(status, STATUSES.get(row.goal, 0))
        if page and rows[0].clnet:
            record(page, [row for row in rows if row.clnet])
    return status


def main() -> int:
    arguments = parse_arguments()
    os.environ.setdefault("CLNET_TUNING", "off")  # the figures are those of the defaults
    try:
        runner = arguments.clnet_run or built_runner()
        python = arguments.python or Path(output_of("tools/venv", "peers"))
        with tempfile.TemporaryDirectory(prefix="clnet-bench-") as scratch:
            programs = Programs(runner.absolute(), python, arguments.data, Path(scratch))
            print_heading(programs, arguments.runs)
            return measure(programs, arguments.names, arguments.runs, arguments.record)
    except (BenchError, OSError) as error:
        note(f"tools/bench: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
