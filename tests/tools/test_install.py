"""An installed clnet links from C and C++, through pkg-config and through CMake."""

import os
import subprocess
from pathlib import Path

import pytest

BUILD = Path(os.environ.get("CLNET_RUN", Path(__file__).parents[2] / "build/clnet-run")).parent
PROGRAM = """
#include <clnet/clnet.h>
#include <stdio.h>
int main(void) { return clnet_simulate(NULL, NULL, 1, NULL, NULL) && puts(clnet_version()) < 0; }
"""
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(clnet REQUIRED)
add_executable(user user.c)
target_link_libraries(user clnet::clnet)
"""


def output(*words, **variables):
    environment = {**os.environ, **variables}
    return subprocess.run(
        words, check=True, stdout=subprocess.PIPE, text=True, env=environment
    ).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    output("cmake", "--install", BUILD, "--prefix", folder)
    (folder / "user.c").write_text(PROGRAM)
    return folder


def assert_prints_the_version(program, prefix):
    libraries = next(prefix.rglob("libclnet.so")).parent
    version = output(program, LD_LIBRARY_PATH=libraries)
    assert output(prefix / "bin/clnet-run", "--version") == f"clnet-run {version}"


@pytest.mark.parametrize(("compiler", "static"), [("gcc", False), ("gcc", True), ("g++", False)])
def test_pkg_config(prefix, tmp_path, compiler, static):
    query = ["pkg-config", "--cflags", "--libs", *["--static"] * static, "clnet"]
    flags = output(*query, PKG_CONFIG_PATH=next(prefix.rglob("clnet.pc")).parent)
    flags = flags.replace("-lclnet", "-l:libclnet.a") if static else flags
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    output(compiler, *strict, prefix / "user.c", "-o", tmp_path / "user", *flags.split())
    assert_prints_the_version(tmp_path / "user", prefix)


def test_cmake(prefix, tmp_path):
    (prefix / "CMakeLists.txt").write_text(PROJECT)
    output("cmake", "-S", prefix, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", tmp_path)
    assert_prints_the_version(tmp_path / "user", prefix)


def test_only_public_names_are_exported(prefix):
    symbols = output("nm", "--dynamic", "--defined-only", "-j", next(prefix.rglob("libclnet.so")))
    assert "clnet_version" in symbols.split()
    assert [name for name in symbols.split() if not name.startswith("clnet_")] == []
