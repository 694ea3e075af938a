"""clnet-run doctor, and the check at a driver's first use.

What needs a /proc, /sys or /dev of its own is in host/test_doctor.c.
"""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from runner import PATIENCE, PROGRAM, refusal, report, run

FAKE, NEEDY = (PROGRAM.parent / f"tests/lib{name}-driver.so" for name in ("fake", "needy"))
FIGURES = [
    "launch_seconds",
    "round_trip_seconds",
    "memory_bytes_per_second",
    "upload_bytes_per_second",
    "gflops",
]
CHECKED = {"CLNET_DRIVER_CHECK": None, "CLNET_CACHE": None, "CLNET_CACHE_DIR": "cache"}

# A driver's faults, each in one of the known answers.
SHORT_LOOPS = "#define while(more) for (int left = 65535; left-- && (more);)\n"
FAULTS = {
    "loops of over 65,535 turns": SHORT_LOOPS,
    "integer arithmetic": "#undef mul_hi\n#define mul_hi(a, b) ((a) * (b))\n",
    "floating-point arithmetic": "#undef exp\n#define exp(x) (1.0001f * exp2(M_LOG2E_F * (x)))\n",
    "local memory": "#undef barrier\n#define barrier(fences)\n",
}

without_nvidia = pytest.mark.skipif(
    Path("/proc/driver/nvidia").exists() or shutil.which("nvidia-smi") is not None,
    reason="this machine's own NVIDIA driver would be diagnosed too",
)


@pytest.fixture(autouse=True)
def _nothing_named(monkeypatch):
    for name in ("CLNET_PLATFORM", "CLNET_DEVICE", "CLNET_TARGET", "CUDA_VISIBLE_DEVICES"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def wrong_driver(monkeypatch):
    """Calling it makes the runs that follow use the copy of clnet-run with a faulty driver."""
    program = PROGRAM.parent / "tests/clnet-run-faulty"
    return lambda: monkeypatch.setattr("runner.PROGRAM", program)


def vendors(pocl=False, **libraries):
    """Registers only these libraries, each in an .icd file named after its keyword."""
    folder = Path("vendors").absolute()
    folder.mkdir()
    for name, library in libraries.items():
        (folder / f"{name}.icd").write_text(f"{library}\n")
    if pocl:
        named = Path(os.environ.get("OCL_ICD_VENDORS", "/etc/OpenCL/vendors"), "pocl.icd")
        (folder / "pocl.icd").write_text(named.read_text() if named.exists() else "libpocl.so.2\n")
    return {"OCL_ICD_VENDORS": folder}


def problem(kind, *words, status=3, **settings):
    """The message and fix of the one problem of this kind."""
    found = report("doctor", *words, status=status, **settings)
    assert found["usable"] == (status == 0)
    (one,) = [one for one in found["problems"] if one["kind"] == kind]
    return f"{one['message']}\n{one['fix']}"


@without_nvidia
def test_a_sound_machine_takes_four_lines_whatever_is_harmless():
    done = run("doctor", CUDA_VISIBLE_DEVICES="-1", **vendors(pocl=True, empty=FAKE))
    verdict, _, device, figures = done.stdout.splitlines()
    assert verdict.startswith("Ready: runs use ")
    assert verdict.endswith("as no GPU was found).")
    assert device.endswith("computes correctly")
    assert all(unit in figures for unit in ("us a launch", "GB/s", "GFLOP/s"))
    assert done.stderr == ""


@without_nvidia
def test_problems_that_leave_the_device_usable():
    Path("file").write_text("a file, since root may write to any folder")
    settings = vendors(pocl=True, busy=FAKE, gone="libgone.so") | {"CLNET_TEST_DRIVER": "-33"}
    settings |= CHECKED | {"CLNET_CACHE_DIR": "file/cache", "CLNET_TARGET": "gpu"}
    found = report("doctor", "--device=cpu", **settings)
    assert found["verdict"].startswith("Usable, with 4 problems: runs use ")
    kinds = [one["kind"] for one in found["problems"]]
    assert kinds == ["busy_device", "missing_library", "unwritable_cache", "forced_shape"]
    assert "CLNET_CACHE_DIR" in found["problems"][2]["fix"]
    devices = {device["type"]: device for device in found["devices"]}
    assert [devices[kind]["chosen"] for kind in ("cpu", "gpu")] == [True, False]
    assert [devices[kind]["usable"] for kind in ("cpu", "gpu")] == [True, False]
    assert all(devices["cpu"][figure] > 0 for figure in FIGURES)
    assert all(devices["gpu"][figure] is None for figure in FIGURES)


def test_every_device_of_a_team_is_chosen():
    found = report("doctor", "--device=all", POCL_DEVICES="pthread pthread", **vendors(pocl=True))
    assert "runs use 2 devices" in found["verdict"]
    assert [device["chosen"] for device in found["devices"]] == [True, True]


def test_no_driver(tmp_path):
    lines = run("doctor", status=3, **vendors()).stdout.splitlines()
    assert lines[0] == "Not usable: there is no OpenCL device."
    assert lines[2].startswith("problem   no OpenCL driver is registered in OCL_ICD_VENDORS=")
    assert lines[3].startswith("fix       unset OCL_ICD_VENDORS, or install")
    moved = {"OCL_ICD_VENDORS": None, "OPENCL_VENDOR_PATH": tmp_path / "vendors"}
    assert f"{tmp_path}/vendors\ninstall" in problem("no_driver", **moved)
    for misspelt in (tmp_path / "vendor", "/etc/ld.so.conf.d/vendor/"):
        assert f"={misspelt}\nunset" in problem("no_driver", OCL_ICD_VENDORS=misspelt)


def test_a_missing_library():
    folder = vendors(gone="libgone.so")["OCL_ICD_VENDORS"]
    for named in (folder, folder / "gone.icd", "gone.icd", "libgone.so"):
        text = problem("missing_library", OCL_ICD_VENDORS=named, OPENCL_VENDOR_PATH=folder)
        assert "names libgone.so, which is not installed" in text


@pytest.mark.parametrize(
    ("library", "cause"),
    [
        (NEEDY, "will not load: libfake-driver.so"),
        (__file__, "invalid ELF header"),
        ("libm.so.6", "not an OpenCL driver"),
        ("", "is empty"),
        (f"{FAKE}\r", "Windows line ending"),
    ],
)
def test_a_library_that_will_not_load(library, cause):
    text = problem("broken_library", **vendors(bad=library))
    assert "vendors/bad.icd" in text
    assert cause in text


def test_a_driver_that_needs_a_newer_system_library(tmp_path):
    Path("libnew.so").write_bytes(FAKE.read_bytes().replace(b"GLIBC_2.", b"GLIBC_9."))
    text = problem("broken_library", **vendors(new=tmp_path / "libnew.so"))
    assert "version `GLIBC_9." in text
    assert "LD_PRELOAD" in text


def test_an_icd_file_that_cannot_be_read():
    settings = vendors()
    Path("vendors/link.icd").symlink_to("nowhere")
    assert "link.icd cannot be read: No such file" in problem("broken_library", **settings)


@without_nvidia
def test_nvidias_library_with_no_icd_file_and_then_with_its_cards_hidden(tmp_path):
    shutil.copy(FAKE, "libnvidia-opencl.so.1")
    settings = {"LD_LIBRARY_PATH": tmp_path, "CLNET_TEST_DRIVER": "no_platform"}
    fix = "OCL_ICD_VENDORS=libnvidia-opencl.so.1"
    assert fix in problem("unregistered_driver", **settings, **vendors())
    settings |= dict([fix.split("=")])
    assert "finds no card" in problem("no_devices", **settings)
    assert '"-1" hides every' in problem("hidden_devices", CUDA_VISIBLE_DEVICES="-1", **settings)


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        ("no_devices", "no_devices", "platform 0, Fake, has no devices"),
        ("no_platform", "no_devices", "libfake-driver.so, which finds no devices"),
        ("failing_platform", "device_failure", "counting devices: CL_OUT_OF_RESOURCES"),
        ("-33", "busy_device", "exclusive mode"),
        ("-2", "busy_device", "exclusive mode"),
        ("999", "device_failure", "code 999"),
    ],
)
def test_a_driver_that_loads_and_is_of_no_use(fault, kind, words):
    assert words in problem(kind, CLNET_TEST_DRIVER=fault, **vendors(fake=FAKE))


def test_a_cache_folder_that_pocl_cannot_write(tmp_path):
    Path("file").write_text("")
    nowhere = {"POCL_CACHE_DIR": tmp_path / "file/pocl", "TMPDIR": tmp_path / "file"}
    assert "set POCL_CACHE_DIR" in problem("unwritable_cache", **nowhere, **vendors(pocl=True))


def test_a_named_device_that_is_missing():
    settings = {"CLNET_TEST_DRIVER": "-33", **vendors(fake=FAKE)}
    text = run("doctor", "--device=7", status=3, **settings).stdout
    assert text.startswith('Not usable: there is no device "7".\n')
    assert "clnet-run doctor" in refusal("--device=7", status=3, **settings)
    assert "name one that is listed" in problem("missing_device", "--device=7", **settings)
    assert "starts from 0" in refusal("doctor", "--device=-1", **settings)


@pytest.mark.parametrize("topic", FAULTS)
def test_each_known_answer_catches_its_own_fault(topic, wrong_driver):
    wrong_driver()
    text = problem("wrong_results", CLNET_TEST_FAULT=FAULTS[topic], **vendors(pocl=True))
    assert f"gives wrong results in {topic}\n" in text


@pytest.mark.parametrize("cache", [{}, {"CLNET_CACHE": "off"}, {"CLNET_CACHE_DIR": "ramp.json/a"}])
def test_a_driver_that_computes_wrongly_is_refused(ramp, wrong_driver, cache):
    wrong_driver()
    settings = CHECKED | cache | {"CLNET_TEST_FAULT": SHORT_LOOPS}
    for _ in range(2):
        assert "wrong results in loops of over 65,535" in refusal(*ramp, status=3, **settings)
    run("devices", **settings)
    run("plan", "ramp.json", **settings)


def test_a_pass_is_kept_until_the_doctor_finds_otherwise(ramp, wrong_driver):
    pocl = vendors(pocl=True)
    checked, unchecked = report(*ramp, **CHECKED, **pocl), report(*ramp, **CHECKED, **pocl)
    for total in ("launches", "bytes_to_device", "bytes_from_device", "device_bytes"):
        assert checked[total] == unchecked[total]
    wrong_driver()
    settings = CHECKED | pocl | {"CLNET_TEST_FAULT": SHORT_LOOPS}
    run(*ramp, **settings)
    run("doctor", status=3, **settings)
    assert "wrong results" in refusal(*ramp, status=3, **settings)
    run(*ramp, **settings | {"CLNET_DRIVER_CHECK": "off"})


@pytest.mark.skipif(not shutil.which("oclgrind"), reason="Oclgrind is not installed")
def test_the_doctors_kernels_under_oclgrind(monkeypatch):
    monkeypatch.setenv("ASAN_OPTIONS", "verify_asan_link_order=0:detect_leaks=0", prepend=":")
    checks = ["--data-races", "--check-api", "--build-options", "-cl-opt-disable", "--log", "log"]
    command = ["oclgrind", *checks, PROGRAM, "doctor", "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, check=True, timeout=PATIENCE)
    (device,) = json.loads(done.stdout)["devices"]
    assert "Oclgrind" in device["name"]
    assert all(device[figure] > 0 for figure in FIGURES)
    assert Path("log").read_text() == ""
