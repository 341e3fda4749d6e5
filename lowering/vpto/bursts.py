"""Writes a copy of bursts in nested loops as few grouped `mte_*` ops."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.types import pointer_of
from ptoas.dialects.vpto.bursts import LENGTH_BITS
from ptoas.lowering.vpto.builder import INDEX, Builder, Int

_LONGEST = (1 << LENGTH_BITS) - 1
_PIECE = 1 << LENGTH_BITS - 1


class Level(NamedTuple):
    """One loop of a copy. The strides are in bytes."""

    times: Int
    src_stride: Int
    dst_stride: Int

    def reversed(self) -> "Level":
        return Level(self.times, self.dst_stride, self.src_stride)


class Bursts(NamedTuple):
    source: SSAValue
    destination: SSAValue
    length: Int
    """In bytes."""
    levels: Sequence[Level]
    """The innermost is first."""
    longest: int
    """What the length cannot exceed."""

    def reversed(self) -> "Bursts":
        return Bursts(self.destination, self.source, self.length, [*map(Level.reversed, self.levels)], self.longest)


Loops = Sequence[Sequence[SSAValue]]
Write = Callable[[SSAValue, SSAValue, SSAValue, Sequence[SSAValue], Loops], object]
"""Takes the source, destination and length, the three operands of `nburst`, and the three lists of the loops."""


def copy_bursts(builder: Builder, bursts: Bursts, write: Write, *, keeps_bursts: bool = False) -> None:
    """Joins the loops that continue one another, and the bursts too unless each is to be padded."""
    if bursts.length.known == 0 or any(level.times.known == 0 for level in bursts.levels):
        return
    length, levels = bursts.length, _joined(bursts.levels)
    longest = length.known or bursts.longest
    if levels and not keeps_bursts and all(stride.is_surely(length) for stride in levels[0][1:]):
        times = levels[0].times.known
        if times and times * longest <= _LONGEST:
            length, levels, longest = length * times, levels[1:], longest * times
    _write_pieces(builder, Bursts(bursts.source, bursts.destination, length, levels, longest), write)


def _joined(levels: Sequence[Level]) -> list[Level]:
    joined: list[Level] = []
    for level in levels:
        if level.times.known == 1:
            continue
        if joined and all(_continues(joined[-1], level, side) for side in (1, 2)):
            joined[-1] = joined[-1]._replace(times=joined[-1].times * level.times)
        else:
            joined.append(level)
    return joined


def _continues(inner: Level, outer: Level, side: int) -> bool:
    times, stride = inner.times.known, inner[side].known
    return times is not None and stride is not None and outer[side].known == times * stride


def _write_pieces(builder: Builder, bursts: Bursts, write: Write) -> None:
    """Keeps each operand within its field."""
    source, destination, length, levels, longest = bursts
    if backward := next((level for level in levels if any((stride.known or 0) < 0 for stride in level[1:])), None):
        others = [level for level in levels if level is not backward]
        with builder.loop(backward.times) as loop:
            moved = _moved(builder, bursts, loop.counter * backward.src_stride, loop.counter * backward.dst_stride)
            _write_pieces(builder, moved._replace(levels=others), write)
    elif longest > _LONGEST:
        with builder.loop(length, _PIECE) as loop:
            piece = _moved(builder, bursts, loop.counter, loop.counter)
            _write_pieces(
                builder, piece._replace(length=(length - loop.counter).at_most(_PIECE), longest=_PIECE), write
            )
    else:
        _require_blocks(builder, bursts)
        zero = builder.index(0)
        nburst, *loops = ([field.to(i64) for field in level] for level in levels or [Level(zero + 1, zero, zero)])
        write(source, destination, length.to(i64), nburst, [[loop[field] for loop in loops] for field in range(3)])


def _moved(builder: Builder, bursts: Bursts, *distances: Int) -> Bursts:
    source, destination = (
        builder.moved(pointer, _in_elements(builder, distance, pointer))
        for pointer, distance in zip(bursts[:2], distances, strict=True)
    )
    return bursts._replace(source=source, destination=destination)


def _in_elements(builder: Builder, distance: Int, pointer: SSAValue) -> Int:
    """The distance may be negative."""
    size = builder.index(DTYPE_BYTES[pointer_of(pointer).dtype])
    return builder.index(builder.pure(arith.DivSIOp, [distance.to(), size.to()], INDEX))


def _require_blocks(builder: Builder, bursts: Bursts) -> None:
    for side, pointer in enumerate(bursts[:2], 1):
        if (space := pointer_of(pointer).space) is not Space.GM:
            for depth, level in enumerate(bursts.levels):
                stride = level[side].known or 0
                if stride % BLOCK_BYTES and (depth or bursts.length.known not in (None, stride)):
                    where = f"lines that are {stride} bytes apart in {space}"
                    raise op_error(builder.origin, f"has {where}, but a copy needs a multiple of {BLOCK_BYTES}")
