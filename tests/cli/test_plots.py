import json
from pathlib import Path
from xml.etree import ElementTree

import pytest
from runner import PES, RAMP, run, saved

SVG = "{http://www.w3.org/2000/svg}"


def texts_in(path):
    return ["".join(text.itertext()).strip() for text in ElementTree.parse(path).iter(f"{SVG}text")]


def test_values_rasters_and_probes_with_no_sample_yet():
    network = json.loads(PES.read_text())
    network["probes"].append({"name": "spikes", "target": "pre.neurons"})
    words = ("simulate", saved("net.json", network), "--time", 2, "--plot")
    run(*words, "plot.svg")
    texts = texts_in("plot.svg")
    assert {"pre", "post", "no data", "spikes", "neuron"} <= set(texts)
    assert Path("plot.svg").read_text().count(" M") > 10000  # a stroke for each spike
    run(*words, "plot.PNG")
    assert Path("plot.PNG").read_bytes().startswith(b"\x89PNG")


def test_a_long_run_keeps_a_peak_of_one_step():
    network = {**RAMP, "inputs": [{"name": "ramp", "function": "700 * (abs(t - 123.4) < 0.0005)"}]}
    run("simulate", saved("net.json", network), "--time", 300, "--plot", "plot.svg")
    assert "700" in texts_in("plot.svg")
    assert Path("plot.svg").stat().st_size < 100_000


def test_names_and_paths_are_only_text():
    name = "a_b^2 'x' \"y\" `z` @m; <é> # %s"
    network = {**RAMP, "probes": [{"name": name, "target": "ramp"}]}
    path = '| it\'s a "plot".svg'
    run("simulate", saved("net.json", network), "--time", 0.1, "--plot", path)
    assert name in texts_in(path)


@pytest.mark.parametrize("name", ["&#x", "]]>", "\uffff"])
def test_no_name_spoils_an_svg_file(name):
    network = {**RAMP, "probes": [{"name": name, "target": "ramp"}]}
    run("simulate", saved("net.json", network), "--time", 0.1, "--plot", "plot.svg")
    texts = [text.replace("\u200b", "") for text in texts_in("plot.svg")]
    assert name.replace("\uffff", "?") in texts


def test_a_letter_with_no_font_does_not_cover_the_picture():
    pictures = []
    for name in ("a\u0378", "a?", "aé"):  # Unicode has not assigned U+0378
        network = {**RAMP, "probes": [{"name": name, "target": "ramp"}]}
        done = run("simulate", saved("net.json", network), "--time", 0.1, "--plot", "plot.png")
        assert ("no font" in done.stderr) == (not pictures)
        pictures.append(Path("plot.png").read_bytes())
    assert pictures[0] == pictures[1] != pictures[2]


def test_learning_curves(blobs):
    run(*blobs, "--epochs", 3, "--plot", "plot.svg")
    assert {"loss", "accuracy (%)", "training", "test", "epoch"} <= set(texts_in("plot.svg"))
