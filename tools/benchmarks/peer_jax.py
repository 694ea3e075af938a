"""A sweep in JAX: each shape's whole training is one compiled call, with the seeds vmapped.

peer_jax.py DIGITS.npz DEPTHS WIDTHS SEEDS EPOCHS BATCH THREADS

THREADS shapes train at a time.
"""

import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, pairwise, product
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.serving import serve

RATE = 1e-3
TRAIN_SHARE, TEST_SHARE = 0.7, 0.15


def forward(layers: Any, x: Any) -> Any:
    for weights, bias in layers[:-1]:
        x = jnp.tanh(x @ weights + bias)
    return x @ layers[-1][0] + layers[-1][1]


def loss(layers: Any, x: Any, y: Any) -> Any:
    return -jnp.take_along_axis(jax.nn.log_softmax(forward(layers, x)), y[:, None], 1).mean()


def trainer(sizes: list[int], x: Any, y: Any, epochs: int, batch: int) -> Callable[[Any], Any]:
    """A function from a random key to the test accuracy of a network trained with Adam."""
    train_rows, test_rows = int(TRAIN_SHARE * len(y)) // batch * batch, round(TEST_SHARE * len(y))

    def step(state: Any, rows: Any) -> Any:
        layers, mean, square, t = state
        gradient = jax.grad(loss)(layers, x[rows], y[rows])
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda s, g: 0.999 * s + 0.001 * g * g, square, gradient)
        layers = jax.tree.map(
            lambda p, m, s: p - RATE * m / (1 - 0.9**t) / (jnp.sqrt(s / (1 - 0.999**t)) + 1e-8),
            layers, mean, square,
        )  # fmt: skip
        return (layers, mean, square, t + 1), None

    def epoch(state: Any, key: Any) -> Any:
        return jax.lax.scan(step, state, jax.random.permutation(key, train_rows).reshape(-1, batch))

    def train(key: Any) -> Any:
        keys = jax.random.split(key, len(sizes))
        layers = [
            (jax.random.normal(k, (m, n)) / m**0.5, jnp.zeros(n))
            for k, (m, n) in zip(keys[:-1], pairwise(sizes), strict=True)
        ]
        zeros = jax.tree.map(jnp.zeros_like, layers)
        first = (layers, zeros, zeros, 1.0)
        state, _ = jax.lax.scan(epoch, first, jax.random.split(keys[-1], epochs))
        return (forward(state[0], x[-test_rows:]).argmax(1) == y[-test_rows:]).mean()

    return train


def main() -> None:
    depths, widths = ([int(one) for one in word.split(",")] for word in sys.argv[2:4])
    seeds, epochs, batch, threads = map(int, sys.argv[4:8])
    # Otherwise the calls of all threads would wait in one queue.
    jax.config.update("jax_cpu_enable_async_dispatch", threads == 1)
    with np.load(sys.argv[1]) as arrays:
        x, y = arrays["x_train"], arrays["y_train"]
    order = np.random.default_rng(0).permutation(len(x))
    x, y = jnp.array(((x - x.mean(0)) / (x.std(0) + 1e-8))[order]), jnp.array(y[order])
    keys = jax.random.split(jax.random.key(0), seeds)
    shapes = [[x.shape[1], *[width] * depth, 10] for depth, width in product(depths, widths)]
    trainers = [
        jax.jit(jax.vmap(trainer(sizes, x, y, epochs, batch))).lower(keys).compile()
        for sizes in shapes
    ]

    def run(_: int) -> dict[str, Any]:
        start = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:  # the largest first, so that they end together
            by_shape = list(pool.map(lambda train: train(keys).tolist(), trainers[::-1]))
        elapsed = time.perf_counter() - start
        # With no validation part to rank by, the test ranks.
        accuracies = sorted(chain(*by_shape), reverse=True)
        models = [{"epochs": epochs, "test_accuracy": one} for one in accuracies]
        return {"run_seconds": elapsed, "models": models}

    serve(run, epochs)


if __name__ == "__main__":
    main()
