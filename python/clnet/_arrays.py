"""NumPy's arrays and types as the library takes them."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ._errors import InputError

Array = NDArray[Any]
Shape = tuple[int, ...]

# By clnet_type.
DTYPES: tuple[np.dtype[Any], ...] = tuple(
    np.dtype(name) for name in ("float32", "float64", "int32", "int64", "uint8", "bool")
)
_TYPES = {dtype: number for number, dtype in enumerate(DTYPES)}


def type_of(dtype: DTypeLike) -> int:
    """The clnet_type."""
    dtype = np.dtype(dtype)
    if dtype not in _TYPES:
        raise InputError(f"clnet has no type {dtype}; it has {', '.join(map(str, DTYPES))}")
    return _TYPES[dtype]


def dimensions(shape: Sequence[int]) -> ctypes.Array[ctypes.c_int64]:
    return (ctypes.c_int64 * len(shape))(*shape)


def copied(address: int | None, dtype: np.dtype[Any], shape: Shape) -> Array:
    """An array of one's own, from memory that is the library's."""
    array = np.empty(shape, dtype)
    if address:
        ctypes.memmove(array.ctypes.data, address, array.nbytes)
    return array
