"""Inference, training and spiking simulation on any OpenCL device."""

from ._device import DeviceInfo, devices
from ._errors import (
    ClnetWarning,
    DeviceError,
    Error,
    InputError,
    InternalError,
    OutOfMemoryError,
    OutputError,
    RunError,
)
from ._library import decoded, lib

__version__ = decoded(lib.version())

__all__ = [
    "ClnetWarning",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "InputError",
    "InternalError",
    "OutOfMemoryError",
    "OutputError",
    "RunError",
    "devices",
]
