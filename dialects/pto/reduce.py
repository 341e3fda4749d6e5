"""Ops that fold each row, or each column, into one element."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import BoolAttr
from xdsl.irdl import opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import COPYABLE, NUMBERS_AND_BF16, DTypes, is_integer
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.extents import fold_covers, valid_extents
from ptoas.dialects.pto.reshaping import ReshapingOp, require_elements
from ptoas.dialects.pto.target import BLOCK_BYTES, REPEAT_BYTES, Arch, ceil_div, round_up
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, tile_of

_POSITIONS = DTypes("i32")


class RowReduceOp(ReshapingOp):
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src", "tmp")
    KIND: ClassVar[Kind] = Kind.STREAM
    DTYPES: ClassVar[DTypes] = DTypes("i16 i32 f16 f32")
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src", "tmp", "dst")

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src")
        rules.unboxed(self, "src", "dst")
        dst = tile_of(self.dst)
        rules.require(dst.is_row_major or dst.cols == 1, "expects a col_major dst to have one column")
        if arch is Arch.A3:
            rules.at_least_bytes(self, "tmp", BLOCK_BYTES)
        if not self.is_idle():
            require_elements(self, "src")
            rules.same_valid(self, "src", "dst", axes=(rules.ROWS,))
            rules.require(dst.valid_cols in (None, 1), f"expects dst to have one valid column, not {dst.valid_cols}")

    def is_idle(self) -> bool:
        return rules.is_empty(self, "dst")

    def fills(self, arch: Arch) -> bool:
        rows, cols = valid_extents(self.src)
        return fold_covers(cols, (rows, 1), self.dst)

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3 and is_integer(tile_of(self.src).dtype)

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp:
            return None
        return scratch_tile(self.src, BLOCK_BYTES) if arch is Arch.A5 else self.scratch_on_a3(tile_of(self.src))

    def scratch_on_a3(self, src: Tile) -> Tile:
        return scratch_tile(src.dtype, src.cols * src.element_bytes, src.rows)


class TRowSumOp(RowReduceOp):
    """dst[i, 0] = the sum of row i of src"""

    name = "pto.trowsum"
    ONE_DTYPE: ClassVar = ("src", "dst")


class TRowMaxOp(RowReduceOp):
    """dst[i, 0] = the largest element in row i of src"""

    name = "pto.trowmax"


class TRowMinOp(RowReduceOp):
    """dst[i, 0] = the smallest element in row i of src"""

    name = "pto.trowmin"


class TRowProdOp(RowReduceOp):
    """dst[i, 0] = the product of row i of src"""

    name = "pto.trowprod"
    KIND: ClassVar = Kind.PLAIN

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3

    def scratch_on_a3(self, src: Tile) -> Tile:
        return scratch_tile(src.dtype, BLOCK_BYTES)


def _candidate_columns(cols: int, element_bytes: int) -> int:
    """Room for a value and a position from each repeat of a row, and then for the values alone."""
    repeats, block = ceil_div(cols * element_bytes, REPEAT_BYTES), BLOCK_BYTES // element_bytes
    return round_up(2 * repeats, block) + round_up(repeats, block)


def _require_scratch_shape(tmp: Tile, rows: int | None, cols: int, src: Tile) -> None:
    for what, size, needed in (("rows", tmp.valid_rows, rows), ("columns", tmp.valid_cols, cols)):
        rules.require(
            size is None or size >= (needed or 0),
            f"expects tmp to have at least {needed} valid {what} on a3, not {size}, "
            f"for a src with the valid shape {shape_text(src.valid_shape)}",
        )


class RowArgReduceOp(RowReduceOp):
    KIND: ClassVar[Kind] = Kind.PLAIN
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src",)

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        rules.dtype_in(self, _POSITIONS, arch, "dst")
        if self.tmp and arch is Arch.A3:
            rules.same_dtype(self, "src", "tmp")
            self._check_scratch(tile_of(self.src), tile_of(self.tmp))

    @staticmethod
    def _check_scratch(src: Tile, tmp: Tile) -> None:
        rows, cols = src.valid_shape
        if cols is None or tmp.valid_shape == src.valid_shape:
            return
        if cols * src.element_bytes > REPEAT_BYTES:
            _require_scratch_shape(tmp, rows, _candidate_columns(cols, src.element_bytes), src)
        elif tmp.is_row_major:
            _require_scratch_shape(tmp, rows, 2, src)
        else:
            _require_scratch_shape(tmp, rows and 2 * rows, 1, src)

    def is_idle(self) -> bool:
        """Nothing has a position among no elements, so 0x0 tiles are no excuse here."""
        return False

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3

    def scratch_on_a3(self, src: Tile) -> Tile:
        cols = _candidate_columns(src.cols, src.element_bytes)
        return scratch_tile(src.dtype, cols * src.element_bytes, src.rows)


class TRowArgMaxOp(RowArgReduceOp):
    """dst[i, 0] = the column of the largest element in row i of src"""

    name = "pto.trowargmax"


class TRowArgMinOp(RowArgReduceOp):
    """dst[i, 0] = the column of the smallest element in row i of src"""

    name = "pto.trowargmin"


class _AlongColumns(ReshapingOp):
    KIND: ClassVar[Kind] = Kind.STREAM
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, *self.INS, "dst")
        rules.unboxed(self, *self.INS, "dst")
        rules.same_valid(self, "src", "dst", axes=(rules.COLS,))
        if arch is Arch.A5 and not rules.is_empty(self, "dst"):
            require_elements(self, "src")

    def fills(self, arch: Arch) -> bool:
        rows, cols = valid_extents(self.inputs()[0])
        return fold_covers(rows, (1, cols), self.outputs()[0])


class ColReduceOp(_AlongColumns):
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src",)


class TColMaxOp(ColReduceOp):
    """dst[0, j] = the largest element in column j of src"""

    name = "pto.tcolmax"


class TColMinOp(ColReduceOp):
    """dst[0, j] = the smallest element in column j of src"""

    name = "pto.tcolmin"


class TColProdOp(ColReduceOp):
    """dst[0, j] = the product of column j of src"""

    name = "pto.tcolprod"
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32", a5_also="bf16")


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

    def bears_in_place(self, arch: Arch) -> bool:
        """The sum grows in dst from src's first row on."""
        return not self.isBinary

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        if self.tmp and self.isBinary:
            needed, cols = tile_of(self.src).valid_cols or 0, tile_of(self.tmp).cols
            rules.require(cols >= needed, f"expects tmp to have at least {needed} columns when isBinary, not {cols}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        pairs = (tile_of(self.src).valid_rows or 0) // 2
        if self.tmp and self.isBinary and (rows := tile_of(self.tmp).rows) < pairs:
            yield f"writes {pairs} rows of partial sums to a tmp that has {rows}"

    def missing_scratch(self, arch: Arch) -> Tile | None:
        src = tile_of(self.src)
        is_missing = self.isBinary and not self.tmp
        return scratch_tile(self.src, src.cols * src.element_bytes, (src.rows + 1) // 2) if is_missing else None


class ColArgReduceOp(_AlongColumns):
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src", "tmp")
    KIND: ClassVar[Kind] = Kind.PLAIN
    DTYPES: ClassVar[DTypes] = COPYABLE
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src",)

    def check_form(self, arch: Arch) -> None:
        super().check_form(arch)
        src, rows = tile_of(self.src), tile_of(self.dst).valid_rows
        rules.dtype_in(self, _POSITIONS, arch, "dst")
        rules.require(rows in (None, 1), f"expects dst to have one valid row, not {rows}")
        require_elements(self, "src")
        if self.tmp and arch is Arch.A3:
            rules.same_dtype(self, "src", "tmp")
            if src.valid_cols and (tmp := tile_of(self.tmp)).valid_shape != src.valid_shape:
                _require_scratch_shape(tmp, 1, _candidate_columns(src.valid_cols, src.element_bytes), src)

    def _scratch_bytes(self, cols: int) -> int:
        """a3 works on one repeat of columns at a time: their row number, best values and, if 16-bit, best rows."""
        size = tile_of(self.src).element_bytes
        return min(round_up(cols * size, BLOCK_BYTES), REPEAT_BYTES) * (3 if size == 2 else 2)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        src = tile_of(self.src)
        if arch is Arch.A5:
            return
        if src.dtype not in ("f16", "f32", "ui16", "ui32"):
            yield f"takes {src.dtype}, but a3's library builds only for f16, f32, ui16 and ui32"
        needed = self._scratch_bytes(src.valid_cols or 0)
        if self.tmp and (size := tile_of(self.tmp).size_bytes) < needed:
            yield f"writes {needed} bytes to a tmp that holds {size}"

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if self.tmp:
            return None
        src = tile_of(self.src)
        size = max(self._scratch_bytes(src.cols), _candidate_columns(src.cols, src.element_bytes) * src.element_bytes)
        return scratch_tile(self.src, BLOCK_BYTES if arch is Arch.A5 else size)


class TColArgMaxOp(ColArgReduceOp):
    """dst[0, j] = the row of the largest element in column j of src"""

    name = "pto.tcolargmax"


class TColArgMinOp(ColArgReduceOp):
    """dst[0, j] = the row of the smallest element in column j of src"""

    name = "pto.tcolargmin"
