"""Data sets from files or from NumPy arrays, whose targets may be labels."""

from collections.abc import Mapping
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from . import _abi
from ._arrays import DTYPES, Array, converted, described, numbers
from ._errors import InputError
from ._handles import Handle
from ._library import FilePath, check, encoded, lib, texts, whole

Arrays = Mapping[str, ArrayLike | None]

_FEW_CLASSES = 32  # as for a table's column of whole numbers


def table_options(target: str | int | None, loss: int) -> _abi.DataOptions:
    if target is not None and not isinstance(target, str):
        target = str(whole("target", target, least=1))
    return _abi.DataOptions(target=None if target is None else encoded(target), loss=loss)


def load_data(data: Handle, path: FilePath | None, table: _abi.DataOptions, given: Arrays) -> None:
    """From the path, or else from the arrays x, y, x_test and y_test, in that order."""
    arrays = {name: numbers(name, array) for name, array in given.items() if array is not None}
    if path is not None and arrays:
        raise InputError(f"give either data or {', '.join(arrays)}, not both")
    if path is not None:
        data.create(lib.data_load, encoded(path), table)
        return
    if table.target is not None:
        raise InputError("target names a column of data; with arrays, the targets are y")
    if not {"x", "y"} <= arrays.keys() or len(arrays) == 3:
        raise InputError("give x and y, with or without both x_test and y_test, or else data")
    for name, array in arrays.items():
        arrays[name] = converted(name, array, array.dtype if array.dtype in DTYPES else DTYPES[0])
    data.create(
        lib.data_create, *(described(arrays[name]) if name in arrays else None for name in given)
    )


def load_labelled(data: Handle, given: Arrays, table: _abi.DataOptions, loss: str | None) -> bool:
    """As `load_data` from arrays. True if the targets are one column of numbers to fit."""
    parts = {name: _labels(name, y) for name in ("y", "y_test") if (y := given[name]) is not None}
    if not parts or any(part.size != len(part) for part in parts.values()):
        load_data(data, None, table, given)
        return False
    if len({part.dtype.kind == "U" for part in parts.values()}) > 1:
        raise InputError("y and y_test must both hold text, or both numbers")
    column = np.concatenate([part.ravel() for part in parts.values()])
    classes = np.unique(column)
    if not _are_classes(classes, len(column), loss):
        load_data(data, None, table, {**given, **parts})
        return True
    if len(classes) == 1:
        raise InputError(f"y holds only {classes[0].item()!r}, so there is nothing to learn")
    numbered = {name: np.searchsorted(classes, part.ravel()) for name, part in parts.items()}
    load_data(data, None, table, {**given, **numbered})
    names = texts(map(_class_name, classes))
    check(data.use(lib.data_set_class_names, len(names), names))
    return False


def _labels(name: str, given: ArrayLike) -> Array:
    """An array of text or of numbers, with at least one axis."""
    if not (isinstance(given, np.ndarray) and given.dtype.kind in "biuf"):
        # As objects, since NumPy would make the text "nan" of a missing label.
        items = np.asarray(given, dtype=object)
        if any(isinstance(item, str | bytes) for item in items.flat):
            text = [_text(f"{name}[{index}]", item) for index, item in enumerate(items.flat)]
            return np.atleast_1d(np.reshape(text, items.shape))
        if all(isinstance(item, Real) for item in items.flat):
            given = items.tolist()
    return np.atleast_1d(numbers(name, given))


def _text(place: str, item: object) -> str:
    if not isinstance(item, str | bytes) or not item:
        raise InputError(f"{place} is {item!r}, among labels that are text; label it or drop it")
    return item if isinstance(item, str) else item.decode(errors="replace")


def _are_classes(values: Array, rows: int, loss: str | None) -> bool:
    """Whether a column with these distinct, sorted values holds labels."""
    if values.dtype.kind == "U":
        return True
    if loss == "squared_error" or not rows or not np.isfinite(values).all():
        return False
    if loss == "cross_entropy" or values.dtype.kind == "b":
        return True
    is_few = len(values) <= _FEW_CLASSES and bool(np.all(values == np.floor(values)))
    return len(values) <= rows / 2 and (is_few or np.array_equal(values, np.arange(len(values))))


def _class_name(label: np.generic) -> str:
    return str(int(label) if isinstance(label, np.floating) and label % 1 == 0 else label)
