"""clnet.train, beside clnet-run."""

import inspect
import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from runner import use_pocl
from samples import BIAS, PATIENCE, ROOT, WEIGHT, run_python, weights_of

import clnet

PROGRAM = Path(os.environ.get("CLNET_RUN", ROOT / "build/clnet-run")).absolute()


def command_line(*words):
    command = [PROGRAM, "train", *map(str, words)]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE).stdout


def test_each_flag_is_a_keyword():
    flags = set(re.findall(r"^  --([\w-]+)", command_line("--help").decode(), re.M))
    keywords = {name.replace("_", "-") for name in inspect.signature(clnet.train).parameters}
    assert flags - keywords == {"plot", "json", "version", "help"}


def test_it_gives_what_the_command_line_gives(dense, blobs):
    x, y = blobs
    parts = {"x_test": x[96:], "y_test": y[96:]}
    np.savez("blobs.npz", x_train=x[:96], y_train=y[:96], **parts)
    options = {
        "epochs": 3,
        "batch": 16,
        "optimizer": "sgd",
        "lr": 0.1,
        "lr_schedule": "step",
        "lr_decay": 0.5,
        "lr_period": 2,
        "warmup": 3,
        "momentum": 0.8,
        "weight_decay": 0.01,
        "clip": 0.7,
        "freeze": "bias",
        "validation": 1 / 3,
        "patience": 2,
        "scale": 0.25,
        "seed": 2**63 + 1,
    }
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    flags += ["--data=blobs.npz", "--out=wanted.onnx", "--profile", "--json"]
    wanted = json.loads(command_line(dense, *flags))
    options |= {"out": "found.onnx", "profile": True, "trace": "trace.json", "log": "log.csv"}
    for data in ({"x": x[:96], "y": y[:96], **parts}, {"data": Path("blobs.npz")}):
        found = clnet.train(dense, **data, **options)
        assert Path("found.onnx").read_bytes() == Path("wanted.onnx").read_bytes()
        assert json.loads(json.dumps(found)).keys() == wanted.keys()
        assert found["devices"][0].keys() == wanted["devices"][0].keys()
        found["devices"][0]["busy_share"] = wanted["devices"][0]["busy_share"]
        for key in wanted.keys() - {"epochs", "profile"}:
            assert found[key] == wanted[key] or key.endswith(("_seconds", "_share")), key
        for ours, theirs in zip(found["epochs"], wanted["epochs"], strict=True):
            assert ours == pytest.approx(
                theirs | {"examples_per_second": ours["examples_per_second"]}
            )
        assert found["profile"].keys() == wanted["profile"].keys()
        assert found["profile"]["launches"][0].keys() == wanted["profile"]["launches"][0].keys()
    assert_array_equal(weights_of("found.onnx")["bias"], BIAS)
    assert json.loads(Path("trace.json").read_text())["traceEvents"]
    assert len(Path("log.csv").read_text().splitlines()) == 4


def test_two_devices_share_the_training(dense, blobs, monkeypatch):
    use_pocl(monkeypatch)
    x, y = blobs
    np.savez("blobs.npz", x_train=x, y_train=y)
    source = """
import clnet, json
def train(device):
    return clnet.train("dense.onnx", data="blobs.npz", batch=128, platform="pocl", device=device)
print(json.dumps([train(device) for device in ([1, 0], "0,1", "all", [1])]))
"""
    reports = json.loads(run_python(source, POCL_DEVICES="pthread pthread").stdout)
    shares = [[(one["index"], one["work_share"]) for one in each["devices"]] for each in reports]
    assert shares == [[(1, 0.5), (0, 0.5)], [(0, 0.5), (1, 0.5)], [(0, 0.5), (1, 0.5)], [(1, 1)]]
    losses = [each["epochs"][0]["loss"] for each in reports]
    assert losses == pytest.approx([losses[-1]] * 4, rel=1e-5)
    for device, words in (([], "empty"), ([0, 0], "twice"), ([0, -1], "from 0")):
        with pytest.raises(clnet.InputError, match=words):
            clnet.train(dense, x, y, device=device)


def test_the_first_loss_is_numpys(dense, blobs, capsys):
    x, y = blobs
    report = clnet.train(dense, x.tolist(), y.astype("int8"), batch=128)
    scores = x @ WEIGHT.T + BIAS
    loss = np.mean(np.log(np.exp(scores).sum(1)) - scores[np.arange(128), y])
    assert_allclose(report["epochs"][0]["loss"], loss, rtol=1e-5)
    assert report["epochs"][0]["test_accuracy"] is None
    assert f"epoch 1 of 1: loss {loss:.4g}" in capsys.readouterr().err
    clnet.train(dense, x, y, batch=128, quiet=True)
    assert capsys.readouterr().err == ""


def test_a_table_trains_as_its_arrays_do(dense, blobs):
    x, y = blobs
    np.savetxt("blobs.csv", np.column_stack([y, x]), delimiter=",")
    found = clnet.train(dense, data="blobs.csv", target=1, batch=128)["epochs"][0]["loss"]
    assert found == clnet.train(dense, x, y, batch=128)["epochs"][0]["loss"]


def test_a_callback_that_raises_loses_nothing(dense, blobs):
    def fail_at_the_second(number, figures):
        return 1 / (2 - number)

    options = {"batch": 128, "epochs": 4, "checkpoint": "run.ckpt", "out": "parts.onnx"}
    with pytest.raises(ZeroDivisionError):
        clnet.train(dense, *blobs, **options, on_epoch=fail_at_the_second)
    assert not np.array_equal(weights_of("parts.onnx")["weight"], WEIGHT)
    report = clnet.train(dense, *blobs, **options, resume=True, on_epoch=lambda *epoch: np.False_)
    assert (report["restored_steps"], report["steps"], report["interrupted"]) == (2, 1, True)
    report = clnet.train(dense, *blobs, **options, resume=True)
    assert (len(report["epochs"]), report["interrupted"]) == (4, False)
    clnet.train(dense, *blobs, batch=128, epochs=4, out="whole.onnx")
    assert Path("parts.onnx").read_bytes() == Path("whole.onnx").read_bytes()


def test_a_stop_before_the_first_step_keeps_the_earlier_model(dense, blobs):
    Path("out.onnx").write_text("earlier")
    report = clnet.train(dense, *blobs, batch=128, out="out.onnx", on_progress=lambda *_: False)
    assert (report["steps"], report["interrupted"]) == (0, True)
    assert Path("out.onnx").read_text() == "earlier"


def test_a_loss_that_is_not_finite(dense, blobs):
    with pytest.raises(clnet.RunError, match="loss"):
        clnet.train(dense, np.full((128, 4), 3e38), blobs[1], batch=128, out="out.onnx")
    assert not Path("out.onnx").exists()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"epochs": 0}, "epochs must be from 1"),
        ({"batch": 2**64 + 1}, "batch must be from 1"),
        ({"lr": 0}, "lr must be a finite number above 0"),
        ({"clip": np.nan}, "clip must be"),
        ({"momentum": 1}, "momentum must be from 0 to below 1"),
        ({"optimizer": "adma"}, '"adam"'),
        ({"freeze": ["nothing"]}, "nothing"),
        ({"set": {"hidden": 3}}, "no named values"),
        ({"no_batch": True, "schedule": "wide"}, "no_batch"),
        ({"out": "./dense.onnx"}, "out and model name the same file"),
        ({"trace": "absent/trace.json"}, "absent"),
        ({"y": None}, "give x and y"),
        ({"x_test": [[0] * 4]}, "y_test"),
        ({"data": "blobs.npz"}, "not both"),
        ({"y": ["cat"] * 128}, "y must hold real numbers"),
        ({"y": [0, 1]}, "2 targets"),
    ],
)
def test_bad_arguments(dense, blobs, options, words):
    with pytest.raises(clnet.InputError, match=words):
        clnet.train(dense, **{"x": blobs[0], "y": blobs[1]} | options)


def test_a_decimal_point_of_two_bytes_changes_no_file(blobs, set_odd_locale):
    model = {"version": 1, "input": 4, "scale": 0.5, "layers": [{"type": "dense", "outputs": 2}]}
    Path("model.json").write_text(json.dumps(model))
    np.savez("blobs.npz", x_train=blobs[0], y_train=blobs[1])
    run_python(f"""{set_odd_locale}
import clnet
clnet.train("model.json", data="blobs.npz", batch=128, out="out.json", log="log.csv")
""")
    assert json.loads(Path("out.json").read_text())["scale"] == 0.5
    assert Path("log.csv").read_text().splitlines()[1].split(",")[7] == "0.001"
