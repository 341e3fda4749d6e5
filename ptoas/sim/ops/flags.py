"""Flags and barriers between the pipes of one core."""

from ptoas.dialects.pto import barriers, flags
from ptoas.sim.core import Core, simulates


@simulates(barriers.BarrierOp, flags.SetFlagOp, flags.WaitFlagOp)
def _in_program_order(core: Core, op: object) -> None:
    pass
