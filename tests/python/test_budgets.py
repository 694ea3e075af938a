"""The launches, transfers and device memory of each workload of tools/bench, against budgets.txt.

The jobs run on the device of tests/shims/dry_device.c, so the counts do not depend on the
machine. With CLNET_TEST_RECORD=1, and without -n, this writes them into budgets.txt.
"""

import json
import os
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from runner import FASHION, PROGRAM, skip_without_pocl

from benchmarks.back_end import NengoModel
from benchmarks.inference import Tree
from benchmarks.programs import Programs, caches_in, report_of
from benchmarks.workloads import GROUPS, WORKLOADS

BUDGETS = Path(__file__).with_name("budgets.txt")
KEYS = ["launches", "bytes_to_device", "bytes_from_device", "device_bytes"]
NAMES = [*GROUPS["targets"], *GROUPS["neighbours"], "nengo-step", "nengo-feedback"]
TARGETS = ["cpu", "h100"]
MOST_CALLS = 200  # of the jobs in which the host waits for each step
GROWTH = 1.1

NENGO_RUN = """
import json, sys
import nengo
import clnet.nengo
from benchmarks.nengo_models import advance, network_of

name, size, steps, mode = json.loads(sys.argv[1])
nengo.rc["decoder_cache"]["enabled"] = "False"
network = network_of(name, size, steps)
for ensemble in network.all_ensembles:  # good decoders take time, and change no plan
    ensemble.n_eval_points = 8
with clnet.nengo.Simulator(network, progress_bar=False) as sim:
    advance(sim, steps, mode)
    print(json.dumps(sim.report))
"""


def read_budgets():
    _, *rows = (line.split() for line in BUDGETS.read_text().splitlines())
    return {(name, target): list(map(int, counts)) for name, target, *counts in rows}


def write_budgets(budgets):
    places = [(name, target) for target in TARGETS for name in NAMES]
    rows = [(*place, *budgets[place]) for place in places if place in budgets]
    lines = [
        f"{name:20}{target:6}" + "".join(f"{count:>19}" for count in counts) + "\n"
        for name, target, *counts in [("workload", "target", *KEYS), *rows]
    ]
    BUDGETS.write_text("".join(lines))


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    skip_without_pocl()
    scratch = tmp_path_factory.mktemp("budgets")
    # In the shape of the digits, which would need scikit-learn.
    x = np.random.default_rng(0).random((1797, 64), "f4")
    np.savez(scratch / "digits.npz", x_train=x, y_train=np.arange(len(x)) % 10)
    dry_device = PROGRAM.parent / "tests/libdry-device.so"
    assert dry_device.exists()
    variables = caches_in(scratch) | {
        "LD_PRELOAD": str(dry_device),
        "POCL_DEVICES": "basic",  # it has no threads to wait for
        "CLNET_PLATFORM": "pocl",
        "CLNET_DEVICE": "0",
        "CLNET_CACHE": "off",
        "CLNET_DRIVER_CHECK": "off",
        "CLNET_TUNING": "off",
        "CLNET_GEMM": "own",
    }
    return Programs(PROGRAM, Path(sys.executable), Path(FASHION), scratch, variables=variables)


def counts_of(programs, name, target, *options):
    programs = replace(programs, variables=programs.variables | {"CLNET_TARGET": target})
    job = WORKLOADS[name].job
    if isinstance(job, Tree):
        job = replace(job, calls=MOST_CALLS)
    if isinstance(job, NengoModel):
        steps = MOST_CALLS if job.name == "feedback" else job.steps
        model = json.dumps([job.name, job.size, steps, job.mode])
        report = report_of([sys.executable, "-c", NENGO_RUN, model], programs.python_environment(1))
    else:
        report = job.ours(programs).run(*options)
    return [report[key] for key in KEYS]


def breaches(counts, budget):
    """A count far under its budget is one too, since that budget guards nothing."""
    return [
        f"{key} is {count}, against {allowed}"
        for key, count, allowed in zip(KEYS, counts, budget, strict=True)
        if not allowed / 2 <= count <= GROWTH * allowed
    ]


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("name", NAMES)
def test_a_workload_keeps_to_its_budget(programs, name, target):
    counts = counts_of(programs, name, target)
    if os.environ.get("CLNET_TEST_RECORD") == "1":
        write_budgets(read_budgets() | {(name, target): counts})
        pytest.skip("recorded")
    budget = read_budgets()[name, target]
    assert not breaches(counts, budget), "if this is meant, run again with CLNET_TEST_RECORD=1"


def test_a_worse_plan_is_noticed(programs):
    unbatched = counts_of(programs, "pes-10", "cpu", "--no-batch")
    assert breaches(unbatched, read_budgets()["pes-10", "cpu"])[0].startswith("launches")


@pytest.mark.parametrize("factor", [0.4, 1.2])
@pytest.mark.parametrize("key", KEYS)
def test_each_count_is_guarded(key, factor):
    counts = [factor * 1e6 if one == key else 1e6 for one in KEYS]
    (breach,) = breaches(counts, [1e6] * len(KEYS))
    assert breach.startswith(key)
