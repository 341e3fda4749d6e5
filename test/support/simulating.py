"""Runs kernels in the simulator, in this process."""

import pytest

from ptoas.dialects.diagnostics import CompileError
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.sim.arguments import find_entry
from ptoas.sim.launch import Settings
from ptoas.sim.run import simulate
from ptoas.text.source import Source
from support.declared_touches import DeclaredTouches


def run_text(text, *arguments, entry=None, observers=(), settings=Settings(), **options):  # noqa: B008
    """Changes the arrays in place, and gives the messages of the run's warnings. The options are the compile's."""
    module = Compilation(Source("test.pto", text), Options(**{"level": None, **options})).lower()
    warnings = []
    simulate(find_entry(module, entry), arguments, settings, warnings, [*observers, DeclaredTouches()])
    return [warning.message for warning in warnings]


def run_error(text, *arguments, **keywords):
    """The diagnostic with which the run stops."""
    with pytest.raises(CompileError) as raised:
        run_text(text, *arguments, **keywords)
    return raised.value.diagnostic
