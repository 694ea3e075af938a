"""Each job over a driver and an allocator that fail: right results or a clear error, and no harm."""

import pytest
from fault_jobs import PLANS, RUNS
from faults import FULL, Trial
import os

SITE_FRAMES = int(os.environ.get("FRAMES", 9))


@pytest.mark.parametrize("job", RUNS)
def test_each_opencl_call_fails(job):
    with Trial(job()) as trial:
        calls, _ = trial.survey("call")
        for n in range(1, calls + 1):
            trial.attempt(f"call {n} 999", 3, "while .*: code 999|ALLOCATION_FAILURE")
            trial.attempt(f"lost {n} -36", 3, r"while .*\(-36\).*watchdog|ALLOCATION_FAILURE")
        commands, _ = trial.survey("late")
        for n in range(1, commands + 1):
            trial.attempt(f"late {n} -4", 3, r"\(-4\).*out of memory")
            trial.attempt(f"late {n} -5", 3, r"\(-5\).*kernel failed")
            trial.attempt(f"late {n} -36", 3, r"\(-36\).*watchdog")


@pytest.mark.parametrize("job", RUNS + PLANS)
def test_host_allocations_fail(job):
    with Trial(job()) as trial:
        count, sites = trial.survey("allocation", SITE_FRAMES)
        print(count, len(sites))
        for n in range(1, count + 1) if FULL else [turn for turn, _ in sites]:
            trial.attempt(f"allocation {n}", 1, "memory")
