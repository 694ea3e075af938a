"""Runs the same networks in Nengo and in clnet-run, and compares their probes.

Both get the same encoders, gains, biases, eval points and initial voltages, so nothing is random.
"""

import json
import os
import subprocess
from pathlib import Path

import nengo
import numpy as np
import pytest
from scipy.stats import spearmanr

ROOT = Path(__file__).resolve().parents[2]
CLNET_RUN = os.environ.get("CLNET_RUN", str(ROOT / "build" / "clnet-run"))

# Single precision, over a few hundred steps, relative to a probe's largest value.
TOLERANCE = 2e-4


def simulate(path, folder, seconds, *options):
    out = folder / "probes.npz"
    command = [CLNET_RUN, "simulate", str(path), "--time", str(seconds), "--out", str(out)]
    subprocess.run([*command, "--quiet", *options], check=True)
    with np.load(out) as arrays:
        return dict(arrays)


def as_json(synapse):
    if isinstance(synapse, nengo.Alpha):
        return {"type": "alpha", "tau": synapse.tau}
    return synapse


class Twin:
    """One network, described to both simulators. Parts go by clnet's names."""

    def __init__(self, folder, dt=0.001):
        self.folder, self.dt = folder, dt
        self.net = nengo.Network(seed=0)
        self.file = {"version": 1, "dt": dt}
        self.parts, self.probes = {}, {}
        self.rng = np.random.RandomState(1)
        self.add("inputs", name="wave", function=["sin(12 * t)", "0.8 * cos(19 * t)"])
        with self.net:
            self.parts["wave"] = nengo.Node(lambda t: [np.sin(12 * t), 0.8 * np.cos(19 * t)])

    def add(self, key, **entry):
        self.file.setdefault(key, []).append(entry)

    def node(self, name, size, text=None, function=None):
        self.add("nodes", name=name, dimensions=size, **({"function": text} if text else {}))
        with self.net:
            self.parts[name] = nengo.Node(function, size_in=size)

    def population(self, name, neurons, kind=None, points=60, radius=1.3, **keys):
        arrays = {
            "encoders": self.rng.randn(neurons, 2),
            "eval_points": self.rng.uniform(-1, 1, (points, 2)),
            "intercepts": self.rng.uniform(-0.9, 0.5, neurons),
            "max_rates": self.rng.uniform(80, 200, neurons),
        }
        lists = {key: array.tolist() for key, array in arrays.items()}
        keys.setdefault("neuron", "lif_rate")
        self.add(
            "populations", name=name, neurons=neurons, dimensions=2, radius=radius, **lists, **keys
        )
        with self.net:
            self.parts[name] = nengo.Ensemble(
                neurons, 2, radius=radius, neuron_type=kind or nengo.LIFRate(), **arrays
            )
        self.parts[f"{name}.neurons"] = self.parts[name].neurons

    def find(self, text):
        name, _, brackets = text.partition("[")
        if not brackets:
            return self.parts[name]
        if ":" in brackets:
            ends = (int(end) if end else None for end in brackets[:-1].split(":"))
            return self.parts[name][slice(*ends)]
        return self.parts[name][json.loads("[" + brackets)]

    def connect(self, pre, post, synapse=0.005, transform=None, function=None, rules=None, **keys):
        entry = {"from": pre, "to": post, "synapse": as_json(synapse), **keys}
        options = {"synapse": synapse}
        if transform is not None:
            entry["transform"], options["transform"] = np.asarray(transform).tolist(), transform
        if function:
            entry["function"], options["function"] = function
        if keys.get("full_weights"):
            options["solver"] = nengo.solvers.LstsqL2(weights=True)
        if rules:
            options["learning_rule_type"] = {name: rule for name, (rule, _) in rules.items()}
            entry["learning"] = [{"rule": name, **more} for name, (_, more) in rules.items()]
        self.add("connections", **entry)
        with self.net:
            connection = nengo.Connection(self.find(pre), self.find(post), **options)
        self.parts[keys.get("name")] = connection
        for rule in rules or {}:
            self.parts[f"{keys['name']}.{rule}"] = connection.learning_rule[rule]

    def probe(self, target, of=None, attribute=None, synapse=None, period=None):
        name = f"{target} {len(self.probes)}"
        more = {"period": period} if period else {}
        self.add("probes", name=name, target=target, synapse=as_json(synapse), **more)
        with self.net:
            self.probes[name] = nengo.Probe(
                self.find(of or target), attribute, synapse=synapse, sample_every=period
            )

    def run_clnet(self, seconds, *options):
        path = self.folder / "net.json"
        path.write_text(json.dumps(self.file))
        return simulate(path, self.folder, seconds, *options)

    def run_nengo(self, seconds):
        with nengo.Simulator(self.net, dt=self.dt, progress_bar=False) as sim:
            sim.run(seconds)
        return sim

    def compare(self, seconds=0.2):
        got, sim = self.run_clnet(seconds), self.run_nengo(seconds)
        np.testing.assert_allclose(got["t"], sim.trange(), rtol=1e-12)
        for name, probe in self.probes.items():
            wanted = sim.data[probe]
            assert np.abs(wanted).max() > 0, name
            assert got[name].shape == wanted.shape, name
            limit = TOLERANCE * np.abs(wanted).max()
            np.testing.assert_allclose(got[name], wanted, rtol=0, atol=limit, err_msg=name)
            if probe.attr in ("weights", "scaled_encoders") and probe.sample_every is None:
                change = wanted[-1] - wanted[0]
                assert np.abs(change).max() > 100 * limit, f"{name} learned too little to tell"


@pytest.fixture
def twin(tmp_path):
    return Twin(tmp_path)


def test_synapses_slices_and_nodes(tmp_path):
    twin = Twin(tmp_path, dt=0.002)
    twin.node("sum", 5)
    twin.node("bent", 2, "[x[0] * x[1], t, x[0]]", lambda t, x: [x[0] * x[1], t, x[0]])
    twin.connect("wave", "sum[1:3]", synapse=None, transform=[2, -3])
    twin.connect("wave[1]", "sum", synapse=nengo.Alpha(0.02), transform=twin.rng.randn(5, 1))
    twin.connect("wave[::-1]", "sum[4,0]", synapse=0, name="delayed")
    twin.connect("sum[::2]", "bent", synapse=None, transform=twin.rng.randn(2, 3))
    twin.connect("bent[2,2,0]", "sum[::2]", synapse=0.03, function=("tanh(x)", np.tanh))
    twin.probe("sum")
    twin.probe("bent", synapse=nengo.Alpha(0.01))
    twin.probe("bent[1:]", synapse=0.01, period=0.006)
    twin.probe("delayed")
    twin.compare(0.4)


def test_decoders_and_connections_between_neurons(twin):
    twin.population("a", 20)
    twin.population("b", 33, points=17)
    twin.population("c", 7)
    product = ("x[0] * x[1]", lambda x: x[0] * x[1])
    twin.connect("wave", "a")
    twin.connect("a", "b[1]", function=product, transform=2, name="product")
    twin.connect("a[1]", "b[0]", synapse=None, function=("x ^ 2", np.square))
    twin.connect("b", "b", synapse=0.05, transform=[[0.1, 0.3], [-0.2, 0.2]])
    twin.connect("a.neurons[3:9]", "c.neurons[1:]", transform=1e-3 * twin.rng.randn(6, 6))
    twin.connect("b", "c.neurons", transform=0.3 * twin.rng.randn(7, 2), name="wide")
    twin.connect("b.neurons", "c", transform=1e-3 * twin.rng.randn(2, 33))
    twin.connect("a", "c", full_weights=True, transform=0.5, name="full")
    for name in "abc":
        twin.probe(name, synapse=0.01)
        twin.probe(f"{name}.neurons")
    twin.probe("c.neurons[2:]", synapse=0.02)
    twin.probe("c.current", "c.neurons", "input")
    twin.probe("b.input", "b", "input")
    for name in ("product", "wide", "full"):
        twin.probe(f"{name}.weights", name, "weights", period=0.1)
    twin.compare()


NEURONS = {
    "lif": (nengo.LIF, {"tau_rc": 0.03, "tau_ref": 0.0025, "min_voltage": -1, "amplitude": 0.5}),
    "lif_rate": (nengo.LIFRate, {"tau_ref": 0.001, "amplitude": 2}),
    "adaptive_lif": (nengo.AdaptiveLIF, {"tau_n": 0.1, "inc_n": 0.02, "amplitude": 0.8}),
    "rectified_linear": (nengo.RectifiedLinear, {"amplitude": 0.1}),
    "spiking_rectified_linear": (nengo.SpikingRectifiedLinear, {}),
}


@pytest.mark.parametrize("neuron", NEURONS)
def test_neuron_types(twin, neuron):
    kind, parameters = NEURONS[neuron]
    voltages = twin.rng.rand(15)
    ours = {"initial_state": f"voltage = {voltages.tolist()}"} if kind.state else {}
    theirs = {"initial_state": {"voltage": voltages}} if kind.state else {}
    twin.population(
        "a", 15, kind(**parameters, **theirs), neuron=neuron, parameters=parameters, **ours
    )
    twin.connect("wave", "a")
    twin.probe("a", synapse=0.01)
    twin.probe("a.neurons")
    for state in kind.state:
        twin.probe(f"a.{state}", "a.neurons", state)
    twin.compare()


def test_izhikevich_steps(twin):
    parameters = {"tau_recovery": 0.1, "coupling": 0.25, "reset_voltage": -60, "reset_recovery": 4}
    gains, biases, encoders = np.linspace(5, 40, 9), np.linspace(-5, 25, 9), twin.rng.randn(9, 2)
    twin.add(
        "populations",
        name="a",
        neurons=9,
        dimensions=2,
        neuron="izhikevich",
        parameters=parameters,
        initial_state="voltage = -65",
        gains=gains.tolist(),
        biases=biases.tolist(),
        encoders=encoders.tolist(),
    )
    kind = nengo.Izhikevich(**parameters, initial_state={"voltage": np.full(9, -65.0)})
    with twin.net:
        a = nengo.Ensemble(9, 2, neuron_type=kind, gain=gains, bias=biases, encoders=encoders)
    twin.parts.update({"a": a, "a.neurons": a.neurons})
    twin.connect("wave", "a")
    twin.probe("a.neurons")
    twin.probe("a.voltage", "a.neurons", "voltage")
    twin.probe("a.recovery", "a.neurons", "recovery")
    twin.compare(0.05)


def test_izhikevich_tuning_is_near(twin):
    """Each simulator measures the rate curve on its own grid, so they agree only roughly."""
    twin.population("a", 40, nengo.Izhikevich(), neuron="izhikevich")
    twin.connect("wave", "a")
    twin.probe("a.current", "a.neurons", "input")
    twin.probe("a", synapse=0.03)
    got, sim = twin.run_clnet(0.5), twin.run_nengo(0.5)
    for name, probe in twin.probes.items():
        wanted = sim.data[probe]
        assert np.linalg.norm(got[name] - wanted) < 0.1 * np.linalg.norm(wanted), name


def learning_pair(twin):
    twin.population("a", 12)
    twin.population("b", 9, radius=0.7)
    twin.connect("wave", "a")
    twin.connect("wave", "b", transform=-0.5)
    twin.probe("b.neurons")


def rule(kind, rate, **more):
    parameters = {"learning_rate": rate, **more}
    return kind(**parameters), {"parameters": parameters}


@pytest.mark.parametrize(
    ("pre", "post", "shape", "error_size", "keys"),
    [
        ("a", "b", (2, 2), 2, {}),
        ("a[0]", "b[1]", (1, 1), 1, {"function": ("x ^ 2", np.square)}),
        ("a", "b", (2, 2), 2, {"full_weights": True}),
        ("a", "b[1:]", (1, 2), 1, {"full_weights": True}),
        ("a.neurons", "b", (2, 12), 2, {}),
        ("a.neurons", "b.neurons", (9, 12), 2, {}),
        ("a.neurons[2:7]", "b.neurons[1:4]", (3, 5), 2, {}),
        ("a", "b.neurons", (9, 2), 2, {}),
    ],
)
def test_pes(twin, pre, post, shape, error_size, keys):
    learning_pair(twin)
    transform = twin.rng.randn(*shape) * (1e-3 if "neurons" in pre else 0.3)
    rules = {"pes": rule(nengo.PES, 1e-3)}
    twin.connect(pre, post, transform=transform, rules=rules, name="c", **keys)
    twin.connect(f"wave[:{error_size}]", "c.pes")
    twin.probe("c.weights", "c", "weights")
    twin.probe("c.weights", "c", "weights", synapse=0.01, period=0.02)
    twin.probe("c.pes", attribute="error")
    twin.compare()


@pytest.mark.parametrize("names", [["bcm"], ["oja"], ["bcm", "oja", "pes"]])
@pytest.mark.parametrize("full", [False, True])
def test_hebbian_rules(twin, names, full):
    learning_pair(twin)
    bcm = nengo.BCM(1e-8, nengo.Alpha(0.01), 0.02, 0.1)
    known = {
        "bcm": (
            bcm,
            {
                "parameters": {"learning_rate": 1e-8, "tau_theta": 0.1},
                "pre_synapse": as_json(bcm.pre_synapse),
                "post_synapse": 0.02,
            },
        ),
        "oja": rule(nengo.Oja, 2e-6, beta=50),
        "pes": rule(nengo.PES, 1e-4),
    }
    options = {"rules": {name: known[name] for name in names}, "name": "c"}
    if full:
        twin.connect("a", "b", full_weights=True, **options)
    else:
        twin.connect("a.neurons", "b.neurons", transform=1e-3 * twin.rng.randn(9, 12), **options)
    if "pes" in names:
        twin.connect("wave", "c.pes")
    if "bcm" in names:
        twin.probe("c.bcm.theta", "c.bcm", "theta")
    twin.probe("c.weights", "c", "weights")
    twin.compare()


def test_the_post_synapse_follows_the_pre_synapse(twin):
    learning_pair(twin)
    oja = nengo.Oja(2e-6, pre_synapse=0.03)
    ours = {"parameters": {"learning_rate": 2e-6}, "pre_synapse": 0.03}
    twin.connect("a", "b", full_weights=True, rules={"oja": (oja, ours)}, name="c")
    twin.probe("c.weights", "c", "weights")
    twin.compare()


def test_voja(twin):
    learning_pair(twin)
    twin.connect("a", "b", rules={"voja": rule(nengo.Voja, 0.05)}, name="c")
    twin.connect("wave[0]", "c.voja", transform=-0.7)
    twin.probe("b.encoders", "b", "scaled_encoders")
    twin.compare()


def test_data_is_shown_as_present_input_shows_it(twin):
    rows = twin.rng.randn(7, 3)
    np.save(twin.folder / "rows.npy", rows)
    twin.add("inputs", name="rows", data="rows.npy", period=0.0125)
    with twin.net:
        twin.parts["rows"] = nengo.Node(nengo.processes.PresentInput(rows, 0.0125))
    twin.probe("rows")
    twin.compare(1)


@pytest.mark.parametrize("dimensions", [2, 3, 8])
def test_default_populations_decode_as_well_as_nengos(twin, dimensions):
    ball = nengo.dists.UniformHypersphere()
    points = ball.sample(200, dimensions, rng=twin.rng)
    wanted = np.column_stack([points[:, 0], points[:, 0] * points[:, 1]])
    twin.add("inputs", name="points", data=points.tolist())
    twin.add("populations", name="a", neurons=100, dimensions=dimensions, neuron="lif_rate")
    twin.add("connections", **{"from": "points", "to": "a", "synapse": None})
    twin.add("probes", target="a", function=["x[0]", "x[0] * x[1]"])
    ours = twin.run_clnet(0.2, "--replicas", "30")["a"]
    with twin.net:
        source = nengo.Node(nengo.processes.PresentInput(points, 0.001))
        probes = []
        for _ in range(30):
            a, out = (
                nengo.Ensemble(100, dimensions, neuron_type=nengo.LIFRate()),
                nengo.Node(None, 2),
            )
            nengo.Connection(source, a, synapse=None)
            nengo.Connection(a, out, synapse=None, function=lambda x: [x[0], x[0] * x[1]])
            probes.append(nengo.Probe(out))
    sim = twin.run_nengo(0.2)
    theirs = np.array([sim.data[probe] for probe in probes])
    errors = [np.sqrt(np.mean((got - wanted) ** 2, axis=(0, 1))) for got in (ours, theirs)]
    np.testing.assert_allclose(*errors, rtol=0.15)


@pytest.mark.parametrize(("name", "rho", "mse"), [("pes", 0.82, 0.21), ("mpes", 0.96, 0.03)])
def test_the_examples_learn_as_they_do_in_nengo(tmp_path, name, rho, mse):
    got = simulate(ROOT / "examples" / f"{name}.json", tmp_path, 30, "--replicas", "20")
    assert got["weights"].shape == (20, 3, 100, 100)
    pre, post = (
        got[probe][:, -7500:].transpose(0, 2, 1).reshape(60, -1) for probe in ("pre", "post")
    )
    assert np.mean([spearmanr(a, b)[0] for a, b in zip(pre, post, strict=True)]) > rho
    assert np.mean((pre - post) ** 2) < mse
