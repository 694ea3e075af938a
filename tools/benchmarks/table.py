"""The rows of results, in Markdown, and their place in a page."""

import itertools
from pathlib import Path
from typing import NamedTuple

from benchmarks.back_end import Growth
from benchmarks.inference import Scaling
from benchmarks.method import Comparison, Timing, number_text, time_text
from benchmarks.simulations import Probing
from benchmarks.workloads import Wait, Workload

FLOOR_MISSED = "FLOOR MISSED"
TIMES = "\N{MULTIPLICATION SIGN}"


class Row(NamedTuple):
    workload: str
    clnet: str = ""
    peer: str = ""
    ratio: str = ""
    spread: str = ""
    of_peak: str = ""
    goal: str = ""
    beside: str = ""

    def markdown(self) -> str:
        return f"| `{self.workload}` | {' | '.join(self[1:])} |"

    def aligned(self) -> str:
        """The widths are fixed, since a row is printed before the later ones are known."""
        return "  ".join(map(str.ljust, self, (20, 17, 17, 8, 14, 7, 18, 0))).rstrip()


HEADINGS = Row(*(name.replace("_", " ") for name in Row._fields))


def time_cells(workload: Workload, result: Comparison) -> list[str]:
    cells = [time_text(side.median) for side in (result.ours, result.theirs)]
    if workload.no_more_memory:
        remarks = [f"{size / 2**20:.0f} MiB" for size in result.figures("peak_bytes")]
    else:
        counts = result.figures("launches_a_call")
        remarks = [f"{count:.0f} launch{'es' * (round(count) != 1)}" for count in counts]
    return list(map(", ".join, zip(cells, remarks, strict=True))) if len(remarks) == 2 else cells


def ratio_cells(workload: Workload, result: Comparison) -> tuple[str, str]:
    low, high = result.spread
    if isinstance(workload.job, Probing):
        return f"{1 - result.ratio:.1%} of the time", f"{1 - high:.0%} to {1 - low:.0%}"
    ratio, words = result.ratio, ""
    if isinstance(workload.job, Scaling | Growth):
        ratio, low, high, words = 1 / ratio, 1 / high, 1 / low, " as long"
    return f"{number_text(ratio)}{TIMES}{words}", f"{number_text(low)} to {number_text(high)}"


def goal_cell(workload: Workload, result: Comparison) -> str:
    if not workload.floor:
        return ""
    peaks = result.figures("peak_bytes")
    if result.ratio < workload.floor or (workload.no_more_memory and peaks[0] > peaks[1]):
        return FLOOR_MISSED
    if not workload.target:
        return "floor met"
    return f"{workload.target:g}{TIMES} {'met' if result.ratio >= workload.target else 'missed'}"


def row_of(name: str, workload: Workload, result: Comparison, work: float | None = None) -> Row:
    """`work` is the seconds that one of clnet's steps would take at the device's peak rate."""
    clnet, peer = time_cells(workload, result)
    share = f"{work / result.ours.median:.1%}" if work else ""
    goal = goal_cell(workload, result)
    return Row(name, clnet, peer, *ratio_cells(workload, result), share, goal, result.theirs.label)


def row_of_wait(name: str, wait: Wait, timing: Timing) -> Row:
    spread = f"{time_text(min(timing.times))} to {time_text(max(timing.times))}"
    goal = f"{wait.aim_seconds:g} s {'met' if timing.median < wait.aim_seconds else 'missed'}"
    return Row(name, time_text(timing.median), spread=spread, goal=goal)


def record(page: Path, rows: list[Row]) -> None:
    """Puts one workload's rows in place of its old ones. A page without the table gains it."""
    heading, lines = f"| {' | '.join(HEADINGS)} |", []
    if page.exists():
        lines = page.read_text(encoding="utf-8").splitlines()
    if heading not in lines:
        lines += [""] * bool(lines) + [heading, "| --- " * len(HEADINGS) + "|"]
    start = lines.index(heading)
    table = list(itertools.takewhile(lambda line: line.startswith("|"), lines[start:]))
    is_old = [line.startswith(f"| `{rows[0].workload}` |") for line in table]
    kept = [line for line, old in zip(table, is_old, strict=True) if not old]
    place = is_old.index(True) if any(is_old) else len(table)
    lines[start : start + len(table)] = [*kept[:place], *map(Row.markdown, rows), *kept[place:]]
    page.write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
