"""clnet-run infer on models of layers and on data sets."""

import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnx_files import outputs_of, save_model
from runner import PATIENCE, PROGRAM, ROOT, refusal, report, run, saved

COUNT = 301  # a last batch is left over
RANDOM = np.random.default_rng(0)
X = RANDOM.integers(256, size=(COUNT, 2, 3), dtype=np.uint8)
LABELS = RANDOM.integers(4, size=COUNT)
WEIGHT, BIAS = RANDOM.normal(size=(6, 4)).astype("f4"), RANDOM.normal(size=4).astype("f4")
SCORES = X.reshape(COUNT, 6) / 255 @ WEIGHT + BIAS
CHANCES = np.exp(SCORES) / np.exp(SCORES).sum(axis=1, keepdims=True)
SCORE = ["infer", "model.json", "--data", "data.npz"]


def save_layers(*after_dense, **keys):
    layers = [{"type": "dense", "outputs": 4}, *after_dense]
    model = {"version": 1, "input": [2, 3], "layers": layers, "weights": "weights.npz"}
    saved("model.json", model | keys)


def save_data(x=X, y=LABELS):
    np.savez("data.npz", x_train=x[:1], y_train=y[:1], x_test=x, y_test=y)


@pytest.fixture(autouse=True)
def _classifier(_in_a_fresh_folder):
    np.savez("weights.npz", **{"dense1.weight": WEIGHT, "dense1.bias": BIAS})
    save_layers({"type": "softmax"})
    save_data()
    nodes = [
        helper.make_node("Flatten", ["images"], ["flat"]),
        helper.make_node("Gemm", ["flat", "weight", "bias"], ["scores"]),
        helper.make_node("Softmax", ["scores"], ["chances"]),
    ]
    images = {"images": (TensorProto.FLOAT, ["batch", 2, 3])}
    save_model(nodes, images, ["chances"], weight=WEIGHT, bias=BIAS)


@pytest.mark.parametrize(("model", "shape"), [("model.json", "cpu"), ("model.onnx", "gpu")])
def test_scores_match_numpy(model, shape):
    found = report("infer", model, "--data", "data.npz", "--out", "out.npz", CLNET_TARGET=shape)
    assert (found["examples"], found["steps"]) == (COUNT, 3)
    assert found["accuracy"] == pytest.approx(np.mean(SCORES.argmax(axis=1) == LABELS))
    assert found["loss"] == pytest.approx(-np.log(CHANCES[range(COUNT), LABELS]).mean(), 1e-5)
    with np.load("out.npz") as outputs:
        np.testing.assert_allclose(outputs["y"], CHANCES, atol=1e-6)


def test_the_report_tells_of_scores_that_are_not_finite():
    assert report(*SCORE)["finite"] is True
    assert "warning" not in run(*SCORE).stdout
    np.savez("weights.npz", **{"dense1.weight": np.full_like(WEIGHT, 3e38), "dense1.bias": BIAS})
    assert report(*SCORE)["finite"] is False
    assert "the loss is NaN or infinite" in run(*SCORE).stdout

    table = ("infer", "model.json", "--data", "new.csv")
    Path("new.csv").write_text("0,0,0,0,0,0\n")
    assert report(*table)["finite"] is True
    Path("new.csv").write_text("2,2,2,2,2,2\n")
    assert report(*table)["finite"] is False
    assert "NaN or infinite values in the outputs: 4;" in run(*table).stdout


def test_a_fit_of_numbers_is_scored_on_cropped_images():
    save_layers({"type": "softmax"}, input=[1, 2, 3], loss="squared_error")
    save_data(np.pad(X, ((0, 0), (1, 1), (2, 2))), CHANCES + 0.5)
    assert "[4, 7]" in refusal(*SCORE)
    found = report(*SCORE, "--crop")
    assert found["accuracy"] is None
    assert found["loss"] == pytest.approx(0.25, 1e-5)


def test_layers_are_called_with_inputs_scaled_as_in_training():
    np.savez("in.npz", x=X[:2])
    found = outputs_of("infer", "model.json", "--inputs", "in.npz")
    np.testing.assert_allclose(found["y"], CHANCES[:2], atol=1e-6)


def test_a_saved_model_scores_as_it_did_in_training(blobs):
    last = report(*blobs, "--epochs", 3, "--lr", 0.1, "--out", "trained.npz")["epochs"][-1]
    found = report("infer", "trained.npz", "--data", "blobs.npz")
    assert found["accuracy"] == last["test_accuracy"]
    assert found["loss"] == pytest.approx(last["test_loss"], 1e-4)


def test_spikes_approach_the_rates_and_start_afresh_for_each_batch():
    save_layers({"type": "neurons", "max_rate": 100, "smoothing": 1e-4})
    save_data(np.tile(X[:8], (3, 1, 1)), np.tile(LABELS[:8], 3))
    rates = outputs_of(*SCORE, "--batch", 8)["y"]
    spikes = outputs_of(*SCORE, "--batch", 8, "--spiking-steps", 1000)["y"]
    assert rates.max() > 50
    assert 0 < np.abs(spikes - rates).max() < 1.01  # a spike in a second
    np.testing.assert_array_equal(spikes, np.tile(spikes[:8], (3, 1)))


@pytest.mark.parametrize("model", ["model.json", "model.onnx"])
@pytest.mark.parametrize(
    ("x", "y", "words"),
    [
        (X, np.append(LABELS[1:], 4), "example 300 has the label 4"),
        (X, np.append(LABELS[1:], -1), "example 300 has the label -1"),
        (X[:, :, :2], LABELS, "[2, 2]"),
        (X, LABELS[1:], "300"),
    ],
)
def test_bad_data(model, x, y, words):
    save_data(x, y)
    assert words in refusal("infer", model, "--data", "data.npz")


def test_what_cannot_be_scored():
    assert "neuron" in refusal(*SCORE, "--spiking-steps", 5)
    np.savez("weights.npz", **{"r.weight": WEIGHT[:3], "r.bias": BIAS})
    recurrent = {"type": "recurrent_lif", "name": "r", "outputs": 4, "recurrence": False}
    save_layers(layers=[recurrent | {"average_last": 1}])
    assert "model.json: its recurrent_lif layers always" in refusal(*SCORE, "--spiking-steps", 5)
    assert "2^30" in refusal(*SCORE, "--spiking-steps", 2**62)
    np.savez("data.npz", x_train=X, y_train=LABELS)
    assert "no test part" in refusal(*SCORE)


@pytest.mark.parametrize("model", ["model.json", "model.onnx"])
def test_no_output_replaces_the_weights(model):
    onnx.save(
        onnx.load("model.onnx"),
        "model.onnx",
        save_as_external_data=True,
        location="external",
        size_threshold=0,
    )
    weights = "weights.npz" if model == "model.json" else "external"
    before = Path(weights).read_bytes()
    runs = [
        # The inputs are missing, so these are refused before any work.
        ("infer", "--inputs", "absent.npz", "--out"),
        ("infer", "--inputs", "absent.npz", "--trace"),
        ("infer", "--data", "data.npz", "--out"),
        ("train", "--data", "data.npz", "--log"),
        ("train", "--data", "data.npz", "--checkpoint"),
    ]
    if model == "model.onnx":
        runs.append(("train", "--data", "data.npz", "--out"))
    for command, *words in runs:
        assert "the model's weights" in refusal(command, model, *words, f"./{weights}")
    assert Path(weights).read_bytes() == before


def test_a_test_part_alone_is_scored_and_not_trained_on():
    np.savez("data.npz", x_test=X, y_test=LABELS)
    found = report(*SCORE, "--out", "out.npz", CLNET_TARGET="cpu")
    assert found["accuracy"] == pytest.approx(np.mean(SCORES.argmax(axis=1) == LABELS))
    assert "only this test part" in refusal("train", *SCORE[1:])
    np.savez("data.npz", x_train=X, x_test=X, y_test=LABELS)
    assert "y_train is missing" in refusal(*SCORE)
    np.savez("data.npz", x=X, y=LABELS)
    assert "it holds x, y (data is x_train and y_train, x_test and y_test" in refusal(*SCORE)


def test_files_that_are_mistaken_for_models():
    Path("model.pt").write_bytes(Path("weights.npz").read_bytes())  # PyTorch writes a zip too
    Path("model.h5").write_bytes(b"\x89HDF\r\n")
    for path, words in [
        ("model.pt", "model.pt: it seems to be PyTorch's own format; export"),
        ("model.h5", "model.h5: it seems to be from Keras"),
        ("absent.pt", "No such file"),
        (ROOT / "tests/data/training-v1.ckpt", "it is a checkpoint"),
    ]:
        assert words in refusal("infer", path, "--data", "data.npz")


def test_a_piped_model_finds_its_weights_in_the_working_folder():
    words = [PROGRAM, "infer", "/dev/stdin", "--data", "data.npz", "--spiking-steps", "2"]
    text = Path("model.json").read_text()
    done = subprocess.run(words, input=text, text=True, capture_output=True, timeout=PATIENCE)
    assert "/dev/stdin: it has no layer of neurons" in done.stderr  # which comes after the weights


def test_a_validation_part_is_not_dropped_in_silence():
    np.savez("data.npz", x_train=X, y_train=LABELS, x_test=X, y_test=LABELS, x_val=X, y_val=LABELS)
    assert '"x_val" is not used; --validation' in run("plan", *SCORE[1:]).stderr
