"""pip installs a wheel, and builds from a git address, each into an environment of its own."""

import sys
import tarfile

import pytest
from installing import output
from main_job import run_the_main_job
from runner import ROOT

USER = """
import importlib.metadata, json, pathlib, sys
import clnet, numpy as np
assert pathlib.Path(clnet.__file__).is_relative_to(sys.prefix)
assert clnet.__version__ == importlib.metadata.version("clnet")
files = [str(path) for path in importlib.metadata.files("clnet")]
assert {"clnet/libclnet.so", "clnet/py.typed"} <= set(files)
assert [name for name in files if not name.startswith("clnet")] == ["../../../bin/clnet-run"]
model = {"version": 1, "input": 2, "layers": [{"type": "dense", "outputs": 2}]}
pathlib.Path("model.json").write_text(json.dumps(model))
x = 255 * np.eye(2, dtype="uint8")
clnet.train("model.json", x, [1, 0], epochs=50, lr=0.1, out="trained.json")
session = clnet.Session("trained.json")
assert list(session.run({"x": x})["y"].argmax(1)) == [1, 0]
"""
NENGO_USER = """
import importlib.metadata, nengo, numpy as np
(backend,) = importlib.metadata.entry_points(group="nengo.backends", name="clnet")
with nengo.Network(seed=0) as network:
    neurons = nengo.Ensemble(50, 1)
    nengo.Connection(nengo.Node(0.5), neurons)
    probe = nengo.Probe(neurons, synapse=0.01)
with backend.load()(network) as ours, nengo.Simulator(network) as theirs:
    ours.run(0.2)
    theirs.run(0.2)
assert np.abs(ours.data[probe] - theirs.data[probe]).mean() < 1e-3 < theirs.data[probe][-1]
"""


def fresh_python(folder):
    output(sys.executable, "-m", "venv", folder / "venv")
    return lambda *words: output(folder / "venv/bin/python", *words, cwd=folder)


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """The unpacked sdist. Both builds start from it, so it must lack nothing."""
    folder = tmp_path_factory.mktemp("sdist")
    python = fresh_python(folder)
    python("-m", "pip", "install", "--quiet", "build")
    python("-m", "build", "--sdist", "--outdir", folder, ROOT)
    (sdist,) = folder.glob("clnet-*.tar.gz")
    with tarfile.open(sdist) as archive:
        assert [name for name in archive.getnames() if "/build" in name.rpartition("/")[0]] == []
    output("tar", "--extract", "--no-same-owner", "--file", sdist, cwd=folder)
    return folder / sdist.name.removesuffix(".tar.gz")


def test_a_wheel_with_nengo(sources, tmp_path):
    python = fresh_python(tmp_path)
    python("-m", "pip", "wheel", "--quiet", "--no-deps", sources)
    (wheel,) = tmp_path.glob("clnet-*-py3-none-linux_*.whl")
    python("-m", "pip", "install", "--quiet", f"{wheel}[nengo]")
    python("-c", USER)
    python("-c", NENGO_USER)
    run_the_main_job(tmp_path / "venv/bin/clnet-run", sources / "examples", tmp_path)


def test_a_git_address_without_nengo(sources, tmp_path):
    # A repository of its own, since the checkout's HEAD may not be what is being tested.
    git = ["git", "--git-dir", tmp_path / "clnet.git", "--work-tree", sources]
    for words in (["init"], ["add", "--all"], ["commit", "--message", "The sources"]):
        author = ["-c", "user.name=test", "-c", "user.email=test@invalid"]
        output(*git, *author, *words, cwd=sources, GIT_CONFIG_GLOBAL="/dev/null")
    python = fresh_python(tmp_path)
    python("-m", "pip", "install", "--quiet", f"git+file://{tmp_path}/clnet.git")
    python("-c", USER)
    run_the_main_job(tmp_path / "venv/bin/clnet-run", sources / "examples", tmp_path)
