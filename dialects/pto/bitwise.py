"""Elementwise logic and shifts."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.builtin import IntegerType
from xdsl.irdl import operand_def, opt_operand_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import BinaryOp, ElementwiseOp, ScalarOp, UnaryOp, exceeds, scratch_like
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, tile_of

_INTEGERS = DTypes("i8 i16 i32")


def _check_with_scalar(op: ElementwiseOp) -> None:
    scalar_type = op.inputs()[1].type
    rules.require(isinstance(scalar_type, IntegerType), f"expects scalar to be an integer, not {scalar_type}")
    rules.row_major(op, "src", "dst")
    rules.same_valid(op, "src", "dst")


class TNotOp(UnaryOp):
    """dst = ~src"""

    name = "pto.tnot"
    DTYPES: ClassVar = DTypes("i16", a5_also="i8 i32")


class TAndOp(BinaryOp):
    """dst = src0 & src1"""

    name = "pto.tand"
    DTYPES: ClassVar = _INTEGERS


class TOrOp(BinaryOp):
    """dst = src0 | src1"""

    name = "pto.tor"
    DTYPES: ClassVar = _INTEGERS


class ScalarLogicOp(ScalarOp):
    """a3 first fills dst with the scalar."""

    KIND: ClassVar[Kind] = Kind.PLAIN
    IN_PLACE: ClassVar[tuple[str, ...]] = ()
    DTYPES: ClassVar[DTypes] = DTypes("i8 i16", a5_also="i32")

    def check_form(self, arch: Arch) -> None:
        _check_with_scalar(self)
        self.require_dst_apart("src")


class TAndSOp(ScalarLogicOp):
    """dst = src & scalar"""

    name = "pto.tands"


class TOrSOp(ScalarLogicOp):
    """dst = src | scalar"""

    name = "pto.tors"


class ExclusiveOrOp(ElementwiseOp):
    """a3 has no such instruction: it keeps the inclusive or in `tmp` while it builds the rest in dst."""

    KIND: ClassVar[Kind] = Kind.PLAIN
    TAKES_TMP: ClassVar[bool] = True
    SCRATCH_VALID_LIKE: ClassVar[str] = "dst"

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A3:
            rules.same_dtype(self, "tmp", "dst")
            rules.row_major(self, "tmp")

    def a3_scratch(self) -> Tile:
        return scratch_like(self.outputs()[0])


class TXorOp(ExclusiveOrOp):
    """dst = src0 ^ src1"""

    name = "pto.txor"
    src0 = tile_operand()
    src1 = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src0", "src1", "tmp")
    DTYPES: ClassVar = _INTEGERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "src1", "dst")
        super().check_form(arch)
        if arch is Arch.A3:
            rules.same_valid(self, "tmp", "dst")

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        return ("src0", "src1") if arch is Arch.A5 else ()


class TXorSOp(ExclusiveOrOp):
    """dst = src ^ scalar"""

    name = "pto.txors"
    src = tile_operand()
    scalar = operand_def()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src", "scalar", "tmp")
    DTYPES: ClassVar = ScalarLogicOp.DTYPES

    def check_form(self, arch: Arch) -> None:
        _check_with_scalar(self)
        self.require_dst_apart("src")
        super().check_form(arch)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if arch is Arch.A3 and self.tmp and exceeds(tile_of(self.dst), tile_of(self.tmp)):
            yield "has a tmp with a smaller valid region than dst, but the library for a3 needs one as large"


class ShiftOp(BinaryOp):
    KIND: ClassVar[Kind] = Kind.PLAIN
    DTYPES: ClassVar[DTypes] = _INTEGERS
    SCALAR_LOOP_ON_A3: ClassVar[bool] = True


class TShlOp(ShiftOp):
    """dst = src0 << src1"""

    name = "pto.tshl"


class TShrOp(ShiftOp):
    """dst = src0 >> src1, which keeps the sign unless the type is unsigned"""

    name = "pto.tshr"


class ScalarShiftOp(ScalarOp):
    DTYPES: ClassVar[DTypes] = DTypes("i16 i32", a5_also="i8")

    def check_form(self, arch: Arch) -> None:
        _check_with_scalar(self)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if (count := constant_of(self.scalar)) is not None and count < 0:
            yield f"shifts by {count}, and the result of a negative shift is not defined"


class TShlSOp(ScalarShiftOp):
    """dst = src << scalar"""

    name = "pto.tshls"


class TShrSOp(ScalarShiftOp):
    """dst = src >> scalar, which keeps the sign unless the type is unsigned"""

    name = "pto.tshrs"
