"""Vector ops that turn a tile, or join two."""

from typing import ClassVar

from xdsl.irdl import opt_operand_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.buffers import storage_of
from ptoas.dialects.pto.dps import scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import SCALAR_LOOP_FLAGS, Access, FlagId, Padded, Phase, Role, own_flags
from ptoas.dialects.pto.extents import covers, is_covered, known_valid_shape, valid_extents
from ptoas.dialects.pto.reshaping import ReshapingOp, most_valid
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, tile_of


class TTransOp(ReshapingOp):
    """dst[i, j] = src[j, i]"""

    name = "pto.ttrans"
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src", "tmp")
    ONE_DTYPE: ClassVar = ("src", "tmp", "dst")
    SCRATCH_ON_A5: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A3:
            rules.row_major(self, "src")
            return
        for name in ("src", "dst"):
            tile = storage_of(getattr(self, name))
            line, length = ("row", tile.cols) if tile.is_row_major else ("column", tile.rows)
            size = length * tile.element_bytes
            rules.require(
                size % BLOCK_BYTES == 0, f"expects a {line} of {name} to be a multiple of 32 bytes, not {size}"
            )

    def fills(self, arch: Arch) -> bool:
        rows, cols = valid_extents(self.src)
        return covers((cols, rows), self.dst)

    def dictated_shape(self) -> tuple[int, int]:
        return most_valid(self.src)[::-1]

    def _rows_at_once(self) -> int:
        return 32 if tile_of(self.src).element_bytes == 1 else 16

    def has_scalar_loop(self, arch: Arch) -> bool:
        sizes = storage_of(self.dst).cols, known_valid_shape(self.src)[rules.ROWS]
        return arch is Arch.A3 and any(size is None or size % self._rows_at_once() for size in sizes)

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp:
            return None
        src = tile_of(self.src)
        if arch is Arch.A5:
            return scratch_tile(self.src, BLOCK_BYTES)
        return scratch_tile(self.src, round_up(src.rows, self._rows_at_once()) * src.element_bytes, src.cols)


class TConcatOp(ReshapingOp):
    """dst = the columns of src0, then those of src1"""

    name = "pto.tconcat"
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src0", "src1")

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A5:
            rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "src1", "dst", axes=(rules.ROWS,))
        total, room = sum(tile_of(src).valid_cols or 0 for src in self.inputs()), tile_of(self.dst).cols
        rules.require(total <= room, f"joins {total} valid columns, but dst has only {room}")

    def fills(self, arch: Arch) -> bool:
        return is_covered(self.dst, rules.COLS, sum(known_valid_shape(src)[rules.COLS] or 0 for src in self.inputs()))

    def accesses(self, arch: Arch) -> list[Access]:
        """The sources' widths, not dst's, say how far the library writes."""
        most = sum(known_valid_shape(src)[rules.COLS] or tile_of(src).cols for src in self.inputs())
        stays_inside = most <= (known_valid_shape(self.dst)[rules.COLS] or 0)
        written = Access(self.dst if stays_inside else Padded(self.dst), Role.WRITE)
        return [Access(self.src0, Role.READ), Access(self.src1, Role.READ), written]

    def _may_end_on_scalar_pipe(self, arch: Arch) -> bool:
        cols = known_valid_shape(self.src0)[rules.COLS]
        return arch is Arch.A3 and (cols is None or cols * tile_of(self.src0).element_bytes % BLOCK_BYTES != 0)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self._may_end_on_scalar_pipe(arch):
            return (*super().phases(arch), Phase(Pipe.S, tuple(self.accesses(arch)[1:])))
        return super().phases(arch)

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return own_flags((Pipe.V, Pipe.S), (Pipe.MTE2, Pipe.S)) if self._may_end_on_scalar_pipe(arch) else frozenset()


class TConcatIdxOp(ReshapingOp):
    """dst[i] = the first src0Idx[i, 0] / s elements of src0[i], then src1Idx[i, 0] / s of src1[i]; s = sizeof(index)"""

    name = "pto.tconcatidx"
    src0 = tile_operand()
    src1 = tile_operand()
    src0Idx = tile_operand()
    src1Idx = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src0", "src1", "src0Idx", "src1Idx")
    READS: ClassVar = INS
    PADDED: ClassVar = ("src0", "src1")

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, *self.INS, "dst")
        rules.same_dtype(self, "src0Idx", "src1Idx")
        rules.dtype_in(self, DTypes("i8 i16 i32"), arch, "src0Idx")
        rules.same_valid(self, *self.INS, "dst", axes=(rules.ROWS,))
        for name, tile in rules.tiles(self, "src0Idx", "src1Idx"):
            rules.require(tile.valid_cols != 0, f"expects {name} to have at least one valid column")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if arch is Arch.A5:
            return super().phases(arch)
        counts = Access(self.src0Idx, Role.READ), Access(self.src1Idx, Role.READ)
        return (Phase(Pipe.S, counts, awaited_by=Pipe.V), *super().phases(arch))

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        if arch is Arch.A5:
            return frozenset()
        return SCALAR_LOOP_FLAGS | own_flags((Pipe.MTE2, Pipe.S), (Pipe.S, Pipe.MTE3))
