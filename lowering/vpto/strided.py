"""Moves elements whose places in a vec tile are evenly spaced, or are given by a register. All are taken as bits."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto.types import VRegType, lanes_of, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Int
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines, element_strides
from ptoas.lowering.vpto.operands import TileOperand
from ptoas.lowering.vpto.overlapping import are_apart

_SHORT_OFFSETS = 1 << 16


def unsigned(size: int) -> str:
    return f"ui{8 * size}"


def _bits_pointer(tile: TileOperand) -> SSAValue:
    return tile.pointer(unsigned(tile.type.element_bytes))


def refuse_in_place(src: TileOperand, dst: TileOperand) -> None:
    if src.address.is_surely(dst.address):
        raise op_error(dst.builder.origin, "has dst at src's address, so VPTO would overwrite unread elements")


def _has_short_offsets(tile: TileOperand) -> bool:
    return tile.type.size_bytes // tile.type.element_bytes <= _SHORT_OFFSETS


def gathered(tile: TileOperand, start: Int | int, offsets: SSAValue, mask: SSAValue) -> SSAValue:
    """Each element is in the low bytes of its offset's lane."""
    builder, size = tile.builder, tile.type.element_bytes
    pointer = builder.moved(_bits_pointer(tile), start)
    if size < 4 and DTYPE_BYTES[vreg_of(offsets).dtype] == 4:
        if not _has_short_offsets(tile):
            return builder.value("vgather2_bc", pointer, offsets, mask, result=VRegType.of(unsigned(size)))
        offsets, mask = (registers.viewed(builder, value, "ui16") for value in (offsets, mask))
    return builder.value("vgather2", pointer, offsets, mask, result=offsets.type)


class Grid(NamedTuple):
    """Element k of line n lies `first + n * pitch + k * step` elements into the tile."""

    tile: TileOperand
    first: Int
    pitch: Int
    step: int

    @classmethod
    def of(cls, tile: TileOperand) -> "Grid":
        """The lines are the rows."""
        down, across = element_strides(tile)
        return cls(tile, tile.builder.index(0), tile.builder.index(down), across)

    def transposed(self) -> "Grid":
        assert self.pitch.known is not None
        return self._replace(pitch=self.tile.builder.index(self.step), step=self.pitch.known)

    def rows_from(self, first: int, step: int) -> "Grid":
        return self._replace(first=self.first + self.pitch * first, pitch=self.pitch * step)

    def columns_from(self, first: Int | int, step: int = 1) -> "Grid":
        return self._replace(first=self.first + first * self.step, step=self.step * step)

    def is_aligned(self, lines: Int) -> bool:
        """Whether each line surely starts a block. An address that is not known is taken to."""
        distances = (self.first,) if lines.known == 1 else (self.first, self.pitch)
        size = self.tile.type.element_bytes
        return (self.tile.address.known or 0) % BLOCK_BYTES == 0 and all(
            each.known is not None and each.known * size % BLOCK_BYTES == 0 for each in distances
        )

    @property
    def lane_bytes(self) -> int:
        """The narrowest lanes that can hold its elements and, if they are not neighbours, their offsets."""
        size = self.tile.type.element_bytes
        if self.step == 1:
            return size
        return max(size, 2 if self.step * lanes_of("i16") <= _SHORT_OFFSETS or _has_short_offsets(self.tile) else 4)

    def start(self, lanes: Lanes) -> Int:
        return self.first + lanes.row * self.pitch + lanes.col * self.step

    def offsets(self, lanes: Lanes) -> SSAValue:
        """Each lane's, from `start`."""
        numbers = registers.counting(lanes.builder, 0, lanes.dtype)
        everywhere = lanes.under(registers.all_lanes(lanes.builder, lanes.dtype))
        return everywhere.apply("vmuls", numbers, self.step)


def copy_lines(src: Grid, dst: Grid, lines: Int, length: Int) -> None:
    """If dst's elements are not neighbours, src's must be."""
    builder, size = dst.tile.builder, dst.tile.type.element_bytes
    takes_halves = src.step == 2 and dst.step == 1 and _pairs_of(src).is_aligned(lines)
    width = size if takes_halves else max(src.lane_bytes, dst.lane_bytes)
    # In the order of memory, elements that only move towards the start may stay in one tile.
    needs = Needs.COLUMN if are_apart(src.tile, dst.tile) else Needs.ROW
    with (
        hoisting_scope(builder),
        along_lines(builder, unsigned(width), Run.ACROSS, (0, lines), length, needs) as lanes,
    ):
        register = _half(lanes, src) if takes_halves else _load(lanes, src, lines)
        _store(lanes, register, dst, lines)


def _pairs_of(grid: Grid) -> Grid:
    return grid._replace(first=grid.first // 2 * 2)


def _half(lanes: Lanes, src: Grid) -> SSAValue:
    """The even or the odd elements, which one load parts."""
    assert src.first.known is not None
    offset, dist = _pairs_of(src).start(lanes).to(), f"DINTLV_B{8 * src.tile.type.element_bytes}"
    halves = lanes.builder.emit(
        "vldsx2", _bits_pointer(src.tile), offset, results=[VRegType.of(lanes.dtype)] * 2, dist=dist
    )
    return halves[src.first.known % 2]


def _load(lanes: Lanes, src: Grid, lines: Int) -> SSAValue:
    builder, size, pointer = lanes.builder, src.tile.type.element_bytes, _bits_pointer(src.tile)
    if src.step == 1 and src.is_aligned(lines):
        return registers.load(
            builder, pointer, src.start(lanes), None if size == DTYPE_BYTES[lanes.dtype] else "UNPK_B8"
        )
    if src.step == 1 and size == DTYPE_BYTES[lanes.dtype]:
        return registers.load_unaligned(builder, builder.moved(pointer, src.start(lanes)))
    return gathered(src.tile, src.start(lanes), src.offsets(lanes), lanes.mask)


def _store(lanes: Lanes, register: SSAValue, dst: Grid, lines: Int) -> None:
    builder, size, pointer = lanes.builder, dst.tile.type.element_bytes, _bits_pointer(dst.tile)
    width = DTYPE_BYTES[lanes.dtype]
    if dst.step != 1:
        start = builder.moved(pointer, dst.start(lanes))
        builder.emit("vscatter", lanes.viewed(register, unsigned(size)), start, dst.offsets(lanes), lanes.mask)
    elif dst.is_aligned(lines):
        dist = None if width == size else f"PK{'4' * (width == 4 * size)}_B{8 * width}"
        registers.store(builder, lanes.viewed(register, unsigned(size)), pointer, dst.start(lanes), lanes.mask, dist)
    else:
        while width > size:
            wide, width = lanes.viewed(register, unsigned(width)), width // 2
            register = builder.value("vpack", wide, result=VRegType.of(unsigned(width)), part="LOWER")
        count = lanes.count.at_most(lanes_of(lanes.dtype))
        registers.store_unaligned(builder, register, builder.moved(pointer, dst.start(lanes)), count)
