"""Runs a program and its host: apart, in chunks of steps, or together in lockstep."""

from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from .._arrays import Array
from .._graph_session import Call, GraphSession
from ._host import Host, bad_result, run_jobs
from ._probes import Recording
from ._program import INBOX, TABLE, Program, recording_name

# Gets the number of steps that the simulation has reached.
Progress = Callable[[int], object]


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
            call.inputs[TABLE][...] = self.host.table.swapaxes(0, 1)
        call()

    def _record_call(self) -> None:
        for name, samples in self._call.outputs.items():
            if self.done % self._periods[name] == 0:
                self.recordings[name].add(self.done, 1, samples[None])


class Ahead(Engine):
    """Calls sources ahead of the device and sinks behind it, at most a table's rows apart."""

    def restart(self, steps: int) -> None:
        super().restart(steps)
        self._called = steps  # the steps that sources have been called for
        self._drawn = steps  # and feeds
        self._unseen: deque[tuple[int, Array]] = deque()  # steps and inboxes that sinks wait for
        self._sources = [job for job in self.host.jobs if job[2].is_source]
        self._sinks = [job for job in self.host.jobs if not job[2].is_source]

    def advance(self, count: int, progress: Progress | None = None) -> None:
        end, rows = self.steps + count, self.host.rows
        while self.steps < end:
            stop = min(end, self.steps - self.steps % rows + rows)
            try:
                self._call_sources(stop)
            finally:
                self.steps = min(stop, self._called)
                if self._sinks or self.steps % rows == 0:
                    self.catch_up(progress)

    def _call_sources(self, stop: int) -> None:
        if not self._sources or self._called >= stop:
            self._called = max(self._called, stop)
            return
        first, dt, sources, rows = self._called, self.dt, self._sources, self.host.rows
        try:
            with nengo_errors():
                for number in range(first + 1, stop + 1):
                    run_jobs(sources, self._called % rows, number * dt)
                    self._called = number
        finally:
            if fault := self.host.first_not_finite(first % rows, self._called - first):
                self._called = first + fault[0]
                raise bad_result(fault[1])

    def catch_up(self, progress: Progress | None = None) -> None:
        if self.done < self.steps:
            try:
                self._run_device(progress)
            finally:
                # After Ctrl-C, the rows that were not used serve the next run.
                self.steps = self.done
            self._call_sinks()

    def _run_device(self, progress: Progress | None) -> None:
        host, first, closing = self.host, self.done, self.program.closing
        if self._drawn < self.steps:
            host.draw_feeds(self._drawn, self.steps - self._drawn)
            self._drawn = self.steps

        def pass_on(number: int, samples: Array) -> None:
            if closing:
                self._unseen += enumerate(samples[:, :, closing.sample_columns], number)

        if self.steps == first + 1:
            self._send(self._call)
            self.done += 1
            self._record_call()
            if closing:
                pass_on(self.done, self._call.outputs[recording_name(0)][None].copy())
            return
        if host.width:
            self.session.write(TABLE, host.table.swapaxes(0, 1))
        offset = first - self.session.steps

        def take(name: str, before: int, samples: Array) -> None:
            period = self._periods[name]
            number = offset + (before + 1) * period
            self.recordings[name].add(number, period, samples)
            if name == recording_name(0):
                pass_on(number, samples)

        def report(done: int, total: int) -> None:
            if progress:
                progress(first + done)

        try:
            self.session.run(self.steps - first, take, report)
        finally:
            self.done = offset + self.session.steps

    def _call_sinks(self) -> None:
        if not self._unseen:
            return
        with nengo_errors():
            while self._unseen:
                number, self.host.inbox[...] = self._unseen.popleft()
                run_jobs(self._sinks, 0, number * self.dt)


class Lockstep(Engine):
    """Calls every guest in its own step, in Nengo's order."""

    def attach(self, program: Program, session: GraphSession) -> None:
        super().attach(program, session)
        self._fetches = [(fetch, Call(session, fetch.routine)) for fetch in program.fetches]

    def state_changed(self) -> None:
        self._foreseen = False  # whether the last step worked out this one's first fetch

    def advance(self, count: int, progress: Progress | None = None) -> None:
        with nengo_errors():
            for _ in range(count):
                self._step()
                if progress:
                    progress(self.steps)

    def _step(self) -> None:
        host, watcher, t = self.host, self.watcher, (self.steps + 1) * self.dt
        host.draw_feeds(self.steps, 1)
        called = 0
        for index in range(len(self._fetches)):
            fetch = self._fetches[index][0]
            self._call_guests(called, fetch.guests.start, t)
            called = fetch.guests.start
            if self._foreseen and fetch.sample_columns:
                samples = self._call.outputs[recording_name(0)]
                host.inbox[:, fetch.columns] = samples[:, fetch.sample_columns]
            else:
                call = self._fetches[index][1]
                self._send(call)
                host.inbox[:, fetch.columns] = call.outputs[INBOX]
        closing = self.program.closing
        self._call_guests(called, closing.guests.start if closing else None, t)
        self._foreseen = False
        self._send(self._call)
        self.done += 1
        self._foreseen = True
        try:
            if watcher.watched:
                watcher.refresh()
            if closing:
                samples = self._call.outputs[recording_name(0)]
                host.inbox[:, closing.columns] = samples[:, closing.sample_columns]
                run_jobs(host.jobs[closing.guests], 0, t)
        finally:
            self._record_call()
            self.steps = self.done
        if watcher.watched:
            watcher.push()

    def _call_guests(self, start: int, stop: int | None, t: float) -> None:
        if jobs := self.host.jobs[start:stop]:
            run_jobs(jobs, 0, t)
            if fault := self.host.first_not_finite(0, 1):
                self.host.table[:, :, self.host.columns[fault[1]]] = 0
                raise bad_result(fault[1])
            if self.watcher.watched:
                self.watcher.push()
