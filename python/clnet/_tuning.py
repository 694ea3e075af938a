"""Fitting the planner's constants to a device."""

import ctypes
import os
from collections.abc import Callable
from contextlib import closing

from . import _abi
from ._callbacks import Callbacks
from ._device import Choice, Device, Report
from ._errors import InputError
from ._library import check, decoded, lib


def tune(
    *,
    dry_run: bool = False,
    forget: bool = False,
    platform: Choice = None,
    device: Choice = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Report:
    """Measures a device for about a minute, and stores the constants that beat the defaults.

    The keywords are the flags of `clnet-run tune`, and the result is its `--json` report.
    `on_progress(done, total)` may return False to stop. Then, as after Ctrl-C, nothing is stored,
    and the report has no constants.
    """
    if forget and dry_run:
        raise InputError("forget and dry_run exclude each other; leave one out")
    opened = Device(platform, device)
    with closing(opened.handle):
        handle = opened.handle.shared
        path = None if dry_run else _path(handle)
        if forget:
            check(lib.device_forget_tuning(handle))
        constants = [] if forget else _measure(handle, dry_run, on_progress)
        return {
            "devices": opened.report(_abi.Report())["devices"],
            "tuned": lib.device_is_tuned(handle),
            "file": path,
            "constants": constants,
        }


def _path(device: ctypes.c_void_p) -> str:
    text = ctypes.c_char_p()
    try:
        check(lib.device_tuning_path(device, ctypes.byref(text)))
        return os.fsdecode(text.value or b"")
    finally:
        lib.text_destroy(text)


def _measure(
    device: ctypes.c_void_p, dry_run: bool, on_progress: Callable[[int, int], object] | None
) -> list[Report]:
    callbacks, tuning = Callbacks(), ctypes.c_void_p()
    options = _abi.TuneOptions(dry_run=dry_run, on_progress=callbacks.progress(on_progress))
    try:
        callbacks.run(lib.tune, device, options, ctypes.byref(tuning))
        return [_constant(tuning, index) for index in range(lib.tuning_constant_count(tuning))]
    finally:
        lib.tuning_destroy(tuning)


def _constant(tuning: ctypes.c_void_p, index: int) -> Report:
    constant = _abi.TunedConstant()
    check(lib.tuning_describe_constant(tuning, index, constant))
    facts = _abi.fields(constant)
    facts["default"] = facts.pop("default_value")
    return facts | {"name": decoded(constant.name), "meaning": decoded(constant.meaning)}
