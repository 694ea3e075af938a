"""Saves the 1,797 UCI digits that scikit-learn ships: digits.py OUT.npz"""

import json
import sys

import numpy as np
from sklearn.datasets import load_digits

if __name__ == "__main__":
    x, y = load_digits(return_X_y=True)
    np.savez(sys.argv[1], x_train=x.astype(np.float32), y_train=y)
    print(json.dumps({"examples": len(y)}))
