"""All of the ONNX project's cases that clnet covers: Debian's, and those of PyPI's onnx."""

import shutil
import subprocess
import warnings
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx.backend.test.case.node import collect_testcases
from onnx_cases import DEBIAN, by_opset, cases_in, failures, write_case
from runner import PROGRAM

CASES_IN_A_MODEL = 150


@pytest.fixture(scope="module")
def newer(tmp_path_factory):
    """PyPI's package makes its cases of single operators when asked. This lays them out."""
    folder = tmp_path_factory.mktemp("cases")
    shutil.copytree(Path(onnx.__file__).parent / "backend/test/data/simple", folder / "simple")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        cases = collect_testcases()
    for case in cases:
        inputs, outputs = case.data_sets[0]
        if all(
            isinstance(x, np.ndarray | np.generic | onnx.TensorProto) for x in [*inputs, *outputs]
        ):
            write_case(folder / "node" / case.name, case.model, inputs, outputs)
    return folder


def test_the_newer_cases_of_every_type_in_the_interpreter(newer):
    subprocess.run([PROGRAM.parent / "tests/test_onnx_cases", newer], check=True)


# Most of Debian's cases are among the newer ones too, and so run in both kernel shapes.
@pytest.mark.parametrize(("source", "shape"), [("debian", "gpu"), ("pypi", "cpu")])
def test_every_case_on_the_device(source, shape, request, tmp_path):
    cases = cases_in(DEBIAN if source == "debian" else request.getfixturevalue("newer"))
    print(len(cases), "cases")
    assert len(cases) >= 580
    found = []
    for opset, group in by_opset(cases).items():
        for first in range(0, len(group), CASES_IN_A_MODEL):
            found += failures(group[first : first + CASES_IN_A_MODEL], opset, tmp_path, shape)
    assert found == []
