"""Signals, threads, forks, warnings and exits."""

import ctypes
import os
import signal
import threading
from pathlib import Path

import numpy as np
import pytest
from samples import PATIENCE, WEIGHT, counter, run_python, weights_of

import clnet
from clnet._device import Device
from clnet._graph_session import GraphSession

SESSION = """
import clnet, numpy as np
session = clnet.Session("dense.onnx")
inputs = {"x": np.zeros((3, 4))}
session.run(inputs)
"""


def interrupt_once(started):
    def wait_and_interrupt():
        if started.wait(PATIENCE):
            os.kill(os.getpid(), signal.SIGINT)

    threading.Thread(target=wait_and_interrupt, daemon=True).start()


@pytest.fixture(autouse=True)
def _interruptible():
    """A job in the background starts with Ctrl-C ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


def test_ctrl_c_ends_training_and_saves_it(dense, blobs):
    started = threading.Event()
    interrupt_once(started)
    options = {"batch": 128, "epochs": 2**31 - 1, "out": "out.onnx"}
    with pytest.raises(KeyboardInterrupt):
        clnet.train(dense, *blobs, **options, on_epoch=lambda *epoch: started.set())
    assert not np.array_equal(weights_of("out.onnx")["weight"], WEIGHT)


def test_ctrl_c_loses_no_samples():
    session, counts, started = GraphSession(Device(), counter()), {}, threading.Event()

    def count(name, first, array):
        started.set()
        counts[name] = counts.get(name, 0) + len(array)

    interrupt_once(started)
    with pytest.raises(KeyboardInterrupt):
        session.run(10**15, count)
    assert counts == {"total": session.steps, "step": session.steps // 2}


def test_a_second_ctrl_c_ends_a_callback_that_hangs():
    reached = []

    def hang(done, total):
        for number in range(3):
            reached.append(number)
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        GraphSession(Device(), counter()).run(1, on_progress=hang)
    assert reached == [0, 1]


def test_the_drivers_threads_and_so_its_linker_are_spared_ctrl_c(dense):
    source = """
import clnet, os, pathlib, re, signal
def blocks(thread):
    status = pathlib.Path("/proc/self/task", thread, "status").read_text()
    return bool(int(re.search(r"SigBlk:\\s*(\\w+)", status)[1], 16) >> signal.SIGINT - 1 & 1)
before = set(os.listdir("/proc/self/task"))
"""
    source += (
        SESSION
        + """
started = set(os.listdir("/proc/self/task")) - before
print(set(map(blocks, started)), blocks(str(os.getpid())))
"""
    )
    assert run_python(source).stdout == "{True} False\n"


def test_the_gil_is_released_in_runs():
    for name in ("session_create", "session_run_routine", "session_call", "inference_run", "train"):
        assert not getattr(clnet._library.lib, name)._flags_ & ctypes._FUNCFLAG_PYTHONAPI


def test_use_after_a_fork_raises(dense):
    done = run_python(
        SESSION
        + """
import os, sys
if os.fork() == 0:
    for use in (clnet.devices, lambda: session.run(inputs), lambda: clnet.Session("dense.onnx")):
        try:
            use()
        except clnet.DeviceError as error:
            print("spawn" in str(error))
    session.close()
    del session
    sys.exit(7)
print(os.waitstatus_to_exitcode(os.wait()[1]), session.run(inputs)["y"].shape)
"""
    )
    assert done.stdout == "True\nTrue\nTrue\n7 (3, 2)\n"


def test_a_fork_before_the_first_use_is_fine(dense):
    source = "import clnet, os\nif os.fork():\n    os._exit(os.wait()[1] != 0)\n"
    assert run_python(source + SESSION + "print('ran')").stdout == "ran\n"


def test_an_exit_with_sessions_open_and_running(dense):
    source = """
import threading
session.cycle = session
ran = threading.Event()
def run_forever():
    while True:
        session.run(inputs)
        ran.set()
threading.Thread(target=run_forever, daemon=True).start()
ran.wait()
"""
    assert run_python(SESSION + source).stderr == ""


def test_a_warning_names_the_callers_line(dense):
    Path("file").touch()
    done = run_python(SESSION, CLNET_CACHE="", CLNET_CACHE_DIR="file/cache")
    assert done.stderr.startswith("<string>:5: ClnetWarning: ")
    assert "cache cannot be written" in done.stderr


def test_a_missing_library_is_an_import_error():
    message = run_python("import clnet", status=1, CLNET_LIBRARY="/absent.so").stderr
    assert "ImportError: cannot load libclnet: /absent.so" in message


def test_nengo_is_optional():
    assert run_python("import clnet, sys; print('nengo' in sys.modules)").stdout == "False\n"
