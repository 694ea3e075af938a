"""The operators that all models are made of."""

from typing import Any

from nengo.builder.operator import Copy, DotInc, ElementwiseInc, Reset, SimPyFunc, TimeUpdate
from nengo.builder.probe import SimProbe
from nengo.exceptions import BuildError
from nengo.utils.functions import function_name

from ._lowering import Lowering, OnHost, Step, chooses


def rename(step: Step, operators: list[Any]) -> None:
    """Stands for resets and copies, which only change where a signal's elements are found."""
    raise AssertionError("a move is no computation")


@chooses(Reset, Copy, SimProbe)
def _choose_move(operator: Any) -> Lowering:
    return Lowering(rename)


@chooses(SimPyFunc)
def _choose_function(operator: SimPyFunc) -> OnHost:
    return OnHost(f"function '{function_name(operator.fn)}'", operator.fn)


def lower_time(step: Step, operators: list[TimeUpdate]) -> None:
    count = step.graph.cast(step.number, step.dtype)
    step.write([operator.step for operator in operators], count)
    time = step.graph.map("count * dt", count=count, dt=step.dt)
    step.write([operator.time for operator in operators], time)


@chooses(TimeUpdate)
def _choose_time(operator: TimeUpdate) -> Lowering:
    return Lowering(lower_time)


def _lower_elementwise(step: Step, operators: list[ElementwiseInc]) -> None:
    first = operators[0]
    rank = max(signal.ndim for signal in (first.A, first.X, first.Y))
    factors = {}
    for name in "AX":
        value = step.read([getattr(operator, name) for operator in operators])
        stack, *shape = value.shape
        factors[name] = step.graph.reshape(value, [stack] + [1] * (rank - len(shape)) + shape)
    product = step.graph.map("A * X", **factors)
    product = step.graph.reshape(product, (len(operators), *first.Y.shape))
    step.increment([operator.Y for operator in operators], product)


@chooses(ElementwiseInc)
def _choose_elementwise(operator: ElementwiseInc) -> Lowering:
    a, x, y = ((1, 1, *signal.shape)[-2:] for signal in (operator.A, operator.X, operator.Y))
    if any({1, i, j} != {1, k} for i, j, k in zip(a, x, y, strict=True)):
        raise BuildError(f"Incompatible shapes in ElementwiseInc: {y} += {a} * {x}")
    return Lowering(_lower_elementwise)


def _lower_dot(step: Step, operators: list[DotInc]) -> None:
    graph, first, stack = step.graph, operators[0], len(operators)
    matrices = [operator.A for operator in operators]
    terms = first.X.size if first.A.ndim else 1
    rows = first.A.size // max(terms, 1)
    x = step.read([operator.X for operator in operators])
    if first.A.ndim == 0:
        a = graph.reshape(step.read(matrices), (stack, 1))
        product = graph.map("a * x", a=a, x=graph.reshape(x, (stack, first.X.size)))
    elif rows > terms and (known := step.known(matrices)) is not None:
        # Vectors run along the last axis, so a tall matrix such as encoders is stored transposed.
        a = step.constant(known.reshape(stack, rows, terms).swapaxes(1, 2))
        product = graph.map("a * x", a=a, x=graph.reshape(x, (stack, terms, 1)))
        product = graph.reduce("sum", product, [1])
    else:
        a = graph.reshape(step.read(matrices), (stack, rows, terms))
        product = graph.map("a * x", a=a, x=graph.reshape(x, (stack, 1, terms)))
        product = graph.reduce("sum", product, [2])
    shape = first.Y.shape if product.shape[1] == first.Y.size else (1,) * first.Y.ndim
    step.increment([operator.Y for operator in operators], graph.reshape(product, (stack, *shape)))


@chooses(DotInc)
def _choose_dot(operator: DotInc) -> Lowering:
    return Lowering(_lower_dot)
