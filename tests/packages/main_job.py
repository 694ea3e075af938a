"""What every installed clnet-run must do: learn in a spiking network, and train a classifier."""

import json

import numpy as np
from installing import output
from runner import FASHION


def run_the_main_job(program, examples, folder):
    output(program, "simulate", examples / "pes.json", "--time", 30, "--out", folder / "pes.npz")
    with np.load(folder / "pes.npz") as probes:
        pre, post = (probes[name][-7500:].ravel() for name in ("pre", "post"))
    assert np.corrcoef(pre, post)[0, 1] > 0.7

    found = json.loads(output(program, "--json", "train", examples / "mlp.json", "--data", FASHION))
    assert found["epochs"][0]["test_accuracy"] > 0.8
