"""Writes data for recurrent.json: python3 recurrent_data.py cues.npz

An example is 70 steps of random spikes on 16 channels. For 10 steps one half of the channels
fires faster, and the label names that half. The answer is read in the last 10 steps. In training
the cue ends 0 to 50 steps before those, and in the test always 50.
"""

import sys

import numpy as np

STEPS, CUE_STEPS, LONGEST_DELAY = 70, 10, 50
CUES, GROUP = 2, 8
NOISE, CUE = 0.05, 0.6  # the chance of a spike in a step
EXAMPLES = {"train": 4000, "test": 1000}


def write(path: str) -> None:
    random = np.random.default_rng(0)
    arrays = {}
    for part, count in EXAMPLES.items():
        labels = random.integers(CUES, size=count)
        cued = np.arange(CUES * GROUP) // GROUP == labels[:, None]
        starts = random.integers(LONGEST_DELAY + 1 if part == "train" else 1, size=(count, 1))
        during = (np.arange(STEPS) >= starts) & (np.arange(STEPS) < starts + CUE_STEPS)
        chance = np.where(during[:, :, None] & cued[:, None, :], CUE, NOISE)
        arrays[f"x_{part}"] = (random.random(chance.shape) < chance).astype(np.float32)
        arrays[f"y_{part}"] = labels
    np.savez_compressed(path, **arrays)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    write(sys.argv[1])
