"""The pes workload as one compiled JAX `scan`: peer_scan.py NEURONS STEPS default|one-kernel

Nengo's builder gives the gains, encoders and decoders, so this is the network that Nengo runs.
"""

import os
import sys
import time
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import nengo
import numpy as np

from benchmarks.peer_nengo import PHASES, learning_network
from benchmarks.score import score
from benchmarks.serving import serve

DT, TAU_RC, TAU_REFRACTORY = 0.001, 0.02, 0.002
SYNAPSE, PROBE_SYNAPSE = 0.005, 0.01
LEARNING_RATE = 1e-4
STEPS_BETWEEN_WEIGHTS = 10_000
# By default XLA runs each operation of a loop this large as a call of its own.
ONE_KERNEL = "--xla_backend_extra_options=xla_cpu_small_while_loop_byte_threshold=1000000000"


class Populations(NamedTuple):
    """The first axis is pre, post and error, so that one operation serves all three."""

    gain: Any  # [3, neuron]
    bias: Any
    encoders: Any  # [3, dimension, neuron], times gain / radius
    decoders: Any


class State(NamedTuple):
    voltage: Any  # [3, neuron]
    refractory: Any
    weights: Any  # [post, pre]
    # The rest are the outputs of synapses.
    inputs: Any  # [3, dimension]; post has none, so its row holds the rule's error
    learned: Any
    stop: Any
    activity: Any  # of pre, for the rule
    probes: Any  # [2, dimension]


def built(neurons: int, learn_seconds: float) -> Populations:
    network = learning_network("pes", neurons, learn_seconds)
    model = nengo.builder.Model(dt=DT)
    model.build(network)
    params = [model.params[one] for one in network.ensembles]
    decoded = {one.pre_obj: one for one in network.connections if one.pre_obj in network.ensembles}
    decoders = [model.params[decoded[one]].weights for one in network.ensembles]
    decoders[0] = -decoders[0]  # pre's come with the transform of its connection to error
    arrays = (
        [one.gain for one in params],
        [one.bias for one in params],
        [one.scaled_encoders.T for one in params],
        decoders,
    )
    return Populations(*(jnp.array(np.stack(array), jnp.float32) for array in arrays))


def lowpass(held: Any, value: Any, tau: float = SYNAPSE) -> Any:
    return held + float(-np.expm1(-DT / tau)) * (value - held)


def lif(voltage: Any, refractory: Any, current: Any) -> tuple[Any, Any, Any]:
    """The next voltage and refractory time, and the output. Spikes fall between the steps."""
    refractory = refractory - DT
    voltage = voltage - (current - voltage) * jnp.expm1(-jnp.clip(DT - refractory, 0, DT) / TAU_RC)
    spiked = voltage > 1
    spike_time = DT + TAU_RC * jnp.log1p(-(voltage - 1) / (current - 1))
    return (
        jnp.where(spiked, 0, jnp.maximum(voltage, 0)),
        jnp.where(spiked, TAU_REFRACTORY + spike_time, refractory),
        jnp.where(spiked, 1 / DT, 0),
    )


def simulate(cells: Populations, voltage: Any, steps: int, learn_seconds: float) -> Any:
    """The probes of pre and post at each step, and the weights at longer intervals."""
    neurons = voltage.shape[1]

    def step(state: State, given: Any) -> tuple[State, Any]:
        signal, stop = given
        encoded = (state.inputs[:, :, None] * cells.encoders).sum(1)
        current = cells.bias + jnp.stack(
            [
                encoded[0],
                cells.gain[1] * state.learned,
                encoded[2] - 20 * cells.gain[2] * state.stop,
            ]
        )
        voltage, refractory, spikes = lif(state.voltage, state.refractory, current)
        pre, post, error = decoded = jnp.einsum("pdn,pn->pd", cells.decoders, spikes)
        change = -LEARNING_RATE * DT / neurons * encoded[1]
        weights = state.weights + jnp.outer(change, state.activity)
        after = State(
            voltage,
            refractory,
            weights,
            lowpass(state.inputs, jnp.stack([signal, error, post - pre])),
            lowpass(state.learned, weights @ spikes[0]),
            lowpass(state.stop, stop),
            lowpass(state.activity, spikes[0]),
            lowpass(state.probes, decoded[:2], PROBE_SYNAPSE),
        )
        return after, after.probes

    def stretch(state: State, given: Any) -> tuple[State, Any]:
        state, probes = jax.lax.scan(step, state, given)
        return state, (probes, state.weights)

    t = DT * jnp.arange(1, steps + 1).reshape(-1, min(steps, STEPS_BETWEEN_WEIGHTS))
    given = jnp.sin(2 * np.pi * t[..., None] / 4 + PHASES), (t >= learn_seconds).astype(t.dtype)
    shapes = voltage.shape, (neurons, neurons), (3, 3), neurons, (), neurons, (2, 3)
    _, (probes, weights) = jax.lax.scan(stretch, State(voltage, *map(jnp.zeros, shapes)), given)
    return probes.reshape(steps, 2, 3), weights


def main() -> None:
    neurons, steps = int(sys.argv[1]), int(sys.argv[2])
    if sys.argv[3] == "one-kernel":
        os.environ["XLA_FLAGS"] = f"{os.environ.get('XLA_FLAGS', '')} {ONE_KERNEL}"
    learn_seconds = steps * DT + 1
    arrays = built(neurons, learn_seconds), jax.random.uniform(jax.random.key(0), (3, neurons))
    compiled = (
        jax.jit(simulate, static_argnums=(2, 3)).lower(*arrays, steps, learn_seconds).compile()
    )

    def run(_: int) -> dict[str, float]:
        start = time.perf_counter()
        probes, _weights = jax.device_get(compiled(*arrays))
        elapsed = time.perf_counter() - start
        rho, mse = score(probes[:, 0], probes[:, 1])
        scores = {"rho": rho, "mse": mse, "samples": len(probes)}
        return {"run_seconds": elapsed, "steps": steps, **scores}

    serve(run, steps)


if __name__ == "__main__":
    main()
