"""Random networks give Nengo's probes and signals. CLNET_TEST_NETWORKS says how many to try."""

import os

import nengo
import numpy as np
import pytest
from random_networks import random_network

import clnet.nengo
from clnet.nengo._order import find_followers, sort_operators

SEEDS = range(int(os.environ.get("CLNET_TEST_NETWORKS", "2")))


def assert_close(got, wanted, what):
    assert got.shape == wanted.shape, what
    assert np.all(np.abs(got - wanted) <= 1e-9 * np.abs(wanted).max(initial=1e-3)), what


@pytest.mark.parametrize("seed", SEEDS)
def test_probes_and_signals_are_nengos(seed, monkeypatch):
    monkeypatch.setenv("CLNET_TARGET", "gpu" if seed % 4 in (1, 2) else "cpu")
    network = random_network(seed, python_feedback=seed % 2 == 1)
    # The optimizer reorders the processes, and so hands their seeds out differently.
    with nengo.Simulator(network, progress_bar=False, optimize=False) as theirs:
        theirs.run_steps(60)
        wanted = {probe: theirs.data[probe] for probe in network.all_probes}
        signals = dict(theirs.signals)
    with clnet.nengo.Simulator(
        None, model=theirs.model, seed=theirs.seed, progress_bar=False, dtype="float64"
    ) as ours:
        for piece in (1, 13, 1, 2, 20):
            ours.run_steps(piece)
        for _ in range(23):
            ours.step()
        for probe in network.all_probes:
            assert_close(ours.data[probe], wanted[probe], probe)
        for signal in ours.signals:
            assert_close(ours.signals[signal], signals[signal], signal)
        assert bool(ours.report["lockstep"]) == (seed % 2 == 1)
        assert ours.report["fallback"] == []


@pytest.mark.parametrize("seed", range(12))
def test_operators_run_in_nengos_order(seed):
    network = random_network(seed, python_feedback=True)
    with nengo.Simulator(network, progress_bar=False, optimize=False) as theirs:
        assert sort_operators(find_followers(theirs.model.operators)) == theirs.step_order
