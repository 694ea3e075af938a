"""Lets one process of a peer make many runs, since starting it takes longer than a run does."""

import json
import os
import sys
import time
from collections.abc import Callable
from typing import Any

SERVE_VARIABLE = "CLNET_BENCH_SERVE"
PART_SECONDS = 0.3
LEAST_STEPS = 4
WATCH_SECONDS = 0.01
MOST_WATCHES = 100

Run = Callable[[int], dict[str, Any]]


def steps_of_part(run: Run, whole: int) -> int:
    steps = min(LEAST_STEPS, whole)
    while (seconds := run(steps)["run_seconds"]) < PART_SECONDS / 8 and steps < whole:
        steps = min(4 * steps, whole)
    return min(whole, max(LEAST_STEPS, round(steps * PART_SECONDS / seconds)))


def wait_until_idle() -> None:
    """Pools of threads spin for a while after their work, which would slow the next side."""
    for _ in range(MOST_WATCHES):
        before = time.process_time()
        time.sleep(WATCH_SECONDS)
        if time.process_time() - before < WATCH_SECONDS / 10:
            return


def serve(run: Run, whole: int) -> None:
    """Prints the report of `run(whole)`, or under tools/bench one for each line that it sends."""
    if SERVE_VARIABLE not in os.environ:
        print(json.dumps(run(whole)))
        return
    part = 0
    for request in sys.stdin:
        if request == "part\n":
            part = part or steps_of_part(run, whole)
        report = run(part if request == "part\n" else whole)
        wait_until_idle()
        print(json.dumps(report), flush=True)
