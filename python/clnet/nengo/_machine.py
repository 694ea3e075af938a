"""All that an open simulator holds: the model's program on a device, and its part on the host."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from nengo.builder import Signal

from .._arrays import Array
from .._device import Device, Report
from .._graph_session import GraphSession
from ._engine import Ahead, Engine, Lockstep, Progress
from ._host import Host
from ._outline import Outline
from ._probes import Recording
from ._program import Program
from ._signals import Signals
from ._step import STEPS_DONE

_TOTALS = ("steps", "launches", "bytes_to_device", "bytes_from_device")
_SECONDS = ("compile_seconds", "run_seconds")

# Spreads the seeds of sessions that start at different steps, so that none repeats another's draws.
_SEED_STRIDE = 0x9E3779B97F4A7C15


class Machine:
    engine: Engine
    rng: np.random.RandomState

    def __init__(
        self,
        outline: Outline,
        recordings: Sequence[Recording],
        device: Device,
        dtype: np.dtype[Any],
        replicas: int | None,
    ) -> None:
        self.outline = outline
        self.recordings = recordings
        self.device = device
        self.dtype = dtype
        self.replicas = replicas or 1
        self.signals = Signals(self, replicas is not None)
        self.changed: dict[Signal, Array] = {}  # constants that the user has written
        self._session: GraphSession | None = None
        self._is_original = False  # whether resetting the session gives the model as it was built
        self._earlier: Counter[str] = Counter()  # the totals of sessions that were replaced

    def start(self, seed: int, lockstep: list[str], steps: int = 0) -> None:
        self.seed, self.lockstep = seed, lockstep
        host = Host(self.outline, self.replicas, bool(lockstep))
        self.rng = host.start(seed)
        self.engine = (Lockstep if lockstep else Ahead)(host, self.recordings, self.signals)
        self.rebuild({}, steps)

    def reset(self, seed: int) -> None:
        self.seed, self.changed = seed, {}
        self.rng = self.engine.host.start(seed)
        self.engine.restart(0)
        if self._is_original:
            self.engine.session.reset(seed)
            self.engine.state_changed()
        else:
            self.rebuild({}, 0)
        self.signals.refresh()

    def states(self) -> dict[str, Array]:
        return {name: self.engine.session.read(name) for name in self.engine.program.graph.states}

    def rebuild(self, states: dict[str, Array], steps: int) -> None:
        """Compiles anew, to go on from these states after so many steps."""
        engine = self.engine
        program = Program(
            self.outline,
            engine.host,
            self.recordings,
            dtype=self.dtype,
            lockstep=bool(self.lockstep),
            changed=self.changed,
            steps_done=steps,
        )
        seed = (self.seed + steps * _SEED_STRIDE) % 2**63
        session = GraphSession(self.device, program.graph, seed)
        self.close()
        self._session, self._is_original = session, not (steps or self.changed)
        if steps != engine.done:
            engine.restart(steps)
        engine.attach(program, session)
        self.load(states)

    def load(self, states: dict[str, Array]) -> None:
        for name, values in states.items():
            self.engine.session.write(name, values)
        if self.engine.done or states:
            self.engine.session.write(STEPS_DONE, self.engine.done)

    def advance(self, count: int, progress: Progress | None = None, *, finish: bool) -> None:
        """Unless asked to `finish`, leaves the device behind while nothing could tell."""
        signals = self.signals
        if signals.watched:
            signals.push()
        if finish:
            for recording in self.recordings:
                recording.expect(count)
        engine = self.engine
        try:
            engine.advance(count, progress)
        finally:
            if finish:
                engine.catch_up(progress)
            if signals.watched and not self.lockstep:
                signals.refresh()

    @property
    def report(self) -> Report:
        report = self.engine.session.report
        for key, total in self._earlier.items():
            report[key] += total
        del report["restored_steps"]
        return report

    def close(self) -> None:
        if self._session:
            report = self._session.report
            self._earlier.update({key: report[key] for key in (*_TOTALS, *_SECONDS)})
            self._session.close()
            self._session = None
