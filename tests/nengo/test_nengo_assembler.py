"""The workloads that Nengo builds, planned for NVIDIA's cards and put through their assembler."""

import pytest
from assembler import CARDS, assemble, needs_ptxas

import clnet.nengo
from benchmarks.nengo_models import convolution
from benchmarks.peer_nengo import learning_network
from clnet._graph_session import plan

NETWORKS = {
    "pes-100": lambda: learning_network("pes", 100, learn_seconds=22),
    "cconv-128": lambda: convolution(128),
}


class Planned(Exception):
    """Ends a simulator's construction before anything is compiled."""


@needs_ptxas
@pytest.mark.parametrize("workload", NETWORKS)
def test_workload(workload, monkeypatch):
    def assemble_instead(device, graph, seed):
        for card in CARDS:
            monkeypatch.setenv("CLNET_TARGET", card)
            assert assemble(plan(device, graph, "source"), card)
        raise Planned

    monkeypatch.setattr("clnet.nengo._machine.GraphSession", assemble_instead)
    network = NETWORKS[workload]()
    # Good decoders take time, and change no plan.
    for ensemble in network.all_ensembles:
        ensemble.n_eval_points = 8
    with pytest.raises(Planned):
        clnet.nengo.Simulator(network, progress_bar=False)
