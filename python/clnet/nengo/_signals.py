"""`sim.signals`: arrays on the host that act as the signals themselves.

An array that has been handed out is compared with its last values before each run, and filled
again after it, for as long as the user holds it or a view of it.
"""

import weakref
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import numpy as np
from nengo.builder import Signal
from nengo.exceptions import SignalError
from nengo.transforms import SparseMatrix
from numpy.typing import ArrayLike

from .._arrays import Array
from ._blocks import FIXED, INDEX_BITS, INDEX_MASK, blocks_of
from ._step import state_name
from ._versions import view_of

if TYPE_CHECKING:
    from ._machine import Machine


def _factors(matrices: Array) -> tuple[Array, Array]:
    """The two vectors that each of [replica, stack, rows, columns] is the outer product of."""
    flat = matrices.reshape(-1, *matrices.shape[2:])
    each = np.arange(len(flat))
    row, column = np.unravel_index(abs(flat).reshape(len(flat), -1).argmax(1), flat.shape[1:])
    pivots = flat[each, row, column][:, None]
    left, right = flat[each, :, column], flat[each, row] / np.where(pivots == 0, 1, pivots)
    if (abs(left[:, :, None] * right[:, None] - flat) > 1e-5 * abs(pivots[:, None])).any():
        raise SignalError("This learning rule's delta can only be set to an outer product")
    return left.reshape(*matrices.shape[:2], -1), right.reshape(*matrices.shape[:2], -1)


class Signals(Mapping[Signal, Array]):
    def __init__(self, machine: "Machine", has_replica_axis: bool) -> None:
        self._machine = machine
        self._has_replica_axis = has_replica_axis
        used = (signal for op in machine.outline.order for signal in op.all_signals)
        self._keys = dict.fromkeys(key for signal in used for key in (signal.base, signal))
        self._lent: dict[Signal, tuple[weakref.ref[Array], Array]] = {}  # with their last values
        self._held: dict[Signal, Array] = {}  # so that no write through a passing view is lost
        self._blocks: dict[int, Array] = {}  # downloaded since the state last changed
        self._blocks_step = -1
        self.watched = False

    def __iter__(self) -> Iterator[Signal]:
        return iter(self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def __contains__(self, signal: object) -> bool:
        return signal in self._keys

    def __getitem__(self, signal: Signal) -> Array:
        if not isinstance(signal, Signal) or signal.base not in self._keys:
            raise KeyError(signal)
        base = signal.base
        if base.readonly and base not in self._machine.outline.writers:
            value = signal.initial_value
            fixed: Array = value.allocate() if isinstance(value, SparseMatrix) else value
            if self._has_replica_axis and not signal.sparse:
                return np.broadcast_to(fixed, (self._machine.replicas, *signal.shape))
            return fixed
        self._machine.engine.catch_up()
        array = self._lent[base][0]() if base in self._lent else None
        if array is None:
            array = np.array(self._load(base), base.dtype, order="C")
            self._lent[base] = weakref.ref(array), array.copy()
        self._held[base] = array
        self.watched = True
        view = view_of(signal, array)
        return view if self._has_replica_axis else view[0, ...]

    def __setitem__(self, signal: Signal, value: ArrayLike) -> None:
        self[signal][...] = value

    def reset(self, signal: Signal) -> None:
        if not signal.readonly:
            self[signal] = signal.initial_value

    def _live(self) -> Iterator[tuple[Signal, Array, Array]]:
        for base, (reference, last) in list(self._lent.items()):
            array = reference()
            if array is None:
                del self._lent[base]
            else:
                yield base, array, last
        self.watched = bool(self._lent)

    def push(self) -> None:
        """Passes on what the user has written."""
        written = {
            base: array
            for base, array, last in self._live()
            if not np.array_equal(array, last, equal_nan=True)
        }
        for base, array in written.items():
            self._lent[base][1][...] = array
        self._held = {}
        if written:
            self._store(written)

    def refresh(self) -> None:
        self._blocks = {}
        for base, array, last in self._live():
            self._machine.engine.catch_up()
            array[...] = last[...] = self._load(base)

    def _block(self, block: int) -> Array:
        """[replica, element]"""
        engine = self._machine.engine
        if self._blocks_step != engine.done:
            self._blocks, self._blocks_step = {}, engine.done
        if block not in self._blocks:
            values = engine.session.read(state_name(block))
            if block in engine.program.homes and engine.program.homes[block].factored:
                values = values[..., None] * engine.session.read(state_name(block, 1))[:, :, None]
            self._blocks[block] = values.reshape(len(values), -1)
        return self._blocks[block]

    def _load(self, base: Signal) -> Array:
        machine, engine, model = self._machine, self._machine.engine, self._machine.outline.model
        shape = (machine.replicas, *base.shape)
        if base in (model.step, model.time):
            return np.full(shape, engine.done * (1 if base is model.step else engine.dt))
        initial = machine.changed.get(base, base.initial_value)
        if base not in machine.outline.writers:
            return np.broadcast_to(initial, shape)
        if engine.host.holds(base):
            return engine.host.arrays[base]
        positions = engine.program.shown[machine.outline.addresses.of(base).ravel()]
        values = np.array([initial.ravel()] * machine.replicas, np.float64)
        for block in blocks_of(positions):
            chosen = positions >> INDEX_BITS == block
            indices = positions[chosen] & INDEX_MASK
            if engine.done == 0 and not self._is_carried(base, block):
                continue
            source = engine.program.fixed[None] if block == FIXED else self._block(block)
            values[:, chosen] = source[:, indices]
        if coding := engine.program.codings.get(base):
            values = coding.decode(values)
        return values.reshape(shape)

    def _is_carried(self, base: Signal, block: int) -> bool:
        """Whether that state is the signal's own, and not one that it is a copy of."""
        home = self._machine.engine.program.homes.get(block)
        return home is not None and bool(self._within(base, home.addresses).any())

    def _within(self, base: Signal, addresses: Array) -> Array:
        first = self._machine.outline.addresses.first[base]
        inside: Array = (first <= addresses.ravel()) & (addresses.ravel() < first + base.size)
        return inside

    def _store(self, written: dict[Signal, Array]) -> None:
        machine, engine, model = self._machine, self._machine.engine, self._machine.outline.model
        constants = {}
        for base, array in written.items():
            if base in engine.host.arrays:
                engine.host.arrays[base][...] = array
            if base in machine.outline.writers:
                self._store_state(base, array)
            elif (array == array[0]).all():
                constants[base] = array[0, ...].copy()
            else:
                raise SignalError(f"{base} is a constant, which all replicas share")
        engine.state_changed()
        steps = int(written[model.step].flat[0]) if model.step in written else engine.done
        if constants or steps != engine.done:
            machine.changed |= constants
            machine.rebuild(machine.states(), steps)

    def _store_state(self, base: Signal, array: Array) -> None:
        engine, first = self._machine.engine, self._machine.outline.addresses.first[base]
        if coding := engine.program.codings.get(base):
            array = coding.encode(array)
        for block, home in engine.program.homes.items():
            inside = self._within(base, home.addresses)
            if not inside.any():
                continue
            values = self._block(block).copy()
            values[:, inside] = array.reshape(len(array), -1)[
                :, home.addresses.ravel()[inside] - first
            ]
            stacked = values.reshape(len(values), *home.addresses.shape)
            for factor, part in enumerate(_factors(stacked) if home.factored else [stacked]):
                engine.session.write(state_name(block, factor), part)
            self._blocks[block] = values
