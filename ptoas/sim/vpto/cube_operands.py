"""Fetches the operands of the cube core's instructions, and holds them to their fields."""

from typing import Any

from xdsl.ir import SSAValue

from ptoas.dialects.pto.target import Space
from ptoas.dialects.vpto.control import SetRegisterOp
from ptoas.dialects.vpto.cube_base import CubeOp, range_text
from ptoas.dialects.vpto.cube_words import PAIR_LOW_BITS
from ptoas.sim.core import Core
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.control import control

Operands = dict[str, Any]


def operands(core: Core, op: CubeOp) -> Operands:
    """By name, without those that the op does not have."""
    found = {name: core[value] for name, value in core.once(op, _named)}
    for name, number in found.items():
        if name in op.FIELDS and number not in op.FIELDS[name]:
            raise RunError(f"needs {name} to be {range_text(op.FIELDS[name])}, not {number}")
    return found


def _named(op: CubeOp) -> list[tuple[str, SSAValue]]:
    return [(name, value) for name, value in op.named_operands().items() if isinstance(value, SSAValue)]


def start_of(pointer: Pointer, name: str, alignment: int) -> int:
    """Global memory needs no alignment."""
    if (space := pointer.memory.space) is not Space.GM and pointer.offset % alignment:
        raise RunError(f"has its {name} at byte {pointer.offset} of {space}, which is not a multiple of {alignment}")
    return pointer.offset


def register(core: Core, setter: type[SetRegisterOp], default: int | None = None) -> int:
    if (parts := control(core).registers.get(setter)) is None:
        if default is None:
            raise RunError(f"needs a {setter.name} before it")
        return default
    word: int = parts[0] if len(parts) == 1 else parts[0] % (1 << PAIR_LOW_BITS) | parts[1] << PAIR_LOW_BITS
    return word % (1 << 64)
