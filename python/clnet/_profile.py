"""Where a run's time goes, under the keys of `clnet-run --profile --json`."""

from collections.abc import Callable
from contextlib import closing

from . import _abi
from ._device import Report
from ._handles import Handle
from ._library import FilePath, check, decoded, encoded, lib


class Profile:
    def __init__(self) -> None:
        self.handle = Handle("profile", lib.profile_destroy).create(lib.profile_create)

    def summary(self) -> Report:
        totals = _abi.ProfileTotals()
        check(self.handle.use(lib.profile_summarize, totals))
        summary = _abi.fields(totals)
        summary |= {"limit": _abi.LIMITS[totals.limit], "verdict": decoded(totals.verdict)}
        count = summary.pop("launch_count")
        return {"launches": [self._launch(i, totals.seconds) for i in range(count)], **summary}

    def _launch(self, number: int, total_seconds: float) -> Report:
        launch = _abi.ProfileLaunch()
        check(self.handle.use(lib.profile_describe_launch, number, launch))
        return {
            "plan": launch.session,
            "routine": decoded(launch.routine),
            "index": launch.index,
            "kind": decoded(launch.kind),
            "nodes": [decoded(launch.names[i]) for i in range(launch.name_count)],
            "groups": launch.groups,
            "calls": launch.calls,
            "seconds": launch.seconds,
            "share": _ratio(launch.seconds, total_seconds),
            "flops": launch.flops,
            "bytes": launch.bytes,
            "gflops_per_second": _ratio(1e-9 * launch.flops, launch.seconds),
            "gigabytes_per_second": _ratio(1e-9 * launch.bytes, launch.seconds),
        }

    def save_trace(self, path: FilePath) -> None:
        check(self.handle.use(lib.profile_save_trace, encoded(path)))


def profiled(
    run: Callable[[], Report], options: _abi.Sized, profile: bool, trace: FilePath | None
) -> Report:
    """Runs a job with these options, as its keywords `profile` and `trace` ask."""
    if not profile and trace is None:
        return run()
    timing = Profile()
    with closing(timing.handle):
        options.profile = timing.handle.shared
        report = run()
        if profile:
            report["profile"] = timing.summary()
        if trace is not None:
            timing.save_trace(trace)
    return report


def _ratio(amount: float, seconds: float) -> float | None:
    return amount / seconds if seconds > 0 else None
