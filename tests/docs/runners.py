"""Runs the blocks of one page in order, in the working folder."""

import json
import shlex
import subprocess
from pathlib import Path

from manual import c_source, is_program
from runner import FASHION, PATIENCE, saved
from stand_ins import SMALL_FASHION

HERE = Path(__file__).parent


def shell(script, place):
    script = script.replace(FASHION, SMALL_FASHION)
    done = subprocess.run(
        ["bash", "-euxo", "pipefail", "-c", script],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=PATIENCE,
        check=False,
    )
    assert done.returncode == 0, f"{place} exits with {done.returncode}:\n{done.stdout[-3000:]}"


def model_of(block):
    """The network or the layers that a block describes, if any."""
    if block.language == "equations":
        neuron = {
            "name": "mine",
            "parameters": {"tau": 0.02},
            "state": "voltage = 0",
            "step": block.text,
        }
        population = {"name": "a", "neurons": 10, "neuron": "mine"}
        network = {"neuron_types": [neuron], "populations": [population], "probes": ["a.neurons"]}
        return {"version": 1} | network
    value = json.loads(block.text)
    return value if {"layers", "populations"} & set(value) else None


class Reader:
    """Keeps what the earlier blocks of the page have defined."""

    def __init__(self):
        self.names = {"__name__": "manual"}
        self.c_blocks = []

    def follow(self, block):
        if block.file:
            Path(block.file).parent.mkdir(parents=True, exist_ok=True)
            Path(block.file).write_text(block.text)
        elif not block.reason and block.language != "text":
            RUNNERS[block.language](self, block)

    def run_shell(self, block):
        shell(block.text, block.place)

    def run_python(self, block):
        exec(compile(block.text, block.place, "exec"), self.names)

    def run_c(self, block):
        self.c_blocks.append(block)
        Path("block.c").write_text(c_source(self.c_blocks))
        main = [] if is_program(block) else ["-I", str(HERE), str(HERE / "fragments.c")]
        flags = "$(pkg-config --cflags --libs clnet) -lm"
        shell(f"cc block.c {shlex.join(main)} {flags} -o block\n./block", block.place)

    def run_model(self, block):
        if model := model_of(block):
            job = f"train --data {FASHION}" if "layers" in model else "simulate --time 0.2"
            shell(f"clnet-run {job} {saved('block.json', model)}", block.place)


RUNNERS = {
    "sh": Reader.run_shell,
    "python": Reader.run_python,
    "c": Reader.run_c,
    "json": Reader.run_model,
    "equations": Reader.run_model,
}
