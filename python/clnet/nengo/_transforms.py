"""Convolutions and sparse matrices. Dense ones are among the basic operators."""

from typing import Any

import numpy as np
from nengo.builder.operator import BsrDotInc, SparseDotInc
from nengo.builder.transforms import GeneralConvInc
from nengo.exceptions import BuildError

from .._abi import MAX_WINDOW_RANK
from .._arrays import Array
from .._graph import Value
from ._lowering import Lowering, Step, chooses
from ._parameters import read_as
from ._sparse import entries_of, sparse_product


def _add(step: Step, operator: Any, value: Value) -> None:
    step.increment([operator.Y], step.graph.reshape(value, (1, *operator.Y.shape)))


def _padding(conv: Any, transposed: bool) -> tuple[Array, Array]:
    """Before and after each axis, placed as Nengo places it. A transposed result is cropped."""
    kernel, stride = np.array(conv.kernel_size), np.array(conv.strides)
    given, result = (
        np.array(shape.spatial_shape) for shape in (conv.input_shape, conv.output_shape)
    )
    if not transposed:
        total = np.maximum((result - 1) * stride + kernel - given, 0)
        return total // 2, total - total // 2
    total = (given - 1) * stride + kernel - result
    before = np.zeros_like(total)
    if conv.padding == "same":
        margin = np.clip(2 * (kernel - 1) - total, 0, 2 * (kernel - 1))
        before = kernel - 1 - (margin + 1) // 2
    return before, total - before


def _lower_convolution(step: Step, operators: list[GeneralConvInc]) -> None:
    (operator,) = operators
    graph, conv, transposed = step.graph, operator.conv, operator.is_transpose
    rank = conv.dimensions
    x = read_as(step, [operator.X], (1, *conv.input_shape.shape))
    if conv.channels_last:
        x = graph.transpose(x, [0, rank + 1, *range(1, rank + 1)])
    # Nengo's kernels are [..., inputs, outputs].
    channels = [rank, rank + 1] if transposed else [rank + 1, rank]
    kernel = graph.transpose(
        read_as(step, [operator.W], operator.W.shape), [*channels, *range(rank)]
    )
    before, after = _padding(conv, transposed)
    y = graph.conv(
        x,
        kernel,
        stride=conv.strides,
        pad_before=before.tolist(),
        pad_after=after.tolist(),
        groups=conv.groups,
        transposed=transposed,
    )
    if conv.channels_last:
        y = graph.transpose(y, [0, *range(2, rank + 2), 1])
    _add(step, operator, y)


@chooses(GeneralConvInc)
def _choose_convolution(operator: GeneralConvInc) -> Lowering:
    if not 1 <= operator.conv.dimensions <= MAX_WINDOW_RANK:
        raise BuildError(f"{operator.conv}: a convolution has 1 to {MAX_WINDOW_RANK} spatial axes")
    return Lowering(_lower_convolution, operator)


def _lower_sparse(step: Step, operators: list[SparseDotInc]) -> None:
    (operator,) = operators
    x = read_as(step, [operator.X], (operator.X.size,))
    entries = entries_of(operator.A.initial_value)
    _add(step, operator, sparse_product(step.graph, *entries, operator.Y.size, x))


@chooses(SparseDotInc)
def _choose_sparse(operator: SparseDotInc) -> Lowering:
    return Lowering(_lower_sparse, operator)


def _lower_blocks(step: Step, operators: list[BsrDotInc]) -> None:
    (operator,) = operators
    graph, (blocks, height, width) = step.graph, operator.A.shape
    x = read_as(step, [operator.X], (operator.X.size // width, 1, width))
    x = graph.gather(x, graph.constant(operator.indices, np.int32))
    terms = graph.map("a * x", a=read_as(step, [operator.A], operator.A.shape), x=x)
    products = graph.reshape(graph.reduce("sum", terms, [2]), (blocks * height,))
    block_rows = np.repeat(np.arange(len(operator.indptr) - 1), np.diff(operator.indptr))
    rows = (block_rows[:, None] * height + np.arange(height)).ravel()
    ones = rows, np.arange(rows.size), np.ones(rows.size)
    _add(step, operator, sparse_product(graph, *ones, operator.Y.size, products))


# Nengo's optimizer leaves these in a model that its own simulator has used.
@chooses(BsrDotInc)
def _choose_blocks(operator: BsrDotInc) -> Lowering:
    return Lowering(_lower_blocks, operator)
