"""Checks that each folder includes only itself and the folders before it.

folder_order.py [ROOT]
"""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/clnet"
RUNTIME = "src/runtime"
ORDER = [
    PUBLIC,
    "src/base",
    "src/graph",
    "src/transform",
    "src/front",
    "src/io",
    "src/plan",
    "src/emit",
    RUNTIME,
    "src/jobs",
]
CLIENTS = ["tools", "examples"]  # these see only the public API
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
OPENCL = re.compile(r"CL/|OpenCL/|clblast")


def folder_of(path: Path, root: Path) -> str | None:
    return next((name for name in ORDER + CLIENTS if path.is_relative_to(root / name)), None)


def includes_of(path: Path) -> Iterator[tuple[int, str]]:
    for number, line in enumerate(path.read_text(encoding="utf-8").splitlines(), 1):
        if found := INCLUDE.match(line):
            yield number, found[1]


def resolve(name: str, includer: Path, root: Path) -> Path | None:
    places = (includer.parent, root / "src", root / "include")
    paths = (Path(os.path.normpath(place / name)) for place in places)
    return next((path for path in paths if path.is_file()), None)


def reaches_opencl(name: str, includer: Path, root: Path) -> bool:
    """Whether the header is OpenCL's, or brings one of OpenCL's in."""
    pending, seen = [(name, includer)], set()
    while pending:
        name, includer = pending.pop()
        header = resolve(name, includer, root)
        if header is None and OPENCL.match(name):
            return True
        if header is not None and header not in seen:
            seen.add(header)
            pending += [(inner, header) for _, inner in includes_of(header)]
    return False


def allowed_for(folder: str) -> list[str]:
    return [PUBLIC, folder] if folder in CLIENTS else ORDER[: ORDER.index(folder) + 1]


def faults_in(path: Path, root: Path) -> Iterator[str]:
    place = path.relative_to(root)
    folder = folder_of(path, root)
    if folder is None:
        yield f"{place}: its folder has no place in the order; add it to {Path(__file__).name}"
        return
    for number, name in includes_of(path):
        header = resolve(name, path, root)
        if header is not None and folder_of(header, root) not in allowed_for(folder):
            yield f"{place}:{number}: {folder} may not include {name}"
        elif folder != RUNTIME and reaches_opencl(name, path, root):
            yield f"{place}:{number}: only {RUNTIME} may include OpenCL, and {name} does"


def main() -> int:
    root = Path(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).parents[1]).resolve()
    tops = ["include", "src", *CLIENTS]
    sources = sorted(path for top in tops for path in (root / top).rglob("*.[ch]"))
    faults = [fault for path in sources for fault in faults_in(path, root)]
    print("\n".join(faults) or f"the folder order holds in {len(sources)} files")
    return 1 if faults or not sources else 0


if __name__ == "__main__":
    sys.exit(main())
