"""Copies between a view of global memory and a tile.

A copy moves lines that are contiguous in global memory. Where the view's shape and the tile's valid shape differ,
the library mostly takes the number of lines from the view, and their length from the tile.
"""

from math import prod
from operator import gt
from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto.attributes import Layout, PadValue, SLayout
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space, ceil_div, round_up
from ptoas.dialects.pto.tile import BOX_LINES, Tile, shape_text
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.lowering.layouts import SCALE_LAYOUTS
from ptoas.sim.core import Core
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.handles import Pair, TileRef, View
from ptoas.sim.memory import Region, RunError
from ptoas.sim.padding import fill_padding

SCALE_PAIR = 2
"""How many MX scales along k one box holds."""


class _Transfer(NamedTuple):
    """Elements of global memory, and the matrix that they make."""

    counts: tuple[int, ...]
    strides: tuple[int, ...]
    row_axes: tuple[int, ...]
    col_axes: tuple[int, ...]
    reach: tuple[int, ...]
    """How far it goes along each dimension of the view."""

    @property
    def shape(self) -> Pair:
        return prod(self.counts[axis] for axis in self.row_axes), prod(self.counts[axis] for axis in self.col_axes)

    def as_matrix(self, elements: Array) -> Array:
        return elements.transpose(self.row_axes + self.col_axes).reshape(self.shape)

    def as_elements(self, matrix: Array) -> Array:
        axes = self.row_axes + self.col_axes
        return matrix.reshape([self.counts[axis] for axis in axes]).transpose(np.argsort(axes))


def load_tile(core: Core, view: View, tile: TileRef) -> None:
    transfer = _transfer(core, view, tile)
    if 0 in transfer.counts:
        return
    if 0 in transfer.strides:  # Then the buffer's size is no bound on what is fetched.
        tile.require_room(transfer.shape)
    if holds_single_nibbles(tile.type):
        elements = _load_nibbles(core, view, transfer)
    else:
        elements = core.load(view.pointer.region(transfer.counts, transfer.strides), tile.type.dtype)
    core.write(tile, transfer.as_matrix(elements))
    _pad_lines(core, view, tile, transfer.shape)
    _check_reach(core, view, tile, transfer)


def store_tile(core: Core, tile: TileRef, view: View, *, adds: bool = False, values: Array | None = None) -> None:
    """`values` take the place of the tile's valid region. They are an accumulator that has passed the fixpipe."""
    transfer, dtype = _transfer(core, view, tile), view.pointer.dtype
    if 0 in transfer.counts:
        return
    if holds_single_nibbles(tile.type):
        raise RunError(f"stores 4-bit floats from {tile.type.space}, which is not supported by the simulator")
    if values is None:
        values = core.read(tile, transfer.shape)
    elif values.shape != transfer.shape:  # Boxes are written whole.
        values = np.pad(values, [(0, whole - size) for whole, size in zip(transfer.shape, values.shape, strict=True)])
    region = view.pointer.region(transfer.counts, transfer.strides)
    elements = transfer.as_elements(values.view(numpy_dtype(dtype)))
    core.store(region, _added(core, region, elements, dtype) if adds else elements)
    _check_reach(core, view, tile, transfer)


def holds_single_nibbles(tile: Tile) -> bool:
    """On the cube's side, the library counts 4-bit floats one by one. There each gets a byte of its own."""
    return tile.space is not Space.VEC and family(tile.dtype) == "f4"


def require_whole_bytes(in_mat: Tile) -> None:
    """For a tile that is filled from vec."""
    if holds_single_nibbles(in_mat):
        raise RunError("moves 4-bit floats from vec to mat, which is not supported by the simulator")


def scale_steps(view: View) -> Pair | None:
    """For a matrix of MX scales, which is stored in boxes: how far a row and a column move the start of a part."""
    if len(view.shape) != 2 or view.layout not in SCALE_LAYOUTS:
        return None
    rows, cols = view.whole or view.shape
    if view.layout is Layout.MX_A_ZZ:
        return round_up(cols, SCALE_PAIR), BOX_LINES
    return BOX_LINES, round_up(rows, SCALE_PAIR)


def _added(core: Core, region: Region, elements: Array, dtype: str) -> Array:
    if family(dtype) not in ("i8", "i16", "i32", "f16", "bf16", "f32"):
        raise RunError(f"cannot add {dtype} atomically")
    total: Array = core.load(region, dtype) + elements
    return total


def _load_nibbles(core: Core, view: View, transfer: _Transfer) -> Array:
    *outer, length = transfer.counts
    strides = (*(ceil_div(stride, 2) for stride in transfer.strides[:-1]), 1)
    pairs = core.load(view.pointer.region((*outer, ceil_div(length, 2)), strides), "ui8")
    return np.stack([pairs & 0xF, pairs >> 4], axis=-1).reshape(*outer, -1)[..., :length]


def _transfer(core: Core, view: View, tile: TileRef) -> _Transfer:
    """The last axis of the result is the contiguous one."""
    kind, missing = tile.type, MAX_RANK - len(view.shape)
    shape, strides = (1,) * missing + view.shape, (view.shape[0] * view.strides[0],) * missing + view.strides
    if view.layout in SCALE_LAYOUTS and kind.is_boxed and kind.rows > 1:
        return _scale_boxes(view, shape, strides)
    if kind.is_nz and (view.layout is Layout.NZ or kind.space is Space.VEC):
        return _strips(tile, shape, strides)
    by_columns = view.layout is Layout.DN if kind.is_boxed else not kind.is_row_major
    across, along = (4, 3) if by_columns else (3, 4)
    lines, length = tile.valid[::-1] if by_columns else tile.valid
    counts, pitch = [*shape[:3], shape[across]], strides[across]
    if kind.space is Space.ACC:
        counts = counts if prod(counts) == lines else [1, 1, 1, lines]
    elif core.arch is Arch.A3 and kind.is_boxed:
        length = shape[along]
    elif core.arch is Arch.A3 and length and length != shape[along] and counts[-1] > 1:
        # The copy is given the gap between the view's lines, not their pitch.
        pitch += length - shape[along]
        core.launch.warn(core.op, f"{_mismatch(view, tile)}; on a3, each line after the first then lies askew")
    if strides[along] != 1 and length > 1 and 0 not in counts:
        line = "column" if by_columns else "row"
        core.launch.warn(core.op, f"takes each {line} as contiguous, but the view's stride there is {strides[along]}")
    steps, outer = (*strides[:3], pitch, 1), (0, 1, 2, 3)
    if by_columns:
        return _Transfer((*counts, length), steps, (4,), outer, (*counts[:3], length, counts[3]))
    return _Transfer((*counts, length), steps, outer, (4,), (*counts, length))


def _strips(tile: TileRef, shape: tuple[int, ...], strides: tuple[int, ...]) -> _Transfer:
    """An NZ view's first two dimensions count strips that are one box wide, each with its rows end to end."""
    rows, cols = tile.valid
    strips, width = shape[:2], tile.type.box[1] * (1 + holds_single_nibbles(tile.type))
    if tile.type.space is Space.ACC:
        width = max(shape[4], 1)
        strips = strips if prod(strips) == ceil_div(cols, width) else (1, ceil_div(cols, width))
    reach = (*strips, ceil_div(rows * width, max(shape[3] * shape[4], 1)), *shape[3:])
    return _Transfer((*strips, rows, width), (*strides[:2], width, 1), (2,), (0, 1, 3), reach)


def _scale_boxes(view: View, shape: tuple[int, ...], strides: tuple[int, ...]) -> _Transfer:
    is_left, reach = view.layout is Layout.MX_A_ZZ, shape
    if steps := scale_steps(view):
        lines, depth = view.shape if is_left else view.shape[::-1]
        shape = (1, ceil_div(lines, BOX_LINES), ceil_div(depth, SCALE_PAIR))
        strides = (0, steps[0 if is_left else 1] * BOX_LINES)
    counts, steps_in_box = (*shape[:3], BOX_LINES, SCALE_PAIR), (BOX_LINES * SCALE_PAIR, SCALE_PAIR, 1)
    rows, cols = ((0, 1, 3), (2, 4)) if is_left else ((2, 4), (0, 1, 3))
    return _Transfer(counts, (*strides[:2], *steps_in_box), rows, cols, reach)


def _pad_lines(core: Core, view: View, tile: TileRef, loaded: Pair) -> None:
    """A load pads each line only to the end of its last block. One that cuts lines into boxes pads with zero."""
    kind, (rows, cols) = tile.type, loaded
    if kind.is_boxed:
        pads = kind.space is Space.MAT and view.layout in (Layout.ND, Layout.DN)
        pad, along_rows = PadValue.Zero, kind.slayout is SLayout.RowMajor
    else:
        pads = kind.pad is not PadValue.Null if kind.space is Space.VEC else core.arch is Arch.A5
        pad, along_rows = kind.pad, kind.is_row_major
    block = BLOCK_BYTES // kind.element_bytes
    if pads and along_rows:
        fill_padding(core, tile, (0, cols), (rows, min(round_up(cols, block), kind.cols)), pad)
    elif pads:
        fill_padding(core, tile, (rows, 0), (min(round_up(rows, block), kind.rows), cols), pad)


def _mismatch(view: View, tile: TileRef) -> str:
    return f"has a view of {shape_text(view.shape)} for the valid shape {shape_text(tile.valid)}"


def _check_reach(core: Core, view: View, tile: TileRef, transfer: _Transfer) -> None:
    """For a copy that has stayed within its buffer and its tile."""
    reach = transfer.reach[-len(view.shape) :]
    valid = map(round_up, tile.valid, tile.type.box)
    is_short = prod(transfer.shape) < min(prod(view.shape), prod(tile.valid))
    if is_short or any(map(gt, (*reach, *transfer.shape), (*view.shape, *valid))):
        core.launch.warn(core.op, f"{_mismatch(view, tile)}, and so moves {shape_text(transfer.shape)} elements")
    elif any(map(gt, reach, view.room)):
        where = f"where only {shape_text(view.room)} lie within the {shape_text(view.whole)} view"
        moved = f"it moves {shape_text(reach)}, {where}; check the offsets, or give a tail a smaller valid shape"
        core.launch.warn(core.op, f"leaves the view that it was partitioned from: {moved}")
