"""What the lowerings of Nengo's types share: whose code a type runs, and its numbers."""

from collections.abc import Mapping, Sequence

import numpy as np
from nengo.builder import Signal
from numpy.typing import ArrayLike

from .._graph import Operand, Value
from ._lowering import Step


def definers(kind: type, *names: str) -> list[type]:
    """The classes that define any of the names, in the order that Python looks for them."""
    return [base for base in kind.__mro__ if any(name in vars(base) for name in names)]


def nengo_implementer(instance: object, *methods: str) -> type | None:
    """The class of Nengo's whose methods the instance runs, or None if a user's code has a say."""
    if any(method in vars(instance) for method in methods):
        return None
    found = definers(type(instance), *methods)
    # With several bases, a call of super() in Nengo's code can reach a class of the user's.
    if not found or found != definers(found[0], *methods):
        return None
    homes = {
        getattr(vars(base)[method], "__module__", None)
        for base in found
        for method in methods
        if method in vars(base)
    }
    own = {"nengo.base", "nengo.neurons", "nengo.processes", "nengo.synapses"}
    return found[0] if homes <= own else None


def stacked(step: Step, numbers: ArrayLike, rank: int) -> Value:
    """One number for each operator, to go with arrays of `rank` axes, the stack's included."""
    array = np.asarray(numbers, float)
    # One number for all lets the planner walk the whole stack as a single row.
    if (array == array[0]).all():
        return step.constant(array[0])
    return step.constant(array.reshape(-1, *[1] * (rank - 1)))


def stacked_by_name(
    step: Step, numbers: Sequence[Mapping[str, float]], rank: int
) -> dict[str, Operand]:
    return {name: stacked(step, [own[name] for own in numbers], rank) for name in numbers[0]}


def written(step: Step, number: float) -> Operand:
    """A number for the kernel's source. Beside a condition, a plain one would be float32."""
    return step.graph.cast(number, step.dtype) if step.dtype == np.float64 else number


def zeros(step: Step, shape: Sequence[int]) -> Value:
    return step.graph.broadcast(step.graph.cast(0, step.dtype), shape)


def read_as(step: Step, signals: Sequence[Signal], shape: Sequence[int]) -> Value:
    return step.graph.reshape(step.read(signals), shape)
