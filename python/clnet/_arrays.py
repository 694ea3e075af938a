"""NumPy's arrays and types as the library takes them."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _abi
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


def numbers(name: str, given: ArrayLike) -> Array:
    """An array of real numbers, of any type."""
    try:
        array = np.asarray(given)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name} must hold real numbers, not {array.dtype}")
    if array.ndim > _abi.MAX_RANK:
        raise InputError(f"{name} has {array.ndim} axes, and may have {_abi.MAX_RANK}")
    # The mask would be dropped in silence.
    if isinstance(given, np.ma.MaskedArray) and given.mask.any():
        raise InputError(f"{name} has masked elements; fill them or leave them out")
    return array


def converted(name: str, array: Array, dtype: np.dtype[Any]) -> Array:
    """As C reads it. Floats may be rounded, but whole numbers must stay what they are."""
    if array.dtype == dtype or dtype.kind == "f":
        return np.require(array, dtype, ["C", "A"])
    with np.errstate(invalid="ignore"):
        result = array.astype(dtype, order="C")
    if not np.array_equal(result, array):
        raise InputError(f"{name} must be {dtype}, which cannot hold its {array.dtype} values")
    return result


def described(array: Array) -> _abi.Array:
    """A clnet_array that borrows the data of a converted array."""
    return _abi.Array(type_of(array.dtype), array.ndim, array.shape, array.ctypes.data)
