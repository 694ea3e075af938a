"""Synapses: linear filters in state-space form, and triangles."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
from nengo.synapses import LinearFilter, Triangle

from .._arrays import Array
from .._graph import Value
from ._lowering import Step
from ._parameters import nengo_implementer, read_as, stacked

# Up to this order each state variable has its own equation, and all of them fuse into one loop.
_MOST_UNROLLED = 4


@dataclass(frozen=True)
class Filter:
    """`apply(step, operators, synapses, x)` advances the operators' state and filters x.

    Both x and the result are [stack, elements].
    """

    apply: Callable[[Step, list[Any], list[Any], Value], Value]
    key: Hashable = ()


def filter_of(synapse: Any) -> Filter | None:
    if nengo_implementer(synapse, "make_step") is LinearFilter:
        # Filters that agree in these mostly have their zero coefficients in the same places.
        kind = synapse.analog, synapse.method, len(synapse.num), len(synapse.den)
        return Filter(_apply_linear, kind)
    if nengo_implementer(synapse, "make_step", "make_state", "_get_coefficients") is Triangle:
        return Filter(_apply_triangle)
    return None


def _state_spaces(synapses: list[Any], dt: float) -> list[Array]:
    """A as [stack, order, order], B and C as [stack, order], and D as [stack]."""
    known: dict[Hashable, tuple[Array, ...]] = {}
    spaces = []
    for synapse in synapses:
        key: Hashable = id(synapse)
        if nengo_implementer(synapse, "_get_ss"):
            key = tuple(synapse.num), tuple(synapse.den)
        if key not in known:
            a, b, c, d = synapse._get_ss(dt)
            order = np.size(b)
            known[key] = np.reshape(a, (order, order)), np.ravel(b), np.ravel(c), np.ravel(d)[0]
        spaces.append(known[key])
    return [np.array(part, float) for part in zip(*spaces, strict=True)]


def _combination(step: Step, terms: list[tuple[Array, Value]]) -> Value:
    """The sum of coefficients times values, without the terms that are always zero."""
    total = step.graph.cast(0, step.dtype)
    for coefficients, value in terms:
        if coefficients.any():
            factor = 1 if (coefficients == 1).all() else stacked(step, coefficients, 2)
            total = step.graph.map("total + factor * x", total=total, factor=factor, x=value)
    return step.graph.broadcast(total, terms[0][1].shape)


def _unrolled(
    step: Step, change: Array, kept: Array, b: Array, c: Array, state: Value, x: Value
) -> tuple[Value, Callable[[bool], Value]]:
    graph, (stack, order, size) = step.graph, state.shape
    old = [graph.reshape(graph.slice(state, 1, i, 1), (stack, size)) for i in range(order)]
    new = [
        _combination(
            step, [*zip(change[:, i].T, old, strict=True), (b[:, i], x), (kept[:, i], old[i])]
        )
        for i in range(order)
    ]
    rows = [graph.reshape(row, (stack, 1, size)) for row in new]
    return (
        graph.concat(rows, 1) if order > 1 else rows[0],
        lambda late: _combination(step, list(zip(c.T, new if late else old, strict=True))),
    )


def _as_matrices(
    step: Step, change: Array, kept: Array, b: Array, c: Array, state: Value, x: Value
) -> tuple[Value, Callable[[bool], Value]]:
    graph, (stack, _, size) = step.graph, state.shape
    new = graph.map(
        "change + b * x + kept * state",
        change=graph.matmul(step.constant(change), state),
        b=step.constant(b[..., None]),
        x=graph.reshape(x, (stack, 1, size)),
        kept=step.constant(kept[..., None]),
        state=state,
    )

    def observe(late: bool) -> Value:
        terms = graph.map("c * state", c=step.constant(c[..., None]), state=new if late else state)
        return graph.reduce("sum", terms, [1])

    return new, observe


def _apply_linear(step: Step, operators: list[Any], synapses: list[Any], x: Value) -> Value:
    graph, (stack, size) = step.graph, x.shape
    a, b, c, d = _state_spaces(synapses, step.dt)
    order = b.shape[1]
    if order == 0:
        return _combination(step, [(d, x)])
    # Nengo reads the state after advancing it, unless the input also passes straight through.
    late = d == 0
    if order == 1:  # there it also keeps the output itself as the state
        b, c = np.where(late[:, None], b * c, b), np.where(late[:, None], 1.0, c)
    # A slow filter's diagonal is nearly 1, and float32 would round its distance from 1 away.
    kept = (np.diagonal(a, axis1=1, axis2=2) > 0.95).astype(float)
    change = a - kept[..., None] * np.eye(order)
    signals = [operator.state["X"] for operator in operators]
    advance = _unrolled if order <= _MOST_UNROLLED else _as_matrices
    new, observe = advance(
        step, change, kept, b, c, read_as(step, signals, (stack, order, size)), x
    )
    step.write(signals, graph.reshape(new, (stack, *signals[0].shape)))
    if late.all():
        return observe(True)
    early = _combination(step, [(np.ones(stack), observe(False)), (d, x)])
    if not late.any():
        return early
    choice = stacked(step, late, 2)
    return graph.map("where(choice, late, early)", choice=choice, late=observe(True), early=early)


def _apply_triangle(step: Step, operators: list[Any], synapses: list[Any], x: Value) -> Value:
    """Weighs the ring of recent inputs anew. A running sum would drift in float32."""
    graph, (stack, size) = step.graph, x.shape
    rings, places, sums = ([op.state[name] for op in operators] for name in ("X", "Xi", "Y"))
    taps = rings[0].shape[0]
    place = graph.map("(last + 1) % taps", last=read_as(step, places, (stack, 1, 1)), taps=taps)
    slot = graph.reshape(graph.cast(graph.iota(taps), step.dtype), (taps, 1))
    ring = graph.map(
        "where(slot == place, share * x, ring)",
        slot=slot,
        place=place,
        share=2 / (taps * (taps + 1)),
        x=graph.reshape(x, (stack, 1, size)),
        ring=read_as(step, rings, (stack, taps, size)),
    )
    weighed = graph.map(
        "where(slot > place, slot - place, slot - place + taps) * ring",
        slot=slot,
        place=place,
        taps=taps,
        ring=ring,
    )
    total = graph.reduce("sum", weighed, [1])
    for signals, value in ((rings, ring), (places, place), (sums, total)):
        step.write(signals, graph.reshape(value, (stack, *signals[0].shape)))
    return total
