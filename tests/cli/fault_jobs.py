"""Short runs of each job, which between them read and write every kind of file."""

import gzip
import struct
from pathlib import Path

import numpy as np
import onnx
from faults import EARLIER, FULL, Job
from onnx import TensorProto
from onnx.helper import make_node
from onnx_files import save_model
from runner import ROOT, run, saved

GPU = {"CLNET_TARGET": "gpu"}
CPU = {"CLNET_TARGET": "cpu"}
TWO_DEVICES = CPU | {"POCL_DEVICES": "basic basic", "CLNET_PLATFORM": "pocl", "CLNET_DEVICE": "0,1"}
OWN_CACHE = {"CLNET_CACHE": None, "CLNET_CACHE_DIR": ".", "CLNET_DRIVER_CHECK": "off"}


def earlier(*names):
    return dict.fromkeys(names, EARLIER)


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


def network():
    np.savez_compressed("table.npz", values=noise(4, 2))
    table = {"name": "table", "data": {"file": "table.npz"}, "period": 0.002}
    description = {
        "version": 1,
        "parameters": {"tau": 0.005},
        "inputs": [table],
        "probes": [{"target": "table", "synapse": "2.5 * tau"}],
    }
    return "../" + saved("network.json", description) + " --set tau=0.004"


def model(*layers, shape=4, **settings):
    return "../" + saved("model.json", {"version": 1, "input": shape, "layers": layers} | settings)


def points(count=8):
    x, y = noise(count + 4, 4), np.arange(count + 4) % 2
    np.savez("points.npz", x_train=x[4:], y_train=y[4:], x_test=x[:4], y_test=y[:4])
    return "../points.npz"


def idx_images():
    Path("idx").mkdir()
    images = (noise(4, 6, 6) * 50).astype(np.int8).tobytes()
    for part in ("train", "t10k"):
        packed = gzip.compress(struct.pack(">4i", 0x803, 4, 6, 6) + images)
        Path(f"idx/{part}-images-idx3-ubyte.gz").write_bytes(packed)
        labels = struct.pack(">2i4B", 0x801, 4, 0, 1, 0, 1)
        Path(f"idx/{part}-labels-idx1-ubyte").write_bytes(labels)
    return "../idx"


def cifar_images():
    Path("cifar").mkdir()
    for name in [*(f"data_batch_{i}" for i in range(1, 6)), "test_batch"]:
        Path(f"cifar/{name}.bin").write_bytes(bytes([1]) + bytes(range(256)) * 12)
    return "../cifar"


def table(count=8):
    """As a spreadsheet saves it where the decimal mark is a comma."""
    rows = [
        ";".join(f"{n:.2f}" for n in x) + ";" + "é="[i % 2] for i, x in enumerate(noise(count, 4))
    ]
    text = "\r\n".join(["Title", "a;b;c;d;Größe", *rows]).replace(".", ",")
    Path("table.csv").write_text(text, encoding="cp1252")
    return "../table.csv"


def dense_onnx():
    nodes = [make_node("Gemm", ["x", "w", "b"], ["y"], transB=1)]
    save_model(nodes, {"x": (TensorProto.FLOAT, ["n", 4])}, ["y"], w=noise(2, 4), b=noise(2))
    return "../model.onnx"


DENSE = {"type": "dense", "outputs": 2}
TRAINING = "--batch 4 --optimizer sgd --json"


# ---- Jobs that run


def simulate():
    command = f"simulate {network()} --time 1e-2 --out out.npz --checkpoint run.ckpt --json"
    return Job(command, earlier("out.npz", "run.ckpt"), CPU | OWN_CACHE)


def resumed_simulation():
    """In the other shape, and with a profile."""
    command = f"simulate {network()} --replicas 2 --checkpoint run.ckpt"
    command += " --trace trace.json --profile"
    first = command.replace("../", "").split()
    run(*first, "--time", 0.005, **GPU)
    files = {"run.ckpt": Path("run.ckpt").read_bytes()}
    return Job(f"{command} --time 1e-2 --resume --out out.npz --json", files, GPU)


def infer():
    np.savez("inputs.npz", x=noise(3, 4))
    command = f"infer {dense_onnx()} --inputs ../inputs.npz --repeat 2 --out out.npz --json"
    return Job(command, earlier("out.npz"), CPU)


def profiled_inference():
    """Its transfers are queued, as on a device with its own memory."""
    job = infer()
    return Job(job.command + " --profile", job.files, job.variables)


def score():
    return Job(f"infer {dense_onnx()} --data {points()} --out out.npz --json", {}, CPU)


def train(examples=8):
    command = f"train {model(DENSE)} --data {points(examples)} {TRAINING} --epochs 2 --out out.json"
    return Job(f"{command} --checkpoint run.ckpt --log log.csv", earlier("log.csv"), CPU)


def streamed_training():
    command = f"train {dense_onnx()} --data {points()} {TRAINING} --out out.onnx --stream"
    return Job(f"{command} --checkpoint run.ckpt", earlier("out.onnx"), CPU)


def training_on_a_table():
    command = f"train {model(DENSE)} --data {table()} {TRAINING} --standardize --out out.onnx"
    return Job(command, earlier("out.onnx"), CPU)


def predictions():
    run(*training_on_a_table().command.replace("../", "").split(), **CPU)
    return Job(f"infer ../out.onnx --data {table()} --out p.csv --json", earlier("p.csv"), CPU)


def sweep():
    command = f"sweep --data {table(20)} --depth 1 --width 2 --seeds 2 --epochs 2 --out best.onnx"
    return Job(f"{command} --json", earlier("best.onnx"), CPU)


def shared_training():
    return train()._replace(variables=TWO_DEVICES)


def shared_sweep():
    return sweep()._replace(variables=TWO_DEVICES)


def shared_simulation():
    command = f"simulate {network()} --time 1e-2 --replicas 2 --out out.npz --checkpoint run.ckpt"
    return Job(f"{command} --json", earlier("out.npz"), TWO_DEVICES)


def overlapped_training():
    """Its gradients are large enough for a thread to exchange them, as it does among GPUs."""
    path = model({"type": "dense", "outputs": 256}, {"type": "dense", "outputs": 384}, DENSE)
    return Job(f"train {path} --data {points()} {TRAINING} --out out.json", {}, TWO_DEVICES | GPU)


def clblast_product():
    nodes = [make_node("MatMul", ["x", "w"], ["y"])]
    save_model(nodes, {"x": (TensorProto.FLOAT, [128, 128])}, ["y"], w=noise(128, 128))
    np.savez("inputs.npz", x=noise(128, 128))
    command = "infer ../model.onnx --inputs ../inputs.npz --out out.npz --json"
    return Job(command, {}, GPU | {"CLNET_GEMM": "clblast"})


RUNS = [simulate, resumed_simulation, infer, profiled_inference, score, train, streamed_training]
RUNS += [sweep, shared_training, shared_simulation]
if FULL:
    RUNS += [training_on_a_table, predictions, shared_sweep, overlapped_training, clblast_product]


# ---- Plans, which reach the rest of the front ends and the planner without compiling


def plan_network():
    return Job(f"plan {ROOT}/tests/data/every-part.json --source", {}, CPU)


def plan_neurons():
    return Job(f"plan {ROOT}/examples/mpes.json --set neurons=4 --dot", {}, GPU)


def plan_convolutions():
    layers = [
        {"type": "conv", "outputs": 2, "kernel": 3},
        {"type": "batch_norm"},
        {"type": "max_pool", "kernel": 2},
        {"type": "dropout", "rate": 0.5},
        DENSE,
    ]
    command = f"plan {model(*layers, shape=[1, 6, 6])} --data {idx_images()} --batch 4 --source"
    return Job(f"{command} --standardize --flip --pad 1 --clip 1 --freeze conv1", {}, GPU)


def plan_slices_and_winograd():
    layers = [{"type": "conv", "outputs": 2, "kernel": 3}] * 2
    command = f"plan {model(*layers, DENSE, shape=[1, 6, 6])} --batch 4 --schedule sliced --source"
    return Job(command, {}, CPU | {"CLNET_CONV": "winograd"})


def plan_large_products():
    path = model({"type": "dense", "outputs": 64}, DENSE, shape=[3, 32, 32])
    return Job(f"plan {path} --data {cifar_images()} --source", {}, CPU)


def plan_recurrence():
    layer = {"type": "recurrent_lif", "outputs": 2}
    return Job(f"plan {model(layer, DENSE, shape=[3, 2])} --optimizer sgd --source", {}, CPU)


def plan_old_onnx():
    """Its weights are external data, and its Cast names a type in capitals."""
    nodes = [make_node("Add", ["x", "w"], ["sum"]), make_node("Cast", ["sum"], ["y"], to="INT32")]
    save_model(nodes, {"x": (TensorProto.FLOAT, [4])}, ["y"], w=noise(4))
    old = onnx.load("model.onnx")
    old.opset_import[0].version = 5
    onnx.save(old, "old.onnx", save_as_external_data=True, size_threshold=0, location="w.data")
    return Job("plan ../old.onnx --source", {}, CPU)


PLANS = [
    plan_old_onnx,
    plan_network,
    plan_neurons,
    plan_convolutions,
    plan_slices_and_winograd,
    plan_large_products,
    plan_recurrence,
]
