"""Runs kernels for a5's cube core, whose instructions also touch the MX scales and other cores' vec."""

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


def run_on_cube(text, *arguments, expanded=True):
    """Gives the messages of the run's warnings."""
    options = Options(level=None, arch="a5", backend="vpto" if expanded else None)
    module, warnings = Compilation(Source("test.pto", text), options).lower(), []
    simulate(find_entry(module, None), arguments, Settings(backend="vpto"), warnings)
    return [warning.message for warning in warnings]
