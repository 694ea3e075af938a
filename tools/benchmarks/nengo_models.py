"""Times one Nengo model on one simulator, and scores its probes.

nengo_models.py SIMULATOR pes|mpes|cconv|feedback SIZE STEPS run|step|construct

SIMULATOR is clnet, clnet-profiled, ocl, nengo32 or nengo64.
"""

import contextlib
import importlib
import sys
import time
from typing import Any
from unittest import mock

import nengo
import numpy as np

from benchmarks.peer_nengo import learning_network
from benchmarks.score import Array, score
from benchmarks.serving import serve

DT = 0.001


def convolution(dimensions: int) -> nengo.Network:
    """Circular convolution of two unit vectors: hundreds of small populations."""
    sphere = nengo.dists.UniformHypersphere(surface=True)
    a, b = sphere.sample(2, dimensions, rng=np.random.RandomState(0))
    with nengo.Network(seed=0) as network:
        product = nengo.networks.CircularConvolution(128, dimensions)
        nengo.Connection(nengo.Node(a), product.input_a)
        nengo.Connection(nengo.Node(b), product.input_b)
        answer = nengo.Node(np.fft.irfft(np.fft.rfft(a) * np.fft.rfft(b), dimensions))
        nengo.Probe(answer, synapse=0.03)
        nengo.Probe(product.output, synapse=0.03)
    return network


def control_loop(neurons: int) -> nengo.Network:
    """One population steers a plant, written in Python, along a sine."""
    position = np.zeros(1)

    def plant(t: float, push: Array) -> Array:
        position[:] += 30 * DT * push
        return position

    with nengo.Network(seed=0) as network:
        wanted = nengo.Node(lambda t: np.sin(t))
        body = nengo.Node(plant, size_in=1)
        error = nengo.Ensemble(neurons, 1)
        nengo.Connection(wanted, error)
        nengo.Connection(body, error, transform=-1)
        nengo.Connection(error, body)
        nengo.Probe(wanted)
        nengo.Probe(body)
    return network


def network_of(model: str, size: int, steps: int) -> nengo.Network:
    if model in ("pes", "mpes"):
        return learning_network(model, size, learn_seconds=steps * DT + 1)
    return {"cconv": convolution, "feedback": control_loop}[model](size)


def simulator_class(name: str) -> Any:
    if name.startswith("nengo"):
        nengo.rc["precision"]["bits"] = name.removeprefix("nengo")
        return nengo.Simulator
    return importlib.import_module("nengo_ocl" if name == "ocl" else "clnet.nengo").Simulator


def profile_sessions() -> Any:
    """Gives clnet's sessions a profile, which `clnet.nengo` has no argument for."""
    from clnet import _graph_session
    from clnet._profile import Profile

    profile, plain = Profile(), _graph_session.session_options

    def with_profile(*arguments: Any) -> Any:
        options = plain(*arguments)
        options.profile = profile.handle.shared
        return options

    mock.patch.object(_graph_session, "session_options", with_profile).start()
    return profile


def advance(sim: Any, steps: int, mode: str) -> None:
    if mode == "step":
        for _ in range(steps):
            sim.step()
    else:
        sim.run_steps(steps, progress_bar=False)


def main() -> None:
    name, model, size, count, mode = sys.argv[1:]
    simulator = simulator_class(name)
    profile = profile_sessions() if name == "clnet-profiled" else None
    network = network_of(model, int(size), int(count))
    start = time.perf_counter()
    with contextlib.redirect_stdout(sys.stderr):  # NengoOCL prints as it starts
        sim = simulator(network, progress_bar=False)
    constructing = time.perf_counter() - start

    def run(steps: int) -> dict[str, Any]:
        if sim.n_steps > 0:
            sim.reset()
        start = time.perf_counter()
        advance(sim, steps, mode)
        # Timed too, since a simulator may put off steps until their samples are wanted.
        wanted, got = (sim.data[probe] for probe in network.probes[:2])
        timing = {"run_seconds": time.perf_counter() - start, "steps": steps}
        if mode == "construct":
            timing = {"run_seconds": constructing, "steps": 1}
        report = timing | {"samples": len(got), "profile": profile and profile.summary()}
        if model == "cconv":  # the answer is one vector, so its dimensions are what is ranked
            wanted, got = (np.tile(probe[-1], 4)[:, None] for probe in (wanted, got))
        return report | dict(zip(("rho", "mse"), score(wanted, got), strict=True))

    with sim:
        serve(run, int(count))


if __name__ == "__main__":
    main()
