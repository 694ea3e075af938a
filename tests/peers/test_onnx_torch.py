"""Training exported models beside PyTorch, from the same weights and batches."""

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper
from runner import run, use_pocl
from torch import nn
from torch.nn import functional

pytestmark = pytest.mark.filterwarnings("ignore")

TOLERANCE = 1e-3  # relative to an array's largest value
BATCH = 8
EXPORTERS = {
    "dynamo": {"dynamic_shapes": ({0: "batch"},), "optimize": False},
    "torchscript": {
        "dynamo": False,
        "input_names": ["x"],
        "dynamic_axes": {"x": {0: "batch"}},
        "do_constant_folding": False,
    },
}


class Smooth(nn.Module):
    """A skip, a concat, groups, a transposed convolution, and two layers that start equal."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(2, 6, 3, padding=1)
        self.grouped = nn.Conv2d(6, 6, 3, padding=2, dilation=2, groups=2)
        self.twin = nn.Conv2d(6, 6, 3, padding=1, groups=2)
        self.twin.load_state_dict(self.grouped.state_dict())
        self.down = nn.Conv2d(12, 4, 3, stride=2)
        self.up = nn.ConvTranspose2d(4, 4, 2, stride=2, groups=4)
        self.head = nn.Linear(4 * 3 * 3, 5)

    def forward(self, x):
        x = torch.tanh(self.stem(x))
        x = torch.cat([x + torch.tanh(self.grouped(x)), torch.tanh(self.twin(x))], 1)
        x = self.up(torch.tanh(self.down(x)))
        return self.head(0.5 * functional.avg_pool2d(x, 3, 2, 1).flatten(1))


def sharp():
    return nn.Sequential(
        *(nn.Conv2d(2, 6, 3, padding=1), nn.ReLU(), nn.MaxPool2d(3, 2, ceil_mode=True)),
        *(nn.Conv2d(6, 4, 2), nn.ReLU6(), nn.MaxPool2d(2, 1, 1)),
        *(nn.Flatten(), nn.Linear(64, 5)),
    )


def normed():
    return nn.Sequential(
        *(nn.Conv2d(2, 4, 3, bias=False), nn.BatchNorm2d(4), nn.Tanh(), nn.Flatten()),
        *(nn.Linear(144, 4, bias=False), nn.BatchNorm1d(4, momentum=0.3), nn.Tanh()),
        nn.Linear(4, 5),
    )


class Corners(nn.Module):
    """Each function meets exactly 0, where a gradient is a matter of convention."""

    def __init__(self):
        super().__init__()
        self.functions = nn.ModuleList(
            [nn.ReLU(), nn.LeakyReLU(0.2), nn.PReLU(), nn.ELU(0.7), nn.SELU(), nn.Softplus(),
             nn.GELU(), nn.GELU("tanh"), nn.Hardsigmoid(), nn.Hardswish(), nn.ReLU6()]
        )  # fmt: skip
        self.points = nn.Parameter(torch.tensor([0.0, -1, 2, 50, -50]).repeat(13, 1))
        self.head = nn.Linear(128, 5)

    def forward(self, x):
        y = sum(function(self.points[i]) for i, function in enumerate(self.functions))
        y = y + self.points[11].abs() + self.points[12, :1].norm()
        return self.head(x.flatten(1)) + torch.sin(y)


def attention():
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0, activation="gelu", batch_first=True)
    return nn.Sequential(nn.Flatten(1, 2), layer, nn.Flatten(), nn.Linear(128, 5))


def backward_in_shares(net, inputs, labels, count):
    """Each share is normalised by itself, and the running statistics get their weighted mean."""
    statistics = [x for x in net.buffers() if x.is_floating_point()]
    before = [x.clone() for x in statistics]
    after = [torch.zeros_like(x) for x in statistics]
    for x, y in zip(inputs.tensor_split(count), labels.tensor_split(count), strict=True):
        weight = len(x) / len(inputs)
        (weight * functional.cross_entropy(net(x), y)).backward()
        for statistic, old, new in zip(statistics, before, after, strict=True):
            new += weight * statistic
            statistic.copy_(old)
    for statistic, new in zip(statistics, after, strict=True):
        statistic.copy_(new)


def train_both(
    folder, net, exporter, examples, epochs, optimizer, rate, shape, softmax=False, team=None
):
    """Trains `net` in place, and returns the initializers that clnet saved."""
    x, y = torch.randn(examples, 2, 8, 8), torch.randint(5, (examples,))
    np.savez(folder / "data.npz", x_train=x.numpy(), y_train=y.numpy())
    exported = nn.Sequential(net, *[nn.Softmax(1)] * softmax).eval()
    torch.onnx.export(exported, (x[:2],), folder / "model.onnx", **EXPORTERS[exporter])
    options = ["--batch", BATCH, "--epochs", epochs, "--optimizer", optimizer, "--lr", rate]
    files = [folder / "model.onnx", "--data", folder / "data.npz", "--out", folder / "new.onnx"]
    devices = {"POCL_DEVICES": team, "CLNET_DEVICE": "0,1"} if team else {}
    run("train", *files, *options, "--no-shuffle", CLNET_TARGET=shape, **devices)

    net.train()
    descent = {"sgd": torch.optim.SGD, "adam": torch.optim.Adam}[optimizer](net.parameters(), rate)
    for _ in range(epochs):
        for inputs, labels in zip(x.split(BATCH), y.split(BATCH), strict=True):
            descent.zero_grad()
            backward_in_shares(net, inputs, labels, 2 if team else 1)
            descent.step()

    model = onnx.load(folder / "new.onnx")
    onnx.checker.check_model(model, full_check=True)
    session = onnxruntime.InferenceSession(folder / "new.onnx")
    outputs = session.run(None, {model.graph.input[0].name: x.numpy()})[0]
    assert_near(outputs, exported.eval()(x), "the outputs")
    return {
        tensor.name.removeprefix("0."): numpy_helper.to_array(tensor)
        for tensor in model.graph.initializer
    }


def assert_near(found, wanted, name):
    wanted = wanted.detach().numpy()
    assert np.abs(found - wanted).max() <= TOLERANCE * np.abs(wanted).max(), name


def assert_same_changes(folder, make, *settings, **more):
    """Compares the weights, and also how far they moved, which is the stricter."""
    torch.manual_seed(0)
    net = make()
    before = {name: x.clone() for name, x in net.state_dict().items() if x.is_floating_point()}
    found = train_both(folder, net, *settings, **more)
    for name, first in before.items():
        assert_near(found[name], net.state_dict()[name], name)
        assert_near(found[name] - first.numpy(), net.state_dict()[name] - first, name)


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
@pytest.mark.parametrize(("optimizer", "rate"), [("sgd", 0.1), ("adam", 0.003)])
@pytest.mark.parametrize("exporter", EXPORTERS)
def test_twenty_steps_with_short_last_batches(exporter, optimizer, rate, shape, tmp_path):
    assert_same_changes(tmp_path, Smooth, exporter, 4 * BATCH + 3, 4, optimizer, rate, shape)


@pytest.mark.parametrize(("exporter", "shape"), [("dynamo", "cpu"), ("torchscript", "gpu")])
def test_batch_norm_and_a_final_softmax(exporter, shape, tmp_path):
    settings = exporter, 4 * BATCH + 5, 4, "sgd", 0.05, shape
    assert_same_changes(tmp_path, normed, *settings, softmax=True)


@pytest.mark.parametrize("shape", ["cpu", "gpu"])
def test_batch_norm_on_two_devices(shape, tmp_path, monkeypatch):
    use_pocl(monkeypatch)
    settings = "torchscript", 4 * BATCH + 5, 4, "sgd", 0.05, shape
    assert_same_changes(tmp_path, normed, *settings, team="basic basic")


def test_twenty_steps_on_unlike_devices(tmp_path, monkeypatch):
    use_pocl(monkeypatch)
    settings = "torchscript", 5 * BATCH, 4, "adam", 0.003, "cpu"
    assert_same_changes(tmp_path, Smooth, *settings, team="basic pthread")


@pytest.mark.parametrize(("exporter", "shape"), [("dynamo", "gpu"), ("torchscript", "cpu")])
@pytest.mark.parametrize("make", [sharp, Corners, attention])
def test_the_gradients_of_one_step(make, exporter, shape, tmp_path):
    assert_same_changes(tmp_path, make, exporter, BATCH, 1, "sgd", 1, shape)


def test_the_default_export_keeps_its_numbers_and_warns_of_merged_weights(tmp_path):
    torch.manual_seed(0)
    x = torch.randn(BATCH, 2, 8, 8)
    np.savez(tmp_path / "data.npz", x_train=x.numpy(), y_train=np.arange(BATCH) % 5)
    paths = tmp_path / "model.onnx", tmp_path / "new.onnx"
    torch.onnx.export(Smooth().eval(), (x,), paths[0], dynamic_shapes=({0: "batch"},))
    done = run("train", paths[0], "--data", tmp_path / "data.npz", "--out", paths[1])
    assert "merged the parameters twin.weight, twin.bias" in done.stderr
    old, new = (onnx.load(path).graph.initializer for path in paths)
    floats = [(a, b) for a, b in zip(old, new, strict=True) if a.data_type == a.FLOAT]
    assert [a.name for a, b in floats if a.raw_data == b.raw_data] == [
        next(a.name for a, _ in floats if not a.dims)
    ]


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_dropout_is_kept_by_an_export_in_training_mode(exporter, tmp_path):
    """With one example of ones, a weight's step shows whether its input was dropped."""
    torch.manual_seed(0)
    net = nn.Sequential(nn.Dropout(0.25), nn.Linear(2000, 2))
    mode = {"training": torch.onnx.TrainingMode.TRAINING} if exporter == "torchscript" else {}
    x = torch.ones(2, 2000)
    torch.onnx.export(net.train(), (x,), tmp_path / "model.onnx", **EXPORTERS[exporter], **mode)
    np.savez(tmp_path / "data.npz", x_train=x[:1].numpy(), y_train=[1])
    files = [
        tmp_path / "model.onnx",
        "--data",
        tmp_path / "data.npz",
        "--out",
        tmp_path / "new.onnx",
    ]
    run("train", *files, "--optimizer", "sgd", "--lr", 1)
    found = {t.name: numpy_helper.to_array(t) for t in onnx.load(files[-1]).graph.initializer}
    steps = {name: found[name] - x.numpy() for name, x in net.state_dict().items()}
    inputs = steps["1.weight"][0] / steps["1.bias"][0]
    assert np.mean(inputs == 0) == pytest.approx(0.25, abs=0.04)
    np.testing.assert_allclose(inputs[inputs != 0], 1 / 0.75, rtol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_weights_keep_their_type_and_an_input_may_be_indices(dtype, tmp_path):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Embedding(200, 3), nn.Flatten(), nn.Linear(12, 5)).to(dtype)
    x, y = torch.randint(200, (BATCH, 4)), torch.arange(BATCH) % 5
    np.savez(tmp_path / "data.npz", x_train=x.numpy().astype(np.uint8), y_train=y.numpy())
    paths = tmp_path / "model.onnx", tmp_path / "new.onnx"
    torch.onnx.export(net.eval(), (x,), paths[0], **EXPORTERS["torchscript"])
    step = ["--optimizer", "sgd", "--lr", 1]
    run("train", paths[0], "--data", tmp_path / "data.npz", *step, "--out", paths[1])
    functional.cross_entropy(net.double()(x), y).backward()
    found = {t.name: numpy_helper.to_array(t) for t in onnx.load(paths[1]).graph.initializer}
    for name, weights in net.named_parameters():
        assert torch.tensor(found[name]).dtype == dtype
        assert_near(found[name], weights - weights.grad, name)
