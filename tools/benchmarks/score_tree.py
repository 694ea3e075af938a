"""The error of the tree's outputs, from either side: score_tree.py FOLDER OUT.npz"""

import json
import sys
from pathlib import Path

import numpy as np
import onnxruntime


def main() -> None:
    folder = Path(sys.argv[1])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(folder / "tree.onnx", options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    wanted = np.concatenate(session.run(names, dict(np.load(folder / "inputs.npz"))))
    with np.load(sys.argv[2]) as outputs:
        found = np.concatenate([outputs[name] for name in names])
    print(json.dumps({"error": float(np.abs(found - wanted).max() / np.abs(wanted).max())}))


if __name__ == "__main__":
    main()
