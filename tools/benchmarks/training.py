"""The workloads that train one network."""

import json
import statistics
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.method import BenchError, Report, Side, note
from benchmarks.programs import ROOT, Programs, thread_counts, threads_text

LAYOUTS = {"channels first": "contiguous_format", "channels last": "channels_last"}
STEP_ROUTINES = ("step", "short step", "update")  # and not those that test


@dataclass(frozen=True)
class Training:
    model: str
    batch: int
    epochs: int
    least_accuracy: float
    image: tuple[int, int] | None = None  # the channels and side of a convolutional model's input
    steps: int = 0  # with `image`, the data is cut to this many batches
    channels: int = 0  # if set, of every convolution

    @property
    def name(self) -> str:
        return f"{self.model}-{self.channels}" if self.channels else self.model

    def network(self, programs: Programs) -> Path:
        example = ROOT / "examples" / f"{self.model}.json"
        if not self.channels:
            return example
        described, path = json.loads(example.read_text()), programs.scratch / f"{self.name}.json"
        for layer in described["layers"]:
            if layer["type"] == "conv":
                layer["outputs"] = self.channels
        path.write_text(json.dumps(described))
        return path

    def data(self, programs: Programs) -> Path:
        if not self.image:
            return programs.data
        examples = self.steps * self.batch
        path = programs.scratch / f"{self.model}-{examples}.npz"
        if not path.exists():
            programs.script("images", programs.data, path, examples, *self.image)
        return path

    def check(self, label: str, scores: Report) -> None:
        accuracy = scores["test_accuracy"]
        note(f"  {label}: test accuracy {accuracy:.2%}")
        if not accuracy >= self.least_accuracy:
            raise BenchError(f"{label} scored {accuracy:.2%}, under {self.least_accuracy:.0%}")

    def step_seconds(self, report: Report) -> float:
        # These rates leave out the upload and the tests, as the peer's time does.
        rates = [epoch["examples_per_second"] for epoch in report["epochs"]]
        return self.batch / float(statistics.harmonic_mean(rates))

    def ours(self, programs: Programs) -> Side:
        run = partial(
            programs.clnet,
            *("train", self.network(programs), "--data", self.data(programs)),
            *("--epochs", self.epochs, "--batch", self.batch, "--optimizer", "adam", "--lr", 0.001),
        )

        def check(report: Report) -> None:
            self.check("clnet", report["epochs"][-1])

        def work() -> float:
            report = run("--profile")
            return programs.seconds_at_peak(report, *STEP_ROUTINES) / int(report["steps"])

        return Side("clnet", run, check, self.step_seconds, work=work)

    def torch(self, programs: Programs, label: str, threads: int, *way: str) -> Side:
        words = ("peer_torch", self.name, self.data(programs), self.batch, self.epochs, *way)
        return programs.peer(label, words, self.check, threads)

    def theirs(self, programs: Programs) -> list[Side]:
        if self.image:
            ways = {name: ("fused", layout) for name, layout in LAYOUTS.items()}
        else:
            ways = {f"{adam} Adam": (adam, "contiguous_format") for adam in ("fused", "foreach")}
        return [
            self.torch(programs, f"PyTorch ({threads_text(threads)}, {name})", threads, *way)
            for threads in thread_counts()
            for name, way in ways.items()
        ]

    def torch_compile(self, programs: Programs) -> list[Side]:
        """With one setting, since each takes a compile, and Inductor picks the layout itself."""
        threads = thread_counts()[-1]
        label = f"torch.compile ({threads_text(threads)})"
        return [self.torch(programs, label, threads, "fused", "channels_last", "cpu", "compiled")]
