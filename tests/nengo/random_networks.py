"""Seeded networks that use Nengo's ways of connecting things in ways that nobody would plan."""

import nengo
import numpy as np

NEURON_TYPES = [nengo.LIF(), nengo.LIFRate(), nengo.AdaptiveLIF(), nengo.Tanh()]
SYNAPSES = [0, 0.005, 0.005, 0.02, nengo.Alpha(0.004)]
PERIODS = [None, None, None, 0.003, 0.0025, 0.007]


class Maker:
    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, options):
        return options[self.rng.integers(len(options))]

    def chance(self, share):
        return self.rng.random() < share

    def repeating(self, thing, size, count):
        return thing[[int(index) for index in self.rng.integers(-size, size, count)]]

    def part(self, thing, size):
        """All of it, a slice with any stride, one element, or a list of distinct indices."""
        low = int(self.rng.integers(size))
        indices = self.rng.choice(size, self.rng.integers(1, size + 1), replace=False)
        listed = [int(index) - size * self.chance(0.2) for index in indices]
        high = int(self.rng.integers(low, size)) + 1
        key = self.pick([None, None, slice(low, high), slice(low, None, 2), low, listed, listed])
        key = slice(None, None, -1) if self.chance(0.08) else key
        return thing if key is None else thing[key]

    def transform(self, rows, columns, scale, repeats):
        # Nengo allows repeated indices only without a matrix.
        if repeats or (rows == columns and self.chance(0.6)):
            return self.pick([scale, scale * self.rng.normal(size=rows)])
        return scale * self.rng.normal(size=(rows, columns)) / columns

    def source(self):
        size = int(self.rng.integers(1, 5))
        phases = self.rng.normal(size=size)
        outputs = [phases, lambda t: np.sin(40 * t + phases), nengo.processes.WhiteNoise()]
        return nengo.Node(self.pick(outputs), size_out=size)

    def middle(self, python):
        size = int(self.rng.integers(1, 5))
        if self.chance(0.6):
            kind, neurons = self.pick(NEURON_TYPES), self.pick([8, 8, 8, 13])
            return nengo.Ensemble(neurons, min(size, 2), neuron_type=kind)
        if python and self.chance(0.5):
            return nengo.Node(lambda t, x: np.tanh(x + t), size_in=size)
        return nengo.Node(size_in=size)

    def connect(self, pre, post, forward):
        scale = 1.0
        if isinstance(pre, nengo.Ensemble) and self.chance(0.3):
            pre, scale = pre.neurons, 0.005
        if isinstance(post, nengo.Ensemble) and self.chance(0.3):
            post, scale = post.neurons, 0.2 * scale
        repeats = self.chance(0.3)
        if repeats:
            count = self.rng.integers(2, 10)
            pre = self.repeating(pre, pre.size_out, count)
            post = self.repeating(post, post.size_in, count)
        else:
            pre, post = self.part(pre, pre.size_out), self.part(post, post.size_in)
        options = {"synapse": None if forward and self.chance(0.5) else self.pick(SYNAPSES)}
        if scale != 1 or pre.size_out != post.size_in or self.chance(0.5):
            options["transform"] = self.transform(post.size_in, pre.size_out, scale, repeats)
        connection = nengo.Connection(pre, post, **options)
        if self.chance(0.15):
            self.probe(connection, "output")

    def learn(self, pre, post, teacher):
        rules = {"pes": nengo.PES(1e-3)}
        if self.chance(0.5):
            rules |= {"oja": nengo.Oja(1e-8), "bcm": nengo.BCM(1e-11)}
            weights = self.rng.normal(size=(post.n_neurons, pre.n_neurons)) * 1e-4
            connection = nengo.Connection(pre.neurons, post.neurons, transform=weights)
        else:
            rules |= self.pick([{"voja": nengo.Voja(1e-3)}, {"rls": nengo.RLS()}, {}])
            weights = self.rng.normal(size=(post.dimensions, pre.dimensions))
            connection = nengo.Connection(pre, post, transform=weights)
        connection.learning_rule_type = rules
        for rule in (connection.learning_rule[name] for name in rules if name in ("pes", "rls")):
            shape = rule.size_in, teacher.size_out
            nengo.Connection(teacher, rule, transform=self.rng.normal(size=shape))
        self.probe(connection, "weights")
        if self.chance(0.3):
            self.probe(connection.learning_rule["pes"], "delta")

    def probe(self, target, attribute=None):
        synapse, period = self.pick([None, None, 0.005]), self.pick(PERIODS)
        nengo.Probe(target, attribute, synapse=synapse, sample_every=period)


def random_network(seed, python_feedback):
    maker = Maker(seed)
    with nengo.Network(seed=seed) as network:
        sources = [maker.source() for _ in range(3)]
        ensembles = [nengo.Ensemble(8, 2), nengo.Ensemble(8, 2)]
        middle = ensembles + [maker.middle(python_feedback) for _ in range(6)]
        if python_feedback:
            middle.append(nengo.Node(lambda t, x: -x[::-1], size_in=2))
        everything = sources + middle
        for index, post in enumerate(middle, len(sources)):
            maker.connect(maker.pick(everything[:index]), post, forward=True)
        for _ in range(10):
            pre, post = maker.pick(everything), maker.pick(middle)
            maker.connect(pre, post, everything.index(pre) < everything.index(post))
        for _ in range(2):
            maker.learn(maker.pick(ensembles), maker.pick(ensembles), maker.pick(everything))
        for thing in middle:
            maker.probe(maker.part(thing, thing.size_out))
            if isinstance(thing, nengo.Ensemble) and maker.chance(0.5):
                maker.probe(maker.part(thing.neurons, thing.n_neurons), "input")
    return network
