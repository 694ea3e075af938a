"""The pes and mpes workloads as Nengo models."""

from collections.abc import Callable
from typing import Any

import nengo
import numpy as np
from nengo.builder import Builder, Operator, Signal
from nengo.builder.operator import DotInc, Reset

DIMENSIONS = 3
PHASES = 2 * np.pi * np.arange(DIMENSIONS) / DIMENSIONS
R0, R1, EXPONENT, R_START = 200.0, 2.3e8, -0.146, 1e8
GAIN, THRESHOLD, SPREAD = 1e4, 1e-5, 0.15


class MPES(nengo.learning_rules.LearningRuleType):  # type: ignore[misc]  # Nengo has no types
    """Each weight is a pair of memristors; the error's sign picks which one gets a pulse."""

    modifies = "weights"
    probeable = ("error",)

    def __init__(self) -> None:
        super().__init__(size_in="post_state")


class PulseMemristors(Operator):  # type: ignore[misc]  # Nengo has no types
    def __init__(self, activity: Signal, error: Signal, weights: Signal) -> None:
        super().__init__()
        self.sets: list[Signal] = []
        self.incs: list[Signal] = []
        self.reads, self.updates = [activity, error], [weights]

    def make_step(self, signals: dict[Signal, Any], dt: float, rng: object) -> Callable[[], None]:
        activity, error, weights = (signals[signal] for signal in self.reads + self.updates)
        draw = np.random.default_rng(0)
        r0, r1, c, r = (
            mean * (1 + SPREAD * draw.standard_normal((2, *weights.shape)).clip(-3, 3))
            for mean in (R0, R1, EXPONENT, R_START)
        )

        def step() -> None:
            if np.all(np.abs(error) <= THRESHOLD):
                return
            direction = np.outer(-error, activity * (activity > 0.5))
            hit = np.stack([direction > 0, direction < 0])
            low, high, power = r0[hit], r1[hit], c[hit]
            pulses = ((r[hit].clip(low, high) - low) / high) ** (1 / power)
            r[hit] = low + high * (pulses + 1) ** power
            conductance = (1 / r - 1 / R1) / (1 / R0 - 1 / R1)
            weights[...] = GAIN * (conductance[0] - conductance[1])

        return step


def build_mpes(model: nengo.builder.Model, _: MPES, rule: nengo.connection.LearningRule) -> None:
    connection = rule.connection
    post = connection.post_obj.ensemble
    error, local_error = Signal(shape=rule.size_in), Signal(shape=post.n_neurons)
    model.sig[rule]["in"] = model.sig[rule]["error"] = error
    activity = model.build(nengo.Lowpass(0.005), model.sig[connection.pre_obj]["out"])
    model.add_op(Reset(error))
    model.add_op(Reset(local_error))
    model.add_op(DotInc(model.sig[post]["encoders"], error, local_error))
    model.add_op(PulseMemristors(activity, local_error, model.sig[connection]["weights"]))


Builder.register(MPES)(build_mpes)


def learning_network(rule: str, neurons: int, learn_seconds: float) -> nengo.Network:
    """`post` learns to copy `pre` through a full weight matrix."""
    with nengo.Network(seed=0) as network:
        signal = nengo.Node(lambda t: np.sin(2 * np.pi * t / 4 + PHASES))
        stop = nengo.Node(lambda t: float(t >= learn_seconds))
        pre = nengo.Ensemble(neurons, DIMENSIONS)
        post = nengo.Ensemble(neurons, DIMENSIONS)
        error = nengo.Ensemble(neurons, DIMENSIONS, radius=2)
        learned = nengo.Connection(pre.neurons, post.neurons, transform=np.zeros((neurons,) * 2))
        learned.learning_rule_type = MPES() if rule == "mpes" else nengo.PES()
        nengo.Connection(signal, pre)
        nengo.Connection(post, error)
        nengo.Connection(pre, error, transform=-1)
        nengo.Connection(error, learned.learning_rule)
        nengo.Connection(stop, error.neurons, transform=np.full((neurons, 1), -20.0))
        nengo.Probe(pre, synapse=0.01, label="pre")
        nengo.Probe(post, synapse=0.01, label="post")
        nengo.Probe(learned, "weights", sample_every=10, label="weights")
    return network
