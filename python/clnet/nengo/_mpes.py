"""mPES, which is also the worked example of a rule that is given as equations."""

from typing import Any

import numpy as np
from nengo.exceptions import ValidationError
from nengo.params import Default, IntParam, NumberParam

from .._arrays import Array, Shape
from ._equation_rule import EquationRule


class MPES(EquationRule):
    """Each weight is a pair of memristors, and the error's sign picks the one that gets a pulse.

    After n pulses a memristor has the resistance `r_min + r_max * n ** exponent`. Each draws its
    own `r_min`, `r_max`, `exponent` and `r_start` once, with a Gaussian `spread` that is cut at
    three deviations. They follow from `seed`, or from the network's seed if that is None.
    """

    modifies = "weights"
    probeable = ("error", "delta", "pre", "g_plus", "g_minus")

    seed = IntParam("seed", low=0, optional=True, readonly=True)
    spread = NumberParam("spread", low=0, high=1 / 3, high_open=True, readonly=True)
    r_min = NumberParam("r_min", low=0, low_open=True, readonly=True)
    r_max = NumberParam("r_max", low=0, low_open=True, readonly=True)
    r_start = NumberParam("r_start", low=0, low_open=True, readonly=True)
    exponent = NumberParam("exponent", high=0, high_open=True, readonly=True)
    gain = NumberParam("gain", readonly=True)
    threshold = NumberParam("threshold", low=0, readonly=True)

    # Keeping the pulse count n as state saves working it out from the resistance, which would
    # magnify single precision's rounding.
    clnet_equations = """
        learning = any(abs(error) > threshold)
        active = learning and pre > 0.5
        up = error < 0
        n = where(up, n_plus, n_minus) + 1
        g = 1 / (where(up, low_plus, low_minus) +
                 where(up, high_plus, high_minus) * n ^ where(up, c_plus, c_minus))
        if active and up { n_plus = n; g_plus = g }
        if active and error > 0 { n_minus = n; g_minus = g }
        if learning { delta = gain / (1 / r_min - 1 / r_max) * (g_plus - g_minus) - weights }
    """

    def __init__(
        self,
        seed: int | None = 0,
        spread: float = 0.15,
        r_min: float = 200.0,
        r_max: float = 2.3e8,
        r_start: float = 1e8,
        exponent: float = -0.146,
        gain: float = 1e4,
        threshold: float = 1e-5,
        pre_synapse: Any = Default,
    ) -> None:
        super().__init__(pre_synapse=pre_synapse)
        self.seed, self.spread, self.exponent = seed, spread, exponent
        self.r_min, self.r_max, self.r_start = r_min, r_max, r_start
        self.gain, self.threshold = gain, threshold
        if not r_min < min(r_start, r_max):
            raise ValidationError("must be below r_start and r_max", "r_min", self)

    def make_state(self, shape: Shape, rng: np.random.RandomState) -> dict[str, Array]:
        draws = np.random.default_rng(rng.randint(2**31) if self.seed is None else self.seed)
        low, high, c, start = (
            mean * (1 + self.spread * draws.standard_normal((2, *shape)).clip(-3, 3))
            for mean in (self.r_min, self.r_max, self.exponent, self.r_start)
        )
        n = ((start.clip(low, high) - low) / high) ** (1 / c)
        pairs = {"low": low, "high": high, "c": c, "n": n, "g": 1 / start}
        return {
            f"{name}_{side}": array
            for name, pair in pairs.items()
            for side, array in zip(("plus", "minus"), pair, strict=True)
        }

    def step(
        self, dt: float, pre: Array, error: Array, weights: Array, delta: Array, **state: Array
    ) -> None:
        if not np.any(np.abs(error) > self.threshold):
            return
        for side, rows in (("plus", error < 0), ("minus", error > 0)):
            hit = rows & (pre > 0.5)
            low, high, c, n, g = (
                state[f"{name}_{side}"] for name in ("low", "high", "c", "n", "g")
            )
            n[hit] += 1
            g[hit] = 1 / (low[hit] + high[hit] * n[hit] ** c[hit])
        scale = self.gain / (1 / self.r_min - 1 / self.r_max)
        delta[...] = scale * (state["g_plus"] - state["g_minus"]) - weights
