"""Runs a lowered module."""

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp

from ptoas.dialects.diagnostics import Diagnostic
from ptoas.sim import ops
from ptoas.sim.arguments import Argument, bind
from ptoas.sim.cores import run_cores
from ptoas.sim.events import Observer
from ptoas.sim.handles import Pointer
from ptoas.sim.instruction_counts import InstructionCounts
from ptoas.sim.launch import Launch, Settings
from ptoas.sim.memory import Buffer
from ptoas.sim.unwritten import unwritten_outputs

__all__ = ["ops", "simulate"]


def simulate(
    entry: FuncOp,
    arguments: Sequence[Argument],
    settings: Settings,
    warnings: list[Diagnostic],
    observers: Sequence[Observer] = (),
) -> InstructionCounts:
    """Changes the arrays in place, and adds to `warnings`. Raises `CompileError` if the kernel goes wrong."""
    values = bind(entry, arguments)
    memories = dict.fromkeys(value.memory for value in values if isinstance(value, Pointer))
    buffers = [memory for memory in memories if isinstance(memory, Buffer)]
    if settings.races:
        from ptoas.sim.races import RaceDetector

        observers = [*observers, RaceDetector(entry)]
    module = entry.parent_op()
    assert isinstance(module, ModuleOp)
    launch = Launch(module, buffers, settings, observers, junk=0)
    try:
        run_cores(launch, entry, values)
    finally:
        warnings += launch.warnings.values()
    if all(argument is not None for argument in arguments):
        warnings += unwritten_outputs(launch, entry, values)
    return launch.state(InstructionCounts)
