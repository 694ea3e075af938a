"""Neuron types, as equations."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from nengo import neurons
from nengo.builder.neurons import SimNeurons

from .._graph import Value
from . import _refractory
from ._custom import attributes_named, equations_of, may_mix_elements, run_equations
from ._lowering import Choice, Lowering, OnHost, Step, chooses
from ._parameters import nengo_implementer, read_as, stacked_by_name, written, zeros


@dataclass(frozen=True)
class _Model:
    equations: str
    # Of a neuron type and dt. They are worked out here, in double precision.
    numbers: Callable[[Any, float], dict[str, float]]
    # The same, for a refractory time that is stored as `_refractory.Rest`.
    recoded: "_Model | None" = None


def _lif_rate_numbers(lif: Any, dt: float) -> dict[str, float]:
    return {"amplitude": lif.amplitude, "tau_rc": lif.tau_rc, "tau_ref": lif.tau_ref}


def _lif_numbers(lif: Any, dt: float) -> dict[str, float]:
    return {
        "spike": lif.amplitude / dt,
        "tau_rc": lif.tau_rc,
        "leak": -1 / lif.tau_rc,
        "pause": lif.tau_ref + dt,
        "min_voltage": lif.min_voltage,
    }


def _rest_of(lif: Any, dt: float) -> _refractory.Rest:
    return _refractory.Rest(lif.tau_rc, lif.tau_ref, dt)


def _recoded_lif_numbers(lif: Any, dt: float) -> dict[str, float]:
    return _rest_of(lif, dt).numbers | {"spike": lif.amplitude / dt, "min_voltage": lif.min_voltage}


def _spike_numbers(spiking: Any, dt: float) -> dict[str, float]:
    return {"spike": spiking.amplitude / dt}


def _ceiling_numbers(saturating: Any, dt: float) -> dict[str, float]:
    return {"ceiling": 1 / saturating.tau_ref}


def _izhikevich_numbers(neuron: Any, dt: float) -> dict[str, float]:
    return {
        "pace": 1000 * dt * neuron.tau_recovery,
        "coupling": neuron.coupling,
        "reset_voltage": neuron.reset_voltage,
        "reset_recovery": neuron.reset_recovery,
    }


def _adaptive(equations: str, numbers: Callable[[Any, float], dict[str, float]]) -> _Model:
    return _Model(
        f"drive = J - adaptation\n{equations}\nadaptation += pace * (inc_n * output - adaptation)",
        lambda lif, dt: numbers(lif, dt) | {"pace": dt / lif.tau_n, "inc_n": lif.inc_n},
    )


_LIF_RATE = "output = where(drive > 1, amplitude / (tau_ref + tau_rc * log1p(1 / (drive - 1))), 0)"

# The voltage follows its exact path for the part of the step that is not refractory. After a spike,
# solving that path for the threshold says how long ago the refractory period began.
_LIF = """
    refractory_time -= dt
    awake = clip(dt - refractory_time, 0, dt)
    voltage += (voltage - drive) * expm1(awake * leak)
    spiked = voltage > 1
    output = where(spiked, spike, 0)
    overshoot = where(spiked, (1 - voltage) / (drive - 1), 0)
    refractory_time = where(spiked, pause + tau_rc * log1p(overshoot), refractory_time)
    voltage = where(spiked, 0, max(voltage, min_voltage))
"""

# Its time is in milliseconds. Below a current of -30, Euler's method would make it fire.
_IZHIKEVICH = """
    voltage += 1000 * dt * ((0.04 * voltage + 5) * voltage + 140 - recovery + max(J, -30))
    spiked = voltage >= 30
    output = where(spiked, 1 / dt, 0)
    voltage = where(spiked, reset_voltage, voltage)
    recovery += pace * (coupling * voltage - recovery) + where(spiked, reset_recovery, 0)
"""

_WHOLE_SPIKES = """
    count = floor(voltage)
    voltage -= count
    output = spike * count
"""

_STOCHASTIC = """
    expected = abs(J) * dt
    count = floor(expected) + (uniform() < expected - floor(expected))
    output = spike * sign(J) * count
"""


def _poisson() -> str:
    """Inverts the distribution without a loop.

    Below a mean of 10 it adds the tail's terms, smallest first, until they are negligible beside
    the draw's 24 bits. From there on it uses the Cornish-Fisher expansion of the quantile, which
    has each probability right to 4e-5.
    """
    last = 32
    lines = ["expected = abs(J) * dt", "small = min(expected, 10)", "p0 = exp(-small)"]
    lines += [f"p{k} = p{k - 1} * (small * (1 / {k}))" for k in range(1, last + 1)]
    lines += ["draw = 1 - uniform()", "tail = 0", "count = 0"]
    lines += [f"tail += p{k}; count += where(draw <= tail, 1, 0)" for k in range(last, 0, -1)]
    return "\n".join(lines) + _LARGE_POISSON


_LARGE_POISSON = """
    w = normal()
    root = sqrt(max(expected, 10))
    skew = (2 + w^2) / 6 - (w / 36 + w^3 / 72 - (w^4 / 270 + 7 / 810 * w^2 - 8 / 405) / root) / root
    if expected >= 10 { count = max(floor(expected + root * w + skew), 0) }
    output = spike * sign(J) * count
"""

_MODELS: dict[type | None, _Model] = {
    neurons.RectifiedLinear: _Model(
        "output = amplitude * max(J, 0)", lambda relu, dt: {"amplitude": relu.amplitude}
    ),
    neurons.SpikingRectifiedLinear: _Model(
        "voltage += max(J, 0) * dt" + _WHOLE_SPIKES, _spike_numbers
    ),
    neurons.Sigmoid: _Model("output = ceiling * sigmoid(J)", _ceiling_numbers),
    neurons.Tanh: _Model("output = ceiling * tanh(J)", _ceiling_numbers),
    neurons.LIFRate: _Model("drive = J\n" + _LIF_RATE, _lif_rate_numbers),
    neurons.LIF: _Model(
        "drive = J" + _LIF,
        _lif_numbers,
        _Model("drive = J" + _refractory.EQUATIONS, _recoded_lif_numbers),
    ),
    neurons.AdaptiveLIFRate: _adaptive(_LIF_RATE, _lif_rate_numbers),
    neurons.AdaptiveLIF: replace(
        _adaptive(_LIF, _lif_numbers),
        recoded=_adaptive(_refractory.EQUATIONS, _recoded_lif_numbers),
    ),
    neurons.Izhikevich: _Model(_IZHIKEVICH, _izhikevich_numbers),
    neurons.RegularSpiking: _Model("voltage += J * dt" + _WHOLE_SPIKES, _spike_numbers),
    neurons.StochasticSpiking: _Model(_STOCHASTIC, _spike_numbers),
    neurons.PoissonSpiking: _Model(_poisson(), _spike_numbers),
}

_Advance = Callable[[Value, dict[str, Value]], dict[str, Value]]


def _advance(step: Step, operators: list[Any], advance: _Advance, alone: bool = False) -> None:
    """`advance` takes the current and the variables. If `alone`, they have no stack axis."""

    def read(signals: list[Any]) -> Value:
        return read_as(step, signals, signals[0].shape) if alone else step.read(signals)

    states = [operator.state for operator in operators]
    signals = {name: [state[name] for state in states] for name in states[0]}
    current = read([operator.J for operator in operators])
    before = {name: read(stack) for name, stack in signals.items()}
    after = advance(current, {"output": zeros(step, current.shape), **before})
    step.write([operator.output for operator in operators], after["output"])
    for name, stack in signals.items():
        step.write(stack, after[name])


def _lower_built_in(step: Step, operators: list[SimNeurons]) -> None:
    model = _MODELS[nengo_implementer(operators[0].neurons, "step")]
    # Reading a parameter is slow, and most ensembles share their type.
    kinds = {id(operator.neurons): operator.neurons for operator in operators}
    if model.recoded:
        rests = {key: _rest_of(kind, step.dt) for key, kind in kinds.items()}
        if all(rest.is_sound for rest in rests.values()) and step.recode(
            [operator.state["refractory_time"] for operator in operators],
            [rests[id(operator.neurons)] for operator in operators],
        ):
            model = model.recoded
    known = {key: model.numbers(kind, step.dt) for key, kind in kinds.items()}
    numbers = [known[id(operator.neurons)] for operator in operators]

    def advance(current: Value, variables: dict[str, Value]) -> dict[str, Value]:
        inputs = stacked_by_name(step, numbers, len(current.shape))
        inputs |= {"J": current, "dt": written(step, step.dt)}
        return step.graph.statements(model.equations, inputs, variables)

    _advance(step, operators, advance)


def _lower_custom(step: Step, operators: list[SimNeurons]) -> None:
    kind = operators[0].neurons
    text = equations_of(kind) or ""

    def advance(current: Value, variables: dict[str, Value]) -> dict[str, Value]:
        return run_equations(step, kind, text, {"J": current}, variables)

    _advance(step, operators, advance, alone=len(operators) == 1)


@chooses(SimNeurons)
def _choose_neurons(operator: SimNeurons) -> Choice:
    kind, names = operator.neurons, tuple(operator.state_idxs)
    if (text := equations_of(kind)) is not None:
        attributes = attributes_named(kind, text, {"J", "output", *names})
        flat = all(np.isscalar(value) for value in attributes.values())
        flat = flat and all(state.shape == operator.J.shape for state in operator.state.values())
        if not flat or may_mix_elements(text):
            return Lowering(_lower_custom, operator)
        return Lowering(_lower_custom, (text, names, tuple(attributes.items())))
    implementer = nengo_implementer(kind, "step")
    if implementer in _MODELS:
        return Lowering(_lower_built_in, (implementer, names))
    return OnHost(f"neuron type {type(kind).__name__}", kind, unknown=True)
