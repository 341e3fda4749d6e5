"""Tiles, the queues that name them, and the pools that hold them."""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from ptoas.dialects.linx.instructions import TileName
from ptoas.dialects.linx.releases import HAND_DEPTH, HANDS, POOL_BYTES
from ptoas.dialects.linx.sizes import CELL_ROWS, Kind, bytes_in_cells, size_text
from ptoas.dialects.pto.tile import shape_text
from ptoas.sim.elements import Array, extreme, numpy_dtype
from ptoas.sim.memory import RunError

Shape = tuple[int, int]

ROW_MAJOR = "row-major"
PREDICATE = "predicate"
INDEX = "S32 or U32"
"""The ISA leaves open which of the two a position is."""

_ELEMENTS = {
    **{f"{sign}{bits}": f"{prefix}{bits}" for sign, prefix in (("S", "i"), ("U", "ui")) for bits in (8, 16, 32, 64)},
    **{"FP64": "f64", "FP32": "f32", "FP16": "f16", "BF16": "bf16", "E4M3": "f8E4M3FN", "E5M2": "f8E5M2"},
    **{"HiF8": "!pto.hif8", "E8M0": "!pto.f8E8M0", INDEX: "ui32"},
    **{"E2M1X2": "!pto.f4E2M1x2", "E1M2X2": "!pto.f4E1M2x2"},
}


def element_type(dtype: str) -> str:
    if dtype not in _ELEMENTS:
        raise RunError(f"has elements of {dtype}, which the simulator does not support")
    return _ELEMENTS[dtype]


def held_as(dtype: str) -> np.dtype[Any]:
    return np.dtype(bool) if dtype == PREDICATE else numpy_dtype(element_type(dtype))


class Tile(NamedTuple):
    values: Array
    """The elements that are defined: the valid ones, and the padding if there is a pad value."""
    valid: Shape
    columns: int
    dtype: str
    layout: str
    size: int

    def read(self, shape: Shape, dtype: str, *layouts: str) -> Array:
        if self.dtype != dtype and not (self.dtype == INDEX and dtype in INDEX.split()):
            raise RunError(f"reads a tile of {self.dtype} as {dtype}")
        if self.layout not in (layouts := layouts or (ROW_MAJOR,)):
            raise RunError(f"takes a {' or '.join(layouts)} tile, not a {self.layout} one")
        if shape[0] > self.values.shape[0] or shape[1] > self.values.shape[1]:
            raise RunError(f"reads {shape_text(shape)} elements of a tile that has {shape_text(self.values.shape)}")
        return self.values[: shape[0], : shape[1]].view(held_as(dtype))

    def read_whole(self, shape: Shape, columns: int, dtype: str) -> Array:
        """A vector operation takes only sources of its own geometry."""
        values = self.read(shape, dtype)
        if (self.valid, self.columns) != (shape, columns):
            found = f"{shape_text(self.valid)} in {self.columns}"
            raise RunError(f"takes {shape_text(shape)} valid elements in {columns} columns, but a source has {found}")
        return values


def row_major_tile(values: Array, columns: int, dtype: str, size: int, pad: str = "Null") -> Tile:
    valid_rows, valid_columns = values.shape
    if columns & (columns - 1) or columns < valid_columns:
        raise RunError(f"needs a power of two of at least {valid_columns} columns, not {columns}")
    rows = 8 * size // (columns * (1 if dtype == PREDICATE else 8 * values.itemsize))
    if rows < valid_rows:
        raise RunError(f"cannot hold {valid_rows}x{columns} elements of {dtype} in {size_text(size)}")
    if pad != "Null":
        filler = pad == "Max"
        if pad != "Zero" and dtype != PREDICATE:
            filler = extreme(element_type(dtype), is_max=pad == "Max", is_infinite=False)
        padded = np.full((rows, columns), filler, values.dtype)
        padded[:valid_rows, :valid_columns] = values
        values = padded
    return Tile(values, (valid_rows, valid_columns), columns, dtype, ROW_MAJOR, size)


def matrix_tile(values: Array, layout: str, dtype: str, size: int) -> Tile:
    """Only its size depends on the cells, since no instruction shows the order of their bytes."""
    rows, columns = values.shape
    if rows > CELL_ROWS.get(layout, rows):
        raise RunError(f"has {rows} rows, but an {layout} tile holds at most {CELL_ROWS[layout]}")
    needed = bytes_in_cells(layout, rows, columns, values.itemsize)
    if needed > size:
        raise RunError(f"needs {needed} bytes of {layout} cells for {rows}x{columns} {dtype}, not {size_text(size)}")
    return Tile(values, (rows, columns), columns, dtype, layout, size)


class ConsumedError(RunError):
    def __init__(self, message: str, last_use: int) -> None:
        super().__init__(message)
        self.last_use = last_use


class Entry:
    """One written generation of a name."""

    def __init__(self, tile: Tile) -> None:
        self.tile: Tile | None = tile
        self.last_use = 0
        """The address of the word that consumed it."""


class Pool:
    def __init__(self, kind: Kind, owner: str) -> None:
        self._kind, self._owner = kind, owner
        self._used = self.peak = 0

    def charge(self, tile: Tile) -> Entry:
        if self._used + tile.size > POOL_BYTES:
            state = f"{size_text(self._used)} of {size_text(POOL_BYTES)} are held by tiles that have had no last use"
            raise RunError(
                f"exhausts the {self._kind} pool of {self._owner}: it needs {size_text(tile.size)}, and {state}"
            )
        self._used += tile.size
        self.peak = max(self.peak, self._used)
        return Entry(tile)

    def free(self, entry: Entry, address: int = 0) -> None:
        if entry.tile:
            self._used -= entry.tile.size
            entry.tile, entry.last_use = None, address

    def tile_of(self, entry: Entry | None, name: object) -> Tile:
        if entry is None:
            raise RunError(f"reads {name}, which {self._owner} has not written")
        if entry.tile is None:
            raise ConsumedError(f"reads {name} after its last use", entry.last_use)
        return entry.tile


class Hands:
    """One PE's queues. A consumed entry keeps its place."""

    def __init__(self, pool: Pool) -> None:
        self.pool = pool
        self._queues = {hand: deque[Entry]() for hand in HANDS}

    def entry(self, name: TileName) -> Entry | None:
        queue = self._queues[name.hand]
        return queue[name.distance - 1] if name.distance <= len(queue) else None

    def push(self, hand: str, tile: Tile) -> None:
        queue = self._queues[hand]
        queue.appendleft(self.pool.charge(tile))
        if len(queue) > HAND_DEPTH:
            self.pool.free(queue.pop())
