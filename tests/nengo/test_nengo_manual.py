"""The examples of docs/nengo.md run, and do what it says."""

import re
import textwrap
from pathlib import Path

import numpy as np
import pytest

import clnet.nengo

PAGE = (Path(__file__).parents[2] / "docs/nengo.md").read_text()


@pytest.mark.filterwarnings("error::clnet.ClnetWarning")
def test_the_examples_run_in_order():
    names = {"__name__": "manual"}
    for example in re.findall(r"```python\n(.*?)```", PAGE, re.S):
        exec(example, names)
    late = np.arange(1, 1001)[:, None] / 1000 - 0.02  # three synapses
    assert np.std(names["squares"] - np.sin(2 * np.pi * late) ** 2) < 0.05
    wanted = np.sin(2 * np.pi * names["frequencies"][:, None] * late) ** 2
    assert np.std(names["sweep"] - wanted) < 0.1
    # Without learning, the error is the wave itself, whose deviation is 0.7.
    assert max(names["last_errors"]) < 0.2
    assert names["sim"].report["lockstep"] == names["sim"].report["fallback"] == []


def test_the_page_shows_the_equations_of_mpes():
    assert f"```text{textwrap.dedent(clnet.nengo.MPES.clnet_equations)}```" in PAGE
