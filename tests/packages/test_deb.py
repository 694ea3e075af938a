"""cpack's Debian package, unpacked in a temporary folder. Nothing is installed on the system."""

import os
import re
import shutil
from pathlib import Path

import pytest
from installing import BUILD, output
from main_job import run_the_main_job
from runner import PROGRAM

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="needs Debian's tools")


@pytest.fixture(scope="module")
def package(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deb")
    umask = os.umask(0o077)
    try:
        output("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    finally:
        os.umask(umask)
    (path,) = folder.glob("clnet_*.deb")
    return path


@pytest.fixture(scope="module")
def root(package):
    output("dpkg-deb", "--raw-extract", package, package.parent / "root")
    return package.parent / "root"


def test_it_runs_the_main_job(root, tmp_path):
    run_the_main_job(root / "usr/bin/clnet-run", root / "usr/share/clnet/examples", tmp_path)


def test_an_example_links_to_it(root, tmp_path):
    (description,) = root.rglob("clnet.pc")
    where = {"PKG_CONFIG_PATH": description.parent, "PKG_CONFIG_SYSROOT_DIR": root}
    flags = output("pkg-config", "--cflags", "--libs", "clnet", **where).split()
    assert f"-L{description.parents[1]}" in flags
    output("cc", root / "usr/share/clnet/examples/graph.c", "-o", tmp_path / "graph", *flags, "-lm")
    # Once it is installed, the loader searches this folder by itself.
    assert output(tmp_path / "graph", LD_LIBRARY_PATH=description.parents[1])


def test_it_depends_on_a_driver_and_on_each_library_that_it_loads(package, root):
    depends = set(re.findall(r"[a-z][\w.+-]+", output("dpkg-deb", "--field", package, "Depends")))
    assert "opencl-icd" in depends
    for binary in [root / "usr/bin/clnet-run", *root.rglob("*.so")]:
        needed = re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", binary))
        assert "libc.so.6" in needed or binary.name == "clnet-mpi.so"
        for library in needed:
            owners = re.findall(r"^[^:]+", output("dpkg-query", "--search", f"*/{library}"), re.M)
            assert depends & {library, *owners}, f"{binary.name} needs {library}"


def test_apt_would_install_it(package):
    plan = output("apt-get", "install", "--simulate", "--reinstall", "--allow-downgrades", package)
    assert re.search(r"^Inst clnet ", plan, re.MULTILINE)


def test_it_is_laid_out_as_debian_asks(package, root):
    version = output("dpkg-deb", "--field", package, "Version")
    assert f"clnet-run {version}" == output(PROGRAM, "--version")
    assert (root / "DEBIAN/triggers").read_text() == "activate-noawait ldconfig\n"
    assert "MIT License" in (root / "usr/share/doc/clnet/copyright").read_text()
    assert (root / "usr/share/man/man1/clnet-run.1.gz").exists()
    for line in output("dpkg-deb", "--contents", package).splitlines():
        mode, owner, _, _, _, name, *_ = line.split()
        assert mode in ("drwxr-xr-x", "-rwxr-xr-x", "-rw-r--r--", "lrwxrwxrwx"), line
        assert (owner, Path(name).parts[0]) == ("root/root", "usr"), line
