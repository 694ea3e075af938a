"""The host's part of a step: Python nodes, operators with no equations, and feeds.

What they give the device goes into a table, which is a ring with a row for each step. What they
take from it arrives in one vector, the inbox. Both have a replica axis.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.operator import SimPyFunc
from nengo.builder.processes import SimProcess
from nengo.builder.signal import SignalDict
from nengo.exceptions import SimulationError
from nengo.utils.functions import function_name

from .._arrays import Array
from ._lowering import Rows
from ._order import writes
from ._outline import Guest, Outline
from ._versions import view_of

MOST_ROWS = 2048
TABLE_ELEMENTS = 1 << 16  # all of it is uploaded, even for one step
LEAST_ROWS = 32  # so that each of many feeds is not called for only a few steps
MOST_TABLE_ELEMENTS = 1 << 22

# Where results go by row, what gives one for a time, and whose it is.
Job = tuple[Any, Callable[[float], object], Guest]


def spans(sizes: Iterable[int], start: int = 0) -> list[slice]:
    """Consecutive slices of these sizes."""
    result = []
    for size in sizes:
        result.append(slice(start, start + size))
        start += size
    return result


def size_of(signals: Iterable[Signal]) -> int:
    return sum(signal.size for signal in signals)


def _is_function(operator: Operator) -> bool:
    return isinstance(operator, SimPyFunc) and type(operator).make_step is SimPyFunc.make_step


def bad_result(guest: Guest, *result: object) -> SimulationError:
    """With no result, the fault is that it was not finite."""
    name = f"Function '{function_name(guest.operator.fn)}'"
    if not result:
        return SimulationError(f"{name} returned non-finite value, in {guest.name}")
    return SimulationError(
        f"{name} returned a value {result[0]!r} of invalid type {type(result[0])!r}, where "
        f"{guest.name} needs {guest.operator.output.size} numbers"
    )


class Host:
    def __init__(self, outline: Outline, replicas: int, lockstep: bool) -> None:
        self.outline = outline
        self.replicas = replicas
        guests, feeds = outline.guests, outline.feeds
        sizes = [math.prod(feed.shape) for feed in feeds.values()]
        self.feed_columns = dict(zip(feeds, spans(sizes), strict=True))
        given = spans((size_of(guest.outputs) for guest in guests), sum(sizes))
        self.columns = dict(zip(guests, given, strict=True))
        taken = spans(size_of(guest.inputs) for guest in guests)
        self.inbox_columns = dict(zip(guests, taken, strict=True))
        self.width = given[-1].stop if given else sum(sizes)
        self.inbox = np.zeros((replicas, taken[-1].stop if taken else 0))
        row = max(1, replicas * self.width)
        rows = max(TABLE_ELEMENTS // row, LEAST_ROWS)
        rows = min(rows, MOST_ROWS, MOST_TABLE_ELEMENTS // max(row, self.inbox.size))
        self.rows = 1 if lockstep else max(1, rows - rows % 2)  # its halves take turns
        self.table = np.zeros((self.rows, replicas, self.width))
        self.arrays: dict[Signal, Array] = {}  # by base, with a replica axis
        self.jobs: list[Job] = []
        self._feeds: list[tuple[Array, Rows]] = []
        # Nengo refuses a function's result that is not finite, and no other.
        self._checked = [g for g in guests if _is_function(g.operator) and g.outputs]

    def start(self, seed: int) -> np.random.RandomState:
        """Makes everything anew, drawing as Nengo does. Returns the first replica's generator."""
        outline, dt = self.outline, self.outline.dt
        self.table[...] = 0
        self._feeds = []
        steps: dict[Operator, list[Callable[[], None]]] = {g.operator: [] for g in outline.guests}
        generators = [np.random.RandomState((seed + r) % 2**32) for r in range(self.replicas)]
        for replica, signals in enumerate(self._make_signals()):
            rng = generators[replica]
            for operator in outline.order:
                if operator in steps:
                    steps[operator].append(operator.make_step(signals, dt, rng))
                    continue
                if operator in outline.feeds:
                    own = operator.process.get_rng(rng) if isinstance(operator, SimProcess) else rng
                    column = self.table[:, replica, self.feed_columns[operator]]
                    self._feeds.append((column, outline.feeds[operator].start(dt, own)))
                elif isinstance(operator, SimProcess) and operator.process.seed is None:
                    rng.randint(np.iinfo(np.int32).max)  # the seed that it would have been given
        self.jobs = [self._job(guest, steps[guest.operator]) for guest in outline.guests]
        return generators[0]

    def _make_signals(self) -> list[SignalDict]:
        model, guests = self.outline.model, self.outline.guests
        self.arrays = {}
        for base in (s.base for guest in guests for s in guest.operator.all_signals):
            if not base.sparse and (not base.readonly or base in self.outline.writers):
                dtype = np.float64 if base is model.time else base.dtype
                self.arrays[base] = np.array([base.initial_value] * self.replicas, dtype)
        copies = [SignalDict() for _ in range(self.replicas)]
        for replica, signals in enumerate(copies):
            for base, array in self.arrays.items():
                dict.__setitem__(signals, base, array[replica, ...])
            for guest in guests:
                guest.operator.init_signals(signals)
        return copies

    def _array(self, signal: Signal) -> Array:
        return view_of(signal, self.arrays[signal.base])

    def _job(self, guest: Guest, steps: list[Callable[[], None]]) -> Job:
        operator = guest.operator
        column = self.table[:, :, self.columns[guest]] if guest.outputs else [None] * self.rows
        direct = _is_function(operator) and (operator.output is None or guest.outputs)
        if direct and not guest.shares_output and operator.reads == [self.outline.model.time]:
            return column, operator.fn, guest
        if direct and guest.inputs == [operator.x] and operator.x.ndim == 1:
            return column, self._function_of_input(guest), guest
        if _is_function(operator) and operator.x is None and operator.output and operator.t:
            steps = [self._source_for_all_replicas(guest)]
        return column, self._any_operator(guest, steps), guest

    def _function_of_input(self, guest: Guest) -> Callable[[float], object]:
        operator = guest.operator
        function, timed, dtype = operator.fn, operator.t is not None, operator.x.dtype
        inputs = list(self.inbox[:, self.inbox_columns[guest]])
        if timed and self.replicas == 1:
            return lambda t: function(t, inputs[0].astype(dtype))
        results = np.zeros((self.replicas, size_of(guest.outputs)))

        def call(t: float) -> object:
            for replica, x in enumerate(inputs):
                result = function(t, x.astype(dtype)) if timed else function(x.astype(dtype))
                if guest.outputs:
                    try:
                        results[replica] = result
                    except (TypeError, ValueError) as error:
                        raise bad_result(guest, result) from error
            return results

        return call

    def _source_for_all_replicas(self, guest: Guest) -> Callable[[], None]:
        output, time = self._array(guest.operator.output), self._array(guest.operator.t)

        def step() -> None:
            result = guest.operator.fn(time.item(0))
            try:
                output[...] = result
            except (TypeError, ValueError) as error:
                raise bad_result(guest, result) from error
            if not np.isfinite(output).all():
                raise bad_result(guest)

        return step

    def _any_operator(
        self, guest: Guest, steps: Sequence[Callable[[], None]]
    ) -> Callable[[float], object]:
        model, dt = self.outline.model, self.outline.dt
        time, number = self.arrays.get(model.time), self.arrays.get(model.step)
        results = np.zeros((self.replicas, size_of(guest.outputs)))

        def pairs(signals: list[Signal], vector: Array) -> list[tuple[Array, Array]]:
            parts = zip(signals, spans(signal.size for signal in signals), strict=True)
            return [
                (self._array(s), vector[:, at].reshape(len(vector), *s.shape)) for s, at in parts
            ]

        inputs = pairs(guest.inputs, self.inbox[:, self.inbox_columns[guest]])
        outputs = pairs(guest.outputs, results)
        increments = [self._array(signal) for signal in guest.operator.incs]

        def call(t: float) -> object:
            if time is not None:
                time[...] = t
            if number is not None and dt:
                number[...] = round(t / dt)
            for array, taken in inputs:
                array[...] = taken
            for array in increments:  # the device does the adding
                array[...] = 0
            for step in steps:
                step()
            for array, given in outputs:
                given[...] = array
            return results

        return call

    def holds(self, base: Signal) -> bool:
        """Whether only the host has this signal's values."""
        return any(
            base is signal.base and signal not in guest.outputs
            for guest in self.outline.guests
            for signal in writes(guest.operator)
        )

    def draw_feeds(self, done: int, count: int) -> None:
        """Fills the rows of the steps that follow the first `done`, which must not wrap."""
        if self._feeds:
            row, times = done % self.rows, np.arange(done + 1, done + count + 1) * self.outline.dt
            for column, rows in self._feeds:
                column[row : row + count] = np.reshape(rows(times), (count, column.shape[1]))

    def first_not_finite(self, row: int, count: int) -> tuple[int, Guest] | None:
        """How many of these rows are sound, and whose result comes next, if any is not."""
        rows = self.table[row : row + count]
        if 0 not in np.isfinite(rows).tobytes():  # much quicker than `all`, for one row
            return None
        faults = [
            (int(np.argmin(sound)), guest)
            for guest in self._checked
            if not (sound := np.isfinite(rows[:, :, self.columns[guest]]).all(axis=(1, 2))).all()
        ]
        return min(faults, key=lambda fault: fault[0], default=None)


def run_jobs(jobs: Sequence[Job], row: int, t: float) -> None:
    for column, function, guest in jobs:
        result = function(t)
        try:
            column[row] = result
        except (TypeError, ValueError) as error:
            raise bad_result(guest, result) from error
