"""Scores the probes of a learning network, from either side: score.py PROBES.npz"""

import json
import sys

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]


def ranks(values: Array) -> NDArray[np.intp]:
    return np.argsort(np.argsort(values))


def score(wanted: Array, got: Array) -> tuple[float, float]:
    """Mean Spearman correlation and mean squared error over the last quarter of a run."""
    wanted, got = (probe[-len(probe) // 4 :] for probe in (wanted, got))
    pairs = zip(wanted.T, got.T, strict=True)
    # The ranks of a constant would follow time, and could correlate by chance.
    rho = np.mean([np.corrcoef(ranks(a), ranks(b))[0, 1] if np.ptp(b) else 0 for a, b in pairs])
    return float(rho), float(np.mean((wanted - got) ** 2))


def main() -> None:
    with np.load(sys.argv[1]) as probes:
        report = {"weights_norm": float(np.linalg.norm(probes["weights"][-1]))}
        if "pre" in probes:
            rho, mse = score(probes["pre"], probes["post"])
            report |= {"rho": rho, "mse": mse, "samples": len(probes["post"])}
    print(json.dumps(report))


if __name__ == "__main__":
    main()
