"""pip builds and installs the package, from the source tree and from its sdist."""

import os
import subprocess
import sys
import tarfile
from pathlib import Path

ROOT = Path(__file__).parents[2]
USER = """
import importlib.metadata, json, pathlib, sys
import clnet, numpy as np
assert pathlib.Path(clnet.__file__).is_relative_to(sys.prefix)
assert clnet.__version__ == importlib.metadata.version("clnet")
files = [str(path) for path in importlib.metadata.files("clnet")]
assert {"clnet/libclnet.so", "clnet/py.typed"} <= set(files)
assert [name for name in files if not name.startswith("clnet")] == []
model = {"version": 1, "input": 2, "layers": [{"type": "dense", "outputs": 2}]}
pathlib.Path("model.json").write_text(json.dumps(model))
x = 255 * np.eye(2, dtype="uint8")
clnet.train("model.json", x, [1, 0], epochs=50, lr=0.1, out="trained.json")
session = clnet.Session("trained.json")
assert list(session.run({"x": x})["y"].argmax(1)) == [1, 0]
"""
NENGO_USER = """
import importlib.metadata, nengo
(backend,) = importlib.metadata.entry_points(group="nengo.backends", name="clnet")
with nengo.Network() as network:
    probe = nengo.Probe(nengo.Node(0.5))
with backend.load()(network) as simulator:
    simulator.run_steps(3)
assert simulator.data[probe].tolist() == [[0.5]] * 3
"""


def fresh_python(folder):
    """A function that runs a new environment's Python, which cannot see this tree's build."""
    subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
    hidden = ("CLNET_LIBRARY", "PYTHONPATH")
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    return lambda *words: subprocess.run(
        [folder / "venv/bin/python", *words], cwd=folder, env=environment, check=True
    )


def test_from_the_tree_with_nengo(tmp_path):
    python = fresh_python(tmp_path)
    python("-m", "pip", "install", "--quiet", f"{ROOT}[nengo]")
    python("-c", USER)
    python("-c", NENGO_USER)


def test_from_the_sdist_without_nengo(tmp_path):
    python = fresh_python(tmp_path)
    python("-m", "pip", "install", "--quiet", "build")
    python("-m", "build", "--sdist", "--outdir", tmp_path, ROOT)
    (sdist,) = tmp_path.glob("clnet-*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert [name for name in archive.getnames() if "/build" in name.rpartition("/")[0]] == []
    python("-m", "pip", "install", "--quiet", sdist)
    python("-c", USER)
