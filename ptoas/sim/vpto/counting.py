"""Counts the vector unit's instructions as they run."""

from typing import Any

from ptoas.dialects.vpto.base import RegisterOp
from ptoas.sim.core import HANDLERS, Core, Handler
from ptoas.sim.instruction_counts import InstructionCounts


def count_instructions() -> None:
    """To be called once, when all handlers are registered."""
    HANDLERS.update({kind: _counted(handler) for kind, handler in HANDLERS.items() if issubclass(kind, RegisterOp)})


def _counted(handler: Handler[Any]) -> Handler[Any]:
    def run(core: Core, op: RegisterOp) -> Any:
        core.launch.state(InstructionCounts).add(op, loads=bool(op.LOADS), stores=bool(op.STORES))
        return handler(core, op)

    return run
