"""The private layer that the Nengo back end stands on."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from samples import counter

import clnet
from clnet._device import Device
from clnet._graph import Graph
from clnet._graph_session import Call, GraphSession, plan

FIRST = np.array([1, 2, 3])
X = np.array([[1, 1, 1], [10, 20, 30]])


@pytest.fixture
def session():
    made = GraphSession(Device(), counter())
    made.write("x", X)
    return made


def test_builders_agree_with_numpy():
    a = np.arange(12.0).reshape(3, 4)
    graph = Graph()
    x = graph.constant(np.asfortranarray(a), "float32")
    image, taps = graph.reshape(x, [1, 1, 12]), graph.constant([[[1, -2]]], "float32")
    cases = [
        (graph.slice(x, 1, 3, 2, -2), a[:, 3::-2]),
        (graph.transpose(x, [1, 0]), a.T),
        (graph.concat([x, graph.broadcast(7, [3, 1])], 1), np.c_[a, [7] * 3]),
        (graph.reduce("max", x, [0]), a.max(0)),
        (graph.matmul(x, graph.transpose(x)), a @ a.T),
        (graph.gather(x, graph.iota(2), 1), a[:, :2]),
        (graph.state("half", graph.map("x / n", x=x, n=2)), a / 2),
        (graph.replica_constant([[4, 5]], "float32"), np.array([4, 5])),
        (
            graph.conv(image, taps, stride=[2], pad_before=[1]),
            np.correlate(np.r_[0, a.ravel()], [1, -2])[None, None, ::2],
        ),
        (
            graph.conv(image, taps, transposed=True),
            np.convolve(a.ravel(), [1, -2])[None, None],
        ),
    ]
    for number, (value, wanted) in enumerate(cases):
        assert (value.shape, value.dtype) == (wanted.shape, np.float32)
        graph.probe(str(number), value)
    call = Call(GraphSession(Device(), graph))
    call()
    for found, (_, wanted) in zip(call.outputs.values(), cases, strict=True):
        assert_allclose(found[0], wanted)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda graph, x: graph.map("x + y", x=x), '"y"'),
        (lambda graph, x: graph.map("x\0 + 1", x=x), "NUL"),
        (lambda graph, x: graph.map("x", x=Graph().step()), "another graph"),
        (lambda graph, x: graph.constant(np.zeros(2, "int8")), "no type int8"),
        (lambda graph, x: graph.replica_constant([1.0, 2.0]), "1 replicas"),
        (lambda graph, x: graph.transpose(x, []), "each axis"),
        (lambda graph, x: graph.reduce("mean", x), "one of sum"),
        (lambda graph, x: graph.set_next(x, 0), "only a state"),
        (lambda graph, x: graph.begin_routine("step"), "already a routine"),
    ],
)
def test_a_mistake_raises_at_once(mistake, words):
    graph = Graph()
    with pytest.raises(clnet.InputError, match=words):
        mistake(graph, graph.input("x", [3], "float32"))


def test_samples_are_the_callers_own(session):
    samples = {}
    assert session.run(4, lambda name, first, array: samples.setdefault(name, array))
    session.run(4)
    assert_array_equal(samples["total"], [FIRST + step * X for step in (1, 2, 3, 4)])
    assert_array_equal(samples["step"], [[1, 1], [3, 3]])
    assert session.steps == session.report["steps"] == 8


def test_calls_routines_and_resets(session):
    step, look = Call(session, outputs=["total"]), Call(session, routine=1, inputs=[])
    step.inputs["x"][:] = 2 * X
    step()
    look()
    assert_array_equal(step.outputs["total"], FIRST + 2 * X)
    assert_array_equal(look.outputs["twice"], 2 * (FIRST + 2 * X))
    session.save("saved.ckpt")
    session.reset(0)
    assert_array_equal(session.read("total"), [FIRST, FIRST])
    session.restore("saved.ckpt")
    assert_array_equal(session.read("total"), FIRST + 2 * X)
    with pytest.raises(clnet.InputError, match=r"\(3,\), not \(3, 2\)"):
        session.write("x", X.T)
    session.close()
    with pytest.raises(clnet.InputError, match="closed"):
        step()


def test_a_callback_stops_a_run_or_raises_from_it(session):
    assert not session.run(10**12, on_progress=lambda done, total: done == 0)
    assert 0 < session.steps < 10**12
    with pytest.raises(ZeroDivisionError):
        session.run(10**12, on_samples=lambda *samples: 1 / 0)
    for use in (session.close, lambda: session.read("x")):
        with pytest.raises(clnet.InputError, match="its own callback"):
            session.run(1, on_progress=lambda done, total, use=use: use())
    assert session.run(1)


def test_a_plan_needs_no_compile():
    assert "launch 0" in plan(Device(), counter())
    assert "kernel" in plan(Device(), counter(), "source")
