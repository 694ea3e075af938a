"""Times one Nengo model on one simulator, and scores its probes.

nengo_models.py clnet|ocl|nengo32|nengo64 pes|cconv|feedback SIZE STEPS run|step|construct
"""

import contextlib
import importlib
import json
import sys
import time
from typing import Any

import nengo
import numpy as np

from benchmarks.peer_nengo import learning_network
from benchmarks.score import Array, score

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


def simulator_class(name: str) -> Any:
    if name.startswith("nengo"):
        nengo.rc["precision"]["bits"] = name.removeprefix("nengo")
    module = {"clnet": "clnet.nengo", "ocl": "nengo_ocl"}.get(name, "nengo")
    return importlib.import_module(module).Simulator


def main() -> None:
    name, model, size, count, mode = sys.argv[1:]
    steps, simulator = int(count), simulator_class(name)
    if model == "pes":
        network = learning_network("pes", int(size), learn_seconds=steps * DT + 1)
    else:
        network = {"cconv": convolution, "feedback": control_loop}[model](int(size))
    start = time.perf_counter()
    # NengoOCL prints as it starts.
    with contextlib.redirect_stdout(sys.stderr), simulator(network, progress_bar=False) as sim:
        constructed = time.perf_counter()
        if mode == "step":
            for _ in range(steps):
                sim.step()
        else:
            sim.run_steps(steps, progress_bar=False)
        # Timed too, since a simulator may put off steps until their samples are wanted.
        wanted, got = (sim.data[probe] for probe in network.probes[:2])
        timing = {"run_seconds": time.perf_counter() - constructed, "steps": steps}
    if mode == "construct":
        timing = {"run_seconds": constructed - start, "steps": 1}
    samples = len(got)
    if model == "cconv":  # the answer is one vector, so its dimensions are what is ranked
        wanted, got = (np.tile(probe[-1], 4)[:, None] for probe in (wanted, got))
    rho, mse = score(wanted, got)
    print(json.dumps(timing | {"rho": rho, "mse": mse, "samples": samples}))


if __name__ == "__main__":
    main()
