"""OpenCL C through clang and NVIDIA's assembler, and what a plan makes of a card."""

import functools
import math
import os
import re
import shutil
import subprocess
from typing import NamedTuple

import pytest


class Card(NamedTuple):
    architecture: str
    units: int


CARDS = {"h100": Card("sm_90", 132), "rtx2080": Card("sm_75", 46)}
LIBRARY = "/usr/lib/clc/nvptx64--nvidiacl.bc"

# A launch with this many points is worth a whole card. A tiled product's come sixteen at a time.
LARGE_LAUNCH = 10**6
PRODUCT_POINTS = 16

needs_ptxas = pytest.mark.skipif(
    not shutil.which("ptxas") and os.environ.get("CLNET_REQUIRE_PTXAS") != "1",
    reason="ptxas is missing, so no kernel goes through NVIDIA's assembler",
)


def output_of(command, text):
    done = subprocess.run(command, input=text, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    return done


@functools.cache
def ptx_of(source):
    language = "-x cl -cl-std=CL1.2 -cl-denorms-are-zero -cl-fp32-correctly-rounded-divide-sqrt"
    target = "-target nvptx64-nvidia-nvcl -march=sm_75 -Xclang -target-feature -Xclang +ptx75"
    library = f"-Xclang -mlink-builtin-bitcode -Xclang {LIBRARY}"
    return output_of(
        f"clang-15 -w -O3 {language} {target} {library} -S -o - -".split(), source
    ).stdout


def assemble(source, card):
    """Gives each kernel's registers. ptxas itself refuses too much local or constant memory."""
    command = f"ptxas -v -arch={CARDS[card].architecture} -o /dev/null /dev/stdin"
    log = output_of(command.split(), ptx_of(source)).stderr
    registers = {}
    for part in log.split("Compiling entry function ")[1:]:
        name = part.split("'")[1]
        stack, stores, loads = re.search(
            r"(\d+) bytes stack frame, (\d+) bytes spill stores, (\d+) bytes spill loads", part
        ).groups()
        assert stores == loads == "0", f"{name} spills registers:\n{part}"
        assert stack == "0", f"{name} keeps a private array in memory:\n{part}"
        registers[name] = int(re.search(r"Used (\d+) registers", part)[1])
    assert set(registers) == set(re.findall(r"^KERNEL (\w+)\(", source, re.M))
    return registers


def large_launches(plan):
    """Each one's groups and text. Setup, rare stages and CLBlast's calls do not count."""
    steps = re.sub(r"^setup:.*?\n\n", "", plan, flags=re.M | re.S)
    for launch in re.finditer(r"^  launch \d+: .*, (\d+) groups?\n(    .*\n)+", steps, re.M):
        stages = re.findall(r"level \d+ +(\w+) +(.*?) +\d+ operation(?!.*, every \d)", launch[0])
        points = sum(
            math.prod(map(int, re.findall(r"\d+", space)))
            / (PRODUCT_POINTS if kind == "product" else 1)
            for kind, space in stages
        )
        if points >= LARGE_LAUNCH:
            yield int(launch[1]), launch[0]


def assert_fills(plan, units):
    launches = list(large_launches(plan))
    assert launches, plan
    for groups, text in launches:
        assert groups >= units, f"too few groups for {units} compute units:\n{text}"
