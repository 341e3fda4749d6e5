"""Vector ops that make sequences, masks, random numbers and histograms."""

from typing import ClassVar

from xdsl.dialects.builtin import I32, BoolAttr, IntegerAttr, IntegerType, i32
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import NUMBERS_AND_BF16, DTypes
from ptoas.dialects.pto.extents import covers, is_covered, valid_extents
from ptoas.dialects.pto.reshaping import ReshapingOp, may_equal, require_a5
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of

HISTOGRAM_BINS = 256
PHILOX_WORDS = 4
PHILOX_FACTORS = 0xD2511F53, 0xCD9E8D57
PHILOX_KEY_STEPS = 0x9E3779B9, 0xBB67AE85


class TCIOp(ReshapingOp):
    """dst[0, j] = start + j, or start - j if `descending`"""

    name = "pto.tci"
    start = operand_def(IntegerType)
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    descending = opt_prop_def(BoolAttr)
    INS: ClassVar = ("start", "tmp")
    DTYPES: ClassVar = DTypes("i16 i32")
    ONE_DTYPE: ClassVar = ("start", "dst")

    def check_form(self, arch: Arch) -> None:
        dst = tile_of(self.dst)
        rules.require(dst.cols != 1, "expects dst to have more than one column")
        if arch is Arch.A3:
            rules.dtype_in(self, DTypes("i32 f32"), arch, "tmp")
            rules.row_major(self, "tmp")
            rules.at_least_bytes(self, "tmp", 768 if dst.element_bytes == 4 else 1792)

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.V if self.tmp else Pipe.S

    def fills(self, arch: Arch) -> bool:
        return is_covered(self.dst, rules.ROWS, 1)


class TTriOp(ReshapingOp):
    """dst[i, j] = 1 where j <= i + diagonal, or where j >= i + diagonal if `upperOrLower` is 1; 0 elsewhere"""

    name = "pto.ttri"
    diagonal = operand_def(IntegerType)
    dst = tile_operand()
    upperOrLower = opt_prop_def(IntegerAttr[I32])
    INS: ClassVar = ("diagonal",)
    INNER_ATTRIBUTES: ClassVar = ("upperOrLower",)
    FILLS: ClassVar = True
    DTYPES: ClassVar = NUMBERS_AND_BF16

    @property
    def side(self) -> int:
        return 0 if self.upperOrLower is None else self.upperOrLower.value.data

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "dst")
        rules.require(self.side in (0, 1), f"expects upperOrLower to be 0 (lower) or 1 (upper), not {self.side}")


class TRandomOp(ReshapingOp):
    """dst = random bits, by `rounds` rounds of Philox on a 64-bit key and a 128-bit counter"""

    name = "pto.trandom"
    key0 = operand_def(i32)
    key1 = operand_def(i32)
    counter0 = operand_def(i32)
    counter1 = operand_def(i32)
    counter2 = operand_def(i32)
    counter3 = operand_def(i32)
    dst = tile_operand()
    rounds = opt_prop_def(IntegerAttr[I32])
    INS: ClassVar = ("key0", "key1", "counter0", "counter1", "counter2", "counter3")
    INNER_ATTRIBUTES: ClassVar = ("rounds",)
    FILLS: ClassVar = True
    DTYPES: ClassVar = DTypes("i32")

    @property
    def round_count(self) -> int:
        return 10 if self.rounds is None else self.rounds.value.data

    def check_form(self, arch: Arch) -> None:
        require_a5(arch)
        rules.row_major(self, "dst")
        rules.require(self.round_count in (7, 10), f"expects rounds to be 7 or 10, not {self.round_count}")


class THistogramOp(ReshapingOp):
    """dst[i, v] = how many elements of src[i] have at most v in byte `byte`, of those whose higher bytes match idx"""

    name = "pto.thistogram"
    src = tile_operand()
    idx = tile_operand()
    dst = tile_operand()
    byte = opt_prop_def(IntegerAttr[I32])
    isMSB = opt_prop_def(BoolAttr)
    """An older way to say byte 1 or byte 0."""
    INS: ClassVar = ("src", "idx")
    READS: ClassVar = INS
    DTYPES: ClassVar = DTypes("i16 i32")
    ONE_DTYPE: ClassVar = ("src",)

    @property
    def counted_byte(self) -> int:
        return int(self.isMSB is None or bool(self.isMSB)) if self.byte is None else self.byte.value.data

    def check_form(self, arch: Arch) -> None:
        require_a5(arch)
        byte, dst = self.counted_byte, tile_of(self.dst)
        rules.require(0 <= byte <= 3, f"expects byte to be in range [0, 3], not {byte}")
        rules.require(
            self.isMSB is None or byte == bool(self.isMSB),
            "does not allow conflicting 'byte' and legacy 'isMSB' attributes; keep only 'byte'",
        )
        for name, allowed in (("src", ["ui16", "ui32"]), ("idx", ["ui8"]), ("dst", ["ui32"])):
            dtype = element_dtype(getattr(self, name))
            rules.require(dtype in allowed, f"expects {name}'s element type to be {rules.one_of(allowed)}, not {dtype}")
        rules.row_major(self, "src", "dst")
        rules.unboxed(self, "src", "dst")
        rules.same_valid(self, "src", "dst", axes=(rules.ROWS,))
        bins = dst.cols if dst.valid_cols is None else dst.valid_cols
        rules.require(
            bins >= HISTOGRAM_BINS, f"expects dst to have at least {HISTOGRAM_BINS} valid columns, not {bins}"
        )
        if byte < 3 or tile_of(self.src).element_bytes == 2:
            self._check_filter(byte)

    def _check_filter(self, byte: int) -> None:
        src, idx = tile_of(self.src), tile_of(self.idx)
        rules.unboxed(self, "idx")
        if src.element_bytes == 2:
            rules.require(byte <= 1, f"expects byte to be 0 or 1 when src's element type is ui16, not {byte}")
            rules.require(not idx.is_row_major and idx.cols == 1, "expects idx to be one col_major column for ui16")
            rules.same_valid(self, "src", "idx", axes=(rules.ROWS,))
            return
        rules.row_major(self, "idx")
        rules.same_valid(self, "src", "idx", axes=(rules.COLS,))
        rules.require(
            idx.rows == 3 - byte and may_equal(idx.valid_rows, idx.rows),
            f"expects idx to have a row for each byte above byte {byte}, all valid, "
            f"not {shape_text(idx.valid_shape)} of {shape_text(idx.shape)}",
        )

    def fills(self, arch: Arch) -> bool:
        return covers((valid_extents(self.src)[rules.ROWS], HISTOGRAM_BINS), self.dst)
