"""Neuron types and learning rules that bring their own `clnet_equations`."""

import re
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
from nengo.exceptions import BuildError

from .._errors import InputError
from .._graph import Operand, Value
from ._lowering import Step
from ._parameters import definers, written

_COMMENT = re.compile(r"#.*")
_NAME = re.compile(r"(?<![\w.])[A-Za-z_]\w*\b(?!\s*\()")
# min and max reduce unless they have a second argument, which is only looked for outside brackets.
_REDUCTION = re.compile(
    r"\[|\b(sum|prod|mean|amin|amax|any|all|norm|dot)\s*\(|\b(min|max)\s*\((?![^(),]*,)"
)


def equations_of(instance: object) -> str | None:
    """None if it has none, or if they are a parent's and it overrides that parent's `step`."""
    own = vars(instance)
    holders = [own] + [vars(base) for base in definers(type(instance), "clnet_equations", "step")]
    nearest = next(
        (names for names in holders if "clnet_equations" in names or "step" in names), {}
    )
    text = getattr(instance, "clnet_equations", None) if "clnet_equations" in nearest else None
    if not isinstance(text, str | None):
        raise BuildError(
            f"{type(instance).__name__}.clnet_equations must be a str, not {type(text).__name__}"
        )
    return text


def may_mix_elements(text: str) -> bool:
    return _REDUCTION.search(_COMMENT.sub("", text)) is not None


def attributes_named(instance: object, text: str, taken: set[str]) -> dict[str, Any]:
    """The instance's numbers and arrays of numbers that the equations mention."""
    found = {}
    for name in dict.fromkeys(_NAME.findall(_COMMENT.sub("", text))):
        value = None if name in taken or name in ("dt", "t") else getattr(instance, name, None)
        if isinstance(value, int | float | list | tuple | np.ndarray | np.generic):
            found[name] = value
    return found


def _operand(step: Step, name: str, value: Any) -> Operand:
    # Whole numbers may be exponents, axes or the ends of slices, which must be known by now.
    if isinstance(value, Integral):
        return written(step, int(value))
    try:
        return step.constant(np.asarray(value, float))
    except (TypeError, ValueError):
        raise InputError(f'the attribute "{name}" is no array of numbers') from None


def run_equations(
    step: Step,
    instance: object,
    text: str,
    inputs: Mapping[str, Value],
    variables: Mapping[str, Value],
) -> dict[str, Value]:
    """Gives the variables' new values. Draws have the shape of the first variable."""
    graph = step.graph
    dt = written(step, step.dt)
    time = graph.map("count * dt", count=graph.cast(step.number, step.dtype), dt=dt)
    given = {name: value for name, value in {"dt": dt, "t": time}.items() if name not in variables}
    try:
        for name, value in attributes_named(instance, text, {*inputs, *variables}).items():
            given[name] = _operand(step, name, value)
        return graph.statements(text, {**given, **inputs}, variables)
    except InputError as error:
        raise BuildError(f"{type(instance).__name__}.clnet_equations: {error}") from None
