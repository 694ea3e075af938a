"""What can be checked of the README and the manual without compiling a kernel."""

import re
import subprocess
from functools import cache

import pytest
from manual import PAGES, blocks_of, c_source, lines_of, name_of, prose_of
from runner import ROOT, run, saved
from runners import HERE, RUNNERS, model_of, shell

OPTION = r"(?<![\w-])--[a-z][a-z-]*"
# Of mpirun, CMake and the test plugin for Nengo.
OTHERS_OPTIONS = {"--bind-to", "--map-by", "--mca", "--prefix", "--slow"}
INSTALLS = re.compile(r"\b(sudo\b|apt\b|install\b|tools/)")
TRACKED = r"(?<![\w/.-])(?:\.ci|cmake|docs|examples|kernels_cl|src|tests|tools|python)/[\w./-]*"


@cache
def text_under(*patterns):
    files = [path for pattern in patterns for path in ROOT.glob(pattern) if path.is_file()]
    return "\n".join(path.read_text(errors="replace") for path in files if path.suffix != ".pyc")


@cache
def options_by_command():
    commands = ["", *re.findall(r"^  clnet-run ([a-z]+)", run("--help").stdout, re.M)]
    return {one: set(re.findall(OPTION, run(*one.split(), "--help").stdout)) for one in commands}


def anchors_of(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links_of(page):
    return re.findall(r"\]\((?!https?:)([^)]+)\)", prose_of(page))


def broken_links(page):
    for link in links_of(page):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            yield f"the link to {link} is broken"


def unrun_blocks(page):
    for stray in re.findall(
        r"```.*|~~~.*|<pre.*|(?<!`)<!--.*|(?<=\n\n)(?: {4}|\t).*", prose_of(page)
    ):
        yield f"not part of a fenced block: {stray}"
    blocks = blocks_of(page)
    for number, block in enumerate(blocks):
        later = [
            one.text for one in blocks[number + 1 :] if one.language == "sh" and not one.reason
        ]
        if block.file:
            users = [block.file, *(["cmake"] if block.file.endswith("CMakeLists.txt") else [])]
            if not any(user in script for user in users for script in later):
                yield f"{block.place}: no later command uses {block.file}"
        elif block.language == "text":
            if re.search(r"^(\$ |\S*clnet-run [a-z-]|tools/)", block.text, re.M):
                yield f"{block.place}: a command in a block of text"
        elif not block.reason:
            if block.language not in RUNNERS:
                yield f'{block.place}: nothing runs "{block.language}", and no reason is given'
            elif block.language == "sh" and any(map(INSTALLS.search, lines_of(block.text))):
                yield f"{block.place}: it may install or build, so it needs a reason"


def unknown_options(line):
    """Those of a call of clnet-run that its command does not take."""
    for call in re.findall(r"clnet-run( [^|;&>]*)", line):
        command = next((word for word in call.split() if word in options_by_command()), "")
        for option in set(re.findall(OPTION, call)) - options_by_command()[command]:
            yield f"clnet-run {command} has no {option}"


def unknown_names(page):
    spans = re.findall(r"`([^`]+)`", prose_of(page))
    scripts = [block.text for block in blocks_of(page) if block.language in ("sh", "yaml")]
    lines = spans + [line for script in scripts for line in lines_of(script)]
    options = OTHERS_OPTIONS | set(re.findall(OPTION, text_under("tools/**/*")))
    options = options.union(*options_by_command().values())
    api = text_under("include/**/*", "python/**/*.py")
    code = api + text_under("src/**/*", "tools/**/*", "tests/**/*", "cmake/*", "CMakeLists.txt")
    for line in lines:
        yield from unknown_options(line)
        if line.startswith(("--", "tools/", *filter(None, options_by_command()))):
            for option in set(re.findall(OPTION, line)) - options:
                yield f"nothing takes {option}"
        for name in re.findall(r"(?:\bclnet|CLNET)_\w*[^\W_]\b", line):
            if not re.search(rf"{name}\b", code if name.isupper() else api):
                yield f"{name} is not in the sources"
        for path in re.findall(TRACKED, line):
            if not (ROOT / path).exists():
                yield f"there is no {path}"


def syntax_errors(page):
    c_blocks = []
    for block in blocks_of(page):
        if block.language == "python":
            compile(block.text, block.place, "exec")
        elif block.language in ("sh", "c"):
            source, check = block.text, ["bash", "-n"]
            if block.language == "c":
                c_blocks.append(block)
                source = c_source(c_blocks)
                check = ["mpicc" if "<mpi.h>" in source else "cc", "-fsyntax-only", "-Werror"]
                check += ["-I", ROOT / "include", "-I", HERE, "-x", "c", "-"]
            done = subprocess.run(check, input=source, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                yield f"{block.place}: {done.stderr}"


def faults_of(page):
    checks = (broken_links, unrun_blocks, unknown_names, syntax_errors)
    return [fault for check in checks for fault in check(page)]


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_a_page_has_no_fault(page):
    faults = faults_of(page)
    assert not faults, "\n".join(faults)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("[a](none.md)", "is broken"),
        ("# A b\n[a](#a-c)", "is broken"),
        ("```\nls\n```", "nothing runs"),
        ("```yaml\na: 1\n```", "nothing runs"),
        ("A\n\n    ls", "not part of"),
        ("<!-- not run: -->\n```sh\nls\n```", "not part of"),
        ("<!-- file: a.py -->\n```python\npass\n```", "no later command"),
        ("```text\nclnet-run devices\n```", "a command in"),
        ("```sh\npip install .\n```", "needs a reason"),
        ("<!-- not run: slow -->\n```sh\nclnet-run devices \\\n --time 1\n```", "has no --time"),
        ("`--epoks 3`", "nothing takes"),
        ("`clnet_session_crate`", "not in the sources"),
        ("`examples/none.json`", "there is no"),
        ("```sh\nif true\n```", "syntax error"),
        ("```c\nclnet_session_destroy(session, 1);\n```", "clnet_session_destroy"),
    ],
)
def test_a_planted_fault_is_found(tmp_path, text, words):
    page = tmp_path / "page.md"
    page.write_text(f"{text}\n")
    (fault,) = faults_of(page)
    assert words in fault


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) - {ROOT / link for link in links_of(PAGES[0])} == set()


def test_the_pages_that_the_sources_name_exist():
    sources = text_under("include/**/*", "src/**/*", "tools/**/*", "python/**/*")
    assert {ROOT / path for path in re.findall(r"docs/[\w-]+\.md", sources)} <= set(PAGES)


def test_the_models_are_planned_and_the_cheap_commands_run(readers_folder):
    for block in (block for page in PAGES for block in blocks_of(page) if not block.reason):
        if block.language in ("json", "equations") and (model := model_of(block)):
            shell(f"clnet-run plan {saved('block.json', model)}", block.place)
        elif block.language == "sh":
            for line in lines_of(block.text):
                # What follows a pipe may need a program that only the whole test installs.
                if re.search(r"clnet-run (devices|plan (examples/|model\.onnx))", line):
                    shell(line.partition("|")[0], block.place)
