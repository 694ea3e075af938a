"""Small files under the names that the manual's examples use for the reader's own."""

import gzip
import json
import shutil
import struct
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser
from runner import FASHION, ROOT

SMALL_FASHION = "fashion-mnist"
IMAGES = 256
PROGRAM = "#include <clnet/clnet.h>\nint main(void) { return !clnet_version(); }\n"


def write_model_and_arrays(random):
    model = parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 17]>
        dense (float[examples, 4] x) => (float[examples, 2] y) { y = MatMul(x, weight) }
    """)
    weight = random.normal(size=(4, 2)).astype("float32")
    model.graph.initializer.append(numpy_helper.from_array(weight, "weight"))
    onnx.save(model, "model.onnx")
    y = np.arange(128) % 2
    x = (random.normal(size=(128, 4)) + 4 * y[:, None] - 2).astype("float32")
    np.savez("in.npz", x=x[:8])
    np.savez("data.npz", x_train=x, y_train=y, x_test=x[:64], y_test=y[:64])


def write_tables(random):
    header = "sepal length,sepal width,petal length,petal width"
    species = ["setosa", "versicolor", "virginica"] * 20
    sizes = random.normal(size=(60, 4)) + np.arange(60)[:, None] % 3
    rows = [",".join(f"{size:.1f}" for size in row) for row in sizes]
    labelled = [f"{row},{name}" for row, name in zip(rows, species, strict=True)]
    for name in ("iris.csv", "table.csv"):
        Path(name).write_text("\n".join([f"{header},species", *labelled]))
    Path("new.csv").write_text("\n".join([header, *rows[:5]]))
    layers = [{"type": "dense", "outputs": 3}]
    Path("model.json").write_text(json.dumps({"version": 1, "input": 4, "layers": layers}))


def write_fashion():
    """The first images of each part, in the same files."""
    Path(SMALL_FASHION).mkdir()
    for path in Path(FASHION).glob("*.gz"):
        with gzip.open(path) as file:
            kind, _ = struct.unpack(">II", file.read(8))
            rest = file.read(8 + IMAGES * 28 * 28 if "images" in path.name else IMAGES)
        cut = struct.pack(">II", kind, IMAGES) + rest
        Path(SMALL_FASHION, path.name).write_bytes(gzip.compress(cut))


def write_cifar(random):
    folder = Path("cifar-10-batches-bin")
    folder.mkdir()
    records = random.integers(256, size=(40, 1 + 3 * 32 * 32), dtype="uint8")
    records[:, 0] = np.arange(40) % 10
    records.tofile(folder / "data_batch_1.bin")


def write_stand_ins():
    """Into the working folder."""
    random = np.random.default_rng(0)
    for folder in ("examples", "include"):
        shutil.copytree(ROOT / folder, folder)
    Path("program.c").write_text(PROGRAM)
    write_model_and_arrays(random)
    write_tables(random)
    write_fashion()
    write_cifar(random)
