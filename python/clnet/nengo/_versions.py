"""Where the latest version of each element of each signal is, while a step is being built.

Every element that an operator writes has an *address*, which overlapping views share. A write only
changes the position that the address stands for, so resets and copies cost nothing on the device.
An increment is put off until it is read, and is then added in the shape that its reader wants.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from nengo.builder import Signal

from .._arrays import Array
from .._graph import Value
from ._blocks import ZERO, Blocks, Growing

# Up to so many terms are added one by one, and more are a reduction.
MOST_ADDED = 6


def view_of(signal: Signal, base: Array) -> Array:
    """A signal's part of a contiguous array that stands for its base, after any leading axes."""
    if not signal.is_view:
        return base
    leading = base.ndim - signal.base.ndim
    strides = (*base.strides[:leading], *(step * base.itemsize for step in signal.elemstrides))
    offset = signal.elemoffset * base.itemsize if signal.size else 0
    return np.ndarray((*base.shape[:leading], *signal.shape), base.dtype, base, offset, strides)


class Addresses:
    def __init__(self, written: Iterable[Signal]) -> None:
        self.first: dict[Signal, int] = {}  # by base
        self.count = 0
        for signal in written:
            if signal.base not in self.first:
                self.first[signal.base] = self.count
                self.count += signal.base.size
        self._all = np.arange(self.count)

    def of(self, signal: Signal) -> Array:
        first, base = self.first[signal.base], signal.base
        return view_of(signal, self._all[first : first + base.size].reshape(base.shape))

    def stacked(self, signals: Sequence[Signal]) -> Array:
        return np.array([self.of(signal) for signal in signals])


class Versions:
    """A negative position ~i stands for a sum that is put off: `_earlier[i]` plus `_term[i]`."""

    def __init__(self, addresses: Addresses, blocks: Blocks, changed: Mapping[Signal, Array]):
        self.addresses = addresses
        self.blocks = blocks
        self.latest = np.full(addresses.count, ZERO)
        self._changed = changed
        self._earlier = Growing(np.int64)
        self._term = Growing(np.int64)

    def initial(self, signal: Signal) -> Array:
        return view_of(signal, self._changed.get(signal.base, signal.base.initial_value))

    def peek(self, signal: Signal) -> Array:
        """Its positions, which may be sums."""
        if signal.base in self.addresses.first:
            return np.asarray(self.latest[self.addresses.of(signal)])
        return self.blocks.fixed.add(self.initial(signal))

    def positions(self, signals: Sequence[Signal]) -> Array:
        """Of signals of one shape, stacked."""
        changing = [s for s in dict.fromkeys(signals) if s.base in self.addresses.first]
        if changing:
            positions = self.settle(self.addresses.stacked(changing))
            if len(changing) == len(signals):
                return positions
        return np.array([self.peek(signal) for signal in signals])

    def settle(self, addresses: Array) -> Array:
        """Adds up what was put off there. Returns the positions."""
        positions: Array = self.latest[addresses]
        if (positions < 0).any():
            positions = self.latest[addresses] = self.add_up(positions)
        return positions

    def increment(self, addresses: Array, positions: Array) -> None:
        """An address may occur many times."""
        addresses, positions = addresses.ravel(), positions.ravel()
        order = np.argsort(addresses, kind="stable")
        addresses, positions = addresses[order], positions[order]
        opens = np.diff(addresses, prepend=-1) != 0
        closes = np.roll(opens, -1)
        results = ~self._term.add(positions)
        before = self.latest[addresses]
        results = np.where(opens & (before == ZERO), positions, results)
        self._earlier.add(np.where(opens, before, np.roll(results, 1)))
        self.latest[addresses[closes]] = results[closes]

    def terms(self, positions: Array, count: int) -> Array:
        """[count, *shape]: the terms of each sum in order, after zeros where there are fewer."""
        rows = np.empty((count, *positions.shape), np.int64)
        for row in reversed(range(count)):
            sums = positions < 0
            index = np.where(sums, ~positions, 0)
            rows[row] = np.where(sums, self._term.data[index], positions)
            positions = np.where(sums, self._earlier.data[index], ZERO)
        return rows

    def count_terms(self, positions: Array) -> Array:
        counts = np.ones(positions.size, np.int64)
        open_ = np.flatnonzero(positions < 0)
        rest = positions.ravel()[open_]
        while len(open_):
            counts[open_] += 1
            rest = self._earlier.data[~rest]
            open_, rest = open_[rest < 0], rest[rest < 0]
        return counts.reshape(positions.shape)

    def add_up(self, positions: Array) -> Array:
        # Long sums go apart by powers of two, so that padding at most doubles their work.
        counts = self.count_terms(positions)
        if counts.max() <= MOST_ADDED and 2 * np.count_nonzero(counts > 1) > counts.size:
            return self.blocks.add(self.sum(self.terms(positions, counts.max())))
        classes = np.where(counts > MOST_ADDED, np.frexp(counts)[1], counts > 1)
        result = positions.copy()
        for kind in np.unique(classes[classes > 0]):
            chosen = classes == kind
            some = positions if chosen.all() else positions[chosen]
            total = self.sum(self.terms(some, counts[chosen].max()))
            result[chosen] = self.blocks.add(total).ravel()
        return result

    def sum(self, terms: Array) -> Value:
        graph = self.blocks.graph
        if len(terms) > MOST_ADDED:
            return graph.reduce("sum", self.blocks.assemble(terms), [0])
        total = self.blocks.assemble(terms[0])
        for row in terms[1:]:
            total = graph.map("a + b", a=total, b=self.blocks.assemble(row))
        return total
