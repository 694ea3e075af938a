"""Learning rules. Each updates its `delta`, which Nengo adds to the weights in the next step."""

from typing import Any

import numpy as np
from nengo.builder.learning_rules import SimBCM, SimOja, SimPES, SimRLS, SimVoja

from .._graph import Value
from ._custom import equations_of, run_equations
from ._equation_rule import SimEquationRule
from ._lowering import Choice, Lowering, OnHost, Step, chooses
from ._parameters import read_as, stacked, zeros


def _each(operators: list[Any], name: str) -> list[Any]:
    return [getattr(operator, name) for operator in operators]


def _vectors(step: Step, operators: list[Any], name: str) -> Value:
    return read_as(step, _each(operators, name), (len(operators), getattr(operators[0], name).size))


def _as_rows(step: Step, vectors: Value) -> Value:
    return step.graph.reshape(vectors, (vectors.shape[0], 1, vectors.shape[1]))


def _as_columns(step: Step, vectors: Value) -> Value:
    return step.graph.reshape(vectors, (*vectors.shape, 1))


def _rates(step: Step, operators: list[Any], rank: int, factor: float = 1) -> Value:
    return stacked(step, np.multiply(_each(operators, "learning_rate"), step.dt * factor), rank)


def _lower_pes(step: Step, operators: list[SimPES]) -> None:
    pre, error = (_vectors(step, operators, name) for name in ("pre_filtered", "error"))
    rate = _rates(step, operators, 2, -1 / pre.shape[1])
    left = step.graph.map("rate * error", rate=rate, error=error)
    step.write_outer(_each(operators, "delta"), left, pre)


def _lower_bcm(step: Step, operators: list[SimBCM]) -> None:
    pre, post, theta = (
        _vectors(step, operators, name) for name in ("pre_filtered", "post_filtered", "theta")
    )
    rate = _rates(step, operators, 2)
    left = step.graph.map("rate * post * (post - theta)", rate=rate, post=post, theta=theta)
    step.write_outer(_each(operators, "delta"), left, pre)


def _lower_rls(step: Step, operators: list[SimRLS]) -> None:
    graph, inverses = step.graph, _each(operators, "inv_gamma")
    pre, inverse = _vectors(step, operators, "pre_filtered"), step.read(inverses)
    gain = graph.reduce("sum", graph.map("P * r", P=inverse, r=_as_rows(step, pre)), [2])
    share = graph.map("1 / (1 + sum(gain * r, 1))", gain=gain, r=pre)
    # In this order the matrix stays exactly symmetric, which the method's stability rests on.
    inverse = graph.map(
        "P - (column * row) * share",
        P=inverse,
        column=_as_columns(step, gain),
        row=_as_rows(step, gain),
        share=_as_columns(step, share),
    )
    step.write(inverses, inverse)
    left = graph.map("-share * error", share=share, error=_vectors(step, operators, "error"))
    step.write_outer(_each(operators, "delta"), left, gain)


def _lower_oja(step: Step, operators: list[SimOja]) -> None:
    delta = step.graph.map(
        "(rate * post) * (pre - (beta * post) * weights)",
        rate=_rates(step, operators, 3),
        beta=stacked(step, _each(operators, "beta"), 3),
        pre=_as_rows(step, _vectors(step, operators, "pre_filtered")),
        post=_as_columns(step, _vectors(step, operators, "post_filtered")),
        weights=step.read(_each(operators, "weights")),
    )
    step.write(_each(operators, "delta"), delta)


def _lower_voja(step: Step, operators: list[SimVoja]) -> None:
    delta = step.graph.map(
        "(rate * signal * post) * (scale * pre - encoders)",
        rate=_rates(step, operators, 3),
        signal=_as_columns(step, _vectors(step, operators, "learning_signal")),
        scale=step.constant(np.array(_each(operators, "scale"))[..., None]),
        pre=_as_rows(step, _vectors(step, operators, "pre_decoded")),
        post=_as_columns(step, _vectors(step, operators, "post_filtered")),
        encoders=step.read(_each(operators, "scaled_encoders")),
    )
    step.write(_each(operators, "delta"), delta)


chooses(SimPES)(lambda operator: Lowering(_lower_pes, outer=operator.delta))
chooses(SimBCM)(lambda operator: Lowering(_lower_bcm, outer=operator.delta))
chooses(SimRLS)(lambda operator: Lowering(_lower_rls, outer=operator.delta))
chooses(SimOja)(lambda operator: Lowering(_lower_oja))
chooses(SimVoja)(lambda operator: Lowering(_lower_voja))


def _lower_equation_rule(step: Step, operators: list[SimEquationRule]) -> None:
    (operator,) = operators
    signals = operator.variables
    inputs, state = (
        {
            name: read_as(step, [signal], operator.shape_of(name, signal))
            for name, signal in named.items()
            if name != "delta"
        }
        for named in (operator.inputs, signals)
    )
    before = {"delta": zeros(step, signals["delta"].shape), **state}
    rule_type = operator.rule_type
    after = run_equations(step, rule_type, equations_of(rule_type) or "", inputs, before)
    for name, signal in signals.items():
        step.write([signal], after[name])


@chooses(SimEquationRule)
def _choose_equation_rule(operator: SimEquationRule) -> Choice:
    rule_type = operator.rule_type
    if equations_of(rule_type) is None:
        return OnHost(f"learning rule {type(rule_type).__name__}", rule_type, unknown=True)
    return Lowering(_lower_equation_rule, operator)
