"""The workloads that run the tree."""

import itertools
import re
from dataclasses import dataclass, replace
from functools import partial
from operator import itemgetter
from pathlib import Path

from benchmarks.method import BenchError, Report, Side, note
from benchmarks.programs import Programs, thread_counts, threads_text

TOLERANCE = 1e-4
LEAST_OPERATIONS = 200  # in a tree of size 1, without its splits and joins


@dataclass(frozen=True)
class Tree:
    width: int
    calls: int
    size: int = 1

    def folder(self, programs: Programs) -> Path:
        folder = programs.scratch / f"tree-{self.width}-{self.size}"
        if not folder.exists():
            programs.script("tree", folder, "--width", self.width, "--size", self.size)
        return folder

    def check(self, programs: Programs, label: str, _: Report) -> None:
        """Of the outputs that the latest run of any side has left."""
        folder = self.folder(programs)
        error = programs.script("score_tree", folder, folder / "out.npz")["error"]
        (folder / "out.npz").unlink()
        note(f"  {label}: relative error {error:.1e}")
        if not error <= TOLERANCE:
            raise BenchError(f"{label} has the relative error {error}, above {TOLERANCE}")

    def words(self, programs: Programs) -> tuple[object, ...]:
        folder = self.folder(programs)
        return (
            *("infer", folder / "tree.onnx", "--inputs", folder / "inputs.npz"),
            *("--repeat", self.calls, "--out", folder / "out.npz"),
        )

    def ours(self, programs: Programs, *options: str) -> Side:
        label = " ".join(["clnet", *options])

        def run(*more: str) -> Report:
            report = programs.clnet(*self.words(programs), *options, *more)
            return report | {"launches_a_call": report["launches"] / report["steps"]}

        def work() -> float:
            return programs.seconds_at_peak(run("--profile")) / self.calls

        return Side(label, run, partial(self.check, programs, label), work=work)

    def theirs(self, programs: Programs) -> list[Side]:
        folder = self.folder(programs)
        return [
            programs.peer(
                f"ONNX Runtime ({threads_text(threads)}, {arrays} arrays)",
                ("peer_onnx", folder, folder / "out.npz", self.calls, threads, arrays),
                partial(self.check, programs),
                threads,
            )
            for threads, arrays in itertools.product(thread_counts(), ("bound", "plain"))
        ]


@dataclass(frozen=True)
class Batching:
    """The tree against itself with a launch for each operation."""

    tree: Tree

    def ours(self, programs: Programs) -> Side:
        return self.tree.ours(programs)

    def theirs(self, programs: Programs) -> list[Side]:
        return [replace(self.tree, calls=self.tree.calls // 20).ours(programs, "--no-batch")]


@dataclass(frozen=True)
class Scaling:
    """The time to plan, or to plan and compile, ten times the operations of a smaller tree."""

    small: Tree
    compiles: bool

    def side(self, programs: Programs, tree: Tree) -> Side:
        label = f"clnet on a tree of size {tree.size}"
        if self.compiles:
            run = partial(programs.cold_clnet, *tree.words(programs))
            check = partial(tree.check, programs, label)
            return Side(label, run, check, itemgetter("compile_seconds"))

        def check_plan(report: Report) -> None:
            found = re.search(r"^step: (\d+) operations", report["plan"], re.MULTILINE)
            if not found or int(found[1]) < LEAST_OPERATIONS * tree.size:
                raise BenchError(f"the plan of size {tree.size} lacks some of the operations")

        plan = partial(programs.clnet, "plan", tree.folder(programs) / "tree.onnx")
        return Side(label, plan, check_plan, itemgetter("plan_seconds"))

    def ours(self, programs: Programs) -> Side:
        return self.side(programs, replace(self.small, size=10 * self.small.size))

    def theirs(self, programs: Programs) -> list[Side]:
        return [self.side(programs, self.small)]
