"""Operands for kernels of the cube core, and their runs as VPTO."""

import numpy as np

from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source


def small(*shape, dtype=np.float16, seed=0):
    """Whole numbers, whose products are exact."""
    return np.random.default_rng([seed, *shape]).integers(-4, 5, shape).astype(dtype)


def word(factor, offset=0):
    return int(np.float32(factor).view(np.uint32)) | (offset % 512) << 37


def holding(kernel, matrix):
    """An accumulator with these values."""
    return kernel.product(np.eye(len(matrix), dtype=matrix.dtype), matrix)


def run_on_cube(text, *arguments, expanded=True):
    """Gives the run's warnings. Touches go unchecked: these also reach the MX scales and other cores' vec."""
    options = Options(level=None, arch="a5", backend="vpto" if expanded else None)
    module, warnings = Compilation(Source("test.pto", text), options).lower(), []
    simulate(find_entry(module, None), arguments, Settings(backend="vpto"), warnings)
    return [warning.message for warning in warnings]
