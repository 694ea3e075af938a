"""More of the built-in types than the usual check has time to compile."""

import itertools
import os

import nengo
import numpy as np
import pytest
import scipy.signal
import scipy.sparse
from operator_checks import built, check_against_nengo, differences, on_clnet, on_nengo
from operator_models import FAMILIES, through, waves
from test_custom_types import with_equations

import clnet.nengo

pytestmark = [
    pytest.mark.skipif(not os.environ.get("CLNET_TEST_FULL"), reason="tools/check --full runs it"),
    pytest.mark.filterwarnings("error::clnet.ClnetWarning"),
]


@pytest.mark.parametrize("fill", [*FAMILIES, with_equations])
@pytest.mark.parametrize(("target", "dtype"), [("cpu", "float32"), ("gpu", "float64")])
def test_matches_nengo(fill, target, dtype, monkeypatch):
    monkeypatch.setenv("CLNET_TARGET", target)
    check_against_nengo(fill, dtype)


@pytest.mark.parametrize("padding", ["same", "valid"])
@pytest.mark.parametrize("transposed", [False, True])
def test_convolutions_pad_as_nengo_does(padding, transposed):
    def fill():
        probes = {}
        for kernel, stride, size in itertools.product((1, 2, 3, 4), (1, 2, 3), (6, 7, 8)):
            window = {"kernel_size": (kernel,), "strides": (stride,), "padding": padding}
            conv = nengo.Convolution(2, (size, 1), **window)
            if transposed:
                conv = nengo.ConvolutionTranspose(1, conv.output_shape, (size, 1), **window)
            probes[kernel, stride, size] = through(conv)
        return probes

    check_against_nengo(fill, "float64", steps=2)


def test_a_convolution_may_have_three_axes():
    kernel = np.random.default_rng(0).normal(size=(2, 3, 2, 1, 1))
    conv = nengo.Convolution(1, (3, 4, 5, 1), kernel.shape[:3], (1, 1, 1), init=kernel)
    got = on_clnet(*built(lambda: {"y": through(conv)}), 1, dtype="float64")
    x = np.sin(0.04 + np.arange(60) ** 2).reshape(3, 4, 5)
    wanted = scipy.signal.correlate(x, kernel[..., 0, 0], "valid").reshape(1, -1)
    assert differences(got, {"y": wanted}, 1e-11) == {}


def test_a_sparse_matrix_takes_memory_for_its_entries():
    size = 20_000
    matrix = scipy.sparse.eye(size, format="lil")
    matrix[7] = 1
    transform = nengo.Sparse(matrix.shape, init=matrix.tocsr())
    network, probes = built(lambda: {"y": through(transform)})
    with clnet.nengo.Simulator(network, dtype="float64", progress_bar=False) as sim:
        sim.run_steps(2)
    assert sim.report["device_bytes"] < size * size // 10
    assert differences({"y": sim.data[probes["y"]]}, on_nengo(network, probes, 2), 1e-11) == {}


def test_slow_filters_stay_accurate_in_float32():
    def fill():
        level = nengo.Node(0.7)
        kinds = [nengo.Lowpass(3), nengo.Alpha(2), nengo.Triangle(0.05)]
        return {kind: nengo.Probe(level, synapse=kind, sample_every=1) for kind in kinds}

    network, probes = built(fill)
    wanted = on_nengo(network, probes, 8000)
    assert differences(on_clnet(network, probes, 8000), wanted, 1e-5) == {}


def test_a_model_that_nengo_has_optimized():
    def fill():
        array = nengo.networks.EnsembleArray(5, 12, neuron_type=nengo.LIFRate())
        nengo.Connection(waves(12), array.input)
        return {"y": nengo.Probe(array.output)}

    network, probes = built(fill)
    with nengo.Simulator(network, progress_bar=False) as reference:
        reference.run_steps(20)
    wanted = {"y": reference.data[probes["y"]]}
    kinds = {type(operator) for operator in reference.model.operators}
    assert nengo.builder.operator.BsrDotInc in kinds
    got = on_clnet(None, probes, 20, model=reference.model, dtype="float64")
    assert differences(got, wanted, 1e-11) == {}
