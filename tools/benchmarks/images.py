"""Cuts a small data set from Fashion-MNIST: images.py FOLDER OUT.npz EXAMPLES CHANNELS SIDE"""

import gzip
import json
import sys
from pathlib import Path
from typing import Any

import numpy as np

SIDE = 28
TEST_EXAMPLES = 512


def read(path: Path) -> dict[str, Any]:
    """The arrays x_train, y_train, x_test and y_test, from IDX files or an .npz."""
    if not path.is_dir():
        return dict(np.load(path))

    def values(name: str, header: int) -> Any:
        return np.frombuffer(gzip.decompress((path / name).read_bytes()), np.uint8, offset=header)

    arrays = {}
    for part, prefix in (("train", "train"), ("test", "t10k")):
        arrays[f"x_{part}"] = values(f"{prefix}-images-idx3-ubyte.gz", 16).reshape(-1, SIDE * SIDE)
        arrays[f"y_{part}"] = values(f"{prefix}-labels-idx1-ubyte.gz", 8)
    return arrays


def main() -> None:
    arrays = read(Path(sys.argv[1]))
    examples, channels, side = map(int, sys.argv[3:])
    centre = slice((SIDE - side) // 2, (SIDE + side) // 2)
    for part, count in (("train", examples), ("test", TEST_EXAMPLES)):
        images = arrays[f"x_{part}"][:count].reshape(-1, 1, SIDE, SIDE)
        arrays[f"x_{part}"] = images[..., centre, centre].repeat(channels, axis=1)
        arrays[f"y_{part}"] = arrays[f"y_{part}"][:count]
    np.savez(sys.argv[2], **arrays)
    print(json.dumps({"examples": len(arrays["y_train"])}))


if __name__ == "__main__":
    main()
