"""Builds one time step as a graph. What it reads before it has written it becomes state."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from nengo.builder import Operator, Signal
from nengo.builder.operator import Copy, Reset
from nengo.exceptions import BuildError
from numpy.typing import ArrayLike

from .._arrays import Array
from .._graph import Graph, Value
from ._blocks import FIXED, INDEX_BITS, INDEX_MASK, ZERO, Blocks, blocks_of
from ._lowering import Coding, Lowering
from ._order import Stack, writes
from ._outline import Outline
from ._versions import Versions

STEPS_DONE = "steps done"


@dataclass
class Home:
    """Elements that one stack writes last. They are one state, if the next step reads them."""

    addresses: Array
    factored: bool
    states: tuple[Value, ...] = ()  # once it is read: the state, or its two factors


def state_name(block: int, factor: int = 0) -> str:
    return f"block {block}.{factor}"


class StepBuilder:
    """The `Step` that lowerings see."""

    def __init__(
        self, outline: Outline, graph: Graph, dtype: np.dtype[Any], changed: Mapping[Signal, Array]
    ) -> None:
        self.graph = graph
        self.dtype = dtype
        self.dt = outline.dt
        self.steps_done = graph.state(STEPS_DONE, 0, np.int64)
        self.number = graph.map("done + 1", done=self.steps_done)
        graph.set_next(self.steps_done, self.number)
        self.blocks = Blocks(graph, dtype)
        self.addresses = outline.addresses
        self.versions = Versions(self.addresses, self.blocks, changed)
        self.feeds: dict[Operator, Array] = {}  # the positions of each one's row
        self.homes: dict[int, Home] = {}  # by block
        self.codings: dict[Signal, Coding] = {}
        self._is_private = outline.is_private
        self._factors: dict[int, tuple[Value, Value]] = {}  # by the block of their product
        self._initial = np.concatenate(
            [[], *(self.versions.initial(base).ravel() for base in self.addresses.first)]
        )
        self._find_homes(outline)

    # ---- For lowerings

    def read(self, signals: Sequence[Signal]) -> Value:
        known = self.known(signals)
        if known is not None:
            return self.constant(known)
        return self.blocks.assemble(self.versions.positions(signals))

    def known(self, signals: Sequence[Signal]) -> Array | None:
        if any(signal.base in self.addresses.first for signal in signals):
            return None
        return np.array([self.versions.initial(signal) for signal in signals])

    def write(self, signals: Sequence[Signal], value: Value) -> None:
        self.versions.latest[self.addresses.stacked(signals)] = self._place(signals, value)

    def increment(self, signals: Sequence[Signal], value: Value) -> None:
        self.versions.increment(self.addresses.stacked(signals), self._place(signals, value))

    def write_outer(self, signals: Sequence[Signal], left: Value, right: Value) -> None:
        stack, (rows, columns) = len(signals), signals[0].shape
        left = self.graph.broadcast(left, (stack, rows))
        right = self.graph.broadcast(right, (stack, columns))
        self._factors[len(self.blocks.shapes)] = left, right
        self.write(signals, self._outer(left, right))

    def recode(self, signals: Sequence[Signal], codings: Sequence[Coding]) -> bool:
        if not all(map(self._is_private, signals)):
            return False
        for signal, coding in zip(signals, codings, strict=True):
            self.codings[signal] = coding
            addresses = self.addresses.of(signal)
            if self._initial[addresses].any():
                self._initial[addresses] = coding.encode(self._initial[addresses])
        return True

    def constant(self, data: ArrayLike) -> Value:
        return self.graph.constant(data, self.dtype)

    def state(self, initial: ArrayLike) -> Value:
        return self.graph.state(f"private {len(self.graph.states)}", initial, self.dtype)

    def fed(self, operators: Sequence[Operator]) -> Value:
        return self.blocks.assemble(np.array([self.feeds[operator] for operator in operators]))

    def _place(self, signals: Sequence[Signal], value: Value) -> Array:
        value = self.graph.cast(value, self.dtype)
        return self.blocks.add(self.graph.broadcast(value, (len(signals), *signals[0].shape)))

    def _outer(self, left: Value, right: Value) -> Value:
        stack, columns = right.shape
        left = self.graph.reshape(left, (*left.shape, 1))
        return self.graph.map("a * b", a=left, b=self.graph.reshape(right, (stack, 1, columns)))

    # ---- Moves

    def move(self, operators: Sequence[Operator]) -> None:
        first, versions = operators[0], self.versions
        if not isinstance(first, Reset | Copy):
            return
        targets = self.addresses.stacked([operator.dst for operator in operators])
        if isinstance(first, Reset):
            values = np.array([operator.value for operator in operators])
            positions = np.where(values == 0, ZERO, self.blocks.fixed.add(values))
            versions.latest[targets.T] = positions
            return
        positions = versions.positions([operator.src for operator in operators])
        if first.src_slice is not None:
            positions = positions[0][first.src_slice][None]
        if first.dst_slice is not None:
            targets = targets[0][first.dst_slice][None]
            if not first.inc and len(np.unique(targets)) < targets.size:
                raise BuildError(f"{first}: only an increment can have repeated indices")
        if positions[0].size == targets[0].size:
            positions = positions.reshape(targets.shape)
        else:
            positions = np.array([np.broadcast_to(row, targets.shape[1:]) for row in positions])
        if first.inc:
            versions.increment(targets, positions)
        else:
            versions.latest[targets] = positions

    # ---- State

    def _find_homes(self, outline: Outline) -> None:
        latest = self.versions.latest
        for stack in reversed(outline.stacks):
            for signals in zip(*map(writes, stack.operators), strict=True):
                addresses = self.addresses.stacked(signals)
                free = np.sort(addresses[latest[addresses] == ZERO])
                if len(free) == 0:
                    continue
                free = free[np.diff(free, prepend=-1) != 0]  # np.unique is far slower
                whole = len(free) == addresses.size
                factored = whole and self._can_factor(outline, stack, signals, addresses)
                home = self.homes[len(self.blocks.shapes)] = Home(
                    addresses if whole else free, factored
                )
                latest[home.addresses] = self.blocks.promise(home.addresses.shape, self._carry)
        unwritten = latest == ZERO
        latest[unwritten] = self.blocks.fixed.add(self._initial[unwritten])

    def _can_factor(
        self, outline: Outline, stack: Stack, signals: Sequence[Signal], addresses: Array
    ) -> bool:
        return (
            isinstance(stack.choice, Lowering)
            and stack.choice.outer is signals[0]
            and all(len(outline.writers[signal.base]) == 1 for signal in signals)
            and not self._initial[addresses].any()
        )

    def _carry(self, block: int) -> Value:
        home = self.homes[block]
        if not home.factored:
            initial = self._initial[home.addresses]
            home.states = (self.graph.state(state_name(block), initial, self.dtype),)
            return home.states[0]
        stack, *sides = home.addresses.shape
        home.states = tuple(
            self.graph.state(state_name(block, factor), np.zeros((stack, side)), self.dtype)
            for factor, side in enumerate(sides)
        )
        return self._outer(*home.states)

    def in_next_step(self, positions: Array) -> Value | None:
        """What these will be in the next step, if they are mere sums of state. Call it last."""
        terms = self.versions.terms(positions, self.versions.count_terms(positions).max())
        numbers, carried = terms >> INDEX_BITS, blocks_of(terms)
        if any(block != FIXED and block not in self.homes for block in carried):
            return None
        for block in set(carried) - {FIXED}:
            final = self.versions.settle(self.homes[block].addresses).ravel()
            terms[numbers == block] = final[terms[numbers == block] & INDEX_MASK]
        return self.versions.sum(terms)

    def commit(self, unkept: Array) -> Array:
        """Gives states their next values, and keeps all else but `unkept` for `sim.signals`.

        Returns each address's position after a step, where a block now stands for its state.
        """
        graph, blocks = self.graph, self.blocks
        for home in self.homes.values():
            self.versions.settle(home.addresses)
        final = self.versions.latest
        needed = final.copy()
        needed[unkept] = ZERO
        for block in set(blocks_of(final)) & set(self.homes):
            blocks.value(block)
        shown = needed.copy()
        stored_as: dict[int, int] = {}
        carried = {block: home for block, home in self.homes.items() if home.states}
        for block, home in carried.items():
            positions = final[home.addresses]
            source = blocks.whole_block(positions)
            if source is not None:
                stored_as[source] = block
            factors = self._factors[source] if home.factored and source else None
            for state, value in zip(
                home.states, factors or [blocks.assemble(positions)], strict=True
            ):
                graph.set_next(state, graph.cast(value, self.dtype))
            needed[home.addresses] = ZERO
        for block in blocks_of(needed):
            if block != FIXED and block not in stored_as:
                stored_as[block] = len(blocks.shapes)
                blocks.add(blocks.value(block))
                zeros = np.zeros(blocks.shapes[block], self.dtype)
                state = graph.state(state_name(stored_as[block]), zeros)
                graph.set_next(state, blocks.value(block))
        renamed = np.zeros(len(blocks.shapes), np.int64)
        renamed[list(stored_as)] = list(stored_as.values())
        kept: Array = renamed[shown >> INDEX_BITS] << INDEX_BITS | shown & INDEX_MASK
        for block, home in carried.items():
            kept[home.addresses] = blocks.positions(block)
        return kept
