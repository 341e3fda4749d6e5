"""Counts the vector loads and stores that three samples execute in the simulator, fused and not.

Usage: python benchmarks/fusion.py

Each run is checked for races and against NumPy. It fails if fusion removes less than the target from any sample.
"""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.arguments import find_entry
from ptoas.sim.elements import Array
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source

SAMPLES = Path(__file__).parents[1] / "samples"
TARGET = 0.3


class Sample(NamedTuple):
    path: str
    shape: tuple[int, int]
    inputs: int
    expected: Callable[..., Array]


def softmax(x: Array) -> Array:
    weights: Array = np.exp(x - x.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


CASES = {
    "softmax": Sample("softmax.pto", (64, 128), 1, softmax),
    "RMSNorm": Sample("planned/rms_norm.pto", (96, 256), 1, lambda x: x / np.sqrt((x * x).mean(1)[:, None] + 1e-6)),
    "SwiGLU": Sample("planned/swiglu.pto", (64, 256), 2, lambda gate, up: gate / (1 + np.exp(-gate)) * up),
}


def transfers(sample: Sample, *, fused: bool) -> tuple[int, int]:
    """The loads and the stores."""
    options = Options(arch="a5", level=None, backend="vpto", insert_sync=True, op_fusion=fused)
    module = Compilation(Source(sample.path, (SAMPLES / sample.path).read_text()), options).lower()
    inputs = np.random.default_rng(0).normal(size=(sample.inputs, *sample.shape)).astype(np.float32)
    output = np.zeros(sample.shape, np.float32)
    counts = simulate(find_entry(module, None), [*inputs, output], Settings(backend="vpto", races=True), [])
    np.testing.assert_allclose(output, sample.expected(*inputs.astype(np.float64)), rtol=1e-5, atol=1e-7)
    return counts.loads, counts.stores


def main() -> int:
    print(f"{'sample':8} {'loads + stores':>16} {'fused':>16} {'removed':>8}")
    savings = []
    for name, sample in CASES.items():
        before, after = (transfers(sample, fused=fused) for fused in (False, True))
        savings.append(1 - sum(after) / sum(before))
        columns = (f"{f'{loads} + {stores}':>16}" for loads, stores in (before, after))
        print(f"{name:8}", *columns, f"{savings[-1]:8.0%}")
    print(f"target: {TARGET:.0%} of each")
    return int(min(savings) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
