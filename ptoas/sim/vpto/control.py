"""A core's control registers, which later instructions consult."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ptoas.dialects.pto.scale_words import Bits
from ptoas.dialects.vpto import control as ops
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, as_scalar, bits_of
from ptoas.sim.memory import Region, RunError

ATOMIC_TYPE, ATOMIC_OP = Bits(6, 3), Bits(9, 2)
"""Of CTRL."""
ATOMIC_TYPES = (None, "f32", "f16", "i16", "i32", "i8", "bf16")
ATOMIC_OPS: dict[str, Callable[[Array, Array], Array]] = {"add": np.add, "max": np.maximum, "min": np.minimum}
"""Both are in the order of their codes."""


class Control:
    def __init__(self) -> None:
        self.ctrl = 0
        self.registers: dict[object, Any] = {}
        """The operands with which each `SetRegisterOp` last ran, by the op's class."""

    @property
    def atomic(self) -> tuple[str, str] | None:
        """The element type and the name of the op with which copies to gm combine, if they do."""
        dtype, op = ATOMIC_TYPE.of(self.ctrl), ATOMIC_OP.of(self.ctrl)
        if dtype >= len(ATOMIC_TYPES) or (dtype and op >= len(ATOMIC_OPS)):
            raise RunError(f"runs with a reserved atomic mode in CTRL: type {dtype}, op {op}")
        name = ATOMIC_TYPES[dtype]
        return (name, list(ATOMIC_OPS)[op]) if name else None


def control(core: Core) -> Control:
    return core.state(Control)


def store_atomically(core: Core, region: Region, values: Array, dtype: str, op: str) -> None:
    """The region's elements are of `dtype`, and so are the bits of `values`."""
    old, core.atomic = core.load(region, dtype), op
    core.store(region, ATOMIC_OPS[op](old, bits_of(values).view(old.dtype)))


@simulates(ops.SetRegisterOp)
def _set_register(core: Core, op: ops.SetRegisterOp) -> None:
    control(core).registers[type(op)] = core.get_values(op.operands)


@simulates(ops.GetCtrlOp)
def _get_ctrl(core: Core, op: ops.GetCtrlOp) -> int:
    return control(core).ctrl


@simulates(ops.SetCtrlOp)
def _set_ctrl(core: Core, op: ops.SetCtrlOp) -> None:
    control(core).ctrl = core.integer(op.value)


@simulates(ops.BitSetOp)
def _set_bit(core: Core, op: ops.BitSetOp) -> object:
    if not 0 <= (bit := core.integer(op.second)) < 64:
        raise RunError(f"has the bit {bit}, but a word has bits 0 to 63")
    return as_scalar(Bits(bit).set_in(core.integer(op.first), op.BIT), "i64")


@simulates(ops.AtomicOperationOp)
def _set_atomic_operation(core: Core, op: ops.AtomicOperationOp) -> None:
    state = control(core)
    state.ctrl = ATOMIC_OP.set_in(state.ctrl, list(ATOMIC_OPS).index(op.OPERATION))


@simulates(ops.AtomicTypeOp)
def _set_atomic_type(core: Core, op: ops.AtomicTypeOp) -> None:
    state = control(core)
    state.ctrl = ATOMIC_TYPE.set_in(state.ctrl, ATOMIC_TYPES.index(op.DTYPE))
