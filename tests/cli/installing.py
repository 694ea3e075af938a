"""Running the tools that install, pack and link clnet."""

import os
import subprocess

from runner import PATIENCE, PROGRAM

BUILD = PROGRAM.parent
# With these, a program or Python would find a clnet other than the one that was installed.
HIDDEN = ("LD_LIBRARY_PATH", "CLNET_LIBRARY", "PYTHONPATH")


def output(*words, cwd=None, stderr=False, **variables):
    """What a command that must succeed prints. Keywords in capitals set environment variables."""
    environment = {name: value for name, value in os.environ.items() if name not in HIDDEN}
    done = subprocess.run(
        list(map(str, words)),
        cwd=cwd,
        env=environment | variables,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stderr if stderr else done.stdout
