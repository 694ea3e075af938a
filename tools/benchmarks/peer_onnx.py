"""The tree in ONNX Runtime: peer_onnx.py FOLDER OUT.npz CALLS THREADS bound|plain"""

import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime

from benchmarks.serving import serve

WARM_UP_CALLS = 50


def main() -> None:
    folder, out, calls = Path(sys.argv[1]), sys.argv[2], int(sys.argv[3])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(sys.argv[4])
    session = onnxruntime.InferenceSession(folder / "tree.onnx", options, ["CPUExecutionProvider"])
    feeds = dict(np.load(folder / "inputs.npz"))
    outputs = {one.name: np.zeros(one.shape, np.float32) for one in session.get_outputs()}
    if sys.argv[5] == "bound":
        # With the arrays bound beforehand, a call spends next to nothing in Python.
        binding = session.io_binding()
        for name, array in feeds.items():
            binding.bind_cpu_input(name, array)
        for name, array in outputs.items():
            binding.bind_output(name, "cpu", 0, array.dtype, array.shape, array.ctypes.data)
        call = partial(session.run_with_iobinding, binding)
    else:
        call = partial(session.run, list(outputs), feeds)

    def run(count: int) -> dict[str, float]:
        for _ in range(WARM_UP_CALLS):
            results = call()
        start = time.perf_counter()
        for _ in range(count):
            results = call()
        elapsed = time.perf_counter() - start
        np.savez(out, **dict(zip(outputs, results or outputs.values(), strict=True)))
        return {"run_seconds": elapsed, "steps": count}

    serve(run, calls)


if __name__ == "__main__":
    main()
