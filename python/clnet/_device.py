"""Finding and opening OpenCL devices."""

import ctypes
import weakref
from collections.abc import Iterable
from typing import Any, TypedDict

from . import _abi
from ._errors import InputError
from ._handles import Handle, start_opencl
from ._library import check, decoded, encoded, lib, warn, whole

# An index, part of a name, or for a device "gpu" or "cpu". None leaves the choice to the library.
Choice = int | str | None

# For work that devices can share: also their indices, as [0, 1] or "0,1", or "all".
Choices = Choice | Iterable[int]

Report = dict[str, Any]


class DeviceInfo(TypedDict):
    platform: int
    index: int
    name: str
    type: str
    platform_name: str
    driver_version: str
    compute_units: int
    memory_bytes: int


def _described(info: _abi.DeviceInfo) -> DeviceInfo:
    return DeviceInfo(
        platform=info.platform,
        index=info.index,
        name=decoded(info.name),
        type=_abi.DEVICE_TYPES[info.type],
        platform_name=decoded(info.platform_name),
        driver_version=decoded(info.driver_version),
        compute_units=info.compute_units,
        memory_bytes=info.memory_bytes,
    )


def devices() -> list[DeviceInfo]:
    """Every OpenCL device. Its `platform` and `index` are what `platform=` and `device=` take."""
    start_opencl()
    count = ctypes.c_int()
    check(lib.platform_count(ctypes.byref(count)))
    found = []
    for number in range(count.value):
        platform, info = _abi.PlatformInfo(), _abi.DeviceInfo()
        check(lib.platform_describe(number, platform))
        if platform.problem:
            warn(f"platform {number} ({decoded(platform.name)}): {decoded(platform.problem)}")
        for index in range(platform.device_count):
            check(lib.platform_describe_device(number, index, info))
            found.append(_described(info))
    return found


def _wanted(name: str, given: Choice) -> bytes | None:
    if given is None:
        return None
    return encoded(given if isinstance(given, str) else str(whole(name, given, least=0)))


def _several(given: Choices) -> bytes | None:
    if isinstance(given, bytes):
        raise TypeError(f"device must be an index, a text or a list of indices, not {given!r}")
    if isinstance(given, str) or not isinstance(given, Iterable):
        return _wanted("device", given)
    indices = [str(whole("an index in device", index, least=0)) for index in given]
    if not indices:
        raise InputError("the list of devices is empty; name one, or leave the choice with None")
    return encoded(",".join(indices))


class Device:
    """One open device or several, which any thread may use. It lasts as long as what uses it."""

    def __init__(self, platform: Choice = None, device: Choices = None) -> None:
        self.handle = Handle("device", lib.device_destroy)
        self.handle.create(lib.device_create, _wanted("platform", platform), _several(device))
        info = _abi.DeviceInfo()
        check(lib.device_describe(self.handle.shared, info))
        self.info = _described(info)
        self.reason = decoded(info.reason)
        self.tuned = lib.device_is_tuned(self.handle.shared)
        # For the options of one job at a time. The report then says what each device did in it.
        self.usage = ctypes.c_void_p()
        check(lib.usage_create(ctypes.byref(self.usage)))
        weakref.finalize(self, lib.usage_destroy, self.usage).atexit = False

    def report(self, totals: _abi.Report) -> Report:
        """The totals of work done here, under the keys of `clnet-run --json`."""
        usage = self.usage
        first = {key: dict(self.info)[key] for key in ("platform", "index", "name", "type")}
        return {
            "devices": [_used(usage, index) for index in range(lib.usage_count(usage))] or [first],
            "device_reason": self.reason,
            "tuned": self.tuned,
            "advice": decoded(lib.usage_advice(usage)) or None,
            **_abi.fields(totals),
        }


def _used(usage: ctypes.c_void_p, index: int) -> Report:
    used = _abi.DeviceUsage()
    check(lib.usage_describe(usage, index, used))
    return _abi.fields(used) | {"name": decoded(used.name), "type": _abi.DEVICE_TYPES[used.type]}
