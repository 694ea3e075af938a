"""A sparse matrix times a vector, from gathers and sums, in work near the number of entries."""

from typing import Any

import numpy as np
from nengo.transforms import SparseMatrix

from .._arrays import Array
from .._graph import Graph, Value


def entries_of(matrix: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of a SciPy matrix or a `nengo.transforms.SparseMatrix`."""
    if isinstance(matrix, SparseMatrix):
        matrix = matrix.allocate()
    if isinstance(matrix, np.ndarray):  # what Nengo allocates without SciPy
        rows, columns = np.nonzero(matrix)
        return rows, columns, matrix[rows, columns]
    listed = matrix.tocoo()
    return listed.row, listed.col, listed.data


def sparse_product(
    graph: Graph, rows: Array, columns: Array, values: Array, height: int, x: Value
) -> Value:
    """Rows whose lengths are within a factor of two are padded to one rectangle and summed.

    So one full row costs only its own length, and there is at most one rectangle for each bit of
    the longest length.
    """
    order = np.argsort(rows, kind="stable")
    columns, values = np.asarray(columns)[order], np.asarray(values)[order]
    lengths = np.bincount(rows, minlength=height)
    starts = np.cumsum(lengths) - lengths
    classes = np.frexp(lengths)[1]
    sums, members = [], []
    for chosen in (np.flatnonzero(classes == kind) for kind in np.unique(classes)):
        members.append(chosen)
        length = lengths[chosen, None]
        if not length.any():
            sums.append(graph.broadcast(graph.cast(0, x.dtype), chosen.shape))
            continue
        # Padding repeats the row's last column, so that a NaN reaches only rows that use it.
        places = np.arange(length.max())
        entries = starts[chosen, None] + np.minimum(places, length - 1)
        weights = graph.constant(np.where(places < length, values[entries], 0), x.dtype)
        picked = graph.gather(x, graph.constant(columns[entries], np.int32))
        sums.append(graph.reduce("sum", graph.map("w * x", w=weights, x=picked), [1]))
    if len(sums) == 1:
        return sums[0]
    place_of_row = graph.constant(np.argsort(np.concatenate(members)), np.int32)
    return graph.gather(graph.concat(sums), place_of_row)
