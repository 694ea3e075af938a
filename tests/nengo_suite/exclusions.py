"""The cases of Nengo's suite that are expected to fail, each with its reason.

A name is a case's id within the `nengo` package. One that passes after all fails the run,
unless its reason is ROUNDING, which differs between devices.
"""

ROUNDING = "wants small sums of terms near 1 to five digits, and float32 gives those terms seven"

IN_BOTH: dict[str, str] = {
    "tests/test_synapses.py::test_triangle": "Nengo's own Triangle.filt fails under NumPy 2.4",
}

IN_FLOAT32: dict[str, str] = {
    "tests/test_node.py::test_args": "wants t to come back from the device with all 53 bits",
    "tests/test_synapses.py::test_linearfilter": ROUNDING,
    "tests/test_transforms_conv.py::test_convolution[True-True-True-same-1]": ROUNDING,
    "tests/test_transforms_conv.py::test_convolution[True-True-True-same-2]": ROUNDING,
    "tests/test_transforms_conv.py::test_convolution[True-True-False-same-2]": ROUNDING,
    "tests/test_transforms_conv.py::test_convolution[True-True-False-valid-2]": ROUNDING,
    "tests/test_transforms_conv.py::test_convolution[False-True-True-valid-2]": ROUNDING,
    "tests/test_transforms_conv.py::test_convolution_groups[4-1-True-False-2]": ROUNDING,
}
