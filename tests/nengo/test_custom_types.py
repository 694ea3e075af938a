"""Types with equations of their own, and types that run on the host."""

import pickle
import re
from typing import ClassVar

import nengo
import numpy as np
import pytest
from nengo.builder.neurons import SimNeurons
from nengo.builder.processes import SimProcess
from nengo.exceptions import BuildError, ValidationError
from operator_checks import built, check_against_nengo, differences, on_clnet, on_nengo, recorded
from operator_models import waves

import clnet.nengo
from benchmarks.peer_nengo import MPES as ReferenceMPES
from clnet.nengo._lowering import OnHost, choose


class Leaky(nengo.RectifiedLinear):
    state: ClassVar = {"trace": nengo.dists.Uniform(0, 1)}
    clnet_equations = """
        trace += dt / tau * (J - trace)
        if trace > 0 { output = amplitude * trace } else { output = 1 / 3 }
    """

    def __init__(self, tau, amplitude=1):
        super().__init__(amplitude)
        self.tau = tau

    def rates(self, x, gain, bias):
        return np.maximum(self.current(x, gain, bias), 0)

    def step(self, dt, J, output, trace):
        trace += dt / self.tau * (J - trace)
        output[...] = np.where(trace > 0, self.amplitude * trace, 1 / 3)


class Centred(nengo.RectifiedLinear):
    clnet_equations = "output = J - max(J)"

    def step(self, dt, J, output):
        output[...] = J - J.max()


class Doubled(Leaky):
    def step(self, dt, J, output, trace):
        super().step(dt, 2 * J, output, trace)


class Hebbian(clnet.nengo.EquationRule):
    modifies = "weights"
    probeable = ("delta", "trace")
    clnet_equations = """
        trace += 0.1 * (post - trace)
        delta = learning_rate * (error * trace * pre - sum(weights, 1))
    """

    def make_state(self, shape, rng):
        return {"trace": rng.uniform(size=(shape[0], 1))}

    def step(self, dt, pre, post, error, weights, delta, trace):
        trace += 0.1 * (post - trace)
        delta[...] = self.learning_rate * (error * trace * pre - weights.sum(1, keepdims=True))


class HebbianOnHost(Hebbian):
    def step(self, dt, delta, **arrays):
        super().step(dt, delta=delta, **arrays)
        delta *= 2


class Squared(nengo.Lowpass):
    def make_step(self, *arguments, **named):
        step = super().make_step(*arguments, **named)
        return lambda t, x: step(t, x) ** 2


def population(kind, drive):
    ensemble = nengo.Ensemble(4, 1, neuron_type=kind, gain=np.ones(4), bias=np.arange(4) - 1)
    nengo.Connection(drive, ensemble.neurons, synapse=None)
    return ensemble


def learning(rule_type, signal, chosen=slice(None)):
    kind = nengo.RectifiedLinear()
    pre, post = (nengo.Ensemble(size, 2, neuron_type=kind) for size in (6, 5))
    nengo.Connection(signal[:2], pre)
    target = post.neurons[chosen]
    weights = np.full((target.size_in, 6), 1e-4)
    connection = nengo.Connection(pre.neurons, target, transform=weights)
    connection.learning_rule_type = rule_type
    rule = connection.learning_rule
    nengo.Connection(signal[: rule.size_in], rule)
    return connection, post


def with_equations():
    drive = waves(4)
    kinds = [Leaky(0.01), Leaky(0.01), Leaky(np.linspace(0.01, 0.02, 4), 0.3), Centred(), Centred()]
    probes = {}
    for index, kind in enumerate(kinds):
        ensemble = population(kind, drive)
        ensemble.bias = ensemble.bias * (index + 1)
        probes[index] = nengo.Probe(ensemble.neurons)
    for rule_type in (Hebbian(1e-9, post_synapse=0.01), clnet.nengo.MPES(seed=1)):
        connection, post = learning(rule_type, drive, [3, 0, 1])
        probes[rule_type, "delta"] = nengo.Probe(connection.learning_rule, "delta")
        probes[rule_type, "post"] = nengo.Probe(post.neurons)
    return probes


@pytest.mark.filterwarnings("error::clnet.ClnetWarning")
def test_equations_match_the_steps_in_numpy():
    check_against_nengo(with_equations, "float64")


def test_mpes_is_the_rule_of_its_definition():
    results = []
    for rule_type in (clnet.nengo.MPES(seed=0), ReferenceMPES()):
        with nengo.Network(seed=1) as network:
            post = learning(pickle.loads(pickle.dumps(rule_type)), waves(2))[1]
            probes = {"current": nengo.Probe(post.neurons, "input")}
        results.append(on_nengo(network, probes, 200))
    assert differences(*results, 1e-9) == {}


class LikePES(clnet.nengo.EquationRule):
    def step(self, dt, pre, error, delta, **others):
        delta[...] = -self.learning_rate * dt / pre.size * error * pre


class LikeVoja(clnet.nengo.EquationRule):
    modifies = "encoders"

    def step(self, dt, pre, post, weights, delta):
        delta[...] = self.learning_rate * dt * post * (50 * pre - weights)


@pytest.mark.parametrize(
    ("ends", "options", "rule_types"),
    [
        (lambda a, b: (a[0], b[1]), {}, (LikePES(1e-3), nengo.PES(1e-3))),
        (
            lambda a, b: (a[0], b[1]),
            {"solver": nengo.solvers.LstsqL2(weights=True)},
            (LikePES(1e-3), nengo.PES(1e-3)),
        ),
        (
            lambda a, b: (a.neurons[1:4], b.neurons[:2]),
            {"transform": np.zeros((2, 3))},
            (LikePES(1e-5), nengo.PES(1e-5)),
        ),
        (lambda a, b: (a, b), {}, (LikeVoja(1e-2, None, 0.005, 0), nengo.Voja(1e-2))),
    ],
    ids=["decoders", "full weights", "neurons", "encoders"],
)
def test_a_rule_gets_the_arrays_that_nengos_own_rules_get(ends, options, rule_types):
    results = []
    for rule_type in rule_types:
        with nengo.Network(seed=1) as network:
            signal = waves(2)
            tuning = {"gain": np.full(6, 50), "bias": np.full(6, 20)}
            pre, post = (nengo.Ensemble(6, 2, **tuning) for _ in range(2))
            nengo.Connection(signal, pre)
            connection = nengo.Connection(*ends(pre, post), learning_rule_type=rule_type, **options)
            rule = connection.learning_rule
            if rule.modifies != "encoders":
                nengo.Connection(signal[: rule.size_in], rule)
            probes = {"delta": nengo.Probe(rule, "delta")}
        results.append(recorded(nengo.Simulator(network, progress_bar=False), probes, 40))
    assert differences(*results, 1e-11) == {}


@pytest.mark.parametrize("wrong", [{"spread": 0.34}, {"exponent": 0}, {"r_min": 1e9}, {"seed": -1}])
def test_mpes_refuses_impossible_memristors(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        clnet.nengo.MPES(**wrong)


def test_unknown_types_run_on_the_host_with_a_warning():
    def fill():
        drive = waves(4)
        probes = {
            "neurons": nengo.Probe(population(Doubled(0.01), drive).neurons),
            "synapse": nengo.Probe(drive, synapse=Squared(0.01)),
        }
        for rule_type in (HebbianOnHost(1e-7, size_in=1), ReferenceMPES()):
            probes[rule_type] = nengo.Probe(learning(rule_type, drive)[1].neurons, "input")
        return probes

    network, probes = built(fill)
    with pytest.warns(clnet.ClnetWarning, match="docs/nengo.md") as caught:
        got = on_clnet(network, probes, 50, dtype="float64")
    messages = " ".join(str(warning.message) for warning in caught)
    for name in ("Doubled", "Squared", "HebbianOnHost", "PulseMemristors"):
        assert name in messages
    assert differences(got, on_nengo(network, probes, 50), 1e-11) == {}


def test_a_step_of_the_users_is_found_wherever_it_hides(monkeypatch):
    class Own(nengo.LIF):
        def step(self, *arguments):
            pass

    class Mixed(nengo.AdaptiveLIF, Own):
        pass

    def on_host(kind):
        signal = nengo.builder.Signal(shape=1)
        if isinstance(kind, nengo.Process):
            return isinstance(choose(SimProcess(kind, None, signal, signal)), OnHost)
        return isinstance(choose(SimNeurons(kind, signal, signal)), OnHost)

    patched = nengo.LIF()
    patched.step = print
    assert on_host(Own()) and on_host(Mixed()) and on_host(patched)
    assert on_host(nengo.processes.FilteredNoise(Squared(0.01)))
    assert not on_host(nengo.AdaptiveLIF()) and not on_host(nengo.processes.FilteredNoise())
    monkeypatch.setattr(nengo.LIF, "step", Own.step)
    assert on_host(nengo.LIF()) and on_host(nengo.AdaptiveLIF())


@pytest.mark.parametrize(
    ("equations", "message"),
    [
        ("output = J *", "line 1, column 13: expected"),
        ("output = trce", 'did you mean "trace"'),
        ("outptu = J", 'did you mean "output"'),
        ("tau = 1", '"tau" is read-only'),
        (["output = J"], "must be a str"),
    ],
)
def test_wrong_equations_name_their_type(equations, message):
    kind = type("Wrong", (Leaky,), {"clnet_equations": equations})(0.01)
    network, _ = built(lambda: nengo.Probe(population(kind, waves(4)).neurons))
    with pytest.raises(BuildError, match=f"Wrong.clnet_equations.*{re.escape(message)}"):
        clnet.nengo.Simulator(network, progress_bar=False)


@pytest.mark.parametrize(
    ("state", "size_in", "message"),
    [
        ({"trace": np.zeros(5)}, 1, "does not broadcast"),
        ({"pre": 0}, 1, 'cannot be named "pre"'),
        ({}, 3, "one for each of the 5 rows"),
    ],
)
def test_a_rule_must_fit_its_weights(state, size_in, message):
    kind = type("Wrong", (Hebbian,), {"make_state": lambda *_: state})(size_in=size_in)
    network, _ = built(lambda: learning(kind, waves(4)))
    with pytest.raises(BuildError, match=message):
        clnet.nengo.Simulator(network, progress_bar=False)
