"""A sweep on scikit-learn's digits, whose best network ONNX Runtime then runs."""

import numpy as np
import onnxruntime
import pytest
from runner import report
from sklearn.datasets import load_digits
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import train_test_split

X, Y = load_digits(return_X_y=True)
GRID = ("--depth", "1,2", "--width", "16,64", "--seeds", 2)


def test_the_best_network_scores_over_95_percent(tmp_path):
    table = tmp_path / "digits.csv"
    np.savetxt(table, np.column_stack([X, Y]), fmt="%d", delimiter=",")
    found = report("sweep", "--data", table, *GRID)
    assert found["split"] == pytest.approx(
        {"training": 1258, "validation": 270, "test": 270}, abs=1
    )
    assert found["models"][0]["test_accuracy"] > 0.95


def test_onnx_runtime_finds_the_reported_accuracy(tmp_path):
    x, x_test, y, y_test = train_test_split(X.astype(np.float32), Y, test_size=500, random_state=0)
    data, best = tmp_path / "digits.npz", tmp_path / "best.onnx"
    np.savez(data, x_train=x, y_train=y, x_test=x_test, y_test=y_test)
    found = report("sweep", "--data", data, *GRID, "--out", best)
    predicted = onnxruntime.InferenceSession(best).run(["y"], {"x": x_test})[0].argmax(axis=1)
    assert np.mean(predicted == y_test) == pytest.approx(found["models"][0]["test_accuracy"])
    assert confusion_matrix(y_test, predicted).tolist() == found["confusion"]
