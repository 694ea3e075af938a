"""The cases of Nengo's suite that every check runs. Each costs a compilation."""

SAMPLE = [
    "builder/tests/test_node.py::test_build_node_error",
    "networks/tests/test_circularconv.py::test_neural_accuracy[16]",
    "tests/test_connection.py::test_ensemble_to_neurons[LIF]",
    "tests/test_copy.py::test_pickle_model",
    "tests/test_node.py::test_circular",
    "tests/test_node.py::test_time",
    "tests/test_simulator.py::test_close_steps",
    "tests/test_simulator.py::test_probe_cache",
    "tests/test_simulator.py::test_sample_every_trange[0.0015]",
    "tests/test_simulator.py::test_signal_init_values",
    "tests/test_simulator.py::test_simulator_progress_bars",
    "tests/test_simulator.py::test_steps",
]
