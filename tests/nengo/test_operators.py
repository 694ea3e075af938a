"""The built-in types against Nengo's own simulator."""

import nengo
import numpy as np
import pytest
import scipy.stats
from nengo.dists import Gaussian, Uniform
from nengo.processes import PresentInput, WhiteNoise
from operator_checks import built, check_against_nengo
from operator_models import FAMILIES

import clnet.nengo

# A type that fell back to the host would warn.
pytestmark = pytest.mark.filterwarnings("error::clnet.ClnetWarning")


@pytest.mark.parametrize("fill", FAMILIES)
def test_matches_nengo(fill):
    check_against_nengo(fill, "float64")


STEPS, SIZE, REPLICAS = 2000, 16, 2
# Spikes in a step. They lie on both sides of where Poisson draws change their method.
MEANS = np.array([0, 0.01, 0.3, 1, 2.5, 6, 9.9, 10, 10.1, 14, 40, 300, 0.3, 2.5, 9.9, 40])
SIGNS = np.where(np.arange(SIZE) < 12, 1, -1)


def random_parts():
    def population(kind, bias, noise=None):
        ones = np.ones(SIZE)
        return nengo.Ensemble(SIZE, 1, neuron_type=kind, gain=ones, bias=bias * ones, noise=noise)

    probes = {}
    for kind in (nengo.PoissonSpiking, nengo.StochasticSpiking):
        spiking = kind(nengo.Tanh(tau_ref=1e-6), amplitude=0.001)
        ensemble = population(spiking, np.arctanh(SIGNS * MEANS / 1000))
        probes[kind] = nengo.Probe(ensemble.neurons)
    for name, noise in {
        "normal": WhiteNoise(Gaussian(0.5, 2)),
        "twin": WhiteNoise(Gaussian(0.5, 2)),
        "uniform": WhiteNoise(Uniform(-1, 3), scale=False),
    }.items():
        probes[name] = nengo.Probe(population(nengo.Tanh(), 0, noise).neurons, "input")
    probes["node"] = nengo.Probe(nengo.Node(WhiteNoise(), size_out=SIZE))
    probes["items"] = nengo.Probe(nengo.Node(PresentInput(np.arange(7), 0.003)))
    return probes


@pytest.fixture(scope="module")
def draws():
    """What float32 replicas record at first, after a reset, and after a reset to the next seed."""
    network, probes = built(random_parts)
    runs = []
    with clnet.nengo.Simulator(network, seed=5, replicas=REPLICAS, progress_bar=False) as sim:
        for seed in (None, 6, None):
            sim.run_steps(STEPS)
            runs.append({name: np.array(sim.data[probe]) for name, probe in probes.items()})
            sim.reset(seed)
    return runs


def spike_counts(draws, kind):
    counts = draws[0][kind].reshape(-1, SIZE) * SIGNS
    assert np.array_equal(counts, np.round(counts))
    return counts.T


def test_poisson_spikes_have_their_distribution(draws):
    for counts, mean in zip(spike_counts(draws, nengo.PoissonSpiking), MEANS, strict=True):
        places = np.arange(-1, counts.max() + 1)
        seen = (counts[:, None] <= places).mean(axis=0)
        assert np.abs(seen - scipy.stats.poisson.cdf(places, mean)).max() < 2 / counts.size**0.5
        assert abs(counts.mean() - mean) <= 4 * (mean / counts.size) ** 0.5


def test_stochastic_spikes_round_at_random(draws):
    for counts, mean in zip(spike_counts(draws, nengo.StochasticSpiking), MEANS, strict=True):
        assert np.abs(counts - mean).max() <= 1
        assert abs(counts.mean() - mean) <= 2 / counts.size**0.5


def test_ensemble_noise_has_its_distribution(draws):
    wanted = {
        "normal": scipy.stats.norm(0.5 / 0.001**0.5, 2 / 0.001**0.5),
        "uniform": scipy.stats.uniform(-1, 4),
    }
    for name, distribution in wanted.items():
        assert scipy.stats.kstest(draws[0][name].ravel(), distribution.cdf).pvalue > 1e-3
    assert abs(np.corrcoef(draws[0]["normal"].ravel(), draws[0]["twin"].ravel())[0, 1]) < 0.02


@pytest.mark.parametrize("name", [nengo.PoissonSpiking, nengo.StochasticSpiking, "normal", "node"])
def test_draws_follow_the_seed_and_the_replica(draws, name):
    first, again, next_seed = (run[name] for run in draws)
    assert np.array_equal(first, again)
    assert not np.array_equal(first[0], first[1])
    assert np.array_equal(first[1], next_seed[0])


def test_items_change_on_time_in_float32(draws):
    assert np.array_equal(draws[0]["items"][1, :, 0], np.arange(STEPS) // 3 % 7)
