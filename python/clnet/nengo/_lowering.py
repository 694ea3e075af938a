"""How each of Nengo's operators says what it computes.

Operators of one kind that are ready together are lowered as one stack: `lower` gets them all, and
every array that it reads or writes has a leading axis with an entry for each.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
from nengo.builder import Operator, Signal
from numpy.typing import ArrayLike

from .._arrays import Array, Shape
from .._graph import Graph, Value


class Coding(Protocol):
    """Another form in which the device may store a signal, element by element. 0 stays 0."""

    def encode(self, values: Array) -> Array: ...

    def decode(self, values: Array) -> Array: ...


class Step(Protocol):
    """One time step, as it is being built. Written values broadcast to [stack, *signal's shape]."""

    graph: Graph
    dtype: np.dtype[Any]  # of all signals on the device
    dt: float
    number: Value  # an int64 scalar, which is 1 in the first step

    def read(self, signals: Sequence[Signal]) -> Value:
        """The latest values. What this step has not yet written comes from the step before."""

    def known(self, signals: Sequence[Signal]) -> Array | None:
        """The stacked values, if no operator writes any of them."""

    def write(self, signals: Sequence[Signal], value: Value) -> None:
        """Carries out a set or an update."""

    def increment(self, signals: Sequence[Signal], value: Value) -> None: ...

    def write_outer(self, signals: Sequence[Signal], left: Value, right: Value) -> None:
        """Writes the matrices that `Lowering.outer` names, from [stack, rows], [stack, columns]."""

    def recode(self, signals: Sequence[Signal], codings: Sequence[Coding]) -> bool:
        """Has these states read and written encoded, unless another operator or a probe uses one.

        Call it before reading them. `sim.signals` still shows and takes their plain values.
        """

    def constant(self, data: ArrayLike) -> Value:
        """In the signals' type. Unlike a plain number, it stays out of the kernel's source."""

    def state(self, initial: ArrayLike) -> Value:
        """State that is no signal. Give it a next value with `graph.set_next`."""

    def fed(self, operators: Sequence[Operator]) -> Value:
        """This step's rows of the operators' feeds."""


# Takes the times of consecutive steps, and gives [steps, *shape].
Rows = Callable[[Array], ArrayLike]


@dataclass(frozen=True)
class Feed:
    """Numbers that the host draws ahead of the device, without running any code of the user's.

    `start(dt, rng)` is called at each reset, once for each replica. A process gets the generator
    that Nengo would give it.
    """

    shape: Shape
    start: Callable[[float, np.random.RandomState], Rows]


@dataclass(frozen=True)
class Lowering:
    """Operators stack if they agree in `lower`, `key` and the shapes of their signals and feeds."""

    lower: Callable[[Step, list[Any]], None]
    key: Hashable = ()  # the operator itself, if it never stacks
    feed: Feed | None = None
    # A matrix that is updated to an outer product. Only the factors are stored.
    outer: Signal | None = None


@dataclass(frozen=True)
class OnHost:
    """Runs the operator's own `make_step`: ahead, behind or in lockstep, as its signals allow."""

    name: str  # in warnings and in the report
    code: object  # what the user wrote, which may share objects with other such code
    unknown: bool = False  # a type that has no equations, which earns a warning


Choice = Lowering | OnHost
Chooser = TypeVar("Chooser", bound=Callable[[Any], Choice])

_CHOOSERS: dict[type, Callable[[Any], Choice]] = {}


def chooses(*kinds: type) -> Callable[[Chooser], Chooser]:
    """Registers the function that says how operators of these types run."""

    def register(chooser: Chooser) -> Chooser:
        _CHOOSERS.update(dict.fromkeys(kinds, chooser))
        return chooser

    return register


def choose(operator: Operator) -> Choice:
    for kind in type(operator).__mro__:
        if kind in _CHOOSERS:
            return _CHOOSERS[kind](operator)
        # A subclass with a step of its own no longer computes what its parent does.
        if "make_step" in vars(kind):
            break
    return OnHost(type(operator).__name__, operator, unknown=True)
