"""What the header of a tile block says, and what one PE sees when it runs the block."""

from typing import NamedTuple

from ptoas.dialects.linx.instructions import (
    DataAttributes,
    Dimension,
    LocalTiles,
    MatrixAttributes,
    Registers,
    SharedTile,
)
from ptoas.dialects.linx.operations import NO_DTYPE, per_element
from ptoas.dialects.linx.releases import Release
from ptoas.linx.blocks import Block
from ptoas.sim.linx.scalars import ProcessingElement
from ptoas.sim.linx.tiles import Shape, Tile
from ptoas.sim.memory import RunError

_MOVING_PAIRS = ("TLOAD", "TSTORE", "TMOV", "TCVT")


class Header:
    def __init__(self, block: Block) -> None:
        local, shared = block.each(LocalTiles), block.each(SharedTile)
        self.mask = next((each.mask for _, each in block.tile_words()), "1111")
        self.local_sources = [(address, *source) for address, each in local for source in each.sources]
        self.shared_sources = [(address, each) for address, each in shared if each.size is None]
        self.hand = next((each.hand for _, each in local if each.hand), None)
        self.shared_result = next((each.number for _, each in shared if each.size), None)
        self.size = next((each.size for _, each in block.tile_words() if each.size), 0)
        self.dimensions = {each.slot: each for _, each in block.each(Dimension)}
        self.registers = next((each for _, each in block.each(Registers)), None)
        self.data = next((each for _, each in block.each(DataAttributes)), DataAttributes())
        self.matrix = next((each for _, each in block.each(MatrixAttributes)), MatrixAttributes())


class Work(NamedTuple):
    operation: str
    dtype: str
    header: Header
    release: Release
    pe: ProcessingElement
    local: list[Tile]
    shared: list[Tile]

    @property
    def second_dtype(self) -> str:
        """Of a conversion's result, or of a product's right factor."""
        return self.dtype if self.header.data.dtype == NO_DTYPE else self.header.data.dtype

    def dimension(self, slot: int, default: int | None) -> int:
        if (given := self.header.dimensions.get(slot)) is None:
            if default is None:
                raise RunError(f"needs lb{slot}")
            return default
        if not (value := (self.pe.registers[given.register] + given.immediate) & 0xFFFF):
            raise RunError(f"has a dimension of 0 in lb{slot}")
        return value

    def geometry(self, like: Tile | None = None) -> tuple[Shape, int]:
        """The valid shape, and all the columns. `like` gives those that the header leaves out."""
        count = per_element(self.dtype)
        columns = self.dimension(0, like.valid[1] * count if like else None)
        rows = self.dimension(1, like.valid[0] if like else 1)
        pitch = self.dimension(2, like.columns * count if like else columns)
        self._require_whole_pairs(columns, pitch)
        return (rows, columns // count), pitch // count

    def _require_whole_pairs(self, columns: int, pitch: int) -> None:
        data = self.header.data
        is_plain = self.operation in _MOVING_PAIRS and data.layout == "NORM" and data.pad in ("Null", "Zero")
        if self.has_pairs and (columns % 2 or pitch % 2 or self.release.old_layout or not is_plain):
            raise RunError("has 4-bit numbers, which the simulator only moves and converts, in rows of whole pairs")

    @property
    def has_pairs(self) -> bool:
        return max(per_element(self.dtype), per_element(self.second_dtype)) > 1

    def require_norm_layout(self) -> None:
        if self.header.data.layout != "NORM":
            raise RunError(f"cannot take the layout {self.header.data.layout}")
