"""clnet-run sweep: its options, its table and matrix, its files and its plot."""

import csv
import json
import re
import signal
from pathlib import Path

import numpy as np
import pytest
from runner import refusal, report, run
from sweep_samples import GRID, NAMES, ROWS, SPLIT, examples, flags, heights, save_table
from test_interrupts import interrupt_at
from test_plots import texts_in

X, Y = examples()
UNLEARNABLE = np.array(NAMES)[np.sort(Y)]


def sweep_of(targets, **changes):
    table = save_table("trees.csv", X, targets)
    return ["sweep", "--data", table, "--target", "kind", *flags(GRID | changes)]


def classifying(names=NAMES, **changes):
    return sweep_of([names[number] for number in Y], **changes)


def table_in(text):
    return [re.split(r"(?<!x) +(?!x)", line.strip()) for line in text.split("\n\n")[0].splitlines()]


def test_the_report_ranks_the_whole_grid_by_validation():
    found = report(*classifying(lr=[0.02, 1e6], seed=7))
    models = found["models"]
    assert sorted((one["hidden"], one["learning_rate"], one["seed"]) for one in models) == [
        (hidden, rate, seed) for hidden in ([], [8, 8]) for rate in (0.02, 1e6) for seed in (7, 8)
    ]
    scored = [one for one in models if not one["diverged"]]
    assert models[: len(scored)] == scored
    order = [(-one["validation_accuracy"], one["validation_loss"]) for one in scored]
    assert order == sorted(order)
    assert {one["parameters"] for one in models} == {5 * 3, 5 * 8 + 9 * 8 + 9 * 3}
    assert all(one["epochs"] == min(1000, one["best_epoch"] + 6) for one in scored)
    last = models[-1]
    assert (last["diverged"], last["learning_rate"]) == (True, 1e6)
    assert (last["validation_accuracy"], last["test_loss"], last["best_epoch"]) == (None,) * 3
    assert (found["classes"], found["split"]) == (NAMES, SPLIT)
    assert np.sum(found["confusion"], axis=1).tolist() == [6, 6, 6]
    assert np.trace(found["confusion"]) / 18 == pytest.approx(models[0]["test_accuracy"])
    assert models[0]["test_accuracy"] > 0.9
    assert found["steps"] == 3 * sum(one["epochs"] for one in models)


def test_the_text_says_what_the_json_says():
    words = sweep_of(UNLEARNABLE, lr=[0.001, 1e6], epochs=2)
    found, text = report(*words), run(*words).stdout
    for row, one in zip(table_in(text)[1:], found["models"], strict=True):
        shape = "2 x 8" if one["hidden"] else "none"
        assert (row[1], int(row[3]), int(row[5])) == (shape, one["seed"], one["epochs"])
        scores = [one[f"{part}_accuracy"] for part in ("validation", "test")]
        if one["diverged"]:
            assert row[6:] == ["diverged"]
        else:
            assert row[7::2] == [f"{score:.2%}" for score in scores]
    assert np.trace(found["confusion"]) < 18
    for name, counts in zip(NAMES, found["confusion"], strict=True):
        assert re.search(rf"^ *{name} +" + " +".join(str(n or r"\.") for n in counts), text, re.M)
    assert "84 for training, 18 for validation, 18 for the test" in text


def test_a_long_table_is_cut_and_says_so():
    lines = table_in(run(*classifying(seeds=26, epochs=1)).stdout)
    assert (len(lines), " ".join(lines[-1])) == (32, "and 22 more, which --json lists")


def test_each_option_is_heard():
    def loss(**changes):
        return report(*classifying(epochs=3, **changes))["models"][0]["validation_loss"]

    losses = [loss(), loss(), loss(seed=2), loss(split_seed=1), loss(lr=0.03)]
    assert losses[0] == losses[1]
    assert len(set(losses)) == 4
    impatient = report(*classifying(lr=1, patience=1))["models"][0]
    assert impatient["epochs"] == impatient["best_epoch"] + 1


def test_options_before_the_command_and_ranges():
    table = save_table("trees.csv", X, Y)
    words = ("--lr", "0.01, 0.02", "--width", "8-8", "--depth", "0,2-2", "--epochs", 1, "sweep")
    found = report(*words, "--data", table, "--target", 1)
    assert sorted(len(one["hidden"]) for one in found["models"]) == [0, 0, 2, 2]


def test_the_saved_network_predicts_a_new_table():
    run(*classifying(), "--out", "best.onnx")
    x, y = examples(seed=1)
    run("infer", "best.onnx", "--data", save_table("new.csv", x), "--out", "predicted.csv")
    with Path("predicted.csv").open(encoding="utf-8-sig") as file:
        predicted = [row[0] for row in csv.reader(file)][1:]
    assert np.mean(np.array(NAMES)[y] == predicted) > 0.95


def test_fitting_numbers_with_no_early_stop():
    words = sweep_of(heights(X), depth=0, lr=[0.1, 1e-6], patience=0, epochs=150)
    found = report(*words, "--profile", "--trace", "trace.json")
    best, *_, worst = found["models"]
    assert [one["epochs"] for one in found["models"]] == [150] * 4
    assert best["test_loss"] < 1 < 100 < worst["test_loss"]
    assert (best["validation_accuracy"], found["classes"], found["confusion"]) == (None,) * 3
    assert found["profile"]["launches"]
    assert json.loads(Path("trace.json").read_text())["traceEvents"]
    text = run(*words, "--plot", "plot.svg").stdout
    assert table_in(text)[1][-1] == f"{best['test_loss']:.5g}"
    assert "accuracy" not in text
    assert sum("validation MSE" in one for one in texts_in("plot.svg")) == 2


def test_the_plot_has_the_mean_of_each_cell():
    words = classifying(lr=[0.001, 1e7], epochs=20)
    models = report(*words, "--plot", "plot.svg")["models"]
    texts = texts_in("plot.svg")
    for hidden in ([], [8, 8]):
        scores = [
            100 * one["validation_accuracy"]
            for one in models
            if (one["hidden"], one["learning_rate"]) == (hidden, 0.001)
        ]
        at = texts.index(f"{np.mean(scores):.1f}")
        assert texts[at + 1] == f"± {np.std(scores, ddof=1):.1f}"
    assert {"diverged", "predicted", *NAMES} <= set(texts)
    run(*words, "--plot", "plot.png")
    assert Path("plot.png").read_bytes().startswith(b"\x89PNG")


def test_labels_are_only_text():
    names = ["`touch x` \"'%s @m", "a_b^2 {/=40 c} <é>\\n", "\033[2J\x9b\a" + "日本語" * 30]
    words = classifying(names, epochs=2)
    done = run(*words, "--plot", "plot.svg")
    assert not re.search("[\033\x9b\a\ufffd]", done.stdout + done.stderr)
    assert all(f"%  {name}\n" in done.stdout for name in names[:2])
    assert re.search(r"%  \?\[2J\?+(日本語)+.{0,2}\.\.\.\n", done.stdout)
    assert set(names[:2]) <= set(texts_in("plot.svg"))
    assert not Path("x").exists()
    assert report(*words)["classes"] == sorted(names)


def test_many_classes_give_the_commonest_mistakes():
    words = sweep_of([f"kind {row % 30}" for row in range(ROWS)], depth=0, seeds=1, epochs=2)
    found, text = report(*words), run(*words, "--plot", "plot.svg").stdout
    listed = re.findall(r'(\d+) of "(.*)" taken for "(.*)"', text)
    wrong = np.array(found["confusion"]) * (1 - np.eye(30, dtype=int))
    place = found["classes"].index
    assert [int(count) for count, *_ in listed] == sorted(wrong[wrong > 0], reverse=True)[:15] != []
    assert all(wrong[place(actual), place(taken)] == int(n) for n, actual, taken in listed)
    assert set(found["classes"]) <= set(texts_in("plot.svg"))


def test_an_interrupt_gives_the_table_so_far():
    words = (*classifying(epochs=10**9, patience=10**9), "--out", "best.onnx", "--plot", "plot.svg")
    found = json.loads(interrupt_at("networks/s", signal.SIGINT, *words).stdout)
    assert found["interrupted"]
    assert len(found["models"]) == 4
    assert 0 < found["models"][0]["epochs"] < 10**9
    assert Path("best.onnx").exists()
    assert "predicted" in texts_in("plot.svg")


def test_if_all_diverge_the_earlier_file_stays():
    Path("best.onnx").write_text("earlier")
    assert "diverged" in refusal(*sweep_of(UNLEARNABLE, lr=1e9), "--out", "best.onnx", status=1)
    assert Path("best.onnx").read_text() == "earlier"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        *[(f"--width {bad}", "whole numbers from 1") for bad in ("0", "8,", ",8", "1.5", "0-3")],
        *[(f"--depth {bad}", "whole numbers from 0") for bad in ("-1", "3-1", "1-", "1:3", 2**63)],
        *[(f"--lr {bad}", "numbers above 0") for bad in ("0,001", "0.1,,1", "nan")],
        ("--width 1-257", "at most 256 numbers"),
        ("--width 4-8,8", "8 is listed twice"),
        ("--seeds 0", "a whole number from 1"),
        ("--patience -1", "a whole number from 0"),
        ("--hidden 8", 'did you mean "--width"'),
        ("--optimizer sgd", "not of sweep"),
        ("model.json", "does not expect"),
        ("--out trees.csv", "own input"),
        ("--out absent/best.onnx", "absent"),
        ("--out results.csv", "a model, not a table"),
        ("--plot plot.pdf", ".png or .svg"),
        ("--target knid", '"Kind"'),
    ],
)
def test_bad_usage(line, words):
    assert words in refusal(*classifying(), *line.split())


def test_train_still_takes_one_rate_and_some_patience():
    assert "a number above 0" in refusal("--lr", "0.1,0.2", "train", "a", "--data", "b")
    assert "from 1" in refusal("--patience", 0, "train", "a", "--data", "b")
    assert "needs --data" in refusal("sweep")
