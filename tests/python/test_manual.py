"""The examples of docs/python.md run."""

import re
import shutil

from samples import ROOT


def test_the_examples_run_in_order(dense):
    shutil.copy(dense, "model.onnx")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    names = {}
    for example in examples:
        exec(example, names)
    assert names["report"]["epochs"][-1]["accuracy"] > 0.95
    assert list(names["scores"].argmax(axis=1)) == list(names["y"][:3])
