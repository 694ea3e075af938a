"""When Python nodes are called, and what they see. Most models here share one compiled program."""

import functools
import pickle
import random
import signal

import nengo
import numpy as np
import pytest
from nengo.exceptions import SimulationError

import clnet.nengo
from clnet.nengo._host import MOST_ROWS
from clnet.nengo._sharing import find_reach


def relay(source, sink, synapse=0):
    with nengo.Network(seed=0) as network:
        given = nengo.Node(source, size_out=1, label="given")
        nengo.Connection(given, nengo.Node(sink, size_in=1, size_out=0), synapse=synapse)
        network.probe = nengo.Probe(given)
    return network


def simulator(network, **options):
    return clnet.nengo.Simulator(network, progress_bar=False, **options)


def test_sources_and_sinks_are_called_once_a_step_with_exact_times():
    given, taken = [], []
    network = relay(lambda t: given.append(t) or len(given), lambda t, x: taken.append((t, x[0])))
    steps = 2 * MOST_ROWS + 8
    with simulator(network) as sim:
        sim.run_steps(5)
        assert len(given) == len(taken) == 5
        sim.step()
        assert len(given) == len(taken) == 6
        memory, launches = sim.report["device_bytes"], sim.report["launches"]
        sim.run_steps(steps - 6)
        assert sim.report["lockstep"] == []
        assert sim.report["launches"] - launches < 10
        assert sim.report["device_bytes"] == memory
    assert given == [number * 0.001 for number in range(1, steps + 1)]
    assert taken == list(zip(given, range(steps), strict=True))
    assert sim.data[network.probe][:, 0].tolist() == list(range(1, steps + 1))


@pytest.mark.parametrize("synapse", [None, 0])
def test_a_source_and_a_sink_that_share_an_object_see_what_they_do_in_nengo(synapse):
    def calls_on(make):
        calls, world = [], {"position": 0.0}

        def sense(t):
            calls.append(("sense", t))
            return world["position"] + 1

        def act(t, x):
            calls.append(("act", t, x[0]))
            world["position"] += x[0] / 4

        with make(relay(sense, act, synapse)) as sim:
            sim.run_steps(4)
            sim.step()
        return calls, sim

    calls, sim = calls_on(simulator)
    assert calls == calls_on(lambda net: nengo.Simulator(net, progress_bar=False))[0]
    (reason,) = sim.report["lockstep"]
    assert "given" in reason and "'act'" in reason and "may share" in reason


def test_a_feedback_node_is_named_and_costs_one_launch_a_step():
    with nengo.Network() as network:
        counter = nengo.Node(lambda t, x: x + 1, size_in=1, label="counter")
        nengo.Connection(counter, counter, synapse=0)
        probe = nengo.Probe(counter)
    with simulator(network) as sim:
        sim.step()
        launches = sim.report["launches"]
        sim.run_steps(9)
        assert sim.report["launches"] - launches == 9
        assert "counter" in sim.report["lockstep"][0]
        sim.reset()
        sim.run_steps(3)
    assert sim.data[probe][:, 0].tolist() == [1, 2, 3]


def test_a_sink_that_is_given_the_simulator_later_sees_its_own_step():
    seen, holder = [], {}
    network = relay(lambda t: t, lambda t, x: seen.append(len(holder["sim"].data[network.probe])))
    with simulator(network) as holder["sim"]:
        holder["sim"].run_steps(4)
        assert "simulator" in holder["sim"].report["lockstep"][0]
    assert seen == [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("fault", "error", "message"),
    [
        (lambda: np.nan, SimulationError, "non-finite"),
        (lambda: None, SimulationError, "non-finite"),
        (lambda: [1, 2], SimulationError, "invalid type"),
        (lambda: 1 // 0, ZeroDivisionError, "zero"),
        (lambda: np.zeros(1) / 0, FloatingPointError, "invalid"),
    ],
)
@pytest.mark.parametrize("sound", [3, MOST_ROWS // 2, MOST_ROWS + 3])
def test_the_steps_before_a_source_fails_are_kept(fault, error, message, sound):
    taken = []
    network = relay(
        lambda t: fault() if t * 1000 > sound + 0.5 else 7, lambda t, x: taken.append(t)
    )
    with simulator(network) as sim:
        with pytest.raises(error, match=message):
            sim.run_steps(3 * MOST_ROWS)
        assert sim.n_steps == len(taken) == sound
        assert sim.data[network.probe].tolist() == [[7]] * sound


def test_a_sink_that_fails_loses_no_call_of_a_source_that_was_ahead():
    given, taken = [], []

    def sink(t, x):
        taken.append(x[0])
        if len(taken) == 5:
            raise KeyError

    network = relay(lambda t: given.append(t) or len(given), sink)
    steps = 2 * MOST_ROWS + 1
    with simulator(network) as sim:
        with pytest.raises(KeyError):
            sim.run_steps(steps)
        assert sim.n_steps < len(given) <= MOST_ROWS
        sim.run_steps(steps - sim.n_steps)
    assert len(given) == steps
    assert taken == list(range(steps))


@pytest.mark.parametrize("size", [1, 2])
def test_a_source_may_give_any_kind_of_result_and_reuse_its_array(size):
    reused = np.zeros(size)

    def source(t):
        reused[...] = number = round(t * 1000)
        kinds = float(number), number, np.float32(number), [number], reused, reused[None]
        return kinds[number % len(kinds)]

    with nengo.Network() as network:
        probe = nengo.Probe(nengo.Node(source, size_out=size))
    with simulator(network) as sim:
        sim.run_steps(12)
    assert sim.data[probe].tolist() == [[number] * size for number in range(1, 13)]


class Robot:
    position = 0.0

    def sense(self, t):
        return self.position

    def act(self, t, x):
        self.position = x


LEVEL = 0.0
GAIN = 2.0


def set_level(t, x):
    global LEVEL
    LEVEL = x


def through_a_cell():
    level = 0.0

    def act(t, x):
        nonlocal level
        level = x

    return lambda t: level, act


def through_views():
    memory = np.zeros(4)
    return lambda t, part=memory[:2]: part, functools.partial(np.copyto, memory[1:])


def through_an_object():
    robot = Robot()
    return robot.sense, robot.act


def through_a_process():
    robot = Robot()
    return nengo.processes.Piecewise({0: lambda t: robot.position}), robot.act


@pytest.mark.parametrize(
    ("pair", "shared"),
    [
        (through_a_cell(), True),
        (through_views(), True),
        (through_an_object(), True),
        (through_a_process(), True),
        ((lambda t: LEVEL, lambda t, x: set_level(t, x)), True),
        ((lambda t: np.random.rand(), lambda t, x: np.random.seed(1)), True),
        ((lambda t: random.random(), lambda t, x: random.random()), True),
        ((lambda t: print(t), lambda t, x: print(x)), True),
        ((lambda t: np.sin(GAIN * t), lambda t, x, log=[]: log.append(np.abs(GAIN * x))), False),
        ((nengo.processes.Piecewise({0: np.sin}), set_level), False),
    ],
)
def test_what_counts_as_shared(pair, shared):
    source, sink = (find_reach(code, ()) for code in pair)
    assert bool(source.common(sink)) == shared


def chain(t, x):
    return np.tanh(x + t)


def test_nodes_in_a_chain_with_replicas_survive_pickling():
    with nengo.Network() as network:
        nodes = [nengo.Node(chain, size_in=2) for _ in range(3)]
        nengo.Connection(nengo.Node(np.cos), nodes[0][1], synapse=None, function=np.square)
        nengo.Connection(nodes[0], nodes[1], synapse=None, transform=-2)
        nengo.Connection(nodes[1][::-1], nodes[2], synapse=None)
        nengo.Connection(nodes[2], nodes[0])
        probe = nengo.Probe(nodes[2], sample_every=0.002)
    with nengo.Simulator(network, progress_bar=False) as theirs:
        theirs.run_steps(12)
    with simulator(network, replicas=2, dtype="float64") as sim:
        sim.run_steps(6)
        copy, copied = pickle.loads(pickle.dumps((sim, probe)))
    with copy:
        copy.run_steps(6)
        assert len(copy.report["lockstep"]) == 3
    np.testing.assert_allclose(copy.data[copied], [theirs.data[probe]] * 2, rtol=1e-12)


def test_a_node_can_write_a_signal_during_a_run():
    def clear(t):
        if round(t * 1000) == 4:
            sim.signals[sim.model.sig[loop]["weighted"]][...] = -10

    with nengo.Network() as network:
        nengo.Node(clear, size_out=0)
        count = nengo.Node(size_in=1)
        loop = nengo.Connection(count, count, synapse=0)
        nengo.Connection(nengo.Node(1), count, synapse=None)
        probe = nengo.Probe(count)
    with simulator(network) as sim:
        sim.run_steps(6)
    assert sim.data[probe][:, 0].tolist() == [1, 2, 3, -9, -8, -7]


def test_ctrl_c_loses_no_call_and_repeats_none(request):
    # A shell starts its background jobs with SIGINT ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    given, taken = [], []

    def source(t):
        if len(given) == 2500 and not given.count(0):
            given[0] = 0
            signal.raise_signal(signal.SIGINT)
        given.append(len(given) + 1)
        return given[-1]

    network = relay(source, lambda t, x: taken.append(x[0]))
    with simulator(network) as sim:
        with pytest.raises(KeyboardInterrupt):
            sim.run_steps(10**6)
        assert sim.n_steps == 2500
        sim.run_steps(10)
    assert taken == list(range(2510))
    assert sim.data[network.probe][:, 0].tolist() == list(range(1, 2511))
