"""One of ONNX's own cases for each operator, on the device. tests/peers runs them all."""

import pytest
from onnx_cases import DEBIAN, OPERATORS, by_opset, cases_in, failures

# Debian has no case of these in the four plain types.
UNSAMPLED = {"Cast", "CastLike", "Gelu", "ReduceLogSumExp"}


@pytest.fixture(scope="module")
def sample():
    opset, cases = max(by_opset(cases_in(DEBIAN)).items())
    single = [case for case in cases if len(case.model.graph.node) == 1]
    # Of each operator's small cases, the one with the most attributes.
    single.sort(
        key=lambda case: (
            sum(array.size for array in case.inputs) < 2000,
            len(case.model.graph.node[0].attribute),
        )
    )
    chosen = {case.model.graph.node[0].op_type: case for case in single}
    assert OPERATORS - set(chosen) <= UNSAMPLED
    return [chosen[name] for name in sorted(chosen)], opset


@pytest.mark.parametrize(("half", "shape"), [(0, "cpu"), (1, "gpu")])
def test_a_case_of_each_operator(sample, half, shape, tmp_path):
    cases, opset = sample
    assert failures(cases[half::2], opset, tmp_path, shape) == []
