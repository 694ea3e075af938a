"""Python code that C calls, from which ctypes would print an exception and go on."""

import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, TypeVar

import numpy as np

from . import _abi
from ._library import check, report_warnings

_Result = TypeVar("_Result")


def says_stop(result: object) -> bool:
    """Only False does, Python's or NumPy's, so a callback that returns nothing goes on."""
    return result is False or result is np.False_


class Callbacks:
    """Holds back what callbacks and Ctrl-C raise until the C function has returned.

    The first Ctrl-C only asks the run to stop, so that its results so far are whole. A second is
    raised inside a callback, in case that is what hangs.
    """

    def __init__(self) -> None:
        self._error: BaseException | None = None
        self._inside = False
        self._interruptible = False
        self._previous: Any = None

    @property
    def stopping(self) -> bool:
        return self._error is not None

    def guard(self, function: Callable[..., _Result], failed: _Result) -> Callable[..., _Result]:
        """Drops the context argument, and returns `failed` in place of an exception."""

        def guarded(_context: object, *arguments: object) -> _Result:
            try:
                self._inside = True
                return function(*arguments)
            except BaseException as error:
                if self._error is None:
                    self._error = error
                return failed
            finally:
                self._inside = False

        return guarded

    def progress(self, on_progress: Callable[[int, int], object] | None) -> Any:
        """A clnet_progress_callback, which stops the run if `on_progress` returns False."""

        def go_on(done: int, total: int) -> bool:
            if self.stopping or (on_progress and says_stop(on_progress(done, total))):
                return False
            return not self.stopping

        return _abi.ProgressCallback(self.guard(go_on, False))

    def start(self, on_start: Callable[[], object]) -> Any:
        """The run's `on_start`. It may be long, so the first Ctrl-C is raised inside it."""

        def work() -> None:
            try:
                self._interruptible = True
                if not self.stopping:
                    on_start()
            finally:
                self._interruptible = False

        return _abi.StartCallback(self.guard(work, None))

    def _on_interrupt(self, number: int, frame: FrameType | None) -> None:
        try:
            self._previous(number, frame)
        except BaseException as error:
            if self._error is None and not self._interruptible:
                self._error = error
            elif self._inside:
                raise

    def run(self, function: Callable[..., int], *arguments: object) -> bool:
        """Calls the C function, and raises what was held back. False if it was asked to stop."""
        self._previous = signal.getsignal(signal.SIGINT)
        catches = callable(self._previous) and threading.current_thread() is threading.main_thread()
        try:
            if catches:
                signal.signal(signal.SIGINT, self._on_interrupt)
            status = function(*arguments)
        finally:
            if catches:
                signal.signal(signal.SIGINT, self._previous)
        if self._error is not None:
            report_warnings()
            try:
                raise self._error
            finally:
                self._error = None  # its traceback leads back here
        check(_abi.OK if status == _abi.INTERRUPTED else status)
        return status == _abi.OK
