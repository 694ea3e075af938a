"""Runs a command many times over the faulty layer of tests/faults, and judges each ending."""

import io
import json
import os
import re
import subprocess
import zipfile
from pathlib import Path
from typing import NamedTuple

from runner import PATIENCE, PROGRAM, run, skip_without_pocl

FAULTY = PROGRAM.parent / "tests/clnet-run-faulty"
FULL = os.environ.get("CLNET_TEST_FULL") == "1"
EARLIER = b"what the file held before"
WRONG_MATHS = "#undef fma\n#define fma(a, b, c) (c)\n#undef sqrt\n#define sqrt(x) (-(x))\n"
MOST_COMPLAINTS = 20

# The parts of a report that differ from run to run.
TIMED = re.compile("second|share|profile|launches|bytes|advice|streamed")


class Job(NamedTuple):
    """A command that runs in a folder of its own, below the one that has its inputs."""

    command: str
    files: dict  # what that folder holds at the start
    variables: dict


def run_faulty(fault, *words, **settings):
    """One command in a process of its own, with the driver's real programs."""
    return run(*words, program=FAULTY, CLNET_TEST_FAULT=fault, **settings)


class Server:
    """One process, which runs command after command."""

    def __init__(self, folder, variables):
        variables = {name: value for name, value in (os.environ | variables).items() if value}
        self.process = subprocess.Popen(
            [FAULTY, "--serve"],
            cwd=folder,
            env=variables,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        self.is_new = True

    def run(self, fault, words):
        """None if the process ended, as it also does on a hang."""
        print(json.dumps([fault, *words]), file=self.process.stdin, flush=True)
        line = self.process.stdout.readline()
        ending = json.loads(line) if line else None
        if ending and self.is_new:
            ending["leaks"] = ""  # the list of devices lasts as long as the process
        self.is_new = False
        return ending

    def close(self):
        try:
            self.process.communicate(timeout=PATIENCE)
        finally:
            self.process.kill()
        return self.process.returncode


def untimed(report):
    if isinstance(report, dict):
        return {key: untimed(value) for key, value in report.items() if not TIMED.search(key)}
    return [untimed(item) for item in report] if isinstance(report, list) else report


def meaning(name, data):
    """A file's contents, without dates and timings."""
    if name.endswith(".npz"):
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return archive.comment, {member: archive.read(member) for member in archive.namelist()}
    if name == "log.csv":
        return [row.rpartition(b",")[0] for row in data.split(b"\n")[:-1]]
    if name == "trace.json":
        return sorted(json.loads(data))
    return None if name.endswith(".ckpt") else data


def places(struck):
    """The failed call and its callers, by name."""
    call, *offsets = struck.split() or ["nothing"]
    if not offsets:
        return call
    found = subprocess.run(["addr2line", "-f", "-e", FAULTY, *offsets], capture_output=True)
    names = found.stdout.decode().split("\n")[:-1:2]
    return " < ".join(
        [
            call,
            *(name for name in names if not re.match("__wrap|fault_|note_|trace|is_refused", name)),
        ]
    )


class Trial:
    """A job, what it gives when nothing fails, and the complaints about its other runs."""

    def __init__(self, job):
        if "POCL_DEVICES" in job.variables:
            skip_without_pocl()
        self.job = job
        self.words = job.command.split()
        self.folder = Path("outputs")
        self.folder.mkdir()
        self.files = {}
        self.complaints = []
        self.refusals = 0
        self.server = Server(self.folder, job.variables)

    def __enter__(self):
        self.sound = self.run("none")
        assert self.sound and self.sound["status"] == 0, self.sound
        self.wanted = {name: meaning(name, data) for name, data in self.files.items()}
        return self

    def __exit__(self, *_):
        status = self.server.close()
        assert not self.complaints, "\n".join(self.complaints)
        assert status == 0  # or a sanitizer has found something

    def run(self, fault, files=None, more_words=()):
        files = self.job.files if files is None else files
        for name in self.files.keys() - files.keys():
            (self.folder / name).unlink()
        for name, data in files.items():
            if self.files.get(name) != data:
                (self.folder / name).write_bytes(data)
        ending = self.server.run(fault, [*self.words, *more_words])
        self.files = {path.name: path.read_bytes() for path in self.folder.iterdir()}
        return ending

    def restart(self):
        self.server.close()
        self.server = Server(self.folder, self.job.variables)

    def survey(self, kind, frames=0):
        """How many turns a fault of this kind has, and the first at each site."""
        ending = self.run(f"{kind} 0 {frames}")
        assert ending["status"] == 0 and not ending["leaks"], ending
        return ending["turns"], ending["sites"]

    def attempt(self, fault, status, words):
        """The run must be right, or end with this status and a message that matches `words`."""
        ending = self.run(fault)
        if ending:
            self.refusals += ending["status"] != 0
            complaint = self.judge(ending, status, words)
            if complaint:
                where = f"{places(ending['struck'])}, in {' '.join(self.words)}"
                self.complaints.append(f"{fault}: {complaint}\n    at {where}")
        else:
            self.complaints.append(f"{fault}: the process ended with {self.server.close()}")
            self.server = Server(self.folder, self.job.variables)
            self.run("none")
        assert len(self.complaints) < MOST_COMPLAINTS
        return ending

    def judge(self, ending, status, words):
        if ending["leaks"]:
            return f"leaks {ending['leaks']}"
        if ending["status"] == 0:
            return self.judge_report(ending) or self.judge_files(is_done=True)
        message = ending["stderr"].rpartition("clnet-run: ")[2]
        if ending["status"] != status or not re.search(words, message):
            return f"status {ending['status']}: {ending['stderr'].strip()}"
        return self.judge_files(is_done=False) or self.judge_checkpoint()

    def judge_report(self, ending):
        got, wanted = ending["stdout"], self.sound["stdout"]
        try:
            if "--json" in self.words:
                got, wanted = untimed(json.loads(got)), untimed(json.loads(wanted))
            elif self.words[0] not in ("plan", "devices"):
                got, wanted = got.count("\n"), wanted.count("\n")
        except ValueError:
            return f"the report is not JSON: {got[:300]}"
        return got != wanted and f"another report: {str(got)[:300]}"

    def judge_files(self, is_done):
        """After a failure, each file is as it was or as it should be. The log may be shorter."""
        for name in self.files.keys() | self.wanted.keys():
            if name not in self.wanted:
                return f"{name} is left over"
            may_stay = not is_done or name.endswith(".bin")  # the cache is only an aid
            if may_stay and self.files.get(name) == self.job.files.get(name):
                continue
            try:
                got, wanted = meaning(name, self.files[name]), self.wanted[name]
            except (KeyError, ValueError, zipfile.BadZipFile):
                return f"{name} is missing or damaged"
            if got != (wanted[: len(got)] if name == "log.csv" and not is_done else wanted):
                return f"{name} is wrong"
        return None

    def judge_checkpoint(self):
        """A checkpoint that the run has left must lead to the same results."""
        if self.files.get("run.ckpt") == self.job.files.get("run.ckpt"):
            return None
        ending = self.run("none", self.files, ["--resume"])
        if ending["status"] != 0:
            return f"it cannot resume: {ending['stderr']}"
        complaint = self.judge_files(is_done=True)
        return complaint and f"after resuming, {complaint}"
