"""Networks that hold every built-in type of one family, so that one program tests them all.

Each function fills the current network, and gives its probes by name.
"""

import nengo
import numpy as np
import scipy.sparse
from nengo.dists import Choice, Exponential, Gaussian, Uniform
from nengo.processes import (
    BrownNoise,
    FilteredNoise,
    Piecewise,
    PresentInput,
    WhiteNoise,
    WhiteSignal,
)


def waves(size):
    return nengo.Node(lambda t: np.sin(40 * t + np.arange(size) ** 2), size_out=size)


class RenamedLIF(nengo.LIF):
    pass


def neurons():
    kinds = [
        nengo.RectifiedLinear(amplitude=0.3),
        nengo.SpikingRectifiedLinear(amplitude=0.7),
        nengo.Sigmoid(tau_ref=0.002),
        nengo.Tanh(tau_ref=0.001),
        nengo.LIFRate(tau_rc=0.03, amplitude=0.1),
        nengo.LIF(),
        nengo.LIF(tau_rc=0.01, tau_ref=0, min_voltage=-np.inf, amplitude=0.3),
        RenamedLIF(min_voltage=-0.3),
        nengo.AdaptiveLIFRate(tau_n=0.1, inc_n=0.02, amplitude=0.9),
        nengo.AdaptiveLIF(tau_n=0.1, inc_n=0.02, amplitude=0.9),
        nengo.Izhikevich(coupling=0.25, reset_voltage=-55),
        nengo.RegularSpiking(nengo.Tanh(), amplitude=0.1),
    ]
    drive, probes = waves(8), {}
    for kind in kinds:
        ensemble = nengo.Ensemble(8, 1, neuron_type=kind, gain=np.ones(8), bias=np.arange(8) - 2)
        nengo.Connection(drive, ensemble.neurons, transform=9, synapse=None)
        for name in kind.probeable:
            probes[f"{kind}.{name}"] = nengo.Probe(ensemble.neurons, name)
    return probes


def synapses():
    kinds = [
        nengo.Lowpass(0),
        nengo.Lowpass(0.003),
        nengo.Lowpass(0.5),
        nengo.Alpha(0.004),
        nengo.Alpha(0.1),
        nengo.LinearFilter([0.01, 0], [0.01, 1]),
        nengo.LinearFilter([0, 1], [0.02, 1]),
        nengo.LinearFilter([1], [0.01, 1], method="bilinear"),
        nengo.LinearFilter([1], [1, 0, 0, 0, 0, 0, 0], analog=False),
        nengo.LinearFilter([0.3, 0.1, 0, 0, 0.2, 0.1], [1, -0.4, 0.1, 0, 0, 0.05], analog=False),
        nengo.Triangle(0),
        nengo.Triangle(0.006),
    ]
    source = waves(3)
    probes = {repr(kind): nengo.Probe(source, synapse=kind) for kind in kinds}
    undelayed = nengo.Node(nengo.Alpha(0.004), size_in=3, size_out=3)
    nengo.Connection(source, undelayed, synapse=None)
    return probes | {"as a node": nengo.Probe(undelayed)}


def processes():
    data = {0.0: [1, 0], 0.01: [-1, 2], 0.024: [3, 1], 0.05: [0, -2], 0.07: [1, 1]}
    kinds = {
        "white": WhiteNoise(Gaussian(0.3, 2)),
        "white, seeded": WhiteNoise(Uniform(-1, 3), scale=False, seed=4),
        "white, of any distribution": WhiteNoise(Choice([[1, 2], [5, 0], [7, 7]])),
        "filtered": FilteredNoise(nengo.Lowpass(0.01), Exponential(2.0)),
        "brown": BrownNoise(),
        "signal": WhiteSignal(0.04, high=200, y0=0),
        "items": PresentInput(np.arange(6).reshape(3, 2), 0.0075),
        "late": Piecewise({0.0305: [1, 2], 0.06: [3, 4]}),
        "functions": Piecewise({0.01: lambda t: [t, -t], 0.06: [3, 4]}),
    }
    for kind in ("zero", "nearest", "linear", "slinear", "quadratic", "cubic"):
        kinds[kind] = Piecewise(dict(data), interpolation=kind)
    probes = {name: nengo.Probe(nengo.Node(kind, size_out=2)) for name, kind in kinds.items()}
    noisy = nengo.Ensemble(2, 1, neuron_type=nengo.RectifiedLinear(), noise=WhiteNoise(seed=2))
    return probes | {"in an ensemble": nengo.Probe(noisy.neurons, "input")}


def through(transform):
    source, target = waves(transform.size_in), nengo.Node(size_in=transform.size_out)
    nengo.Connection(source, target, transform=transform, synapse=None)
    return nengo.Probe(target)


def transforms():
    rng = np.random.default_rng(0)
    ragged = rng.normal(size=(9, 12)) * (rng.random((9, 12)) < 0.2)
    ragged[2], ragged[5] = 0, 1
    kinds = {
        "ragged": nengo.Sparse((9, 12), init=scipy.sparse.csc_matrix(ragged)),
        "repeated entries": nengo.Sparse((2, 3), [(0, 1), (1, 0), (0, 1), (1, 2)], Uniform(1, 2)),
        "grouped": nengo.Convolution(4, (5, 4, 2), (2, 3), (2, 1), "same", groups=2),
        "transposed": nengo.ConvolutionTranspose(
            2, (3, 4), (2, 8), (4,), (2,), "same", channels_last=False
        ),
    }
    return {name: through(kind) for name, kind in kinds.items()}


def rules():
    kinds = {
        "PES": nengo.PES(1e-3),
        "RLS": nengo.RLS(1e-1),
        "BCM": nengo.BCM(1e-9),
        "Oja": nengo.Oja(1e-7, beta=0.7),
        "Voja": nengo.Voja(1e-2),
    }
    signal = waves(2)
    pre = nengo.Ensemble(8, 2, neuron_type=nengo.RectifiedLinear())
    nengo.Connection(signal, pre, synapse=None)
    probes = {}
    for name, kind in kinds.items():
        post = nengo.Ensemble(8, 2, neuron_type=nengo.RectifiedLinear())
        solver = nengo.solvers.LstsqL2(weights=kind.modifies == "weights")
        connection = nengo.Connection(pre, post, solver=solver, learning_rule_type=kind)
        rule = connection.learning_rule
        if rule.size_in:
            nengo.Connection(signal[: rule.size_in], rule, synapse=None)
        probes[f"{name}.delta"] = nengo.Probe(rule, "delta")
        probes[f"{name}.post"] = nengo.Probe(post.neurons)
    return probes


FAMILIES = [neurons, synapses, processes, transforms, rules]
