"""Compares the probes of one network on two simulators."""

import nengo
import numpy as np

import clnet.nengo


def built(fill):
    with nengo.Network(seed=3) as network:
        probes = fill()
    return network, probes


def recorded(simulator, probes, steps):
    with simulator:
        simulator.run_steps(steps)
    return {name: simulator.data[probe] for name, probe in probes.items()}


def on_nengo(network, probes, steps):
    # The optimizer reorders the processes, and so hands their seeds out differently.
    return recorded(nengo.Simulator(network, progress_bar=False, optimize=False), probes, steps)


def on_clnet(network, probes, steps, **options):
    return recorded(clnet.nengo.Simulator(network, progress_bar=False, **options), probes, steps)


def differences(got, wanted, tolerance):
    """Those above the tolerance, as shares of each probe's largest value."""
    found = {}
    for name, values in wanted.items():
        assert got[name].shape == values.shape, name
        assert np.abs(values).max() > 0, f"{name} records nothing"
        found[name] = np.abs(got[name] - values).max() / np.abs(values).max()
    return {name: share for name, share in found.items() if not share <= tolerance}


def check_against_nengo(fill, dtype, steps=100):
    network, probes = built(fill)
    got = on_clnet(network, probes, steps, dtype=dtype)
    tolerance = {"float64": 1e-11, "float32": 1e-4}[dtype]
    assert differences(got, on_nengo(network, probes, steps), tolerance) == {}
