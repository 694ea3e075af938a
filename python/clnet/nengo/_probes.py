"""The samples of a model's probes, and `sim.data`."""

import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np
from nengo import Probe
from nengo.builder import Model, Signal
from nengo.simulator import SimulationData

from .._arrays import Array
from ._host import size_of, spans

# A very long run may be meant to end with Ctrl-C, so it gets no more than this beforehand.
MOST_EXPECTED_ELEMENTS = 1 << 24


def sampled(numbers: Array, period: float) -> Array:
    """Which of these steps Nengo samples, for a period in steps that need not be whole."""
    return numbers % period < 1


class Recording:
    """All probes of one period, side by side."""

    def __init__(self, period: float, signals: dict[Probe, Signal], replicas: int) -> None:
        self.period = period
        self.signals = signals
        self.width = size_of(signals.values())
        self.columns = dict(zip(signals, spans(s.size for s in signals.values()), strict=True))
        dtype = np.result_type(np.float16, *{signal.dtype for signal in signals.values()})
        self._samples = np.empty((0, replicas, self.width), dtype)
        self._count = 0

    @property
    def device_period(self) -> int:
        """Any other period is recorded in every step, and thinned here."""
        # A quotient such as 0.043 / 0.001 falls just short, and picks the same 2**40 first steps.
        whole = round(self.period)
        return whole if 0 <= whole - self.period <= whole * 2.0**-48 else 1

    def clear(self) -> None:
        self._samples, self._count = self._samples[:0].copy(), 0

    def reserve(self, count: int) -> None:
        if self._count + count > len(self._samples):
            size = max(self._count + count, 2 * self._count)
            larger = np.empty((size, *self._samples.shape[1:]), self._samples.dtype)
            larger[: self._count] = self._samples[: self._count]
            self._samples = larger

    def expect(self, steps: int) -> None:
        """Makes room for a run at once, which saves moving its samples as they come."""
        most = MOST_EXPECTED_ELEMENTS // max(1, math.prod(self._samples.shape[1:]))
        self.reserve(min(math.ceil(steps / self.period), most))

    def add(self, first: int, stride: int, samples: Array) -> None:
        """Takes [sample, replica, column], of the steps first, first + stride and so on."""
        if self.period != 1:
            samples = samples[sampled(first + stride * np.arange(len(samples)), self.period)]
        self.reserve(len(samples))
        self._samples[self._count : self._count + len(samples)] = samples[:, :, : self.width]
        self._count += len(samples)

    def add_one(self, number: int, sample: Array) -> None:
        if number % self.period < 1:
            if self._count == len(self._samples):
                self.reserve(1)
            self._samples[self._count] = sample
            self._count += 1

    def of(self, probe: Probe) -> Array:
        """[replica, sample, ...], which later samples leave as it is."""
        samples = self._samples[: self._count, :, self.columns[probe]].swapaxes(0, 1)
        samples = samples.reshape(*samples.shape[:2], *self.signals[probe].shape)
        samples.flags.writeable = False
        return samples

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_samples": self._samples[: self._count]}


def make_recordings(model: Model, replicas: int) -> list[Recording]:
    """The first has every step, even if no probe does."""
    by_period: dict[float, dict[Probe, Signal]] = defaultdict(dict, {1: {}})
    for probe in model.probes:
        period = 1 if probe.sample_every is None else max(1, probe.sample_every / model.dt)
        by_period[period][probe] = model.sig[probe]["in"]
    return [Recording(period, signals, replicas) for period, signals in by_period.items()]


class Data(SimulationData):  # type: ignore[misc]
    """Maps probes to their samples, and other objects to what the builder made of them."""

    def __init__(self, model: Model, recordings: list[Recording], has_replica_axis: bool) -> None:
        super().__init__(model.params)
        self.catch_up: Callable[[], Callable[[], None] | None] | None = None  # a weak method
        self._recordings = {probe: each for each in recordings for probe in each.signals}
        self._has_replica_axis = has_replica_axis

    def __getitem__(self, key: object) -> Any:
        if key not in self._recordings:
            return self.raw[key]
        self._settle()
        samples = self._recordings[key].of(key)
        return samples if self._has_replica_axis else samples[0]

    def _settle(self) -> None:
        if self.catch_up and (method := self.catch_up()):
            method()

    def __getstate__(self) -> dict[str, Any]:
        self._settle()
        return vars(self) | {"catch_up": None}
