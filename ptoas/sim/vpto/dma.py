"""Copies to and from vec."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.vpto import dma, raw_dma
from ptoas.dialects.vpto.bursts import LENGTH_BITS, BurstCopyOp, CopyOp
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.bursts import Level, Padding, copy_bursts, levels_of, move_bursts, require_field
from ptoas.sim.vpto.control import control

_PARTNERS = {(Space.VEC, Space.MAT): KernelKind.Cube, (Space.MAT, Space.VEC): KernelKind.Vector}


def _pointers(core: Core, op: CopyOp, subblock: int = 0) -> tuple[Pointer, Pointer]:
    """Between vec and mat, the destination is another core's."""
    src, dst = core.get_values(op.operands[:2])
    if kind := _PARTNERS.get(op.ROUTE):
        dst = dst._replace(memory=core.launch.partner(core, kind, subblock).memory(op.ROUTE[1]))
    return src, dst


def _bytes_of(core: Core, value: SSAValue) -> Array:
    return np.array([core.element(value, dtype_of(value.type))]).view(np.uint8)


def _length_and_padding(op: BurstCopyOp) -> tuple[SSAValue, list[SSAValue]]:
    return op.operands[op.LEADING.index("len_burst")], op.padding


@simulates(BurstCopyOp)
def _copy(core: Core, op: BurstCopyOp) -> None:
    length, pad = core.once(op, _length_and_padding)
    padding = Padding(_bytes_of(core, pad[0]), *core.get_values(pad[1:])) if pad else None
    copy_bursts(core, *_pointers(core, op), core.integer(length), levels_of(core, op), padding)


@simulates(dma.MteL1UbOp)
def _copy_from_mat(core: Core, op: dma.MteL1UbOp) -> None:
    """The specification says bytes and strides, but kernels that were checked on a device need blocks and gaps."""
    (times, *gaps), *loops = levels_of(core, op)
    require_field("the burst length", length := core.integer(op.len_burst), LENGTH_BITS)
    levels = [Level(times, *((length + gap) * BLOCK_BYTES for gap in gaps)), *loops]
    move_bursts(core, *_pointers(core, op), length * BLOCK_BYTES, levels)


@simulates(dma.BlockCopyOp, raw_dma.RawBlockCopyOp)
def _copy_blocks(core: Core, op: CopyOp) -> None:
    times, length, src_gap, dst_gap = core.get_values(op.operands[-4:])
    for name, number in (("burst length", length), ("source gap", src_gap), ("destination gap", dst_gap)):
        require_field(f"the {name}", number, LENGTH_BITS)
    subblock = core.integer(op.sid) if isinstance(op, raw_dma.CopyCbufToUbufOp) else 0
    require_field("the vector core", subblock, 1)
    level = Level(times, (length + src_gap) * BLOCK_BYTES, (length + dst_gap) * BLOCK_BYTES)
    move_bursts(core, *_pointers(core, op, subblock), length * BLOCK_BYTES, [level])


@simulates(raw_dma.SetMovPadValOp)
def _set_pad(core: Core, op: raw_dma.SetMovPadValOp) -> None:
    control(core).registers[type(op)] = _bytes_of(core, op.value)


def _set_loops(core: Core, sizes: type, *strides: type) -> list[Level]:
    registers = control(core).registers
    counts = registers.get(sizes, (1, 1))
    return [Level(times, *registers.get(each, (0, 0))) for times, each in zip(counts, strides, strict=True)]


@simulates(raw_dma.CopyGmToUbufOp)
def _copy_in(core: Core, op: raw_dma.CopyGmToUbufOp) -> None:
    src, dst, _, times, length, left, right, pads, _, src_stride, dst_stride = core.get_values(op.operands)
    padding = None
    if pads:
        if (element := control(core).registers.get(raw_dma.SetMovPadValOp)) is None:
            raise RunError("pads before any pto.set_mov_pad_val")
        padding = Padding(element, left, right)
    elif left or right:
        raise RunError("has padding counts without data_select_bit, for which the specification gives no result")
    loops = _set_loops(
        core, raw_dma.SetLoopSizeOutToUbOp, raw_dma.SetLoop1StrideOutToUbOp, raw_dma.SetLoop2StrideOutToUbOp
    )
    copy_bursts(core, src, dst, length, [Level(times, src_stride, dst_stride), *loops], padding)


@simulates(raw_dma.CopyUbufToGmOp)
def _copy_out(core: Core, op: raw_dma.CopyUbufToGmOp) -> None:
    src, dst, _, times, length, _, dst_stride, src_stride = core.get_values(op.operands)
    loops = _set_loops(
        core, raw_dma.SetLoopSizeUbToOutOp, raw_dma.SetLoop1StrideUbToOutOp, raw_dma.SetLoop2StrideUbToOutOp
    )
    copy_bursts(core, src, dst, length, [Level(times, src_stride, dst_stride), *loops])
