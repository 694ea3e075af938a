"""The cases of Nengo's suite that are expected to fail, each with its reason.

A name is a case's id within the `nengo` package. One that passes after all fails the run.
"""

IN_BOTH: dict[str, str] = {}

IN_FLOAT32: dict[str, str] = {
    "tests/test_node.py::test_args": "wants t to come back from the device with all 53 bits",
}
