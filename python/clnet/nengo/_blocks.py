"""Arrays of the graph, and how to make any selection of their elements into one array.

An element is known by its *position*: its block's number in the high bits and its index in the low
ones. Block 0 holds fixed numbers, and stays on the host until some of them are used.
"""

import math
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._arrays import Array, Shape
from .._graph import Graph, Value

INDEX_BITS = 40
INDEX_MASK = (1 << INDEX_BITS) - 1
FIXED = 0
ZERO = 0  # the position of the fixed number 0

# Each slice is a stage of the plan, so more than these are one gather.
MOST_SLICES = 12


class Growing:
    """A vector that is appended to."""

    def __init__(self, dtype: type) -> None:
        self.data: Array = np.zeros(64, dtype)
        self.size = 0

    def add(self, items: ArrayLike) -> Array:
        """Returns their indices, in their shape."""
        items = np.asarray(items)
        start, self.size = self.size, self.size + items.size
        if self.size > len(self.data):
            self.data = np.resize(self.data, 2 * self.size)
        self.data[start : self.size] = items.ravel()
        return np.arange(start, self.size).reshape(items.shape)


def blocks_of(positions: Array) -> list[int]:
    numbers = positions.ravel() >> INDEX_BITS
    firsts = numbers[np.flatnonzero(np.diff(numbers, prepend=-1))]
    return [int(number) for number in np.unique(firsts)]


class Blocks:
    def __init__(self, graph: Graph, dtype: np.dtype[Any]) -> None:
        self.graph = graph
        self.dtype = dtype
        self.fixed = Growing(np.float64)
        self.fixed.add(0.0)
        self._values: dict[int, Value] = {}
        self._makers: dict[int, Callable[[int], Value]] = {}
        self.shapes: list[Shape] = [()]

    def promise(self, shape: Shape, make: Callable[[int], Value]) -> Array:
        """Adds a block that `make(its number)` builds if it is ever used. Returns its positions."""
        self._makers[len(self.shapes)] = make
        self.shapes.append(shape)
        return self.positions(len(self.shapes) - 1)

    def add(self, value: Value) -> Array:
        return self.promise(value.shape, lambda _: value)

    def positions(self, block: int) -> Array:
        first, shape = block << INDEX_BITS, self.shapes[block]
        return np.arange(first, first + math.prod(shape)).reshape(shape)

    def value(self, block: int) -> Value:
        if block not in self._values:
            self._values[block] = self._makers[block](block)
        return self._values[block]

    def whole_block(self, positions: Array) -> int | None:
        """The block that these positions are all of, in order."""
        block = int(positions.flat[0]) >> INDEX_BITS
        fits = block != FIXED and positions.size == math.prod(self.shapes[block])
        same = fits and np.array_equal(positions.ravel(), self.positions(block).ravel())
        return block if same else None

    def assemble(self, positions: Array) -> Value:
        """As a view where that is possible, else as joined slices, else as a gather."""
        graph, shape, flat = self.graph, positions.shape, positions.ravel()
        numbers = flat >> INDEX_BITS
        if not numbers.any():
            return graph.constant(self.fixed.data[positions], self.dtype)
        if len(shape) > 1 and shape[0] > 1 and (positions == positions[0]).all():
            return graph.broadcast(self.assemble(positions[:1]), shape)
        steps = np.diff(flat)
        if flat.size > 2 and numbers[0] == numbers[-1] and steps[0] and (steps == steps[0]).all():
            return self._slice(int(flat[0]), int(steps[0]), shape)
        cuts = 1 + np.flatnonzero((steps != 1) & ((numbers[1:] | numbers[:-1]) != FIXED))
        if len(cuts) == 0:
            return self._slice(int(flat[0]), 1, shape)
        if len(cuts) >= MOST_SLICES:
            return self._gather(positions)
        row = shape[1:] if not (cuts % math.prod(shape[1:])).any() else ()
        runs = [flat[start:end].reshape(-1, *row) for start, end in pairwise([0, *cuts, None])]
        return graph.reshape(graph.concat([self.assemble(run) for run in runs]), shape)

    def _slice(self, first: int, stride: int, shape: Shape) -> Value:
        graph, value = self.graph, self.value(first >> INDEX_BITS)
        start, count, row = first & INDEX_MASK, math.prod(shape), math.prod(value.shape[1:])
        if value.shape and stride == 1 and start % row == 0 and count % row == 0:
            return graph.reshape(graph.slice(value, 0, start // row, count // row), shape)
        flat = graph.reshape(value, [math.prod(value.shape)])
        return graph.reshape(graph.slice(flat, 0, start, count, stride), shape)

    def _gather(self, positions: Array) -> Value:
        graph, shape = self.graph, positions.shape
        blocks = blocks_of(positions)
        width = self._row_width(positions, blocks)
        rows = positions.reshape(-1, width)
        numbers, indices = rows[:, 0] >> INDEX_BITS, (rows[:, 0] & INDEX_MASK) // width
        parts, start = [], 0
        for block in blocks:
            chosen = numbers == block
            if block == FIXED:
                distinct, inverse = np.unique(rows[chosen], axis=0, return_inverse=True)
                value, indices[chosen] = self.assemble(distinct), inverse.ravel()
            else:
                value = self.value(block)
            count = math.prod(value.shape) // width
            parts.append(graph.reshape(value, [count, width] if width > 1 else [count]))
            indices[chosen] += start
            start += count
        picked = graph.gather(graph.concat(parts), graph.constant(indices, np.int32))
        return graph.reshape(picked, shape)

    def _row_width(self, positions: Array, blocks: list[int]) -> int:
        """The last axis's size if whole rows can be gathered, and else 1."""
        width = positions.shape[-1]
        rows = positions.reshape(-1, width)
        varying = rows[rows.max(axis=1) > INDEX_MASK]
        whole = (
            all(math.prod(self.shapes[block]) % width == 0 for block in blocks if block != FIXED)
            and not ((varying[:, 0] & INDEX_MASK) % width).any()
            and (np.diff(varying) == 1).all()
        )
        return int(width) if whole else 1
