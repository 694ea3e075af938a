"""The mlp workload in PyTorch: peer_torch.py DATA BATCH EPOCHS fused|foreach"""

import gzip
import json
import sys
import time
from pathlib import Path

import numpy as np
import torch
from torch import nn

WARM_UP_STEPS = 20


def load(folder: Path, part: str) -> tuple[torch.Tensor, torch.Tensor]:
    images, labels = (
        np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8, offset=header)
        for name, header in (
            (f"{part}-images-idx3-ubyte.gz", 16),
            (f"{part}-labels-idx1-ubyte.gz", 8),
        )
    )
    return torch.tensor(images.reshape(-1, 784)) / 255, torch.tensor(labels, dtype=torch.int64)


def train(x: torch.Tensor, y: torch.Tensor, batch: int, epochs: int, adam: str) -> nn.Module:
    model = nn.Sequential(nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = torch.optim.Adam(model.parameters(), lr=0.001, **{adam: True})
    for _ in range(epochs):
        for rows in torch.randperm(len(x)).split(batch):
            optimizer.zero_grad()
            outputs = model(x.index_select(0, rows))
            nn.functional.cross_entropy(outputs, y.index_select(0, rows)).backward()
            optimizer.step()
    return model


def main() -> None:
    folder, batch, epochs, adam = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]), sys.argv[4]
    torch.manual_seed(0)
    torch.set_flush_denormal(True)  # Adam's moments decay into subnormals, which are slow
    (x, y), (x_test, y_test) = load(folder, "train"), load(folder, "t10k")
    train(x[: WARM_UP_STEPS * batch], y, batch, 1, adam)
    start = time.perf_counter()
    model = train(x, y, batch, epochs, adam)
    elapsed = time.perf_counter() - start
    with torch.no_grad():
        accuracy = float((model(x_test).argmax(1) == y_test).double().mean())
    steps = epochs * -(-len(x) // batch)
    print(json.dumps({"run_seconds": elapsed, "steps": steps, "test_accuracy": accuracy}))


if __name__ == "__main__":
    main()
