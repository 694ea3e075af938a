"""What the simulator adds to Nengo's, and what Nengo's own suite leaves untried."""

import pickle

import nengo
import numpy as np
import pytest
from nengo.exceptions import BuildError, SignalError, ValidationError

import clnet.nengo
from clnet.nengo._outline import Outline


def wave(t):
    return np.sin(30 * t)


def learner(source=wave):
    with nengo.Network(seed=1) as net:
        net.offset = nengo.Node([0.25])
        net.pre = nengo.Ensemble(10, 1)
        net.post = nengo.Node(size_in=1)
        nengo.Connection(nengo.Node(source, size_out=1), net.pre)
        nengo.Connection(net.offset, net.pre, synapse=None)
        net.learnt = nengo.Connection(net.pre, net.post, learning_rule_type=nengo.PES(1e-3))
        nengo.Connection(net.post, net.learnt.learning_rule)
        net.output = nengo.Probe(net.post)
        net.weights = nengo.Probe(net.learnt, "weights", sample_every=0.004)
    return net


def ours(network, **options):
    return clnet.nengo.Simulator(network, progress_bar=False, dtype="float64", **options)


def theirs(network, **options):
    return nengo.Simulator(network, progress_bar=False, optimize=False, **options)


def assert_same(act, network=None):
    """`act(simulator, network)` gives the same on both simulators, and so do the probes."""
    network = network or learner()
    results = []
    for make in (ours, theirs):
        with make(network) as sim:
            seen = act(sim, network) or []
        results.append([*seen, *(sim.data[probe] for probe in network.all_probes)])
    for got, wanted in zip(*results, strict=True):
        np.testing.assert_allclose(got, wanted, rtol=1e-9, atol=1e-15, strict=True)


def test_a_held_signal_follows_the_simulation_and_can_be_written():
    def act(sim, net):
        weights = sim.signals[sim.model.sig[net.learnt]["weights"]]
        voltage = sim.model.sig[net.pre.neurons]["voltage"]
        seen = [weights.copy(), sim.signals[sim.model.sig[net.pre.neurons]["in"]].copy()]
        sim.run_steps(20)
        seen += [weights.copy(), sim.signals[sim.model.time].copy()]
        weights *= 3
        sim.signals[voltage][2:5] = 0.9
        sim.signals[sim.model.sig[net.learnt.learning_rule]["delta"]] = 1e-5
        sim.step()
        seen.append(weights.copy())
        sim.run_steps(8)
        sim.reset()
        seen.append(weights.copy())
        sim.run_steps(8)
        return seen

    assert_same(act)


def populations(kinds, size=12):
    with nengo.Network(seed=0) as net:
        drive = nengo.Node(lambda t: 8 + 9 * np.sin(40 * t + np.arange(size)))
        for kind in kinds:
            ones = np.ones(size)
            ensemble = nengo.Ensemble(size, 1, neuron_type=kind, gain=ones, bias=0 * ones)
            nengo.Connection(drive, ensemble.neurons, synapse=None)
            nengo.Probe(ensemble.neurons, "voltage")
    return net


def test_a_refractory_time_in_another_form_is_read_and_written_as_nengos():
    resting = {"refractory_time": nengo.dists.Uniform(-0.01, 0.01)}
    kinds = [
        nengo.LIF(),
        nengo.LIF(tau_rc=0.002, tau_ref=0, min_voltage=-np.inf),
        nengo.LIF(tau_rc=0.5, tau_ref=0.0033, initial_state=resting),
        nengo.AdaptiveLIF(tau_ref=0.03),
    ]

    def act(sim, net):
        signals = [sim.model.sig[each.neurons]["refractory_time"] for each in net.ensembles]
        if isinstance(sim, clnet.nengo.Simulator):
            assert set(sim._machine.engine.program.codings) == set(signals)
        held = [sim.signals[signal] for signal in signals]
        seen = [np.array(held)]
        sim.run_steps(200)
        seen.append(np.array(held))
        for times in held:
            times[:8] = [-np.inf, -30, -0.0004, 0.0007, 0.0503, 0.6004, 1000, np.inf]
        for steps in (1, 60, 700):
            sim.run_steps(steps)
            seen.append(np.array(held))
        return seen

    assert_same(act, populations(kinds))


def test_a_refractory_time_stays_plain_where_its_other_form_would_overflow():
    network = populations([nengo.LIF(tau_rc=0.002, tau_ref=2)])
    assert_same(lambda sim, net: sim.run_steps(20), network)


def test_a_recoded_neuron_is_near_to_nengo_in_float32():
    network = populations([nengo.LIF(), nengo.LIF(tau_rc=0.2, tau_ref=0.01)])
    with theirs(network) as wanted, clnet.nengo.Simulator(network, progress_bar=False) as got:
        wanted.run_steps(500)
        got.run_steps(500)
    for probe in network.probes:
        np.testing.assert_allclose(got.data[probe], wanted.data[probe], atol=1e-4)


def test_a_constant_node_can_be_written_until_a_reset():
    def act(sim, net):
        sim.run_steps(8)
        sim.signals[sim.model.sig[net.offset]["out"]] = -0.5
        sim.run_steps(20)
        seen = [sim.data[net.output], sim.data[net.weights]]
        sim.reset()
        sim.run_steps(12)
        return seen

    assert_same(act)


def test_single_steps_wait_until_something_looks():
    network = learner()
    with ours(network) as sim:
        launches = sim.report["launches"]
        for _ in range(50):
            sim.step()
        assert sim.n_steps == len(sim.data[network.output]) == 50
        assert sim.report["launches"] == launches + 1

    def act(sim, net):
        for _ in range(5):
            sim.step()
        early = sim.data[net.output]
        sim.step()
        sim.clear_probes()
        for _ in range(7):
            sim.step()
        return [early]

    assert_same(act)


@pytest.mark.parametrize("steps", [8, 10])
def test_a_pickled_simulator_goes_on_where_it_was(steps):
    network = learner()
    with ours(network) as sim:
        for _ in range(steps):
            sim.step()
        copy, copied = pickle.loads(pickle.dumps((sim, network)))
        sim.run_steps(15)
    with copy:
        copy.run_steps(15)
    closed, again = pickle.loads(pickle.dumps((copy, copied)))
    for name in ("output", "weights"):
        wanted = sim.data[getattr(network, name)]
        np.testing.assert_array_equal(closed.data[getattr(again, name)], wanted)
    assert closed.closed and closed.n_steps == steps + 15


def test_each_replica_is_the_simulation_of_its_own_seed():
    network = learner(nengo.processes.WhiteSignal(0.1, high=50))
    with ours(network, seed=5, replicas=3) as sim:
        sim.run_steps(30)
        weights = sim.signals[sim.model.sig[network.learnt]["weights"]]
        sim.signals[sim.model.sig[network.offset]["out"]][1] = 0
        with pytest.raises(SignalError, match="all replicas share"):
            sim.step()
    assert np.abs(weights[0] - weights[1]).max() > 1e-6
    for replica in range(3):
        with theirs(network, seed=5 + replica) as alone:
            alone.run_steps(30)
            wanted = alone.signals[alone.model.sig[network.learnt]["weights"]]
        np.testing.assert_allclose(weights[replica], wanted, rtol=1e-9)
        for probe in network.all_probes:
            np.testing.assert_allclose(sim.data[probe][replica], alone.data[probe], rtol=1e-9)


def test_a_source_can_give_each_replica_a_row():
    network = learner(lambda t: [[wave(t)], [0.5], [wave(t)]])
    with ours(network, replicas=3) as sim:
        sim.run_steps(30)
    for replica, source in enumerate([wave, lambda t: 0.5, wave]):
        single = learner(source)
        with theirs(single) as alone:
            alone.run_steps(30)
        got = sim.data[network.output][replica]
        np.testing.assert_allclose(got, alone.data[single.output], rtol=1e-9)


def test_many_terms_and_scattered_elements():
    rng = np.random.default_rng(0)
    with nengo.Network(seed=0) as network:
        source = nengo.Node(lambda t: np.sin(40 * t + np.arange(30)))
        array = nengo.networks.EnsembleArray(4, 30, neuron_type=nengo.LIFRate())
        nengo.Connection(source[rng.permutation(30).tolist()], array.input, synapse=None)
        total = nengo.Node(size_in=3)
        for index, ensemble in enumerate(array.ensembles):
            nengo.Connection(ensemble, total[int(index > 0) + int(index > 3)])
        for index in rng.permutation(30):
            nengo.Probe(array.ensembles[index].neurons)
        nengo.Probe(total)
    assert_same(lambda sim, net: sim.run_steps(20), network)


def test_the_number_of_stacks_does_not_grow_with_equal_populations():
    def stacks(dimensions):
        with nengo.Network(seed=0) as network:
            nengo.networks.Product(4, dimensions)
        model = nengo.builder.Model()
        model.build(network)
        return len(Outline(model).stacks)

    assert stacks(24) == stacks(6)


@pytest.mark.parametrize(
    "options", [{"dtype": "float16"}, {"dtype": "real"}, {"replicas": 0}, {"seed": -1}]
)
def test_a_bad_option_is_named(options):
    with pytest.raises(ValidationError, match=next(iter(options))):
        clnet.nengo.Simulator(nengo.Network(), **options)


def test_a_loop_with_no_synapse_is_refused():
    with nengo.Network() as network:
        node = nengo.Node(size_in=1)
        nengo.Connection(node, node, synapse=None)
    with pytest.raises(BuildError, match="needs a synapse"):
        ours(network)
