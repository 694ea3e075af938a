"""The graph builders of include/clnet/graph.h, which says what each one does.

One thread builds a graph at a time. A builder raises at a mistake, and the graph stays failed.
"""

import ctypes
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _abi
from ._arrays import DTYPES, Array, Shape, dimensions, type_of
from ._errors import InputError
from ._library import check, choice, encoded, lib, whole

Distribution = Literal["uniform", "normal"]
Reduction = Literal["sum", "product", "max", "min"]

# The shape and type of an input, state or probe. It outlasts the graph.
Layout = tuple[Shape, np.dtype[Any]]


class Value:
    """An array of a graph. Equal computations have equal ids."""

    __slots__ = ("_layout", "graph", "id")

    def __init__(self, graph: "Graph", id: int) -> None:
        self.graph = graph
        self.id = id
        self._layout: Layout | None = None

    @property
    def layout(self) -> Layout:
        if self._layout is None:
            type, shape = _abi.enum(), (ctypes.c_int64 * _abi.MAX_RANK)()
            rank = lib.value_shape(self.graph.pointer, self.id, ctypes.byref(type), shape)
            if rank < 0:
                self.graph.check()
            self._layout = tuple(shape[:rank]), DTYPES[type.value]
        return self._layout

    @property
    def shape(self) -> Shape:
        return self.layout[0]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.layout[1]

    def __repr__(self) -> str:
        return f"<value {self.id}: {self.dtype}{list(self.shape)}>"


# A plain number takes the type of whatever it is combined with.
Operand = Value | float


class Graph:
    def __init__(self, replicas: int = 1) -> None:
        self.pointer = ctypes.c_void_p(lib.graph_create())
        weakref.finalize(self, lib.graph_destroy, self.pointer).atexit = False
        self.replicas = whole("replicas", replicas)
        self.inputs: dict[str, Layout] = {}
        self.states: dict[str, Layout] = {}
        self.probes: list[dict[str, Layout]] = [{}]  # by routine
        lib.graph_set_replicas(self.pointer, self.replicas)
        self.check()

    def check(self) -> None:
        check(lib.graph_status(self.pointer))

    def _value(self, id: int) -> Value:
        if id == _abi.NO_VALUE:
            self.check()
        return Value(self, id)

    def _id(self, operand: Operand) -> int:
        if not isinstance(operand, Value):
            return self.scalar(operand).id
        if operand.graph is not self:
            raise InputError(f"{operand} belongs to another graph")
        return operand.id

    def label(self, label: str) -> None:
        lib.label(self.pointer, encoded(label))

    def begin_routine(self, name: str) -> int:
        """Later next values and probes go to a new routine. Returns its number; the first is 0."""
        routine: int = lib.graph_begin_routine(self.pointer, encoded(name))
        self.check()
        self.probes.append({})
        return routine

    # ---- Sources

    def input(self, name: str, shape: Sequence[int], dtype: DTypeLike) -> Value:
        layout = type_of(dtype), len(shape), dimensions(shape)
        value = self._value(lib.input(self.pointer, encoded(name), *layout))
        self.inputs[name] = value.layout
        return value

    def constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        array = np.asarray(data, dtype, order="C")
        return self._value(lib.constant(self.pointer, *_stored(array, array.shape)))

    def replica_constant(self, data: ArrayLike, dtype: DTypeLike | None = None) -> Value:
        """`data` has a leading replica axis, which the value lacks."""
        array = np.asarray(data, dtype, order="C")
        if array.shape[:1] != (self.replicas,):
            raise InputError(
                f"the shape {array.shape} does not start with {self.replicas} replicas"
            )
        return self._value(lib.replica_constant(self.pointer, *_stored(array, array.shape[1:])))

    def scalar(self, number: float) -> Value:
        return self._value(lib.scalar(self.pointer, float(number)))

    def state(self, name: str, initial: ArrayLike | Value, dtype: DTypeLike | None = None) -> Value:
        """`initial` is an array, or a value that is the same in every step."""
        if isinstance(initial, Value):
            initial = initial if dtype is None else self.cast(initial, dtype)
            value = self._value(lib.state_from(self.pointer, encoded(name), self._id(initial)))
        else:
            array = np.asarray(initial, dtype, order="C")
            *layout, data = _stored(array, array.shape)
            # Zeros need neither a copy nor an upload.
            zeros = not array.reshape(-1).view(np.uint8).any()
            id = lib.state(self.pointer, encoded(name), *layout, None if zeros else data)
            value = self._value(id)
        self.states[name] = value.layout
        return value

    def step(self) -> Value:
        """How often the running routine has run before, as an int64 scalar."""
        return self._value(lib.step(self.pointer))

    def iota(self, count: int) -> Value:
        return self._value(lib.iota(self.pointer, count))

    def random(self, distribution: Distribution, shape: Sequence[int], once: bool = False) -> Value:
        kind = choice("the distribution", distribution, _abi.DISTRIBUTIONS)
        draw = lib.random_once if once else lib.random
        return self._value(draw(self.pointer, kind, len(shape), dimensions(shape)))

    # ---- Views

    def slice(self, x: Value, axis: int, start: int, count: int, stride: int = 1) -> Value:
        return self._value(lib.slice(self.pointer, self._id(x), axis, start, count, stride))

    def transpose(self, x: Value, order: Sequence[int] | None = None) -> Value:
        if order is not None and len(order) != len(x.shape):
            raise InputError(f"the order {tuple(order)} does not name each axis of {x}")
        return self._value(lib.transpose(self.pointer, self._id(x), _integers(order)))

    def broadcast(self, x: Operand, shape: Sequence[int]) -> Value:
        return self._value(lib.broadcast(self.pointer, self._id(x), len(shape), dimensions(shape)))

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self._value(lib.reshape(self.pointer, self._id(x), len(shape), dimensions(shape)))

    def concat(self, parts: Sequence[Value], axis: int = 0) -> Value:
        ids = (_abi.value * len(parts))(*map(self._id, parts))
        return self._value(lib.concat(self.pointer, len(parts), ids, axis))

    # ---- Arithmetic

    def map(self, expression: str, /, **operands: Operand) -> Value:
        """An element-wise expression, as in `graph.map("a * x + 1", a=gain, x=x)`."""
        bindings = self._bindings(operands)
        return self._value(lib.map(self.pointer, encoded(expression), len(operands), bindings))

    def statements(
        self, text: str, inputs: Mapping[str, Operand], variables: Mapping[str, Value]
    ) -> dict[str, Value]:
        """The variables' values after the statements. Draws have the shape of the first."""
        given, changed = self._bindings(inputs), self._bindings(variables)
        lib.statements(self.pointer, encoded(text), len(inputs), given, len(variables), changed)
        self.check()
        return {name: Value(self, changed[i].value) for i, name in enumerate(variables)}

    def _bindings(self, operands: Mapping[str, Operand]) -> "ctypes.Array[_abi.Binding]":
        pairs: list[Any] = [(name.encode(), self._id(x)) for name, x in operands.items()]
        return (_abi.Binding * len(pairs))(*pairs)

    def cast(self, x: Operand, dtype: DTypeLike) -> Value:
        return self._value(lib.cast(self.pointer, self._id(x), type_of(dtype)))

    def reduce(self, reduction: Reduction, x: Value, axes: Sequence[int] | None = None) -> Value:
        kind = choice("the reduction", reduction, _abi.REDUCTIONS)
        count = 0 if axes is None else len(axes)
        return self._value(lib.reduce(self.pointer, kind, self._id(x), count, _integers(axes)))

    def matmul(self, a: Value, b: Value) -> Value:
        return self._value(lib.matmul(self.pointer, self._id(a), self._id(b)))

    def conv(
        self,
        x: Value,
        weights: Value,
        *,
        stride: Sequence[int] = (),
        dilation: Sequence[int] = (),
        pad_before: Sequence[int] = (),
        pad_after: Sequence[int] = (),
        groups: int = 1,
        transposed: bool = False,
    ) -> Value:
        axes = {
            "stride": stride,
            "dilation": dilation,
            "pad_before": pad_before,
            "pad_after": pad_after,
        }
        if any(len(numbers) > _abi.MAX_WINDOW_RANK for numbers in axes.values()):
            raise InputError(f"a window has at most {_abi.MAX_WINDOW_RANK} axes")
        window = _abi.Window(groups=groups, **{name: tuple(axes[name]) for name in axes})
        build = lib.conv_transposed if transposed else lib.conv
        return self._value(build(self.pointer, self._id(x), self._id(weights), window))

    def gather(self, x: Value, indices: Value, axis: int = 0) -> Value:
        return self._value(lib.gather(self.pointer, self._id(x), self._id(indices), axis))

    # ---- Effects

    def set_next(self, state: Value, next: Operand) -> None:
        lib.set_next(self.pointer, self._id(state), self._id(next))
        self.check()

    def probe(self, name: str, x: Value, period: int = 1) -> None:
        lib.probe_every(self.pointer, encoded(name), self._id(x), whole("the period", period))
        self.check()
        self.probes[-1][name] = x.layout


def _stored(array: Array, shape: Shape) -> tuple[object, ...]:
    return type_of(array.dtype), len(shape), dimensions(shape), array.ctypes.data


def _integers(numbers: Sequence[int] | None) -> object:
    return None if numbers is None else (ctypes.c_int * len(numbers))(*numbers)
