"""Training a model from NumPy arrays, or from the data that clnet-run reads."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, closing
from typing import Any

from numpy.typing import ArrayLike

from . import _abi
from ._arguments import check_outputs, count, fraction, named, path_of, positive, schedule_of
from ._callbacks import Callbacks, says_stop
from ._data import load_data, table_options
from ._device import Choice, Choices, Device, Report
from ._graph_session import Schedule
from ._handles import Handle
from ._library import FilePath, encoded, lib, seed_of, texts, whole
from ._profile import profiled

_EPOCH_LINES = 100  # at most, however many epochs there are


def train(
    model: FilePath,
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    data: FilePath | None = None,
    target: str | int | None = None,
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
    standardize: bool = False,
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
    # AdamW has a decay by default, and with none it is Adam.
    optimizer = "adam" if optimizer == "adamw" and weight_decay == 0 else optimizer
    frozen = texts([freeze] if isinstance(freeze, str) else freeze)
    options = _abi.TrainOptions(
        epochs=count("epochs", epochs),
        batch=count("batch", batch),
        optimizer=named(lib.optimizer_from_name, optimizer),
        learning_rate=positive("lr", lr),
        rate_schedule=named(lib.rate_schedule_from_name, lr_schedule),
        rate_decay=positive("lr_decay", lr_decay),
        rate_period=count("lr_period", lr_period),
        warmup_steps=whole("warmup", warmup, least=0),
        momentum=fraction("momentum", momentum),
        weight_decay=fraction("weight_decay", weight_decay),
        clip_norm=positive("clip", clip),
        loss=named(lib.loss_from_name, loss),
        freeze_count=len(frozen),
        freeze=frozen,
        validation=fraction("validation", validation),
        patience=count("patience", patience),
        crop=crop,
        pad=whole("pad", pad, least=0),
        flip=flip,
        standardize=standardize,
        stream=stream,
        data_limit=math.ceil(min(positive("data_limit", data_limit) * 2**20, 2**62)),
        no_shuffle=no_shuffle,
        scale=positive("scale", scale),
        out=path_of(out),
        log=path_of(log),
        checkpoint=path_of(checkpoint),
        checkpoint_seconds=positive("checkpoint_every", checkpoint_every),
        resume=resume,
        seed=seed_of(seed),
        schedule=schedule_of(schedule, no_batch),
    )
    check_outputs(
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
        table = table_options(target, options.loss)
        table.model = loaded.shared
        load_data(examples, data, table, {"x": x, "y": y, "x_test": x_test, "y_test": y_test})
        history = _History(quiet, on_epoch)
        return profiled(
            lambda: _run(opened, loaded, examples, options, history, on_progress),
            options,
            profile,
            trace,
        )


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
