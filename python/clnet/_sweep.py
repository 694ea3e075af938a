"""Training a whole grid of small networks at once."""

import ctypes
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing
from typing import Any

from numpy.typing import ArrayLike

from . import _abi
from ._arguments import check_outputs, count, named, path_of, positive, schedule_of
from ._callbacks import Callbacks
from ._data import load_data, load_labelled, table_options
from ._device import Choice, Choices, Device, Report
from ._errors import InputError
from ._graph_session import Schedule
from ._handles import Handle
from ._library import FilePath, check, decoded, lib, seed_of, whole
from ._profile import profiled

_PARTS = ("training", "validation", "test")  # by clnet_sweep_part


def sweep(
    x: ArrayLike | None = None,
    y: ArrayLike | None = None,
    *,
    x_test: ArrayLike | None = None,
    y_test: ArrayLike | None = None,
    data: FilePath | None = None,
    target: str | int | None = None,
    depth: int | Iterable[int] | None = None,
    width: int | Iterable[int] | None = None,
    lr: float | Iterable[float] | None = None,
    seeds: int | None = None,
    epochs: int | None = None,
    batch: int | None = None,
    patience: int | None = None,
    loss: str | None = None,
    split_seed: int = 0,
    scale: float | None = None,
    out: FilePath | None = None,
    profile: bool = False,
    trace: FilePath | None = None,
    platform: Choice = None,
    device: Choices = None,
    seed: int = 0,
    schedule: Schedule = "auto",
    no_batch: bool = False,
    quiet: bool = False,
    on_progress: Callable[[int, int], object] | None = None,
) -> Report:
    """Trains a network for each depth, width, learning rate and seed, and saves the best as `out`.

    `y` holds labels of any kind, one-hot rows, or numbers to fit. The keywords are the flags of
    `clnet-run sweep`, with None for their defaults, and the result is its `--json` report.
    `on_progress(epochs done, total)` may return False to stop. Then, and before Ctrl-C or its
    exceptions are raised, the best network so far is saved.
    """
    depths = [whole("depth", one, least=0) for one in _listed("depth", depth)]
    widths = [whole("width", one, least=1) for one in _listed("width", width)]
    rates = [positive("lr", one) for one in _listed("lr", lr)]
    options = _abi.SweepOptions(
        depth_count=len(depths),
        depths=(ctypes.c_int64 * len(depths))(*depths),
        width_count=len(widths),
        widths=(ctypes.c_int64 * len(widths))(*widths),
        learning_rate_count=len(rates),
        learning_rates=(ctypes.c_double * len(rates))(*rates),
        seeds=count("seeds", seeds),
        seed=seed_of(seed),
        split_seed=whole("split_seed", split_seed, 0, 2**64 - 1),
        epochs=count("epochs", epochs),
        batch=count("batch", batch),
        patience=0 if patience is None else whole("patience", patience, 0) or _abi.PATIENCE_OFF,
        loss=named(lib.loss_from_name, loss),
        scale=positive("scale", scale),
        schedule=schedule_of(schedule, no_batch),
        out=path_of(out),
    )
    check_outputs({"data": data}, {"out": out, "trace": trace})
    with ExitStack() as stack:
        opened = Device(platform, device)
        stack.callback(opened.handle.close)
        examples = stack.enter_context(closing(Handle("data", lib.data_destroy)))
        arrays = {"x": x, "y": y, "x_test": x_test, "y_test": y_test}
        table = table_options(target, options.loss)
        if data is not None:
            load_data(examples, data, table, arrays)
        elif load_labelled(examples, arrays, table, loss):
            # Or whole numbers, such as ages, might be taken for class numbers.
            options.loss = named(lib.loss_from_name, "squared_error")
        report = profiled(
            lambda: _run(opened, examples, options, on_progress), options, profile, trace
        )
    if not quiet and report["models"]:
        print(_summarised(report), file=sys.stderr)
    return report


def _listed(name: str, given: Any) -> list[Any]:
    if given is None:
        return []
    is_one = isinstance(given, str) or not isinstance(given, Iterable)
    values = [given] if is_one else list(given)
    if not values:
        raise InputError(f"the list for {name} is empty; None stands for the default")
    return values


def _run(
    device: Device,
    data: Handle,
    options: _abi.SweepOptions,
    on_progress: Callable[[int, int], object] | None,
) -> Report:
    callbacks, totals, ranking = Callbacks(), _abi.Report(), ctypes.c_void_p()
    options.on_progress = callbacks.progress(on_progress)
    options.usage = device.usage
    handles = device.handle.shared, data.shared
    try:
        finished = callbacks.run(lib.sweep, *handles, options, ctypes.byref(ranking), totals)
        return {**device.report(totals), "interrupted": not finished, **_described(ranking)}
    finally:
        lib.ranking_destroy(ranking)


def _described(ranking: ctypes.c_void_p) -> Report:
    """`ranking` is NULL if the sweep was stopped before any network had a result."""
    classes = range(lib.ranking_class_count(ranking))
    sizes = {name: lib.ranking_rows(ranking, part, None) for part, name in enumerate(_PARTS)}
    confusion = [[lib.ranking_confusion(ranking, i, j) for j in classes] for i in classes]
    return {
        "models": [_member(ranking, place) for place in range(lib.ranking_count(ranking))],
        "split": sizes if ranking else None,
        "classes": [decoded(lib.ranking_class_name(ranking, i)) for i in classes] or None,
        "confusion": confusion or None,
    }


def _member(ranking: ctypes.c_void_p, place: int) -> Report:
    member = _abi.SweepMember()
    check(lib.ranking_describe(ranking, place, member))
    facts = {key: one if math.isfinite(one) else None for key, one in _abi.fields(member).items()}
    del facts["depth"], facts["width"]
    return {
        "hidden": [member.width] * member.depth,
        **facts,
        "best_epoch": member.best_epoch or None,
    }


def _summarised(report: Report) -> str:
    best, classes = report["models"][0], report["classes"]
    key, word, style = ("accuracy", "accuracy", ".2%") if classes else ("loss", "MSE", ".4g")
    scores = {part: best[f"{part}_{key}"] for part in _PARTS[1:]}
    said = [f"{part} {word} {score:{style}}" for part, score in scores.items() if score is not None]
    task = f"for {len(classes)} classes" if classes else "fitting numbers"
    return f"best of {len(report['models'])} {task}: hidden {best['hidden']}, {', '.join(said)}"
