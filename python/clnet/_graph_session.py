"""A graph compiled for a device: the sessions of include/clnet/session.h."""

import ctypes
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from . import _abi
from ._arrays import Array, copied
from ._callbacks import Callbacks
from ._device import Device, Report
from ._errors import InputError
from ._graph import Graph, Layout
from ._handles import Handle
from ._library import FilePath, check, choice, decoded, encoded, fail, lib, seed_of, whole

Schedule = Literal["auto", "resident", "wide", "no-batch", "sliced"]


def session_options(seed: int, schedule: Schedule) -> _abi.SessionOptions:
    return _abi.SessionOptions(
        seed=seed_of(seed), schedule=choice("schedule", schedule, _abi.SCHEDULES)
    )


def plan(device: Device, graph: Graph, format: str = "summary", schedule: Schedule = "auto") -> str:
    """The launches and memory, or the "source" or "dot", without compiling."""
    text = ctypes.c_char_p()
    wanted = session_options(0, schedule), choice("format", format, _abi.PLAN_FORMATS)
    try:
        check(lib.graph_plan(device.handle.shared, graph.pointer, *wanted, ctypes.byref(text)))
        return decoded(text.value or b"")
    finally:
        lib.text_destroy(text)


def _named(layouts: dict[str, Layout], name: str, what: str) -> Layout:
    if name not in layouts:
        raise InputError(f'no {what} "{name}"')
    return layouts[name]


class GraphSession:
    """Threads may share one, and then take turns. Arrays that it gives have a replica axis."""

    def __init__(
        self, device: Device, graph: Graph, seed: int = 0, schedule: Schedule = "auto"
    ) -> None:
        self.device = device
        self.replicas = graph.replicas
        self.inputs = dict(graph.inputs)
        self.probes = [dict(probes) for probes in graph.probes]
        self._arrays = graph.inputs | graph.states
        self.handle = Handle("session", lib.session_destroy, device)
        options = session_options(seed, schedule)
        options.resettable = True
        self.handle.create(lib.session_create, device.handle.shared, graph.pointer, options)

    def probes_of(self, routine: int) -> dict[str, Layout]:
        return self.probes[whole("the routine", routine, 0, len(self.probes) - 1)]

    def run(
        self,
        steps: int,
        on_samples: Callable[[str, int, Array], object] | None = None,
        on_progress: Callable[[int, int], object] | None = None,
        routine: int = _abi.MAIN_ROUTINE,
        on_start: Callable[[], object] | None = None,
    ) -> bool:
        """Runs more steps. Returns False if `on_progress(done, total)` did, which stops early.

        `on_samples(probe's name, samples before these, array)` may keep the array, which is
        [sample, replica, ...]. Ctrl-C and an exception in `on_progress` are raised once every step
        that ran has had its samples delivered. An exception in `on_samples` drops the rest.
        `on_start()` runs while the device takes the first steps.
        """
        probes = list(self.probes_of(routine).items())
        callbacks = Callbacks()
        options = _abi.RunOptions(on_progress=callbacks.progress(on_progress))
        if on_start:
            options.on_start = callbacks.start(on_start)
        if on_samples:

            def deliver(pointer: Any) -> int:
                samples = pointer[0]
                name, (shape, dtype) = probes[samples.probe]
                array = copied(samples.data, dtype, (samples.count, self.replicas, *shape))
                on_samples(name, samples.first, array)
                return _abi.OK

            options.on_samples = _abi.SamplesCallback(callbacks.guard(deliver, _abi.INTERRUPTED))
        steps = whole("steps", steps, least=0)
        return callbacks.run(self.handle.use, lib.session_run_routine, routine, steps, options)

    def write(self, name: str, data: ArrayLike) -> None:
        """Sets an input or state: in all replicas alike, unless `data` has a replica axis."""
        shape, dtype = _named(self._arrays, name, "input or state")
        array = np.asarray(data, dtype, order="C")
        if array.shape not in (shape, (self.replicas, *shape)):
            raise InputError(f'"{name}" has the shape {shape}, not {array.shape}')
        check(self.handle.use(lib.session_write, encoded(name), array.ctypes.data, array.nbytes))

    def read(self, name: str) -> Array:
        shape, dtype = _named(self._arrays, name, "input or state")
        array = np.empty((self.replicas, *shape), dtype)
        check(self.handle.use(lib.session_read, encoded(name), array.ctypes.data, array.nbytes))
        return array

    def reset(self, seed: int) -> None:
        """Makes it as it would be if it were new and had this seed. The report's totals stay."""
        check(self.handle.use(lib.session_reset, seed_of(seed)))

    def save(self, path: FilePath) -> None:
        check(self.handle.use(lib.session_save, encoded(path)))

    def restore(self, path: FilePath) -> None:
        check(self.handle.use(lib.session_restore, encoded(path)))

    @property
    def steps(self) -> int:
        """Of the main routine."""
        return int(self.handle.use(lib.session_steps))

    @property
    def report(self) -> Report:
        totals = _abi.Report()
        check(self.handle.use(lib.session_report, totals))
        return self.device.report(totals)

    def close(self) -> None:
        self.handle.close()


class Call:
    """One step of a routine as a function: fill `inputs`, call it, and read `outputs`.

    Both map names to [replica, ...] arrays that stay the same objects, so views of them can be
    made once. Inputs that are not named keep their values on the device. A probe with a period
    fills its array only in the steps that it records.
    """

    def __init__(
        self,
        session: GraphSession,
        routine: int = _abi.MAIN_ROUTINE,
        inputs: Iterable[str] | None = None,
        outputs: Iterable[str] | None = None,
    ) -> None:
        """None stands for all of the graph's inputs, or all of the routine's probes."""
        self.inputs, self._inputs = _buffers(session, session.inputs, inputs, "input")
        probes = session.probes_of(routine)
        self.outputs, self._outputs = _buffers(session, probes, outputs, "probe")
        self._kept = [*self.inputs.values(), *self.outputs.values()]
        self._use = session.handle.use
        self._routine = routine

    def __call__(self) -> None:
        if status := self._use(lib.session_call, self._routine, self._inputs, self._outputs):
            fail(status)


def _buffers(
    session: GraphSession, layouts: dict[str, Layout], names: Iterable[str] | None, what: str
) -> tuple[dict[str, Array], object]:
    arrays = {}
    for name in layouts if names is None else names:
        shape, dtype = _named(layouts, name, what)
        arrays[name] = np.zeros((session.replicas, *shape), dtype)
    addresses = [arrays[name].ctypes.data if name in arrays else None for name in layouts]
    return arrays, (ctypes.c_void_p * len(addresses))(*addresses)
