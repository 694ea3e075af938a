"""The keywords that jobs share.

The library reads 0 as the default, so a 0 that means something else is refused.
"""

import ctypes
import math
import os
from collections.abc import Callable
from numbers import Real

from . import _abi
from ._errors import InputError
from ._library import FilePath, check, choice, encoded, lib, whole


def count(name: str, number: int | None) -> int:
    return 0 if number is None else whole(name, number, least=1)


def _real(name: str, number: float) -> float:
    if not isinstance(number, Real):
        raise TypeError(f"{name} must be a number, not {number!r}")
    return float(number)


def positive(name: str, number: float | None) -> float:
    if number is not None and not 0 < _real(name, number) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {number}")
    return float(number or 0)


def fraction(name: str, number: float | None) -> float:
    if number is not None and not 0 <= _real(name, number) < 1:
        raise InputError(f"{name} must be from 0 to below 1, not {number}")
    return float(number or 0)


def named(from_name: Callable[..., int], name: str | None) -> int:
    value = _abi.enum()
    if name is not None:
        check(from_name(encoded(name), ctypes.byref(value)))
    return value.value


def path_of(path: FilePath | None) -> bytes | None:
    return None if path is None else encoded(path)


def check_outputs(inputs: dict[str, FilePath | None], outputs: dict[str, FilePath | None]) -> None:
    taken = dict(inputs)
    for name, path in outputs.items():
        if path is None:
            continue
        check(lib.file_check_writable(encoded(path)))
        for other, other_path in taken.items():
            if lib.file_is_same(encoded(path), path_of(other_path)):
                raise InputError(f"{os.fspath(path)}: {name} and {other} name the same file")
        taken[name] = path


def schedule_of(schedule: str, no_batch: bool) -> int:
    if no_batch and schedule != "auto":
        raise InputError("no_batch is a schedule of its own; leave out it or schedule")
    return choice("schedule", "no-batch" if no_batch else schedule, _abi.SCHEDULES)
