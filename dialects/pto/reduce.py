"""Ops that fold each row, or each column, into one element."""

from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr
from xdsl.irdl import irdl_op_definition, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import VectorOp, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import NUMBERS_AND_BF16, DTypes
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, tile_of


class RowReduceOp(VectorOp):
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src", "tmp")
    DTYPES: ClassVar[DTypes] = DTypes("i16 i32 f16 f32")

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src")
        rules.unboxed(self, "src", "dst")
        dst = tile_of(self.dst)
        rules.require(dst.is_row_major or dst.cols == 1, "expects a col_major dst to have one column")
        if not rules.is_empty(self, "dst"):
            rules.same_valid(self, "src", "dst", axes=(rules.ROWS,))
            rules.require(dst.valid_cols in (None, 1), f"expects dst to have one valid column, not {dst.valid_cols}")

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp:
            return None
        src = tile_of(self.src)
        if arch is Arch.A5:
            return scratch_tile(self.src, BLOCK_BYTES)
        return scratch_tile(self.src, src.cols * src.element_bytes, src.rows)


@irdl_op_definition
class TRowSumOp(RowReduceOp):
    """dst[i, 0] = the sum of row i of src"""

    name = "pto.trowsum"


@irdl_op_definition
class TRowMaxOp(RowReduceOp):
    """dst[i, 0] = the largest element in row i of src"""

    name = "pto.trowmax"


@irdl_op_definition
class TRowMinOp(RowReduceOp):
    """dst[i, 0] = the smallest element in row i of src"""

    name = "pto.trowmin"


class _AlongColumns(VectorOp):
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, *self.INS, "dst")
        rules.unboxed(self, *self.INS, "dst")
        rules.same_valid(self, "src", "dst", axes=(rules.COLS,))


class ColReduceOp(_AlongColumns):
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src",)


@irdl_op_definition
class TColMaxOp(ColReduceOp):
    """dst[0, j] = the largest element in column j of src"""

    name = "pto.tcolmax"


@irdl_op_definition
class TColMinOp(ColReduceOp):
    """dst[0, j] = the smallest element in column j of src"""

    name = "pto.tcolmin"


@irdl_op_definition
class TColSumOp(_AlongColumns):
    """dst[0, j] = the sum of column j of src, added pairwise if `isBinary`"""

    name = "pto.tcolsum"
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    isBinary = opt_prop_def(BoolAttr)
    INS: ClassVar = ("src", "tmp")
    INNER_ATTRIBUTES: ClassVar = ("isBinary",)
    ONE_DTYPE: ClassVar = ("src", "tmp", "dst")
    SCRATCH_ON_A5: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        if self.tmp and self.isBinary:
            needed = tile_of(self.src).valid_cols or 0
            rules.require(tile_of(self.tmp).cols >= needed, f"expects tmp to have at least {needed} columns")

    def missing_scratch(self, arch: Arch) -> Tile | None:
        src = tile_of(self.src)
        is_missing = self.isBinary and not self.tmp
        return scratch_tile(self.src, src.cols * src.element_bytes, (src.rows + 1) // 2) if is_missing else None
