"""Runs a program and its host: apart, in chunks of steps, or together in lockstep."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

import numpy as np

from .._arrays import Array
from .._graph_session import Call, GraphSession
from ._host import Host, Job, bad_result, run_jobs
from ._outline import Guest
from ._probes import Recording
from ._program import INBOX, TABLE, Fetch, Program, recording_name

# Gets the number of steps that the simulation has reached.
Progress = Callable[[int], object]

Task = Callable[[], None]


class Watcher(Protocol):
    """Arrays of `sim.signals` that the user may hold, and change."""

    watched: bool

    def push(self) -> None: ...

    def refresh(self) -> None: ...


def nengo_errors() -> np.errstate:
    """How NumPy behaves in the nodes of Nengo's own simulator."""
    return np.errstate(invalid="raise", divide="ignore")


class Engine:
    def __init__(self, host: Host, recordings: Sequence[Recording], watcher: Watcher) -> None:
        self.host = host
        self.dt = host.outline.dt
        self.recordings = {recording_name(i): each for i, each in enumerate(recordings)}
        self.watcher = watcher
        self.restart(0)

    def restart(self, steps: int) -> None:
        self.steps = steps  # as the user sees them
        self.done = steps  # by the device

    def attach(self, program: Program, session: GraphSession) -> None:
        self.program = program
        self.session = session
        self._periods = dict(zip(self.recordings, program.periods, strict=True))
        self._call = Call(session)
        self._sampled = [
            (self.recordings[name], samples[:, : self.recordings[name].width])
            for name, samples in self._call.outputs.items()
        ]
        self.state_changed()

    def state_changed(self) -> None:
        """Something other than a step has written the device's state."""

    def advance(self, count: int, progress: Progress | None = None) -> None:
        """Takes more steps. The device may lag behind until `catch_up`."""
        raise NotImplementedError

    def catch_up(self, progress: Progress | None = None) -> None:
        pass

    def _send(self, call: Call) -> None:
        if self.host.width:
            row = self.done % self.host.rows
            call.inputs[TABLE][:, row] = self.host.table[row]
        call()

    def _record_call(self) -> None:
        for recording, sample in self._sampled:
            recording.add_one(self.done, sample)


# Where a source's floats go by row and where its other results do, then the rest of its job.
Source = tuple[Any, Any, Callable[[float], object], Guest]


def _source(job: Job) -> Source:
    """Each axis that NumPy has to broadcast along costs as much as a small function does."""
    column, function, guest = job
    if guest.outputs and column.shape[1] == 1:
        column = column[:, 0]
        if column.shape[1] == 1:
            return column[:, 0], column, function, guest
    return column, column, function, guest


class Ahead(Engine):
    """Calls sources ahead of the device and sinks behind it, at most a table's rows apart.

    Sources fill one half of the table while the device runs the steps of the other.
    """

    def restart(self, steps: int) -> None:
        super().restart(steps)
        self._called = steps  # the steps that sources have been called for
        self._drawn = steps  # and feeds
        self._unseen: deque[tuple[int, Array]] = deque()  # steps and inboxes that sinks wait for
        self._sources = [_source(job) for job in self.host.jobs if job[2].is_source]
        self._sinks = [job for job in self.host.jobs if not job[2].is_source]

    def advance(self, count: int, progress: Progress | None = None) -> None:
        end, rows = self.steps + count, self.host.rows
        overlaps = bool(self._sources) and rows > 1
        chunk = rows // 2 if overlaps else rows
        faults: list[BaseException] = []
        while self.steps < end:
            stop = min(end, self.steps - self.steps % chunk + chunk)
            meanwhile = None
            try:
                if faults:
                    raise faults.pop()
                self._call_sources(stop)
                if overlaps and stop < end:
                    meanwhile = partial(self._call_early, min(end, stop + chunk), faults)
            finally:
                self.steps = min(stop, self._called)
                if self._sinks or self.steps % chunk == 0:
                    self.catch_up(progress, meanwhile)

    def _call_early(self, stop: int, faults: list[BaseException]) -> None:
        """What a source raises has to wait, or it would cut short the steps before it."""
        try:
            self._call_sources(stop)
        except BaseException as fault:
            faults.append(fault)

    def _call_sources(self, stop: int) -> None:
        if not self._sources or self._called >= stop:
            self._called = max(self._called, stop)
            return
        first, dt, sources, rows = self._called, self.dt, self._sources, self.host.rows
        try:
            with nengo_errors():
                for row, number in enumerate(range(first + 1, stop + 1), first % rows):
                    # This is `run_jobs`, whose call would be a tenth of a small model's step.
                    t = number * dt
                    for floats, column, function, guest in sources:
                        result = function(t)
                        try:
                            (floats if isinstance(result, float) else column)[row] = result
                        except (TypeError, ValueError) as error:
                            raise bad_result(guest, result) from error
                    self._called = number
        finally:
            if fault := self.host.first_not_finite(first % rows, self._called - first):
                self._called = first + fault[0]
                raise bad_result(fault[1])

    def catch_up(self, progress: Progress | None = None, meanwhile: Task | None = None) -> None:
        if self.done < self.steps:
            try:
                if self._drawn < self.steps:
                    self.host.draw_feeds(self._drawn, self.steps - self._drawn)
                    self._drawn = self.steps
                if self.steps == self.done + 1:
                    self._run_one()
                else:
                    self._run_many(progress, meanwhile)
            finally:
                # After Ctrl-C, the rows that were not used serve the next run.
                self.steps = self.done
            self._call_sinks()

    def _run_one(self) -> None:
        self._send(self._call)
        self.done += 1
        self._record_call()
        if closing := self.program.closing:
            samples = self._call.outputs[recording_name(0)]
            self._unseen.append((self.done, samples[:, closing.sample_columns].copy()))

    def _run_many(self, progress: Progress | None, meanwhile: Task | None) -> None:
        host, first, closing = self.host, self.done, self.program.closing
        if host.width:
            self.session.write(TABLE, host.table.swapaxes(0, 1))
        offset = first - self.session.steps

        def take(name: str, before: int, samples: Array) -> None:
            period = self._periods[name]
            number = offset + (before + 1) * period
            self.recordings[name].add(number, period, samples)
            if closing and name == recording_name(0):
                self._unseen += enumerate(samples[:, :, closing.sample_columns], number)

        def report(done: int, total: int) -> None:
            if progress:
                progress(first + done)

        try:
            self.session.run(self.steps - first, take, report, on_start=meanwhile)
        finally:
            self.done = offset + self.session.steps

    def _call_sinks(self) -> None:
        if not self._unseen:
            return
        with nengo_errors():
            while self._unseen:
                number, self.host.inbox[...] = self._unseen.popleft()
                run_jobs(self._sinks, 0, number * self.dt)


@dataclass
class Visit:
    """Guests that are called in a row, and how their inputs get to the inbox."""

    jobs: list[Job]
    inbox: Array
    sampled: Array | None  # where the main routine leaves them, if it does
    call: Call | None  # which fetches them otherwise


class Lockstep(Engine):
    """Calls every guest in its own step, in Nengo's order."""

    def restart(self, steps: int) -> None:
        super().restart(steps)
        self._jobs: list[Job] | None = None

    def attach(self, program: Program, session: GraphSession) -> None:
        super().attach(program, session)
        self._jobs = None

    def state_changed(self) -> None:
        self._foreseen = False  # whether the last step worked out this one's first fetch

    def _plan_visits(self) -> None:
        program, jobs = self.program, self.host.jobs

        def visit(fetch: Fetch) -> Visit:
            columns, outputs = fetch.sample_columns, self._call.outputs
            return Visit(
                jobs[fetch.guests],
                self.host.inbox[:, fetch.columns],
                outputs[recording_name(0)][:, columns] if columns else None,
                Call(self.session, fetch.routine) if fetch.routine else None,
            )

        first = program.fetches[0] if program.fetches else program.closing
        self._jobs = jobs[: first.guests.start] if first else jobs
        self._visits = [visit(fetch) for fetch in program.fetches]
        self._closing = visit(program.closing) if program.closing else None

    def advance(self, count: int, progress: Progress | None = None) -> None:
        with nengo_errors():
            for _ in range(count):
                self._step()
                if progress:
                    progress(self.steps)

    def _step(self) -> None:
        if self._jobs is None:
            self._plan_visits()
        watcher, t = self.watcher, (self.steps + 1) * self.dt
        self.host.draw_feeds(self.steps, 1)
        run_jobs(self._jobs or (), 0, t)
        for index in range(len(self._visits)):
            if watcher.watched or not (self._foreseen and index == 0):
                self._check_and_push()
            visit = self._visits[index]
            if self._foreseen and visit.sampled is not None:
                visit.inbox[...] = visit.sampled
            elif visit.call:
                self._send(visit.call)
                visit.inbox[...] = visit.call.outputs[INBOX]
            run_jobs(visit.jobs, 0, t)
        self._check_and_push()
        self._foreseen = False
        self._send(self._call)
        self.done += 1
        self._foreseen = True
        try:
            if watcher.watched:
                watcher.refresh()
            if closing := self._closing:
                closing.inbox[...] = closing.sampled
                run_jobs(closing.jobs, 0, t)
        finally:
            self._record_call()
            self.steps = self.done
        if watcher.watched:
            watcher.push()

    def _check_and_push(self) -> None:
        if fault := self.host.first_not_finite(0, 1):
            self.host.table[...] = 0
            raise bad_result(fault[1])
        if self.watcher.watched:
            self.watcher.push()
            if self._jobs is None:  # a constant was written, so there is a new session
                self._plan_visits()
