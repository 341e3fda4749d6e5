"""What a pointer, a view and a tile are while a kernel runs."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ptoas.dialects.pto.attributes import Layout, SLayout
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.sim.memory import Memory, OnChipMemory, Region, RunError

Pair = tuple[int, int]


class Pointer(NamedTuple):
    memory: Memory
    offset: int
    """In bytes."""
    dtype: str

    def moved(self, elements: int) -> "Pointer":
        return Pointer(self.memory, self.offset + elements * DTYPE_BYTES[self.dtype], self.dtype)

    def region(self, shape: tuple[int, ...] = (), strides: tuple[int, ...] = ()) -> Region:
        """The strides are in elements. With no shape, it is the one element here."""
        item = DTYPE_BYTES[self.dtype]
        return Region(self.memory, self.offset, item, shape, tuple(stride * item for stride in strides))


class View(NamedTuple):
    pointer: Pointer
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    layout: Layout
    whole: tuple[int, ...] = ()
    """For a partition, the shape of the outermost view."""
    room: tuple[int, ...] = ()
    """For a partition, how far each dimension may run before it leaves a view that it was cut from."""

    @property
    def region(self) -> Region:
        return self.pointer.region(self.shape, self.strides)


class Piece(NamedTuple):
    """A part of a window that one region covers. Its elements, in order, are those of `window[rows, cols]`."""

    region: Region
    rows: slice
    cols: slice


class TileRef:
    """A tile. Every name for it sees a change of its address or its valid shape."""

    __slots__ = ("address", "memory", "type", "valid")

    def __init__(self, tile_type: Tile, memory: OnChipMemory, address: int | None, valid: Pair) -> None:
        self.type = tile_type
        """As the library sees it, so a narrow subview has its parent's shape."""
        self.memory, self.address, self.valid = memory, address, valid

    @property
    def start(self) -> int:
        if self.address is None:
            raise RunError("uses a tile that has no address yet")
        return self.address

    @property
    def pointer(self) -> Pointer:
        """For the ops that index a tile's elements in the order in which they are stored."""
        return Pointer(self.memory, self.start, self.type.dtype)

    def seen_as(self, tile_type: Tile) -> "TileRef":
        return TileRef(tile_type, self.memory, self.address, self.valid)

    def require_room(self, shape: Pair) -> None:
        _pieces(self.type, shape, (0, 0))

    def spoil(self, shape: Pair) -> None:
        """Leaves junk in the first `shape` elements."""
        for piece in self.pieces(shape):
            self.memory.spoil(piece.region)

    def pieces(self, shape: Pair, at: Pair = (0, 0)) -> list[Piece]:
        """The bytes of the `shape` elements from row and column `at` on. Only partial boxes make it several."""
        start, item = self.start, self.type.element_bytes
        return [
            Piece(Region(self.memory, start + offset, item, counts, strides), rows, cols)
            for offset, counts, strides, rows, cols in _pieces(self.type, shape, at)
        ]


class _Run(NamedTuple):
    offset: int
    counts: tuple[int, ...]
    strides: tuple[int, ...]
    part: slice


@lru_cache(maxsize=4096)
def _pieces(tile: Tile, shape: Pair, at: Pair) -> list[tuple[int, tuple[int, ...], tuple[int, ...], slice, slice]]:
    if 0 in shape:
        return []
    if any(not 0 <= first <= room - size for first, size, room in zip(at, shape, tile.shape, strict=True)):
        where = f" from row {at[0]}, column {at[1]}" * any(at)
        raise RunError(f"goes out of bounds: {shape_text(shape)} elements{where} of a {shape_text(tile.shape)} tile")
    if tile.rows == 1:  # The library keeps a single row in order, whatever its boxes.
        tile = tile._replace(slayout=SLayout.NoneBox)
    box, item = tile.box, tile.element_bytes
    in_box = (box[1] * item, item) if tile.slayout is SLayout.RowMajor else (item, box[0] * item)
    rows, cols = (list(_runs(*axis)) for axis in zip(at, shape, box, in_box, tile.byte_strides, strict=True))
    return [
        (r.offset + c.offset, r.counts + c.counts, r.strides + c.strides, r.part, c.part) for r in rows for c in cols
    ]


def _runs(first: int, size: int, box: int, in_box: int, across_boxes: int) -> Iterator[_Run]:
    """Cuts one axis of a window into a part of a box, whole boxes, and a part of a box."""
    if box == 1 or in_box == across_boxes:
        yield _Run(first * across_boxes, (size,), (across_boxes,), slice(0, size))
        return
    done = 0
    while done < size:
        boxes, inside = divmod(first + done, box)
        offset, whole = boxes * box * across_boxes + inside * in_box, 0 if inside else (size - done) // box
        count = whole * box or min(box - inside, size - done)
        counts, strides = ((whole, box), (box * across_boxes, in_box)) if whole else ((count,), (in_box,))
        yield _Run(offset, counts, strides, slice(done, done + count))
        done += count
