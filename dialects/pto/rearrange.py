"""Vector ops that generate, reorder, join or pad elements."""

from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr, IntegerType
from xdsl.irdl import irdl_op_definition, operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import known_valid_shape, storage_of
from ptoas.dialects.pto.dps import VectorOp, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import FLOATS, DTypes
from ptoas.dialects.pto.effects import Access, FlagId, Kind, Padded, Phase, Role
from ptoas.dialects.pto.elementwise import scalar_tail
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, tile_of

_SORT_BLOCK = 32


@irdl_op_definition
class TCIOp(VectorOp):
    """dst[0, j] = start + j, or start - j if `descending`"""

    name = "pto.tci"
    start = operand_def(IntegerType)
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    descending = opt_prop_def(BoolAttr)
    INS: ClassVar = ("start", "tmp")
    DTYPES: ClassVar = DTypes("i16 i32")
    ONE_DTYPE: ClassVar = ("start", "dst")
    KIND: ClassVar = Kind.PLAIN

    def check_form(self, arch: Arch) -> None:
        dst = tile_of(self.dst)
        rules.require(dst.cols != 1, "expects dst to have more than one column")
        if arch is Arch.A3:
            rules.at_least_bytes(self, "tmp", 768 if dst.element_bytes == 4 else 1792)

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.V if self.tmp else Pipe.S


@irdl_op_definition
class TTransOp(VectorOp):
    """dst[i, j] = src[j, i]"""

    name = "pto.ttrans"
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src", "tmp")
    ONE_DTYPE: ClassVar = ("src", "tmp", "dst")
    KIND: ClassVar = Kind.PLAIN
    SCRATCH_ON_A5: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A3:
            rules.row_major(self, "src")

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp:
            return None
        src = tile_of(self.src)
        if arch is Arch.A5:
            return scratch_tile(self.src, BLOCK_BYTES)
        return scratch_tile(self.src, round_up(src.rows, 16) * src.element_bytes, src.cols)


@irdl_op_definition
class TConcatOp(VectorOp):
    """dst = the columns of src0, then those of src1"""

    name = "pto.tconcat"
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src0", "src1")
    KIND: ClassVar = Kind.PLAIN

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A5:
            rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "src1", "dst", axes=(rules.ROWS,))
        total, room = sum(tile_of(src).valid_cols or 0 for src in self.inputs()), tile_of(self.dst).cols
        rules.require(total <= room, f"joins {total} valid columns, but dst has only {room}")

    def _may_end_on_scalar_pipe(self, arch: Arch) -> bool:
        cols = known_valid_shape(self.src0)[1]
        return arch is Arch.A3 and (cols is None or cols * tile_of(self.src0).element_bytes % BLOCK_BYTES != 0)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self._may_end_on_scalar_pipe(arch):
            return (*super().phases(arch), scalar_tail(self.dst, self.src1))
        return super().phases(arch)

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return frozenset({FlagId(Pipe.MTE2, Pipe.S, 0)} if self._may_end_on_scalar_pipe(arch) else ())


@irdl_op_definition
class TGatherOp(VectorOp):
    """dst[i, j] = element indices[i, j] of src, counted along its rows"""

    name = "pto.tgather"
    src = tile_operand()
    dst = tile_operand()
    indices = tile_operand()
    tmp = opt_operand_def(TileBufType)
    INS: ClassVar = ("src", "indices", "tmp")
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32", a5_also="i8 bf16 f8")
    KIND: ClassVar = Kind.PLAIN
    READS: ClassVar = ("indices",)
    SCRATCH_VALID_LIKE: ClassVar = "indices"
    UNSUPPORTED_ATTRIBUTES: ClassVar = ("maskPattern", "axis", "cmpMode", "offset")

    def check_form(self, arch: Arch) -> None:
        rules.dtype_in(self, DTypes("i32", a5_also="i16"), arch, "indices")
        if arch is Arch.A3:
            rules.same_dtype(self, "indices", "tmp")
            rules.same_valid(self, "indices", "tmp")

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(Padded(self.src), Role.READ), *super().accesses(arch)]

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp:
            return None
        indices = tile_of(self.indices)
        if arch is Arch.A5:
            return scratch_tile(self.indices, BLOCK_BYTES)
        # The library steps through tmp by dst's rows, and wants it to have the valid shape of the indices.
        row_bytes = max(indices.cols, storage_of(self.dst).cols) * indices.element_bytes
        tile = scratch_tile(self.indices, row_bytes, indices.rows)
        return tile._replace(valid_rows=indices.valid_rows, valid_cols=indices.valid_cols)


@irdl_op_definition
class TSort32Op(VectorOp):
    """dst = each run of 32 elements of src in descending order, each followed by its entry of idx"""

    name = "pto.tsort32"
    src = tile_operand()
    idx = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src", "idx", "tmp")
    DTYPES: ClassVar = FLOATS
    KIND: ClassVar = Kind.PLAIN
    READS: ClassVar = ("src", "idx")
    SCRATCH_ON_A5: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src", "idx", "dst")
        rules.dtype_in(self, DTypes("i32"), arch, "idx")

    def missing_scratch(self, arch: Arch) -> Tile | None:
        """The form without scratch drops a last run of fewer than 32."""
        src, cols = tile_of(self.src), known_valid_shape(self.src)[1]
        if self.tmp or (cols is not None and cols % _SORT_BLOCK == 0):
            return None
        return scratch_tile(self.src, round_up(cols or src.cols, _SORT_BLOCK) * src.element_bytes)


@irdl_op_definition
class TMrgSortOp(VectorOp):
    """dst = src with each four sorted runs of `block_len` elements merged into one"""

    name = "pto.tmrgsort"
    src = tile_operand()
    block_len = operand_def(IntegerType)
    dst = tile_operand()
    INS: ClassVar = ("src", "block_len")
    UNSUPPORTED_ATTRIBUTES: ClassVar = ("exhausted",)
    DTYPES: ClassVar = FLOATS
    KIND: ClassVar = Kind.PLAIN

    def check_form(self, arch: Arch) -> None:
        for name, tile in rules.tiles(self, "src", "dst"):
            rules.require(tile.rows == 1, f"expects {name} to have one row, not {tile.rows}")
        if (length := constant_of(self.block_len)) is not None:
            rules.require(length > 0 and length % 64 == 0, f"expects blockLen to be a multiple of 64, not {length}")
