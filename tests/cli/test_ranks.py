"""clnet-run under mpirun, on this machine's shared memory, and under launchers that it refuses."""

import json
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from runner import PROGRAM, finish, on_pocl, refusal, report, run, saved, start
from test_checkpoints import (
    NETWORK,
    SAVING,
    assert_same_bits,
    read_checkpoint,
    simulate,
    wait_for_a_new_checkpoint,
)
from test_sweep import classifying

MODULE = PROGRAM.with_name("clnet-mpi.so")
needs_mpi = pytest.mark.skipif(not MODULE.exists(), reason="this build has no MPI")

MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_plm": "isolated",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Open MPI leaks. The library's side is checked with ranks that are threads.
    "ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0",
}
TWO = {"POCL_DEVICES": "pthread pthread"}
BASIC = {"POCL_DEVICES": "basic basic basic"}


def launch(*words, second=None, **variables):
    """Two ranks. The second may have its own words, and works in a folder of its own."""
    Path("second").mkdir(exist_ok=True)
    noting = ("sh", "-c", 'echo $$ > "$0/pid$OMPI_COMM_WORLD_RANK"; exec "$@"', Path.cwd())
    first = ("-n", 1, *noting, PROGRAM, *words)
    other = ("-n", 1, "--wdir", Path("second").absolute(), *noting, PROGRAM, *(second or words))
    return start(*first, ":", *other, program="mpirun", **MPI | TWO | variables)


def shared_report(*words, **settings):
    """The one report of a run whose second rank must write nothing."""
    done = finish(launch("--json", *words, **settings))
    assert list(Path("second").iterdir()) == []
    return json.loads(done.stdout)


def places(found):
    return [(device["rank"], device["index"]) for device in found["devices"]]


def messages(done):
    return [line for line in done.stderr.splitlines() if line.startswith("clnet-run:")]


def signal_rank(rank, number):
    os.kill(int(Path(f"pid{rank}").read_text()), number)


@pytest.fixture
def training():
    """The run of device/test_train_team.c, whose kernels it finds in the cache."""
    y = np.arange(56, dtype=np.uint8) % 3
    x = np.random.default_rng(0).random((56, 5), np.float32) - np.eye(5, dtype=np.float32)[y]
    np.savez("data.npz", x_train=x[:29], y_train=y[:29], x_test=x[29:], y_test=y[29:])
    layers = [
        {"type": "dense", "outputs": 256, "activation": "tanh"},
        {"type": "dense", "outputs": 256},
        {"type": "dropout", "rate": 0.25},
        {"type": "dense", "outputs": 3},
    ]
    model = saved(Path("model.json").absolute(), {"version": 1, "input": [5], "layers": layers})
    words = ["train", model, "--data", Path("data.npz").absolute(), "--batch", 7, "--seed", 7]
    return [*words, "--optimizer", "sgd", "--lr", 0.05, "--momentum", 0.5]


@needs_mpi
@on_pocl
def test_two_ranks_with_uneven_shares_give_the_weights_of_one_device(training):
    files = ("--out", "two.npz", "--log", "log.csv", "--trace", "trace.json")
    found = shared_report(*training, "--epochs", 4, *files, **BASIC)
    assert (places(found), found["steps"]) == ([(0, 0), (1, 1)], 20)
    assert found["devices"][0]["work_share"] > found["devices"][1]["work_share"] > 0
    assert len(Path("log.csv").read_text().splitlines()) == 5
    run(*training, "--epochs", 4, "--out", "one.npz", **BASIC)
    with np.load("one.npz") as one, np.load("two.npz") as two:
        assert one.files == two.files != []
        for name in one.files:
            assert np.abs(two[name] - one[name]).max() <= 1e-4 * np.abs(one[name]).max()


@needs_mpi
@on_pocl
def test_killing_a_rank_ends_the_job_and_leaves_a_checkpoint(training):
    job = launch(*training, "--epochs", 10**6, *SAVING, "--checkpoint-every", 1e-3, **BASIC)
    try:
        wait_for_a_new_checkpoint(job)
        signal_rank(1, signal.SIGKILL)
    finally:
        finish(job, 128 + signal.SIGKILL)
    steps = int(read_checkpoint("run.ckpt")["steps/step"])  # the full ones, four to an epoch
    epochs = steps // 4 + 2
    found = report(*training, "--epochs", epochs, *SAVING, **BASIC)
    assert found["restored_steps"] >= steps > 0
    assert found["restored_steps"] + found["steps"] == 5 * epochs


@needs_mpi
@on_pocl
def test_two_ranks_give_the_sweep_of_one_device():
    words = (*classifying(), "--data", Path("trees.csv").absolute())
    found = shared_report(*words, "--out", "best.npz", "--plot", "grid.svg")
    wanted = report(*words)
    assert places(found) == [(0, 0), (1, 1)]
    assert (found["confusion"], found["steps"]) == (wanted["confusion"], wanted["steps"])
    for ours, theirs in zip(found["models"], wanted["models"], strict=True):
        assert ours.pop("hidden") == theirs.pop("hidden")
        assert ours == pytest.approx(theirs, rel=1e-4)
    assert Path("best.npz").exists()
    assert Path("grid.svg").exists()


@needs_mpi
@on_pocl
def test_replicas_on_ranks_give_the_files_of_one_device():
    three = {"POCL_DEVICES": "pthread pthread pthread"}
    words = ("simulate", NETWORK, "--time", 3, "--replicas", 5)
    found = shared_report(*words, "--device=all", "--out=two.npz", "--plot=two.svg", **three)
    assert places(found) == [(0, 0), (0, 2), (1, 1)]
    run(*words, "--out=one.npz", "--plot=one.svg")
    assert_same_bits("two.npz", "one.npz")
    assert Path("two.svg").read_text() == Path("one.svg").read_text()


@needs_mpi
@on_pocl
def test_a_signal_to_one_rank_stops_all_and_saves():
    job = launch("--json", *simulate(1e6, *SAVING, "--checkpoint-every", 1e-3))
    try:
        wait_for_a_new_checkpoint(job)
        signal_rank(1, signal.SIGTERM)
    finally:
        done = finish(job, 130)
    steps = json.loads(done.stdout)["steps"]
    assert messages(done)[1:] == ["clnet-run: interrupted"]
    assert int(read_checkpoint("run.ckpt")["steps/step"]) == steps
    run(*simulate(steps / 1000 + 1, *SAVING, "--out", "resumed.npz"))
    run(*simulate(steps / 1000 + 1, "--out", "whole.npz"))
    assert_same_bits("resumed.npz", "whole.npz")


@needs_mpi
@pytest.mark.parametrize(
    ("first", "second", "status", "message"),
    [
        (["--tim"], ["--tim"], 2, 'no option "--tim"'),
        (["--platform=9"], ["--platform=9"], 3, 'there is no platform "9"'),
        ([], ["--tim"], 2, 'rank 1: no option "--tim"'),
        ([], ["--platform=9"], 3, 'rank 1: there is no platform "9"'),
        ([], ["--time=1e-9"], 2, "rank 1: the time to simulate"),
        ([], ["--seed=4"], 2, "rank 1: the network, seed, replicas or time are not those"),
        ([], ["--help"], 2, "rank 1: its command is not that of rank 0"),
        (["--out=none/out.npz"], ["--out=none/out.npz"], 2, "rank 0: none/out.npz"),
    ],
)
@on_pocl
def test_a_failure_ends_all_ranks_with_one_message(first, second, status, message):
    done = finish(launch(*simulate(1, *first), second=simulate(1, *second)), status)
    (said,) = messages(done)
    assert said.startswith(f"clnet-run: {message}")
    assert done.stdout == ""


@needs_mpi
@on_pocl
def test_data_that_one_machine_lacks_ends_all_ranks(training):
    (said,) = messages(finish(launch(*training, "--data", "data.npz"), 2))
    assert said.startswith("clnet-run: rank 1: data.npz")


@needs_mpi
@on_pocl
def test_other_commands_run_on_the_first_rank_alone():
    done = finish(launch("plan", NETWORK, "--json"))
    assert "plan" in json.loads(done.stdout)
    assert "only the first of 2 ranks works" in done.stderr


@pytest.fixture
def without_mpi():
    """The program is the same in every build, and has MPI only through the module beside it."""
    return {"program": Path(shutil.copy(PROGRAM, "clnet-run")).absolute()}


@pytest.mark.parametrize(
    "variable", ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "PMIX_RANK", "SLURM_STEP_NUM_TASKS"]
)
def test_a_build_without_mpi_refuses_to_be_several_ranks(without_mpi, ramp, variable):
    message = refusal(*ramp, "--out", "out.npz", **without_mpi, **{variable: "2"})
    assert f"{variable} says that this is one of several ranks" in message
    assert f"{MODULE.name} beside it" in message
    assert not Path("out.npz").exists()


@pytest.mark.parametrize(
    "variables",
    [
        {"SLURM_JOB_ID": "7", "SLURM_NTASKS": "8", "SLURM_PROCID": "0"},
        {"OMPI_COMM_WORLD_SIZE": "1", "PMIX_RANK": "0", "SLURM_STEP_NUM_TASKS": "2"},
        {"PMI_SIZE": "2", "CLNET_MPI": "off"},
    ],
)
def test_a_process_on_its_own_needs_no_mpi(without_mpi, variables):
    assert run("--version", **without_mpi, **variables).stdout.startswith("clnet-run ")


@needs_mpi
def test_the_launcher_of_another_mpi_is_refused(ramp):
    message = refusal(*ramp, PMI_SIZE="2", OMPI_MCA_ess_singleton_isolated="1", **MPI)
    assert "PMI_SIZE is 2, but MPI found no other rank" in message


def test_nothing_links_mpi():
    for path in (PROGRAM, *PROGRAM.parent.glob("libclnet.so")):
        assert "libmpi" not in run(path, program="ldd").stdout
