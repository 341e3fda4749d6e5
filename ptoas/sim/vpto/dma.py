"""Copies to and from vec."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto import dma
from ptoas.dialects.vpto.bursts import LENGTH_BITS, BurstCopyOp
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.vpto.bursts import Level, Padding, copy_bursts, levels_of, move_bursts, require_field


def _bytes_of(core: Core, value: SSAValue) -> Array:
    return np.array([core.element(value, dtype_of(value.type))]).view(np.uint8)


def _operands(op: BurstCopyOp) -> tuple[SSAValue, list[SSAValue]]:
    length = op.operand("len_burst")
    assert length is not None
    return length, op.padding


@simulates(BurstCopyOp)
def _copy(core: Core, op: BurstCopyOp) -> None:
    length, pad = core.once(op, _operands)
    padding = Padding(_bytes_of(core, pad[0]), *core.get_values(pad[1:])) if pad else None
    src, dst = core.get_values(op.operands[:2])
    copy_bursts(core, src, dst, core.integer(length), levels_of(core, op), padding)


@simulates(dma.BlockCopyOp)
def _copy_blocks(core: Core, op: dma.BlockCopyOp) -> None:
    src, dst, *_, times, length, src_gap, dst_gap = core.get_values(op.operands)
    for name, number in (("burst length", length), ("source gap", src_gap), ("destination gap", dst_gap)):
        require_field(f"the {name}", number, LENGTH_BITS)
    level = Level(times, (length + src_gap) * BLOCK_BYTES, (length + dst_gap) * BLOCK_BYTES)
    move_bursts(core, src, dst, length * BLOCK_BYTES, [level])
