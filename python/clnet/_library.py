"""Loads libclnet, and turns its statuses and warnings into Python's."""

import ctypes
import operator
import os
import sys
import warnings
from collections.abc import Iterable
from pathlib import Path
from types import SimpleNamespace
from typing import NoReturn

from . import _abi, _errors

FilePath = str | os.PathLike[str]

_PACKAGE = Path(__file__).parent
_ERRORS: dict[str, type[_errors.Error]] = {
    "input": _errors.InputError,
    "device": _errors.DeviceError,
    "run": _errors.RunError,
    "io": _errors.OutputError,
    "memory": _errors.OutOfMemoryError,
}


def _installed_library() -> Path:
    # An editable install has two folders: the sources, and what was built.
    paths = [Path(folder, "libclnet.so") for folder in sys.modules["clnet"].__path__]
    return next(filter(Path.exists, paths), paths[0])


def _load() -> SimpleNamespace:
    path = os.environ.get("CLNET_LIBRARY") or str(_installed_library())
    functions = SimpleNamespace()
    try:
        for library, signatures in (
            (ctypes.PyDLL(path), _abi.QUICK_FUNCTIONS),
            (ctypes.CDLL(path), _abi.FUNCTIONS),
        ):
            for name, (result, *arguments) in signatures.items():
                function = library[f"clnet_{name}"]
                function.restype, function.argtypes = result, arguments
                setattr(functions, name, function)
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"cannot load libclnet: {error}. Install clnet with `pip install .`, or set "
            "CLNET_LIBRARY to the libclnet.so of an up-to-date build."
        ) from error
    return functions


# The C functions, without "clnet_".
lib = _load()

# The handler is list.insert, with the context as the index 0. It runs no Python code, in which a
# Ctrl-C would be raised and lost.
_unreported: list[bytes] = []
_handler = ctypes.CFUNCTYPE(None, ctypes.c_ssize_t, _abi.text)(_unreported.insert)
lib.set_warning_handler(_handler, None)


def warn(message: str) -> None:
    """Warns at the line that called the package."""
    level, frame = 1, sys._getframe()
    while frame.f_back and Path(frame.f_code.co_filename).is_relative_to(_PACKAGE):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, _errors.ClnetWarning, stacklevel=level)


def report_warnings() -> None:
    while True:
        try:
            message = _unreported.pop()
        except IndexError:
            return
        warn(decoded(message))


def fail(status: int) -> NoReturn:
    """Raises this thread's latest failure."""
    error = _ERRORS.get(_abi.STATUSES[status], _errors.InternalError)(decoded(lib.last_error()))
    report_warnings()
    raise error


def check(status: int) -> None:
    if status != _abi.OK:
        fail(status)
    if _unreported:
        report_warnings()


def decoded(text: bytes) -> str:
    return text.decode(errors="replace")


def encoded(text: FilePath) -> bytes:
    """A name or path for C, which would cut it short at a NUL."""
    result = os.fsencode(text)
    if 0 in result:
        raise _errors.InputError(f"{text!r} has a NUL character")
    return result


def whole(name: str, number: int, least: int = -(2**63), most: int = 2**63 - 1) -> int:
    """Checks an integer for C, since ctypes would wrap it in silence."""
    try:
        number = operator.index(number)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {number!r}") from None
    if not least <= number <= most:
        raise _errors.InputError(f"{name} must be from {least} to {most}, not {number}")
    return number


def texts(items: Iterable[str]) -> ctypes.Array[ctypes.c_char_p]:
    listed = list(map(encoded, items))
    return (_abi.text * len(listed))(*listed)


def seed_of(seed: int) -> int:
    return whole("seed", seed, 0, 2**64 - 1)


def choice(name: str, given: str, choices: tuple[str, ...]) -> int:
    """The value of an enum's name."""
    if given not in choices:
        raise _errors.InputError(f"{name} must be one of {', '.join(choices)}, not {given!r}")
    return choices.index(given)
