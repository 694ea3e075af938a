"""The simulator that stands in for `nengo.Simulator`."""

import operator
import warnings
import weakref
from typing import Any, Self

import numpy as np
from nengo import Network
from nengo.builder import Model, Operator
from nengo.cache import get_default_decoder_cache
from nengo.exceptions import ReadonlyError, SimulatorClosed, ValidationError
from nengo.utils.progress import Progress, ProgressTracker
from numpy.typing import DTypeLike

from .._arrays import Array
from .._device import Choice, Device, Report
from .._errors import ClnetWarning
from ._machine import Machine
from ._outline import Outline
from ._probes import Data, make_recordings, sampled
from ._sharing import lockstep_reasons
from ._signals import Signals

_SETTINGS = ("model", "seed", "progress_bar", "optimize", "dtype", "replicas", "_place")


def _float_type(dtype: DTypeLike) -> np.dtype[Any]:
    for known in (np.dtype(np.float32), np.dtype(np.float64)):
        try:
            if dtype is not None and np.dtype(dtype) == known:
                return known
        except TypeError:
            break
    raise ValidationError(f"Must be 'float32' or 'float64' (got {dtype!r})", attr="dtype")


def _whole(name: str, value: Any, least: int, most: float = np.inf) -> int:
    if not isinstance(value, int | np.integer) or not least <= value <= most:
        limits = f"of {least} or more" if most == np.inf else f"from {least} to {most}"
        raise ValidationError(f"Must be an integer {limits} (got {value!r})", attr=name)
    return int(value)


class Simulator:
    """Runs a Nengo network on an OpenCL device. See docs/nengo.md.

    The first six arguments are those of `nengo.Simulator`, and `optimize` changes nothing.
    `platform` and `device` choose as in `clnet.devices()`. `dtype` is the device's precision.
    With `replicas=N`, N copies run at once, and `data` and `signals` have a leading replica axis.
    """

    def __init__(
        self,
        network: Network | None,
        dt: float = 0.001,
        seed: int | None = None,
        model: Model | None = None,
        progress_bar: Any = True,
        optimize: bool = True,
        *,
        platform: Choice = None,
        device: Choice = None,
        dtype: DTypeLike = "float32",
        replicas: int | None = None,
    ) -> None:
        self.closed = True
        self.progress_bar = progress_bar
        self.optimize = optimize
        self.dtype = _float_type(dtype)
        self.replicas = None if replicas is None else _whole("replicas", replicas, 1)
        if seed is not None:
            seed = _whole("seed", seed, 0, 2**32 - 1)
        self._place = platform, device
        opened = Device(platform, device)
        if model is None:
            label = f"{network}, dt={dt:f}"
            model = Model(dt=float(dt), label=label, decoder_cache=get_default_decoder_cache())
        self.model = model
        with ProgressTracker(progress_bar, Progress("Building", "Build")) as tracker:
            if network is not None:
                model.build(network, progress=tracker.next_stage("Building", "Build"))
            if seed is None and network is not None and network.seed is not None:
                seed = int(network.seed) + 1
            self.seed = np.random.randint(np.iinfo(np.int32).max) if seed is None else seed
            self._recordings = make_recordings(model, self.replicas or 1)
            with tracker.next_stage("Compiling", "Compilation"):
                machine = self._open(opened)
                machine.start(self.seed, self._lockstep_reasons())
        self.closed = False

    def _open(self, device: Device) -> Machine:
        outline = Outline(self.model)
        for name in dict.fromkeys(g.choice.name for g in outline.guests if g.choice.unknown):
            warnings.warn(
                f"clnet has no equations for {name}, so it runs on the host through its own step "
                'function, which is slow. See "Custom types" in docs/nengo.md.',
                ClnetWarning,
                stacklevel=3,
            )
        self._order = outline.order
        self._machine = Machine(outline, self._recordings, device, self.dtype, self.replicas)
        self._started = False
        self.data = Data(self.model, self._recordings, self.replicas is not None)
        self.data.catch_up = weakref.WeakMethod(self._catch_up)
        return self._machine

    def _lockstep_reasons(self) -> list[str]:
        return lockstep_reasons(self._machine.outline.guests, (Simulator, Data, Signals))

    def __del__(self) -> None:
        if not getattr(self, "closed", True):
            warnings.warn(
                f"Simulator of {self.model} was deallocated while open. Close it, or use it in a "
                "`with` block, to free the device's memory in good time.",
                ResourceWarning,
                stacklevel=1,
            )
            # `data` may outlive the simulator.
            self._catch_up()

    def __enter__(self) -> Self:
        if self.closed:
            raise SimulatorClosed("Cannot enter a `with` block once the simulator is closed")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        """Frees the device's memory. `data`, `trange` and `report` remain."""
        if self.closed:
            return
        try:
            self._last = self.report, self.n_steps
        except BaseException:
            self._last = {}, self._machine.engine.done
            raise
        finally:
            self.closed = True
            self._machine.close()
            del self._machine

    # ---- What it shows

    @property
    def dt(self) -> float:
        return self.model.dt  # type: ignore[no-any-return]

    @dt.setter
    def dt(self, value: float) -> None:
        raise ReadonlyError(attr="dt", obj=self)

    @property
    def n_steps(self) -> int:
        return self._last[1] if self.closed else self._machine.engine.steps

    @property
    def time(self) -> float:
        return self.n_steps * self.dt

    @property
    def step_order(self) -> list[Operator]:
        return self._order

    @property
    def rng(self) -> np.random.RandomState:
        return self._running("draw").rng

    @property
    def signals(self) -> Signals | None:
        """Maps each signal to an array that follows it, and can be written. None once closed."""
        return None if self.closed else self._machine.signals

    @property
    def report(self) -> Report:
        """The keys of `clnet-run --json`, and two lists.

        `lockstep` says what makes the device wait for Python in every step, and `fallback` names
        the types that run on the host for want of equations.
        """
        if self.closed:
            return self._last[0]
        self._catch_up()
        machine = self._machine
        unknown = {g.choice.name: None for g in machine.outline.guests if g.choice.unknown}
        return machine.report | {"lockstep": list(machine.lockstep), "fallback": list(unknown)}

    def trange(self, dt: float | None = None, sample_every: float | None = None) -> Array:
        """The times of the samples of a probe with this `sample_every`."""
        if dt is not None:
            if sample_every is not None:
                raise ValidationError("Give `sample_every` alone, without `dt`", "dt", self)
            warnings.warn("`dt` is deprecated: use `sample_every`", DeprecationWarning, 2)
            sample_every = dt
        numbers = np.arange(1, self.n_steps + 1)
        period = 1 if sample_every is None else sample_every / self.dt
        times: Array = self.dt * numbers[sampled(numbers, period)]
        return times

    # ---- Running

    def _running(self, verb: str) -> Machine:
        if self.closed:
            raise SimulatorClosed(f"Cannot {verb}, because the simulator is closed")
        return self._machine

    def _catch_up(self) -> None:
        if not self.closed:
            self._machine.engine.catch_up()

    def _ready(self) -> Machine:
        machine = self._running("run")
        if not self._started:
            # Nodes may since have been given this simulator, or something else to share.
            if not machine.lockstep and (reasons := self._lockstep_reasons()):
                machine.start(self.seed, reasons)
            self._started = True
        return machine

    def step(self) -> None:
        self._ready().advance(1, finish=False)

    def run_steps(self, steps: int, progress_bar: Any = None) -> None:
        machine, steps = self._ready(), operator.index(steps)
        progress, first = Progress("Simulating", "Simulation", steps), self.n_steps

        def show(reached: int) -> None:
            progress.n_steps = max(0, reached - first)

        with ProgressTracker(self.progress_bar if progress_bar is None else progress_bar, progress):
            # A subclass that overrides `step` counts on being called, as it is in Nengo.
            if getattr(self.step, "__func__", None) is not Simulator.step:
                for _ in range(steps):
                    self.step()
                    progress.step()
                self._catch_up()
            else:
                machine.advance(steps, show, finish=True)

    def run(self, time_in_seconds: float, progress_bar: Any = None) -> None:
        """Runs for the nearest whole number of steps."""
        if time_in_seconds < 0:
            raise ValidationError(f"Must be positive (got {time_in_seconds:g})", "time_in_seconds")
        steps = round(float(time_in_seconds) / self.dt)
        if steps:
            self.run_steps(steps, progress_bar)
        else:
            warnings.warn(
                f"{time_in_seconds} s rounds to 0 timesteps, so the time is still {self.time}",
                stacklevel=2,
            )

    def clear_probes(self) -> None:
        self._catch_up()
        for recording in self._recordings:
            recording.clear()

    def reset(self, seed: int | None = None) -> None:
        """Goes back to time 0. A new seed changes noise, and nothing that the builder drew."""
        machine = self._running("reset")
        if seed is not None:
            self.seed = _whole("seed", seed, 0, 2**32 - 1)
        machine.reset(self.seed)
        self.clear_probes()

    # ---- Pickling

    def __getstate__(self) -> dict[str, Any]:
        machine = None if self.closed else self._ready()
        state = {name: getattr(self, name) for name in (*_SETTINGS, "_recordings", "_order")}
        if machine is None:
            return {"settings": state, "last": self._last}
        self._catch_up()
        machine.signals.push()
        return {
            "settings": state,
            "last": (self.report, self.n_steps),
            "states": machine.states(),
            "changed": machine.changed,
            "on host": machine.engine.host.arrays,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.closed = True
        vars(self).update(state["settings"])
        report, steps = self._last = state["last"]
        if "states" not in state:
            self.data = Data(self.model, self._recordings, self.replicas is not None)
            return
        machine = self._open(Device(*self._place))
        machine.changed = dict(state["changed"])
        machine.start(self.seed, report["lockstep"], steps)
        machine.load(state["states"])
        for base, array in state["on host"].items():
            machine.engine.host.arrays[base][...] = array
        self._started, self.closed = True, False
