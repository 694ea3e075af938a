"""A Nengo back end: change `nengo.Simulator` to `clnet.nengo.Simulator`. See docs/nengo.md."""

# Importing these registers their operators.
from . import _basic, _learning, _neurons, _processes, _transforms  # noqa: F401
from ._equation_rule import EquationRule
from ._mpes import MPES
from ._simulator import Simulator

__all__ = ["MPES", "EquationRule", "Simulator"]
