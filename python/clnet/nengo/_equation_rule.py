"""Learning rules that are written as equations, and how Nengo's builder builds them."""

from collections.abc import Callable, Mapping
from typing import Any

import nengo
import numpy as np
from nengo.builder import Builder, Model, Operator, Signal
from nengo.builder.connection import slice_signal
from nengo.builder.operator import Copy, DotInc, Reset
from nengo.exceptions import BuildError
from nengo.learning_rules import LearningRuleType
from nengo.params import Default
from nengo.synapses import Lowpass, SynapseParam
from numpy.typing import ArrayLike

from .._arrays import Array, Shape


class EquationRule(LearningRuleType):  # type: ignore[misc]
    """A learning rule whose `clnet_equations` set `delta`, the change of the weights in one step.

    A subclass needs no builder and no operator. With a `step`, it also runs on `nengo.Simulator`.
    """

    modifies = "decoders"
    probeable: tuple[str, ...] = ("error", "delta", "pre", "post")

    pre_synapse = SynapseParam("pre_synapse", default=Lowpass(0.005), readonly=True)
    post_synapse = SynapseParam("post_synapse", default=None, readonly=True)

    def __init__(
        self,
        learning_rate: Any = Default,
        pre_synapse: Any = Default,
        post_synapse: Any = Default,
        size_in: int | str = "post_state",
    ) -> None:
        super().__init__(learning_rate, size_in=size_in)
        self.pre_synapse = pre_synapse
        self.post_synapse = post_synapse

    def make_state(self, shape: Shape, rng: np.random.RandomState) -> Mapping[str, ArrayLike]:
        """The first values of the rule's own arrays. Each must broadcast to the weights' `shape`.

        A single number stands for an array of that shape.
        """
        return {}

    def step(self, dt: float, *arrays: Any, **named: Any) -> None:
        """The equations in NumPy. It gets their arrays by name, and changes them in place."""
        raise NotImplementedError(
            f"{type(self).__name__} has no step(), so it runs only from its clnet_equations, on "
            "clnet.nengo.Simulator"
        )


class SimEquationRule(Operator):  # type: ignore[misc]
    """`inputs` and `variables` give each signal the name that it has in the equations."""

    def __init__(
        self, rule_type: EquationRule, inputs: dict[str, Signal], variables: dict[str, Signal]
    ) -> None:
        super().__init__(tag=type(rule_type).__name__)
        self.rule_type = rule_type
        # Nengo's optimizer swaps the signals in the four lists, so only those may hold them.
        self._names = list(inputs), list(variables)
        self.sets: list[Signal] = []
        self.incs: list[Signal] = []
        self.reads, self.updates = list(inputs.values()), list(variables.values())

    @property
    def inputs(self) -> dict[str, Signal]:
        return dict(zip(self._names[0], self.reads, strict=True))

    @property
    def variables(self) -> dict[str, Signal]:
        return dict(zip(self._names[1], self.updates, strict=True))

    def shape_of(self, name: str, signal: Signal) -> Shape:
        """The post side's vectors are columns, so that `post * pre` is an outer product."""
        return (signal.size, 1) if name in ("post", "error") else tuple(signal.shape)

    def make_step(self, signals: Mapping[Signal, Array], dt: float, rng: Any) -> Callable[[], None]:
        arrays = {
            name: signals[signal].reshape(self.shape_of(name, signal))
            for name, signal in (self.inputs | self.variables).items()
        }

        def step() -> None:
            arrays["delta"][...] = 0
            self.rule_type.step(dt, **arrays)

        return step


def _zeroed(model: Model, size: int, name: str) -> Signal:
    signal = Signal(shape=size, name=name)
    model.add_op(Reset(signal))
    return signal


def _filtered(model: Model, synapse: Any, signal: Signal) -> Signal:
    return signal if synapse is None else model.build(synapse, signal)


def _row_neurons(rule: Any) -> tuple[nengo.Ensemble | None, Any]:
    """The ensemble whose neurons the rows of the learned matrix stand for, and which of them."""
    connection = rule.connection
    post = connection.post_obj
    if isinstance(post, nengo.ensemble.Neurons):
        return post.ensemble, connection.post_slice
    full = connection.solver.weights and isinstance(connection.pre_obj, nengo.Ensemble)
    if isinstance(post, nengo.Ensemble) and (full or rule.modifies == "encoders"):
        return post, slice(None)
    return None, None


def _row_errors(model: Model, rule: Any, error: Signal) -> Signal:
    """An error in the post ensemble's space reaches each neuron along its scaled encoder."""
    ensemble, chosen = _row_neurons(rule)
    if ensemble is None or rule.learning_rule_type.size_in != "post_state":
        return error
    connection = rule.connection
    if connection.post_obj is ensemble and connection.post is not ensemble:
        whole = _zeroed(model, ensemble.dimensions, f"{rule}.whole_error")
        model.add_op(Copy(error, whole, dst_slice=connection.post_slice, inc=True))
        error = whole
    encoded = _zeroed(model, ensemble.n_neurons, f"{rule}.encoded_error")
    model.add_op(DotInc(model.sig[ensemble]["encoders"], error, encoded))
    return slice_signal(model, encoded, chosen)


def _inputs(model: Model, rule_type: EquationRule, rule: Any) -> dict[str, Signal]:
    connection = rule.connection
    if rule.modifies == "encoders":
        weights = model.sig[connection.post_obj]["encoders"]
        pre = model.sig[connection.post_obj]["in"]
    else:
        weights = model.sig[connection]["weights"]
        pre = model.sig[connection.pre_obj]["out"]
        if isinstance(connection.pre_obj, nengo.ensemble.Neurons):
            pre = slice_signal(model, pre, connection.pre_slice)
    if weights.ndim != 2:
        raise BuildError(f"{rule}: the transform must be a matrix")
    inputs = {"weights": weights, "pre": _filtered(model, rule_type.pre_synapse, pre)}
    ensemble, chosen = _row_neurons(rule)
    if ensemble is not None:
        post = slice_signal(model, model.sig[ensemble.neurons]["out"], chosen)
        inputs["post"] = _filtered(model, rule_type.post_synapse, post)
    if rule.size_in:
        model.sig[rule]["in"] = _zeroed(model, rule.size_in, f"{rule}.error")
        inputs["error"] = _row_errors(model, rule, model.sig[rule]["in"])
        if inputs["error"].size not in (1, weights.shape[0]):
            raise BuildError(
                f"{rule}: its input has {rule.size_in} elements, but must have 1, or one for each "
                f"of the {weights.shape[0]} rows of the weights"
            )
    return inputs


def _state_signal(rule: Any, name: str, first: ArrayLike, shape: Shape) -> Signal:
    array = np.array(first, dtype=nengo.rc.float_dtype)
    if array.ndim > 2 or any(
        own not in (1, full) for own, full in zip(array.shape[::-1], shape[::-1], strict=False)
    ):
        raise BuildError(
            f'{rule}: the state "{name}" has the shape {array.shape}, which does not broadcast to '
            f"that of the weights, {shape}"
        )
    return Signal(array if array.ndim else np.full(shape, array), name=f"{rule}.{name}")


def build_equation_rule(model: Model, rule_type: EquationRule, rule: Any) -> None:
    inputs = _inputs(model, rule_type, rule)
    variables = {"delta": model.sig[rule]["delta"]}
    shape = variables["delta"].shape
    rng = np.random.RandomState(model.seeds[rule.connection] + 1)
    for name, first in rule_type.make_state(shape, rng).items():
        if name in ("in", "weights", "pre", "post", "error", "delta", "dt", "t"):
            raise BuildError(f'{rule}: a state cannot be named "{name}"')
        variables[name] = _state_signal(rule, name, first, shape)
    model.add_op(SimEquationRule(rule_type, inputs, variables))
    model.sig[rule].update(inputs | variables)
    if rule.size_in:
        model.sig[rule]["error"] = model.sig[rule]["in"]


Builder.register(EquationRule)(build_equation_rule)
