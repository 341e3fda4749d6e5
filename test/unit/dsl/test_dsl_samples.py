"""Each DSL sample computes what NumPy does, with no race."""

import runpy
from pathlib import Path

import numpy as np
import pytest

SAMPLES = Path(__file__).parents[3] / "samples" / "dsl"


def sample(name):
    return runpy.run_path(str(SAMPLES / f"{name}.py"))[name]


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype(np.float32)


def softmax(x):
    weights = np.exp(x - x.max(1, keepdims=True))
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("rows", [8, 21])
def test_softmax(rows):
    x, y = 50 * normal(rows, 64), np.zeros((rows, 64), np.float32)
    sample("softmax")(x, y, rows, COLS=64, races=True)
    np.testing.assert_allclose(y, softmax(x), atol=1e-6)


def test_rms_norm():
    x, weight, y = normal(43, 256), normal(256), np.zeros((43, 256), np.float32)
    sample("rms_norm")[3, None](x, weight, y, 43, 0.25, races=True)
    np.testing.assert_allclose(y, x / np.sqrt((x * x).mean(1, keepdims=True) + 0.25) * weight, rtol=1e-5)


def test_quantised_matmul():
    a, b = (20 * normal(32, 256)).astype(np.int8), (20 * normal(256, 64)).astype(np.int8)
    factors, c = np.arange(1, 65, dtype=np.float32) / 1024, np.zeros((32, 64), np.float16)
    sample("quantised_matmul")(a, b, factors.view(np.uint32).astype(np.uint64), c, races=True)
    np.testing.assert_array_equal(c, ((a.astype(np.int32) @ b) * factors).astype(np.float16))


@pytest.mark.parametrize("length", [1, 64, 75])
def test_flash_attention(length):
    q, k, v, out = normal(8, 64), normal(64, length), normal(length, 64) + 1, np.zeros((8, 64), np.float32)
    sample("flash_attention")(q, k, v, out, length, races=True)
    np.testing.assert_allclose(out, softmax(q @ k / 8) @ v, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("softmax", "TROWMAX"),
        ("rms_norm", "TSQRT"),
        ("quantised_matmul", "TSTORE_FP"),
        ("flash_attention", "TFILLPAD"),
    ],
)
def test_a_sample_is_proved_and_compiles(name, call):
    kernel = sample(name)
    kernel.check()
    assert call in kernel.output()
