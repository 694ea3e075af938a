"""Who may use a C handle and when: threads, forks, closing and the end of the process."""

import ctypes
import os
import threading
import weakref
from collections.abc import Callable
from typing import Any, Self, TypeVar

from ._errors import DeviceError, InputError
from ._library import check

_Result = TypeVar("_Result")

_opencl_started = False
_forked = False


def _after_fork() -> None:
    global _forked
    _forked = _opencl_started


os.register_at_fork(after_in_child=_after_fork)


def start_opencl() -> None:
    """A driver's threads do not survive a fork, so a child that waited for them would hang."""
    global _opencl_started
    if _forked:
        raise DeviceError(
            "OpenCL cannot be used in a process that was forked after its parent used it. "
            'Start processes with multiprocessing.get_context("spawn"), or fork first.'
        )
    _opencl_started = True


class Handle:
    """A C object that one thread uses at a time."""

    def __init__(self, what: str, destroy: Callable[[Any], None], *needs: object) -> None:
        """`needs` are kept alive until this is destroyed."""
        self._what = what
        self._pointer = ctypes.c_void_p()
        self._lock = threading.RLock()
        self._busy = False
        self._destroy = weakref.finalize(self, _destroy, destroy, self._pointer, needs)
        # At exit a daemon thread may still be using it, and the system frees it anyway.
        self._destroy.atexit = False

    def create(self, function: Callable[..., int], *arguments: object) -> Self:
        """Calls a C function whose last argument gets the new handle."""
        start_opencl()
        with self._lock:
            check(function(*arguments, ctypes.byref(self._pointer)))
        return self

    def use(self, function: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls a C function whose first argument is the handle."""
        if _forked:
            start_opencl()
        # All in one frame, so that a Ctrl-C cannot leave the handle locked or busy.
        with self._lock:
            if self._busy or not self._pointer:
                raise self._unusable()
            try:
                self._busy = True
                return function(self._pointer, *arguments)
            finally:
                self._busy = False

    @property
    def shared(self) -> ctypes.c_void_p:
        """The pointer, for a handle that no other thread can close while it is in use."""
        start_opencl()
        return self._pointer

    def _unusable(self) -> InputError:
        state = "running, and cannot be used from its own callback" if self._pointer else "closed"
        return InputError(f"the {self._what} is {state}")

    @property
    def closed(self) -> bool:
        return not self._pointer

    def close(self) -> None:
        if _forked:
            return
        with self._lock:
            if self._busy:
                raise self._unusable()
            # Calling the finalizer itself does nothing once the interpreter has begun to exit.
            if detached := self._destroy.detach():
                _destroy(*detached[2])


def _destroy(destroy: Callable[[Any], None], pointer: ctypes.c_void_p, _needs: object) -> None:
    address, pointer.value = pointer.value, None
    if not _forked:
        destroy(address)
