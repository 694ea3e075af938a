"""A LIF neuron's refractory time r, stored so that a step needs no exponential or logarithm.

Nengo takes a logarithm to find r after a spike, and later an exponential of r to move the voltage.
With `rest` = expm1(r / tau_rc) as the state the two cancel, and r -= dt is a multiplication. Beyond
`LOW` and `HIGH` the state moves in equal steps, so it neither overflows nor forgets r.
"""

import math
from dataclasses import dataclass

import numpy as np

from .._arrays import Array

LOW = -63 / 64
HIGH = 2.0**40

# In units of tau_rc. Past these, float32 would hold the state less well than it holds r.
_LONGEST_STEP = 1
_LONGEST_PAUSE = 8

EQUATIONS = f"""
    rest = refractory_time + (fall * clip(refractory_time, {LOW}, {HIGH}) + fall)
    voltage += (voltage - drive) * clip(decay * rest + fall, fall, 0)
    spiked = voltage > 1
    output = where(spiked, spike, 0)
    refractory_time = where(spiked, growth * ((1 - voltage) / (drive - 1)) + full_rest, rest)
    voltage = where(spiked, 0, max(voltage, min_voltage))
"""


@dataclass(frozen=True)
class Rest:
    tau_rc: float
    tau_ref: float
    dt: float

    @property
    def is_sound(self) -> bool:
        step, pause = self.dt / self.tau_rc, (self.tau_ref + self.dt) / self.tau_rc
        return 0 < step <= _LONGEST_STEP and pause <= _LONGEST_PAUSE

    @property
    def _fall(self) -> float:
        return math.expm1(-self.dt / self.tau_rc)

    @property
    def numbers(self) -> dict[str, float]:
        full = math.expm1((self.tau_ref + self.dt) / self.tau_rc)
        return {"fall": self._fall, "decay": 1 + self._fall, "full_rest": full, "growth": 1 + full}

    def encode(self, values: Array) -> Array:
        low, high = (self.tau_rc * math.log1p(bound) for bound in (LOW, HIGH))
        finite = np.where(np.isfinite(values), values, 0).astype(float)
        below = np.floor(np.maximum(low - finite, 0) / self.dt)
        above = np.ceil(np.maximum(finite - high, 0) / self.dt)
        within = np.clip(finite + (below - above) * self.dt, low - self.dt, high)
        rest = np.expm1(within / self.tau_rc)
        rest += self._fall * (below * (1 + LOW) - above * (1 + HIGH))
        return np.where(np.isfinite(values), rest, values)

    def decode(self, values: Array) -> Array:
        low_step, high_step = (-self._fall * (1 + bound) for bound in (LOW, HIGH))
        finite = np.where(np.isfinite(values), values, 0).astype(float)
        below = np.floor(np.maximum(LOW - finite, 0) / low_step)
        above = np.ceil(np.maximum(finite - HIGH, 0) / high_step)
        within = np.clip(finite + below * low_step - above * high_step, LOW - low_step, HIGH)
        times = self.tau_rc * np.log1p(within) + (above - below) * self.dt
        return np.where(np.isfinite(values), times, values)
