"""What a real training run needs: early stopping, a log, streaming and checkpoints."""

import csv
import json
import random
import re
import resource
import shutil
import signal
import time
from pathlib import Path

import numpy as np
import pytest
from faults import run_faulty
from onnx import TensorProto, helper, numpy_helper
from onnx_files import save_model
from runner import PATIENCE, ROOT, finish, refusal, report, run, saved, start
from test_checkpoints import read_checkpoint

# The shapes and settings of tests/device/test_train_runs.c, so that the two share their kernels.
MODEL = {
    "version": 1,
    "input": [2, 4, 4],
    "layers": [
        {"type": "dense", "outputs": 8},
        {"type": "batch_norm"},
        {"type": "relu"},
        {"type": "dropout", "rate": 0.25},
        {"type": "dense", "outputs": 3},
    ],
}
STREAMED = ("--stream", "--data-limit", 9 * 3 * 6 * 76 / 2**20)
RESUMED = ("--checkpoint", "run.ckpt", "--resume")
FOREVER = 10**8


def save_images(name, **changes):
    """Noise with a bright channel for two of three classes, as Keras would save it."""
    noise = np.arange(98 * 72, dtype=np.int64) ** 2 * 7919 % 10007
    x, y = (noise % 100).reshape(98, 6, 6, 2), noise[:98, None] % 3
    x = (x + 30 * (np.arange(2) == y)[:, None, None, :]).astype(np.uint8)
    arrays = {"x_train": x[:50], "y_train": y[:50], "x_test": x[50:], "y_test": y[50:]}
    np.savez(name, **arrays | {key: change(arrays[key]) for key, change in changes.items()})
    return name


@pytest.fixture
def images():
    return [
        *("train", saved("model.json", MODEL), "--data", save_images("images.npz")),
        *("--batch", 6, "--lr", 0.02, "--warmup", 10, "--validation", 0.2, "--patience", FOREVER),
        *("--crop", "--pad", 1, "--flip", "--standardize"),
    ]


def arrays(path):
    with np.load(path) as file:
        return {name: file[name].tobytes() for name in file}


def states(path):
    found = read_checkpoint(path)
    assert "state/dense1.weight mean square" in found
    return {name: found[name].tobytes() for name in found if name.startswith("state/")}


def logged(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def untimed(epochs):
    return [epoch | {"examples_per_second": None} for epoch in epochs]


def wait_until(condition, process):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < deadline
        time.sleep(0.002)


def wait_for_a_checkpoint(*words):
    def version():
        return Path("run.ckpt").exists() and Path("run.ckpt").stat().st_mtime_ns

    before = version()
    process = start("--quiet", *words, *RESUMED, "--epochs", FOREVER)
    wait_until(lambda: version() != before, process)
    return process


def test_twenty_kills_change_no_bit(images):
    chance = random.Random(0)
    for _ in range(20):
        feeding = chance.choice([(), STREAMED])
        often = ("--checkpoint-every", chance.choice([0.0001, 0.002]))
        process = wait_for_a_checkpoint(*images, *feeding, *often, "--log", "killed.csv")
        time.sleep(chance.uniform(0, 0.02))
        process.kill()
        finish(process, -signal.SIGKILL)
    words = (*images, "--epochs", len(logged("killed.csv")) + 3)
    killed = report(*words, *RESUMED, "--out", "killed.npz", "--log", "killed.csv")
    whole = report(*words, "--checkpoint", "whole.ckpt", "--out", "whole.npz", "--log", "whole.csv")
    assert killed["restored_steps"] >= 20
    assert killed["restored_steps"] + killed["steps"] == whole["steps"]
    assert killed["best_epoch"] == whole["best_epoch"]
    assert untimed(killed["epochs"]) == untimed(whole["epochs"])
    assert untimed(logged("killed.csv")) == untimed(logged("whole.csv"))
    assert arrays("killed.npz") == arrays("whole.npz")
    assert states("run.ckpt") == states("whole.ckpt")
    assert list(Path().glob(".run.ckpt*")) == []


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_saves_a_checkpoint(images, number):
    words = (*images, *RESUMED, "--checkpoint-every", 1e6, "--log", "log.csv")
    process = start("--json", "--quiet", *words, "--epochs", FOREVER)
    wait_until(lambda: Path("log.csv").exists() and logged("log.csv"), process)
    assert not Path("run.ckpt").exists()
    process.send_signal(number)
    done = finish(process, 130)
    assert "no checkpoint yet" in done.stderr
    stopped = json.loads(done.stdout)
    resumed = report(*words, "--epochs", len(stopped["epochs"]) + 1)
    assert resumed["restored_steps"] == stopped["steps"]
    assert resumed["epochs"][:-1] == stopped["epochs"]


def test_early_stopping_keeps_the_best_weights(images):
    words = (*images, "--patience", 3, "--epochs", 500, *RESUMED, "--log", "log.csv")
    found = report(*words, "--out", "best.npz")
    losses = [epoch["validation_loss"] for epoch in found["epochs"]]
    best = found["best_epoch"]
    assert found["stopped_early"]
    assert best == np.argmin(losses) + 1 == len(losses) - 3
    run(*images, "--epochs", best, "--out", "then.npz")
    assert arrays("best.npz") == arrays("then.npz")

    # The saved model brings its crop and standardisation with it.
    score = report("infer", "best.npz", "--data", "images.npz")
    assert score["loss"] == pytest.approx(found["epochs"][best - 1]["test_loss"], rel=1e-5)
    assert score["accuracy"] == found["epochs"][best - 1]["test_accuracy"]

    again = run(*words, "--out", "again.npz", "--plot", "curves.svg").stdout
    assert "stopped early" in again
    assert f"epoch {best} of 500" in again
    assert arrays("again.npz") == arrays("best.npz")
    assert all(word in Path("curves.svg").read_text() for word in ["validation", "learning rate"])
    assert [epoch["learning_rate"] for epoch in found["epochs"][:2]] == pytest.approx([0.014, 0.02])
    rows = [{name: float(text) for name, text in row.items()} for row in logged("log.csv")]
    assert rows == [pytest.approx({"epoch": i + 1} | e) for i, e in enumerate(found["epochs"])]


def test_data_past_the_limit_streams(images):
    size = 98 * 76 / 2**20
    resident, streamed = (report(*images, "--data-limit", limit) for limit in (size, size * 0.999))
    assert not resident["streamed"]
    assert resident["data_wait_share"] == 0
    assert streamed["streamed"]
    assert 0 < streamed["data_wait_share"] < 1
    assert untimed(streamed["epochs"]) == untimed(resident["epochs"])


def test_another_run_is_refused_by_name(images):
    run(*images, *RESUMED, "--epochs", 2, "--out", "trained.npz")
    before = Path("run.ckpt").read_bytes()
    layers = [{"type": "tanh"} if each["type"] == "relu" else each for each in MODEL["layers"]]
    saved("tanh.json", MODEL | {"layers": layers})
    for changes, cause in [
        (("--lr", 0.01), "the learning rate was 0.02 and is now 0.01"),
        (("--batch", 5), "the batch was 6 and is now 5"),
        (("--seed", 1), "the seed was 0 and is now 1"),
        (("--optimizer", "adamw"), "the optimizer was adam and is now adamw"),
        (("--lr-schedule", "cosine"), "schedule was constant and is now cosine"),
        (("--clip", 1), "the norm to clip at was not set and is now 1"),
        (("--freeze", "dense1"), "frozen parameters has changed"),
        (("--validation", 0.1), "the validation share was 0.2"),
        (("--no-shuffle",), "shuffling was on and is now off"),
        (("--data", save_images("x.npz", x_train=np.flip)), "the training data has changed"),
        (("--data", save_images("y.npz", y_test=np.flip)), "the test data has changed"),
        (("--epochs", 1), "holds 2 epochs"),
    ]:
        assert cause in refusal(*images, *RESUMED, "--epochs", 3, *changes)
    assert "the model has changed" in refusal("train", "tanh.json", *images[2:], *RESUMED)
    run(*images, "--seed", 1, "--out", "other.npz")
    assert "first weights have changed" in refusal("train", "other.npz", *images[2:], *RESUMED)
    assert Path("run.ckpt").read_bytes() == before
    assert report("train", "trained.npz", *images[2:], *RESUMED, "--epochs", 3)["steps"] == 7


def test_a_full_disk_or_damage_is_reported_and_the_file_stays(images):
    run(*images, *RESUMED, "--out", "out.npz")
    good, weights = Path("run.ckpt").read_bytes(), arrays("out.npz")

    # The limit comes once the kernels are compiled, since the driver writes files too.
    process = wait_for_a_checkpoint(*images, "--out", "out.npz")
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (len(good) // 2,) * 2)
    assert "run.ckpt: " in finish(process, 1).stderr
    assert arrays("out.npz") == weights
    assert list(Path().glob(".*")) == []
    assert "holds" in refusal(*images, *RESUMED), "it is whole, and has more than one epoch"

    flipped = bytearray(good)
    flipped[len(good) // 2] ^= 1
    for damaged in (good[:-1], bytes(flipped)):
        Path("run.ckpt").write_bytes(damaged)
        assert "run.ckpt: " in refusal(*images, *RESUMED, "--epochs", 2)
        assert Path("run.ckpt").read_bytes() == damaged


def test_a_log_that_cannot_be_written_costs_no_training(images):
    process = start("--quiet", *images, "--epochs", FOREVER, "--log", "log.csv", "--out", "out.npz")
    wait_until(lambda: Path("log.csv").exists() and logged("log.csv"), process)
    resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (8192, 8192))  # room for the model
    assert "training goes on without it" in process.stderr.readline()
    process.send_signal(signal.SIGINT)
    assert "log.csv: cannot write the log" in finish(process, 1).stderr
    assert "dense1.weight" in arrays("out.npz")


def test_data_streams_where_it_fits_the_device_only_without_the_model():
    """The largest buffer has 256 MiB, which the data shares with constants."""
    table = numpy_helper.from_array(np.zeros((1000, 10000), "f4"))  # 38 MiB
    nodes = [
        helper.make_node("Constant", [], ["table"], value=table),
        helper.make_node("Gemm", ["x", "table", "bias"], ["y"]),
    ]
    inputs = {"x": (TensorProto.FLOAT, ["batch", 1000])}
    save_model(nodes, inputs, ["y"], bias=np.zeros(10000, "f4"))
    count = 230_000  # 220 MiB
    np.savez("data.npz", x_train=np.zeros((count, 1000), "u1"), y_train=np.zeros(count, "u1"))
    small = saved("small.json", MODEL | {"input": 1000})

    def plan(model, *more):
        return run_faulty(f"buffer {256 << 20}", "plan", model, "--data", "data.npz", *more).stdout

    assert re.search(r"constants +220\.\d MiB", plan(small))
    assert plan("model.onnx") == plan("model.onnx", "--stream")
    Path("data.npz").unlink()


def test_a_loss_that_is_not_finite_keeps_the_last_good_checkpoint(blobs):
    words = (*blobs, "--loss", "squared_error", "--optimizer", "sgd", "--lr", 0.3, "--batch", 50)
    words = (*words, *RESUMED, "--epochs", 1000, "--out", "out.npz", "--log", "log.csv")
    message = refusal(*words, "--checkpoint-every", 1e-9, status=1).splitlines()[-1]
    good_epochs = len(logged("log.csv"))
    assert good_epochs > 2
    epoch, step = re.search(r"epoch (\d+), .*step (\d+): .*loss is not finite", message).groups()
    assert int(epoch) == good_epochs + 1 == (int(step) + 2) // 3
    assert not Path("out.npz").exists()
    assert refusal(*words, status=1).splitlines()[-1] == message
    assert "holds" in refusal(*words, "--epochs", good_epochs - 1)


def test_a_checkpoint_of_version_1_resumes(images):
    """The file holds two epochs of this run."""
    shutil.copy(ROOT / "tests/data/training-v1.ckpt", "run.ckpt")
    resumed, whole = (report(*images, "--epochs", 4, *more) for more in (RESUMED, ()))
    assert resumed["restored_steps"] == resumed["steps"] == 14
    for name in ("loss", "validation_loss", "test_loss", "learning_rate"):
        wanted = [epoch[name] for epoch in whole["epochs"]]
        assert [epoch[name] for epoch in resumed["epochs"]] == pytest.approx(wanted, rel=1e-3)


def test_bad_data_and_options_are_refused_before_training(images):
    for changes, cause in [
        (("--data", save_images("a.npz", y_train=lambda y: y + 1)), "has the label 3"),
        (("--data", save_images("b.npz", y_test=lambda y: y[1:])), "47 targets, but there are 48"),
        (("--data", save_images("c.npz", x_train=lambda x: x[:, :3])), "the shape [3, 6, 2]"),
        (("--freeze", "dens1"), 'did you mean "dense1"?'),
        (("--pad", 6), "out of sight"),
        (("--schedule", "cosine"), "use --lr-schedule cosine"),
        (("--lr-schedule", "cosin"), 'did you mean "cosine"?'),
        (("--log", "images.npz"), "this run's own input"),
        (("--log", "run.ckpt"), "the same file"),
    ]:
        assert cause in refusal(*images, *RESUMED, *changes)
    assert not Path("run.ckpt").exists()
