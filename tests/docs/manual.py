"""The README and the manual, as blocks and prose. docs/testing.md has the rules for blocks."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from runner import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(
    r"^(?: *<!-- (?:not run: (?P<reason>.+)|file: (?P<file>\S+)) -->\n)?"
    r"(?P<indent> *)```(?P<language>.*)\n(?P<text>(?s:.*?))^(?P=indent)```$",
    re.M,
)


@dataclass
class Block:
    place: str
    language: str
    text: str
    reason: str | None  # why it is not run
    file: str | None  # the name that it is saved under


def name_of(page: Path):
    return page.name


def blocks_of(page: Path):
    text = page.read_text()
    blocks = []
    for found in FENCED.finditer(text):
        line = text.count("\n", 0, found.start("language")) + 1
        code = textwrap.dedent(found["text"])
        language, reason, file = found.group("language", "reason", "file")
        blocks.append(Block(f"{page.name}:{line}", language, code, reason, file))
    return blocks


def prose_of(page: Path):
    return FENCED.sub("(a block)", page.read_text())


def lines_of(script):
    """A script's commands, with continued lines joined and without comments."""
    lines = (re.sub(r"(^|\s)#.*", "", line) for line in script.replace("\\\n", " ").splitlines())
    return [line.strip() for line in lines if line.strip()]


def c_source(blocks):
    """The last block as a source file. A fragment stands in the scope of the earlier ones."""
    if is_program(blocks[-1]):
        return blocks[-1].text
    fragments = [block.text for block in blocks if not is_program(block)]
    body = "".join(f"{{\n{fragment}" for fragment in fragments) + "}" * len(fragments)
    return f'#include "fragments.h"\nvoid run_fragments(HANDLES) {{{body}}}\n'


def is_program(block):
    return "int main(" in block.text
