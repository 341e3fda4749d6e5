"""Gives each scalar a general register, or a word on the stack."""

from itertools import count

from ptoas.dialects.linx.operations import ARGUMENT_REGISTERS
from ptoas.lowering.linx.liveness import scalar_liveness, scan
from ptoas.lowering.linx.program import Program, Register

CALLEE_SAVED = tuple(f"s{number}" for number in range(9))
SCRATCH = tuple(f"x{number}" for number in range(4))
"""For constants and spilled values, within one step."""

Home = str | int
"""A register's name, or the number of a word."""


def allocate_registers(program: Program) -> dict[Register, Home]:
    liveness = scalar_liveness(program)
    for block in program.blocks:
        block.steps = [
            step for step in block.steps if not isinstance(step.result, Register) or step.result in liveness.after(step)
        ]
    ranges = scalar_liveness(program).ranges()
    homes: dict[Register, Home] = {
        each: name for each, name in zip(program.parameters, ARGUMENT_REGISTERS, strict=False) if each in ranges
    }
    given = list(homes)
    partners: dict[Register, Register] = {}
    for step in program.steps():
        if step.kind == "move" and isinstance(step.result, Register) and isinstance(moved := step.scalars[0], Register):
            partners[moved], partners[step.result] = step.result, moved
    for register, overlapping in scan(ranges):
        if register in homes:
            continue
        rivals = (*overlapping, *(each for each in given if ranges[each] & ranges[register]))
        taken = {homes[each] for each in rivals}
        liked = [homes[partner]] if (partner := partners.get(register)) and partner in homes else []
        free = [home for home in (*liked, *ARGUMENT_REGISTERS, *CALLEE_SAVED) if home not in taken]
        homes[register] = free[0] if free else next(word for word in count() if word not in taken)
    return homes
