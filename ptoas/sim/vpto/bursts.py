"""Moves bursts of bytes from one memory to another."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES, Space, round_up
from ptoas.dialects.vpto.bursts import COUNT_BITS, LENGTH_BITS, LOOP_COUNT_BITS, BurstCopyOp, stride_bits
from ptoas.sim.core import Core
from ptoas.sim.elements import Array
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Region, RunError
from ptoas.sim.vpto.control import control, store_atomically

_PAD_COUNT_BITS = 8


class Level(NamedTuple):
    times: int
    src_stride: int
    dst_stride: int


class Padding(NamedTuple):
    element: Array
    """The bytes that repeat."""
    left: int = 0
    """In the destination's elements."""
    right: int = 0


def require_field(name: str, number: int, bits: int) -> None:
    if not 0 <= number < 1 << bits:
        raise RunError(f"has {name} {number}, which does not fit its field of {bits} bits")


def levels_of(core: Core, op: BurstCopyOp) -> list[Level]:
    return [Level(*core.get_values(level)) for level in core.once(op, _levels)]


def _levels(op: BurstCopyOp) -> Sequence[Sequence[SSAValue]]:
    return op.levels


def copy_bursts(
    core: Core, src: Pointer, dst: Pointer, length: int, levels: Sequence[Level], padding: Padding | None = None
) -> None:
    """The innermost level is first."""
    require_field("the burst length", length, LENGTH_BITS)
    move_bursts(core, src, dst, length, levels, padding)


def move_bursts(
    core: Core, src: Pointer, dst: Pointer, length: int, levels: Sequence[Level], padding: Padding | None = None
) -> None:
    """`copy_bursts`, for ops whose lengths do not count bytes."""
    for depth, level in enumerate(levels):
        require_field("the count", level.times, LOOP_COUNT_BITS if depth else COUNT_BITS)
    if not length or not all(level.times for level in levels):
        return
    times, src_strides, dst_strides = zip(*reversed(levels), strict=True)
    values = core.load(_bursts(src, times, src_strides, length, "source"), "ui8")
    if padding:
        values = _padded(values, padding, DTYPE_BYTES[dst.dtype], levels[0])
    target = _bursts(dst, times, dst_strides, values.shape[-1], "destination")
    if dst.memory.space is Space.GM and (atomic := control(core).atomic):
        _combine(core, target, values, *atomic)
    else:
        core.store(target, values)


def _bursts(start: Pointer, times: tuple[int, ...], strides: tuple[int, ...], length: int, name: str) -> Region:
    """On chip each burst starts a block, unless the bursts lie end to end."""
    space = start.memory.space
    if space is not Space.GM and start.offset % BLOCK_BYTES:
        raise RunError(f"has its {name} at byte {start.offset} of {space}, which is not a multiple of {BLOCK_BYTES}")
    for depth, (count, stride) in enumerate(zip(times, strides, strict=True), 1):
        if count > 1:
            require_field(f"the {name} stride", stride, stride_bits(space))
            if space is not Space.GM and stride % BLOCK_BYTES and (depth, stride) != (len(times), length):
                raise RunError(f"has the {name} stride {stride} in {space}, which is not a multiple of {BLOCK_BYTES}")
    return Region(start.memory, start.offset, 1, (*times, length), (*strides, 1))


def _padded(values: Array, padding: Padding, item: int, innermost: Level) -> Array:
    for count in padding[1:]:
        require_field("the padding count", count, _PAD_COUNT_BITS)
    first, length = padding.left * item, values.shape[-1]
    width = first + length + padding.right * item
    if innermost.times == 1 or innermost.dst_stride % BLOCK_BYTES == 0:
        width = round_up(width, BLOCK_BYTES)
    padded = np.tile(np.resize(padding.element, width), (*values.shape[:-1], 1))
    padded[..., first : first + length] = values
    return padded


def _combine(core: Core, target: Region, values: Array, dtype: str, op: str) -> None:
    item, (*times, length), strides = DTYPE_BYTES[dtype], target.shape, target.strides[:-1]
    if length % item:
        raise RunError(f"has bursts of {length} bytes, which are not whole elements of the atomic type {dtype}")
    elements, reach = values.view(f"u{item}"), length
    for stride, count in sorted(zip(strides, times, strict=True)):
        if count > 1 and stride < reach:
            break
        reach += (count - 1) * stride
    else:
        region = target._replace(item=item, shape=elements.shape, strides=(*strides, item))
        store_atomically(core, region, elements, dtype, op)
        return
    # Bursts that may meet in gm must each see the ones before.
    for at in np.ndindex(*times):
        region = Region(target.memory, target.start + int(np.dot(at, strides)), item, elements.shape[-1:], (item,))
        store_atomically(core, region, elements[at], dtype, op)
