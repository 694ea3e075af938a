"""Finding and opening OpenCL devices."""

import ctypes
from typing import Any, TypedDict

from . import _abi
from ._handles import Handle, start_opencl
from ._library import check, decoded, encoded, lib, warn, whole

# An index, part of a name, or for a device "gpu" or "cpu". None leaves the choice to the library.
Choice = int | str | None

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


class Device:
    """An open device, which any thread may use. It lasts as long as what was made on it."""

    def __init__(self, platform: Choice = None, device: Choice = None) -> None:
        self.handle = Handle("device", lib.device_destroy)
        wanted = _wanted("platform", platform), _wanted("device", device)
        self.handle.create(lib.device_create, *wanted)
        info = _abi.DeviceInfo()
        check(lib.device_describe(self.handle.shared, info))
        self.info = _described(info)
        self.reason = decoded(info.reason)

    def report(self, totals: _abi.Report) -> Report:
        """The totals of work done here, under the keys of `clnet-run --json`."""
        device = {key: dict(self.info)[key] for key in ("platform", "index", "name", "type")}
        return {"devices": [device], "device_reason": self.reason, **_abi.fields(totals)}
