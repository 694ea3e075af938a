"""Processes. The host finds where in a table each step's time falls, since that needs doubles."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from nengo.builder.processes import SimProcess
from nengo.dists import Gaussian, Uniform
from nengo.processes import FilteredNoise, Piecewise, PresentInput, WhiteNoise, WhiteSignal
from nengo.synapses import Synapse

from .._arrays import Array
from .._graph import Value
from ._lowering import Choice, Feed, Lowering, OnHost, Rows, Step, chooses
from ._parameters import nengo_implementer, read_as, stacked
from ._synapses import filter_of

# A row of a table is fed as two digits of this base, which float32 holds exactly.
_DIGIT = 1 << 16


def _deliver(step: Step, operators: list[SimProcess], value: Value) -> None:
    outputs = [operator.output for operator in operators]
    value = step.graph.reshape(value, (len(outputs), *outputs[0].shape))
    (step.increment if operators[0].mode == "inc" else step.write)(outputs, value)


def _filtered(step: Step, operators: list[SimProcess], synapses: list[Any], x: Value) -> Value:
    chosen = filter_of(synapses[0])
    assert chosen
    return chosen.apply(step, operators, synapses, x)


def _lower_synapse(step: Step, operators: list[SimProcess]) -> None:
    inputs = [operator.input for operator in operators]
    x = read_as(step, inputs, (len(inputs), inputs[0].size))
    _deliver(step, operators, _filtered(step, operators, [op.process for op in operators], x))


# ---- Noise


def _device_draws(operator: SimProcess) -> str | None:
    """An ensemble's noise is a draw for each neuron, which would keep the device waiting.

    All other noise, and any with a seed of its own, comes from Nengo's stream.
    """
    dist = operator.process.dist
    if operator.mode != "inc" or operator.process.seed is not None:
        return None
    if type(dist) is Gaussian:
        return "normal"
    return "uniform" if type(dist) is Uniform and not dist.integer else None


def _noise_feed(dist: Any, size: int) -> Feed:
    def start(dt: float, rng: np.random.RandomState) -> Rows:
        # Other distributions may give different numbers when asked for many at once.
        if type(dist) in (Gaussian, Uniform):
            return lambda times: dist.sample(len(times), size, rng=rng)
        return lambda times: [dist.sample(n=1, d=size, rng=rng)[0] for _ in times]

    return Feed((size,), start)


def _lower_noise(step: Step, operators: list[SimProcess]) -> None:
    graph, processes = step.graph, [operator.process for operator in operators]
    shape = len(operators), operators[0].output.size
    scales = np.array([step.dt**-0.5 if process.scale else 1.0 for process in processes])
    dists = [process.dist for process in processes]
    kind = _device_draws(operators[0])
    if kind == "normal":
        draws, spans = graph.random("normal", shape), [(dist.mean, dist.std) for dist in dists]
    elif kind == "uniform":
        draws = graph.random("uniform", shape)
        spans = [(dist.low, dist.high - dist.low) for dist in dists]
    else:
        draws, spans = step.fed(operators), [(0, 1)] * len(dists)
    offset, width = (stacked(step, scales * part, 2) for part in np.transpose(spans))
    noise = graph.map("offset + width * draws", offset=offset, width=width, draws=draws)
    if isinstance(processes[0], FilteredNoise):
        noise = _filtered(step, operators, [process.synapse for process in processes], noise)
    _deliver(step, operators, noise)


def _choose_noise(operator: SimProcess, filtering: object) -> Lowering:
    kind = _device_draws(operator)
    feed = None if kind else _noise_feed(operator.process.dist, operator.output.size)
    return Lowering(_lower_noise, (operator.mode, kind, filtering), feed)


def _lower_fed(step: Step, operators: list[SimProcess]) -> None:
    _deliver(step, operators, step.fed(operators))


def _own_step(operator: SimProcess, dt: float, rng: np.random.RandomState) -> Any:
    return operator.process.make_step((0,), operator.output.shape, dt, rng, {})


def _choose_white_signal(operator: SimProcess) -> Lowering:
    def start(dt: float, rng: np.random.RandomState) -> Rows:
        # Nengo draws the whole period here, and its step only looks a row up.
        row_at = _own_step(operator, dt, rng)
        return lambda times: [row_at(time) for time in times.tolist()]

    return Lowering(_lower_fed, operator.mode, Feed(operator.output.shape, start))


# ---- Tables

# Of dt and the times, gives the table's rows and the times since those pieces began.
_Locate = Callable[[float, Array], tuple[Array, Array | float]]


def _table(operator: SimProcess, coefficients: Callable[[], Array], locate: _Locate) -> Lowering:
    """A polynomial in time for each piece. `coefficients` gives [power, piece, element]."""

    def start(dt: float, rng: np.random.RandomState) -> Rows:
        _own_step(operator, dt, rng)  # for Nengo's own checks and warnings

        def rows(times: Array) -> Array:
            pieces, since = locate(dt, times)
            return np.stack(np.broadcast_arrays(*np.divmod(pieces, _DIGIT), since), axis=1)

        return rows

    def lower(step: Step, operators: list[SimProcess]) -> None:
        graph, fed = step.graph, step.graph.reshape(step.fed(operators), (3,))
        high, low, since = (graph.slice(fed, 0, column, 1) for column in range(3))
        digits = {"high": graph.cast(high, np.int32), "low": graph.cast(low, np.int32)}
        piece = graph.map("high * base + low", base=_DIGIT, **digits)
        value, *rest = (graph.gather(step.constant(part), piece) for part in coefficients()[::-1])
        for term in rest:
            value = graph.map("value * since + term", value=value, since=since, term=term)
        _deliver(step, operators, value)

    return Lowering(lower, operator, Feed((3,), start))


def _choose_present_input(operator: SimProcess) -> Lowering:
    items, duration = operator.process.inputs, float(operator.process.presentation_time)

    def locate(dt: float, times: Array) -> tuple[Array, float]:
        # With Nengo's allowance for rounding, so that items change in the same steps.
        return ((times - dt) / duration + 1e-7).astype(np.int64) % len(items), 0.0

    return _table(operator, lambda: items.reshape(1, len(items), -1), locate)


def _pieces(knots: Array, values: Array, interpolation: str) -> tuple[Array, Array]:
    """When each piece starts, and the coefficients of its polynomial."""
    if interpolation == "zero":
        return knots, values[None]
    if interpolation == "nearest":
        return np.append(knots[0], np.nextafter(knots[:-1] / 2 + knots[1:] / 2, np.inf)), values[
            None
        ]
    from scipy.interpolate import make_interp_spline

    degree = min({"quadratic": 2, "cubic": 3}.get(interpolation, 1), len(knots) - 1)
    spline = make_interp_spline(knots, values, degree, check_finite=False)
    starts = np.unique(spline.t[spline.t < knots[-1]]) if degree else knots
    return starts, np.array([spline(starts, nu=k) / math.factorial(k) for k in range(degree + 1)])


def _choose_piecewise(operator: SimProcess) -> Choice:
    process = operator.process
    if any(map(callable, process.data.values())):
        return OnHost("Piecewise with functions", process)
    knots = np.array(sorted(process.data), float)
    values = np.array([np.ravel(process.data[time]) for time in sorted(process.data)], float)
    starts, coefficients = _pieces(knots, values, process.interpolation)

    def locate(dt: float, times: Array) -> tuple[Array, Array | float]:
        if process.interpolation == "zero":
            return np.searchsorted(starts, times + dt / 2), 0.0
        pieces = np.where(times > knots[-1], 0, np.searchsorted(starts, times, "right"))
        return pieces, times - starts[pieces - 1]

    # Piece 0 is all zeros, and stands for the times that the data does not cover.
    return _table(operator, lambda: np.pad(coefficients, ((0, 0), (1, 0), (0, 0))), locate)


_SOURCES: dict[type | None, Callable[[SimProcess], Choice]] = {
    WhiteNoise: lambda operator: _choose_noise(operator, None),
    WhiteSignal: _choose_white_signal,
    PresentInput: _choose_present_input,
    Piecewise: _choose_piecewise,
}


@chooses(SimProcess)
def _choose_process(operator: SimProcess) -> Choice:
    process = operator.process
    if operator.input is not None:
        if chosen := filter_of(process):
            return Lowering(_lower_synapse, (operator.mode, chosen))
    elif (implementer := nengo_implementer(process, "make_step")) in _SOURCES:
        return _SOURCES[implementer](operator)
    elif implementer is FilteredNoise:
        if chosen := filter_of(process.synapse):
            return _choose_noise(operator, chosen)
        return OnHost(f"synapse {type(process.synapse).__name__}", process, unknown=True)
    what = "synapse" if isinstance(process, Synapse) else "process"
    return OnHost(f"{what} {type(process).__name__}", process, unknown=True)
