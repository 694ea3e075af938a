"""Training a model from NumPy arrays, or from the data that clnet-run reads."""

import ctypes
import math
import os
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from numbers import Real
from typing import Any

from numpy.typing import ArrayLike

from . import _abi
from ._arrays import DTYPES, converted, described, numbers
from ._callbacks import Callbacks, says_stop
from ._device import Choice, Choices, Device, Report
from ._errors import InputError
from ._graph_session import Schedule
from ._handles import Handle
from ._library import FilePath, check, choice, encoded, lib, seed_of, texts, whole
from ._profile import Profile

_EPOCH_LINES = 100  # at most, however many epochs there are


def train(
    model: FilePath,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    data: FilePath | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    optimizer: str | None = None,
    lr: float | None = None,
    lr_schedule: str | None = None,
    lr_decay: float | None = None,
    lr_period: int | None = None,
    warmup: int = 0,
    momentum: float = 0,
    weight_decay: float | None = None,
    clip: float | None = None,
    loss: str | None = None,
    freeze: str | Iterable[str] = (),
    validation: float = 0,
    patience: int | None = None,
    crop: bool = False,
    pad: int = 0,
    flip: bool = False,
    standardise: bool = False,
    stream: bool = False,
    data_limit: float | None = None,
    no_shuffle: bool = False,
    scale: float | None = None,
    set: Mapping[str, object] | None = None,
    out: FilePath | None = None,
    log: FilePath | None = None,
    checkpoint: FilePath | None = None,
    checkpoint_every: float | None = None,
    resume: bool = False,
    profile: bool = False,
    trace: FilePath | None = None,
    platform: Choice = None,
    device: Choices = None,
    seed: int = 0,
    schedule: Schedule = "auto",
    no_batch: bool = False,
    quiet: bool = False,
    on_epoch: Callable[[int, Report], object] | None = None,
    on_progress: Callable[[int, int], object] | None = None,
) -> Report:
    """Trains the model in a file on examples `x` and targets `y`, and saves it as `out`.

    The keywords are the flags of `clnet-run train`, with None for their defaults, and the result is
    its `--json` report. `on_epoch(number, figures)` and `on_progress(steps done, total)` may return
    False to stop. Then, and before Ctrl-C or their exceptions are raised, `out` and `checkpoint`
    are saved.
    """
    if no_batch and schedule != "auto":
        raise InputError("no_batch is a schedule of its own; leave out it or schedule")
    # AdamW has a decay by default, and with none it is Adam.
    optimizer = "adam" if optimizer == "adamw" and weight_decay == 0 else optimizer
    frozen = texts([freeze] if isinstance(freeze, str) else freeze)
    options = _abi.TrainOptions(
        epochs=_count("epochs", epochs),
        batch=_count("batch", batch),
        optimizer=_named(lib.optimizer_from_name, optimizer),
        learning_rate=_positive("lr", lr),
        rate_schedule=_named(lib.rate_schedule_from_name, lr_schedule),
        rate_decay=_positive("lr_decay", lr_decay),
        rate_period=_count("lr_period", lr_period),
        warmup_steps=whole("warmup", warmup, least=0),
        momentum=_fraction("momentum", momentum),
        weight_decay=_fraction("weight_decay", weight_decay),
        clip_norm=_positive("clip", clip),
        loss=_named(lib.loss_from_name, loss),
        freeze_count=len(frozen),
        freeze=frozen,
        validation=_fraction("validation", validation),
        patience=_count("patience", patience),
        crop=crop,
        pad=whole("pad", pad, least=0),
        flip=flip,
        standardise=standardise,
        stream=stream,
        data_limit=math.ceil(min(_positive("data_limit", data_limit) * 2**20, 2**62)),
        no_shuffle=no_shuffle,
        scale=_positive("scale", scale),
        out=_path(out),
        log=_path(log),
        checkpoint=_path(checkpoint),
        checkpoint_seconds=_positive("checkpoint_every", checkpoint_every),
        resume=resume,
        seed=seed_of(seed),
        schedule=choice("schedule", "no-batch" if no_batch else schedule, _abi.SCHEDULES),
    )
    _check_outputs(
        {"model": model, "data": data},
        {"out": out, "log": log, "checkpoint": checkpoint, "trace": trace},
    )
    overrides = texts(f"{name}={value}" for name, value in (set or {}).items())
    with ExitStack() as stack:
        opened = Device(platform, device)
        stack.callback(opened.handle.close)
        loaded = stack.enter_context(closing(Handle("model", lib.model_destroy)))
        loaded.create(lib.model_load, encoded(model), len(overrides), overrides)
        examples = stack.enter_context(closing(Handle("data", lib.data_destroy)))
        _load_data(examples, data, {"x": x, "y": y, "x_test": x_test, "y_test": y_test})
        timing = Profile() if profile or trace is not None else None
        if timing:
            options.profile = stack.enter_context(closing(timing.handle)).shared
        report = _run(opened, loaded, examples, options, _History(quiet, on_epoch), on_progress)
        if timing and profile:
            report["profile"] = timing.summary()
        if timing and trace is not None:
            timing.save_trace(trace)
        return report


class _History:
    def __init__(self, quiet: bool, on_epoch: Callable[[int, Report], object] | None) -> None:
        self.epochs: list[Report] = []
        self._quiet = quiet
        self._on_epoch = on_epoch

    def record(self, pointer: Any) -> bool:
        figures = _abi.fields(pointer[0])
        number, total, restored = (figures.pop(key) for key in ("number", "epochs", "restored"))
        figures = {key: value if math.isfinite(value) else None for key, value in figures.items()}
        self.epochs.append(figures)
        if restored:
            return True
        if not self._quiet and number % ((total - 1) // _EPOCH_LINES + 1) == 0:
            print(f"epoch {number} of {total}: {_summarised(figures)}", file=sys.stderr)
        return not (self._on_epoch and says_stop(self._on_epoch(number, dict(figures))))


def _summarised(figures: Report) -> str:
    parts = [f"loss {figures['loss']:.4g}"]
    for part in ("validation", "test"):
        accuracy, loss = figures[f"{part}_accuracy"], figures[f"{part}_loss"]
        if accuracy is not None:
            parts.append(f"{part} accuracy {accuracy:.2%}")
        elif loss is not None:
            parts.append(f"{part} loss {loss:.4g}")
    return ", ".join([*parts, f"{figures['examples_per_second'] or 0:.0f} examples/s"])


def _run(
    device: Device,
    model: Handle,
    data: Handle,
    options: _abi.TrainOptions,
    history: _History,
    on_progress: Callable[[int, int], object] | None,
) -> Report:
    callbacks, summary, totals = Callbacks(), _abi.TrainSummary(), _abi.Report()
    options.on_progress = callbacks.progress(on_progress)
    options.on_epoch = _abi.EpochCallback(callbacks.guard(history.record, False))
    options.summary = ctypes.pointer(summary)
    options.usage = device.usage
    handles = device.handle.shared, model.shared, data.shared
    finished = callbacks.run(lib.train, *handles, options, totals)
    return {
        **device.report(totals),
        "interrupted": not finished,
        "epochs": history.epochs,
        **_abi.fields(summary),
        "best_epoch": summary.best_epoch or None,
    }


# ---- Arguments. The library reads 0 as the default, so a 0 that means something else is refused.


def _count(name: str, number: int | None) -> int:
    return 0 if number is None else whole(name, number, least=1)


def _real(name: str, number: float) -> float:
    if not isinstance(number, Real):
        raise TypeError(f"{name} must be a number, not {number!r}")
    return float(number)


def _positive(name: str, number: float | None) -> float:
    if number is not None and not 0 < _real(name, number) < math.inf:
        raise InputError(f"{name} must be a finite number above 0, not {number}")
    return float(number or 0)


def _fraction(name: str, number: float | None) -> float:
    if number is not None and not 0 <= _real(name, number) < 1:
        raise InputError(f"{name} must be from 0 to below 1, not {number}")
    return float(number or 0)


def _named(from_name: Callable[..., int], name: str | None) -> int:
    value = _abi.enum()
    if name is not None:
        check(from_name(encoded(name), ctypes.byref(value)))
    return value.value


def _path(path: FilePath | None) -> bytes | None:
    return None if path is None else encoded(path)


def _check_outputs(inputs: dict[str, FilePath | None], outputs: dict[str, FilePath | None]) -> None:
    taken = dict(inputs)
    for name, path in outputs.items():
        if path is None:
            continue
        check(lib.output_check(encoded(path)))
        for other, other_path in taken.items():
            if lib.same_file(encoded(path), _path(other_path)):
                raise InputError(f"{os.fspath(path)}: {name} and {other} name the same file")
        taken[name] = path


def _load_data(data: Handle, path: FilePath | None, given: dict[str, ArrayLike | None]) -> None:
    arrays = {name: numbers(name, array) for name, array in given.items() if array is not None}
    if path is not None and arrays:
        raise InputError(f"give either data or {', '.join(arrays)}, not both")
    if path is not None:
        data.create(lib.data_load, encoded(path))
        return
    if not {"x", "y"} <= arrays.keys() or len(arrays) == 3:
        raise InputError("give x and y, with or without both x_test and y_test, or else data")
    for name, array in arrays.items():
        arrays[name] = converted(name, array, array.dtype if array.dtype in DTYPES else DTYPES[0])
    data.create(
        lib.data_create, *(described(arrays[name]) if name in arrays else None for name in given)
    )
