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
from ._inference import Port, Session
from ._library import decoded as _decoded
from ._library import lib as _lib
from ._sweep import sweep
from ._training import train
from ._tuning import tune

__version__ = _decoded(_lib.version())

__all__ = [
    "ClnetWarning",
    "DeviceError",
    "DeviceInfo",
    "Error",
    "InputError",
    "InternalError",
    "OutOfMemoryError",
    "OutputError",
    "Port",
    "RunError",
    "Session",
    "devices",
    "sweep",
    "train",
    "tune",
]
