"""The workloads that run the tree."""

import itertools
import re
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.method import BenchError, Report, Side, fastest, note, per_step
from benchmarks.programs import Programs, thread_counts

TOLERANCE = 1e-4
TRIAL_CALLS = 1000
LEAST_OPERATIONS = 200  # in a tree of size 1, without its splits and joins


@dataclass(frozen=True)
class Tree:
    width: int
    calls: int
    size: int = 1

    def folder(self, programs: Programs) -> Path:
        folder = programs.scratch / f"tree-{self.width}-{self.size}"
        if not folder.exists():
            programs.peer("tree", folder, "--width", self.width, "--size", self.size)
        return folder

    def check(self, programs: Programs, out: Path) -> None:
        error = programs.peer("score_tree", self.folder(programs), out)["error"]
        note(f"  {out.stem}: relative error {error:.1e}")
        if not error <= TOLERANCE:
            raise BenchError(f"{out.stem} has the relative error {error}, above {TOLERANCE}")

    def infer_words(self, programs: Programs, out: Path) -> tuple[object, ...]:
        folder = self.folder(programs)
        return (
            *("infer", folder / "tree.onnx", "--inputs", folder / "inputs.npz"),
            *("--repeat", self.calls, "--out", out),
        )

    def ours(self, programs: Programs, *options: str) -> Side:
        label = " ".join(["clnet", *options])
        out = programs.scratch / f"{label}.npz"
        latest: Report = {}

        def run() -> float:
            latest.update(programs.clnet(*self.infer_words(programs, out), *options))
            latest["launches_a_call"] = latest["launches"] / latest["steps"]
            return per_step(latest)

        return Side(label, run, lambda: self.check(programs, out), latest)

    def onnx_runtime(self, programs: Programs, threads: int, arrays: str) -> Side:
        out = programs.scratch / "ONNX Runtime.npz"
        words = (self.folder(programs), out, self.calls, threads, arrays)
        return Side(
            f"ONNX Runtime (threads {threads}, {arrays} arrays)",
            lambda: per_step(programs.peer("peer_onnx", *words, threads=threads)),
            lambda: self.check(programs, out),
        )

    def theirs(self, programs: Programs) -> Side:
        settings = list(itertools.product(thread_counts(), ("bound", "plain")))
        trial = replace(self, calls=TRIAL_CALLS)
        best = fastest([trial.onnx_runtime(programs, *each) for each in settings])
        return self.onnx_runtime(programs, *settings[best])


@dataclass(frozen=True)
class Batching:
    """The tree against itself with a launch for each operation."""

    tree: Tree

    def ours(self, programs: Programs) -> Side:
        return self.tree.ours(programs)

    def theirs(self, programs: Programs) -> Side:
        return replace(self.tree, calls=self.tree.calls // 20).ours(programs, "--no-batch")


@dataclass(frozen=True)
class Scaling:
    """The time to plan, or to plan and compile, ten times the operations of a smaller tree."""

    small: Tree
    compiles: bool

    def side(self, programs: Programs, tree: Tree) -> Side:
        out = programs.scratch / f"size {tree.size}.npz"
        latest: Report = {}

        def plan() -> float:
            latest.update(programs.clnet("plan", tree.folder(programs) / "tree.onnx"))
            return float(latest["plan_seconds"])

        def check_plan() -> None:
            found = re.search(r"^step: (\d+) operations", latest["plan"], re.MULTILINE)
            if not found or int(found[1]) < LEAST_OPERATIONS * tree.size:
                raise BenchError(f"the plan of size {tree.size} lacks some of the operations")

        def compile_cold() -> float:
            return float(programs.cold_clnet(*tree.infer_words(programs, out))["compile_seconds"])

        label = f"clnet on a tree of size {tree.size}"
        if self.compiles:
            return Side(label, compile_cold, lambda: tree.check(programs, out))
        return Side(label, plan, check_plan)

    def ours(self, programs: Programs) -> Side:
        return self.side(programs, replace(self.small, size=10 * self.small.size))

    def theirs(self, programs: Programs) -> Side:
        return self.side(programs, self.small)
