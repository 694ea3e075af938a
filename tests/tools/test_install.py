"""What `cmake --install` gives works under any prefix, moved or not, with no LD_LIBRARY_PATH."""

import re
import shutil
from pathlib import Path

import pytest
from installing import BUILD, output
from runner import PROGRAM, RAMP, ROOT, report, saved

USER = """
#include <clnet/clnet.h>
#include <stdio.h>
// The library's ONNX reader has this name too.
int onnx__model_proto__descriptor = 1;
int main(void) {
    return clnet_simulate(NULL, NULL, 1, NULL, NULL) != CLNET_ERROR_INPUT ||
           clnet_model_load("absent.onnx", 0, NULL, NULL) != CLNET_ERROR_INPUT ||
           puts(clnet_version()) < 0;
}
"""
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(user {language})
find_package(clnet 999 QUIET)
if(clnet_FOUND)
  message(FATAL_ERROR "any version is taken")
endif()
find_package(clnet 0.1 REQUIRED)
add_executable(user {source})
target_link_libraries(user clnet::clnet)
"""
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def install(*words, **variables):
    # Naming the component leaves install_manifest.txt as the user's own install wrote it.
    output("cmake", "--install", BUILD, "--component", "clnet", *words, **variables)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    install("--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(autouse=True)
def _with_sources_in_a_fresh_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("user.c", "user.cpp"):
        Path(name).write_text(USER)


def one(prefix, name):
    (path,) = prefix.rglob(name)
    return path


def pkg_config(prefix, *words):
    folder = one(prefix, "clnet.pc").parent
    return output("pkg-config", "--cflags", "--libs", *words, "clnet", PKG_CONFIG_PATH=folder)


def assert_runs(program, library):
    assert f"clnet-run {output(program)}" == output(PROGRAM, "--version")
    loaded = re.findall(r"libclnet\.so\.0 => (\S+)", output("ldd", program))
    assert [Path(path).resolve() for path in loaded] == ([library.resolve()] if library else [])


@pytest.mark.parametrize(("compiler", "source"), [("gcc", "user.c"), ("g++", "user.cpp")])
def test_pkg_config(prefix, compiler, source):
    output(compiler, *STRICT, source, "-o", "user", *pkg_config(prefix).split())
    assert_runs("./user", one(prefix, "libclnet.so"))


def test_pkg_config_and_the_static_library(prefix):
    flags = pkg_config(prefix, "--static").replace("-lclnet", "-l:libclnet.a")
    output("gcc", *STRICT, "user.c", "-o", "user", *flags.split())
    assert_runs("./user", None)


def test_pkg_config_has_no_run_path_under_usr(tmp_path):
    install("--prefix", "/usr", DESTDIR=tmp_path / "root")
    assert pkg_config(tmp_path / "root").split()[-1] == "-lclnet"
    assert "rpath" not in pkg_config(tmp_path / "root")


@pytest.mark.parametrize(("language", "source"), [("C", "user.c"), ("CXX", "user.cpp")])
def test_cmake(prefix, language, source):
    Path("CMakeLists.txt").write_text(PROJECT.format(language=language, source=source))
    output("cmake", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}")
    output("cmake", "--build", "build")
    assert_runs("build/user", one(prefix, "libclnet.so"))


@pytest.mark.parametrize(
    ("name", "table"), [("libclnet.so", "--dynamic"), ("libclnet.a", "--extern-only")]
)
def test_the_public_functions_and_no_other_names_are_exported(prefix, name, table):
    headers = "".join(path.read_text() for path in prefix.glob("include/clnet/*.h"))
    declared = re.findall(r"^CLNET_API [\w\s*]*?\b(clnet_\w+)\(", headers, re.MULTILINE)
    exported = output("nm", table, "--defined-only", "--just-symbols", one(prefix, name)).split()
    assert "clnet_version" in declared
    assert sorted(exported) == sorted(declared)


def test_nothing_is_looked_for_in_the_checkout_or_the_working_folder(prefix):
    for path in [prefix / "bin/clnet-run", *prefix.rglob("*.so"), BUILD / "libclnet.so"]:
        for run_path in re.findall(r"R(?:UN)?PATH.*\[(.*)\]", output("readelf", "-d", path)):
            for folder in map(Path, run_path.split(":")):
                assert folder.is_absolute(), path
                assert not folder.is_relative_to(ROOT), path
    for path in [one(prefix, "clnet.pc"), *prefix.rglob("*.cmake")]:
        assert str(ROOT) not in path.read_text()


def test_the_program_runs_and_finds_its_examples_and_manual(prefix):
    program = prefix / "bin/clnet-run"
    assert report("simulate", saved("a.json", RAMP), "--time", 0.1, program=program)["steps"] == 100
    assert "launch" in output(program, "plan", prefix / "share/clnet/examples/pes.json")
    manual = prefix / "share/doc/clnet"
    links = re.findall(r"\]\(([\w./-]+)[#)]", (manual / "README.md").read_text())
    assert "docs/networks.md" in links
    assert [to for to in links if (manual / to).exists() != (ROOT / to).exists()] == []
    assert (manual / "examples/pes.json").exists()


@pytest.mark.skipif(not (BUILD / "clnet-mpi.so").exists(), reason="built without MPI")
def test_the_program_finds_its_mpi_module(prefix):
    launch = ["mpirun", "--allow-run-as-root", "--oversubscribe", "-n", "2"]
    words = [prefix / "bin/clnet-run", "--version"]
    assert output(*launch, *words) == output(*words)  # only the first rank prints


@pytest.mark.skipif(not shutil.which("groff"), reason="needs groff")
def test_the_man_page_has_all_that_help_prints_and_every_variable(prefix):
    page = one(prefix, "clnet-run.1")
    assert output("groff", "-man", "-ww", "-z", page, stderr=True) == ""
    text = output("groff", "-man", "-Tascii", "-P-cbou", "-rLL=300n", page)
    sections = dict(re.findall(r"^   clnet-run ?(\w*) *\n((?:    .*\n|\n)*)", text, re.MULTILINE))
    common = text[text.index("\nOPTIONS") : text.index("\nCOMMANDS")]
    commands = re.findall(r"^  clnet-run ([a-z]*)", output(PROGRAM, "--help"), re.MULTILINE)
    assert set(sections) == set(commands) > {"", "simulate"}
    for command in sections:
        listed = output(PROGRAM, *command.split(), "--help").split("\n\n")[1]
        options = re.split(r"\n  (?=--)", listed)[1:]
        shown = " ".join((common + sections[command]).split())
        assert len(options) > 2
        assert [one for one in options if " ".join(one.split()) not in shown] == []

    sources = [*ROOT.glob("src/*/*.c"), *ROOT.glob("tools/clnet-run/*.c")]
    read = re.findall(r'"(CLNET_[A-Z_]+)"', "".join(map(Path.read_text, sources)))
    assert set(re.findall(r"CLNET_[A-Z_]+", text)) == set(read)
