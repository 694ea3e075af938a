"""Bad input is refused before any work, with the file, the place and the cause."""

import json
import os
import resource
from pathlib import Path

import numpy as np
import pytest
from runner import FASHION, MLP, PES, RAMP, finish, refusal, report, run, saved, start

FOR_EVER = ("--time", 1e9)


def misspell_a_key(network):
    network["populations"][2]["raduis"] = network["populations"][2].pop("radius")


def misspell_a_name(network):
    network["connections"][2]["to"] = "eror"


def give_a_wrong_shape(network):
    network["connections"][3]["transform"] = [[1, 2], [3, 4]]


def close_a_loop(network):
    network["connections"].append({"from": "pre", "to": "pre", "synapse": None})


def break_an_equation(network):
    network["inputs"][0]["function"] = "sin(2 * * t)"


@pytest.mark.parametrize(
    ("change", "place", "cause"),
    [
        (misspell_a_key, "populations[2]", 'did you mean "radius"'),
        (misspell_a_name, "connections[2]", 'did you mean "error"'),
        (give_a_wrong_shape, "connections[3]", "[2, 2]"),
        (close_a_loop, "pre", "synapse"),
        (break_an_equation, "inputs[0]", "column 9"),
    ],
)
def test_a_bad_network(change, place, cause):
    network = json.loads(PES.read_text())
    change(network)
    message = refusal("simulate", saved("net.json", network), "--time", 1, "--out", "out.npz")
    for words in ("net.json: ", place, cause):
        assert words in message
    assert [path.name for path in Path().iterdir()] == ["net.json"]


def test_a_file_that_is_missing_or_not_json():
    assert "none.json" in refusal("plan", "none.json")
    Path("cut.json").write_text(PES.read_text()[:200])
    assert "cut.json" in refusal("plan", "cut.json")


def test_a_misspelt_parameter():
    assert 'did you mean "neurons"' in refusal("plan", PES, "--set", "neuron=3")


def test_a_network_larger_than_the_device():
    message = refusal("simulate", PES, "--time", 1, "--set", "neurons=1000000", status=3)
    assert "pes.json" in message
    assert refusal("plan", PES, "--set", "neurons=1000000", status=3) == message
    assert "TiB" in message


def test_a_model_larger_than_the_device():
    message = refusal("train", MLP, "--data", FASHION, "--set", "hidden=1000000000", status=3)
    assert "mlp.json" in message
    assert "TiB" in message


def test_a_truncated_idx_file():
    Path("data").mkdir()
    for file in Path(FASHION).iterdir():
        (Path("data") / file.name).symlink_to(file)
    cut = Path("data/train-images-idx3-ubyte.gz")
    head = cut.read_bytes()[:1_000_000]
    cut.unlink()
    cut.write_bytes(head)
    message = refusal("train", MLP, "--data", "data")
    assert str(cut) in message
    assert "truncated" in message


def test_a_truncated_npz_file(blobs):
    Path("blobs.npz").write_bytes(Path("blobs.npz").read_bytes()[:-500])
    assert "blobs.npz: it is truncated" in refusal(*blobs)


def test_data_of_the_wrong_shape(blobs):
    np.savez("blobs.npz", x_train=np.zeros((10, 5)), y_train=np.zeros(10, int))
    message = refusal(*blobs)
    assert "blobs.npz" in message
    assert "[5]" in message


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--out none/out.npz", "none/out.npz"),
        ("--out .", "folder"),
        ("--out ./ramp.json", "own input"),
        ("--plot none/out.png", "none/out.png"),
        ("--plot out.pdf", ".png or .svg"),
        ("--out a.png --plot a.png", "the same file"),
    ],
)
def test_outputs_are_checked_before_the_work(ramp, line, words):
    assert words in refusal(*ramp, *FOR_EVER, *line.split())


def test_probes_never_replace_the_arrays_of_the_network():
    np.savez("rows.npz", rows=[1, 2, 3])
    network = {"version": 1, "inputs": [{"name": "u", "data": "rows.npz"}], "probes": ["u"]}
    message = refusal("simulate", saved("net.json", network), "--time", 1, "--out", "./rows.npz")
    assert "reads arrays from it" in message
    assert list(np.load("rows.npz")["rows"]) == [1, 2, 3]


def test_a_network_from_a_pipe():
    os.mkfifo("pipe")
    assert "cannot read a pipe" in refusal("plan", "pipe")
    process = start("simulate", "pipe", "--time", 0.1, "--out", "out.npz")
    saved("pipe", RAMP)
    finish(process)
    assert np.load("out.npz")["ramp"][-1, 0] == pytest.approx(0.2)


def test_a_test_part_under_other_names(blobs):
    assert "warning" not in run("plan", *blobs[1:]).stderr
    x, y = np.zeros((2, 4)), np.zeros(2)
    np.savez("blobs.npz", x_train=x, y_train=y, X_test=x, Y_test=y)
    assert 'warning: blobs.npz: "X_test" is not used' in run("plan", *blobs[1:]).stderr


def test_cross_entropy_of_one_output():
    model = {"version": 1, "input": 4, "layers": [{"type": "dense", "outputs": 1}]}
    assert "one.json has 1 output" in refusal("plan", saved("one.json", model))


def test_a_missing_gnuplot_is_found_before_the_work(ramp, tmp_path):
    assert "gnuplot-nox" in refusal(*ramp, *FOR_EVER, "--plot", "a.png", PATH=tmp_path)


def test_a_full_disk_keeps_the_earlier_file(ramp):
    run(*ramp, "--out", "out.npz")
    earlier = Path("out.npz").read_bytes()

    def fill_the_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (2**22, 2**22))

    # The first runs out of room as it runs, and the second only as it packs.
    for seconds in (2000, 500):
        words = (*ramp, "--time", seconds, "--out", "out.npz")
        found = report(*words, status=1, preexec_fn=fill_the_disk)
        assert "out.npz" in found["save_error"]
        assert (found["steps"] == 1000 * seconds) == (seconds == 500)
        assert Path("out.npz").read_bytes() == earlier
        assert sorted(path.name for path in Path().iterdir()) == ["out.npz", "ramp.json"]


def test_a_loss_that_is_not_finite(blobs):
    words = (*blobs, "--optimizer", "sgd", "--lr", 1e30, "--scale", 1e30, "--out", "out.npz")
    assert "not finite" in refusal(*words, status=1)
    assert not Path("out.npz").exists()
