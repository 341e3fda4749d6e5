"""The geometry of a tile: its size, and where each element lies."""

from typing import NamedTuple

from ptoas.dialects.pto.attributes import BLayout, CompactMode, PadValue, SLayout
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES, Space, ceil_div, round_up

ACC_FRACTAL = 1024
SCALE_FRACTAL = 32
BOX_LINES = 16
MX_GROUP = 32
"""How many elements of a microscaling format share a scale."""


class Lines(NamedTuple):
    """Runs of `length` bytes, `pitch` bytes apart."""

    runs: int
    pitch: int
    length: int


class Tile(NamedTuple):
    """All that a `!pto.tile_buf` type says. A valid size of None is known only at run time."""

    space: Space
    dtype: str
    rows: int
    cols: int
    valid_rows: int | None
    valid_cols: int | None
    blayout: BLayout = BLayout.RowMajor
    slayout: SLayout = SLayout.NoneBox
    fractal: int = 512
    pad: PadValue = PadValue.Null
    compact: CompactMode = CompactMode.Null

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def valid_shape(self) -> tuple[int | None, int | None]:
        return self.valid_rows, self.valid_cols

    @property
    def element_bytes(self) -> int:
        return DTYPE_BYTES[self.dtype]

    @property
    def is_row_major(self) -> bool:
        return self.blayout is BLayout.RowMajor

    @property
    def is_boxed(self) -> bool:
        return self.slayout is not SLayout.NoneBox

    @property
    def is_nz(self) -> bool:
        return not self.is_row_major and self.slayout is SLayout.RowMajor

    @property
    def box(self) -> tuple[int, int]:
        """The rows and columns of one box. A tile without boxes counts as boxes of one element."""
        if not self.is_boxed:
            return 1, 1
        width = {ACC_FRACTAL: 16, SCALE_FRACTAL: 2}.get(self.fractal, BLOCK_BYTES // self.element_bytes)
        return (BOX_LINES, width) if self.slayout is SLayout.RowMajor else (width, BOX_LINES)

    @property
    def _pitch(self) -> int:
        """The length, in elements, of the dimension that the base layout runs along."""
        return (self.cols if self.is_row_major else self.rows) + (self.compact is CompactMode.RowPlusOne)

    @property
    def size_bytes(self) -> int:
        lines, length = self.shape if self.is_row_major else self.shape[::-1]
        return ((lines - 1) * self._pitch + length) * self.element_bytes

    @property
    def byte_strides(self) -> tuple[int, int]:
        """How far one row and one column move the start of a window that begins at a box."""
        box_rows, box_cols = self.box
        in_elements = (self._pitch, box_rows) if self.is_row_major else (box_cols, self._pitch)
        return in_elements[0] * self.element_bytes, in_elements[1] * self.element_bytes

    def window(self, rows: int, cols: int) -> Lines:
        """The bytes that an op on the top-left `rows` x `cols` may touch: whole blocks and whole boxes."""
        box_rows, box_cols = self.box
        lines, length, box_lines, box_length = (
            (rows, cols, box_rows, box_cols) if self.is_row_major else (cols, rows, box_cols, box_rows)
        )
        unit = box_lines * self.element_bytes
        pitch = self._pitch * unit
        touched = round_up(round_up(length, box_length) * unit, BLOCK_BYTES)
        return Lines(ceil_div(lines, box_lines), pitch, min(touched, pitch))

    def storage_of(self, window: "Tile") -> "Tile":
        """The tile that the library must be given for a window of this one.

        The library derives the pitch from the shape, so a window that is narrower than its parent
        keeps the parent's shape and differs only in its valid shape.
        """
        return window if window._pitch == self._pitch else window._replace(rows=self.rows, cols=self.cols)


def shape_text(shape: tuple[int | None, ...]) -> str:
    return "x".join("?" if size is None else str(size) for size in shape)
