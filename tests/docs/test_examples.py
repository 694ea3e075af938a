"""Each page's blocks run as written, on an installed clnet. This needs the peers' Python."""

import os
import subprocess

import pytest
from manual import PAGES, Block, blocks_of, name_of
from runner import PROGRAM
from runners import Reader


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    install = ["cmake", "--install", PROGRAM.parent, "--component", "clnet", "--prefix", folder]
    subprocess.run(install, check=True)
    return folder


@pytest.fixture
def reader(readers_folder, prefix, monkeypatch):
    monkeypatch.setenv("PATH", str(prefix / "bin"), prepend=os.pathsep)
    monkeypatch.setenv("PKG_CONFIG_PATH", str(next(prefix.rglob("pkgconfig"))))
    monkeypatch.setenv("CMAKE_PREFIX_PATH", str(prefix))
    # CI may be root, on one core.
    for name in ("ALLOW_RUN_AS_ROOT", "ALLOW_RUN_AS_ROOT_CONFIRM", "MCA_rmaps_base_oversubscribe"):
        monkeypatch.setenv(f"OMPI_{name}", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p no:nengo")  # as in pyproject.toml
    return Reader()


def has_examples(page):
    return any(not block.reason and block.language != "text" for block in blocks_of(page))


@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=name_of)
def test_the_blocks_run_in_order(page, reader):
    for block in blocks_of(page):
        reader.follow(block)


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("sh", "clnet-run plan none.json | cat\ntrue", "none.json"),
        ("python", "assert 1 > 2, 'planted'", "planted"),
        ("c", 'clnet_session_restore(other, "none.ckpt");', "none.ckpt"),
        ("c", "int main(void) { return 7; }", "exits with 7"),
        ("json", '{"version": 1, "populations": [{"name": "a", "neuorns": 1}]}', "neuorns"),
        ("equations", "output = voltge", "voltge"),
    ],
)
def test_a_wrong_example_fails(reader, language, text, words):
    with pytest.raises(AssertionError, match=words):
        reader.follow(Block("page.md:1", language, text, None, None))
