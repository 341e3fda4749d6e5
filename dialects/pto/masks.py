"""Comparisons, which give a mask of one bit an element, and selections by such a mask."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import NUMBERS, DTypes, is_integer
from ptoas.dialects.pto.effects import Access, FlagId, Kind, Padded, Phase, Role
from ptoas.dialects.pto.elementwise import ElementwiseOp
from ptoas.dialects.pto.modes import CmpMode, CmpModeAttr
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of


class CompareOp(ElementwiseOp):
    cmpMode = opt_prop_def(CmpModeAttr, default_value=CmpModeAttr(CmpMode.EQ))
    INNER_ATTRIBUTES: ClassVar[tuple[str, ...]] = ("cmpMode",)
    KIND: ClassVar[Kind] = Kind.PLAIN
    FILLS: ClassVar[bool] = False
    """The sources' valid shape decides how much of the mask is written."""
    PADDED: ClassVar[tuple[str, ...]] = ("src", "src0", "src1", "dst")
    """The library compares whole repeats."""
    ONE_DTYPE: ClassVar[tuple[str, ...]] = ("src", "src0", "src1")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        dtype, mode = element_dtype(self.operands[0]), self.cmpMode.data
        if arch is Arch.A3 and is_integer(dtype) and mode not in (CmpMode.EQ, CmpMode.NE):
            yield f"compares {dtype} by {mode}, but the library for a3 has only eq and ne for integers"


class TCmpOp(CompareOp):
    """Bit j of row i of dst = whether src0[i, j] and src1[i, j] stand in the relation `cmpMode`"""

    name = "pto.tcmp"
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src0", "src1")
    DTYPES: ClassVar = DTypes("i32 f16 f32", a5_also="i8 i16 bf16")

    def check_form(self, arch: Arch) -> None:
        if arch is Arch.A3:
            rules.dtype_in(self, DTypes("i8"), arch, "dst")
            rules.same_valid(self, "src0", "src1")
            rules.same_valid(self, "src0", "dst", axes=(rules.ROWS,))


class TCmpSOp(CompareOp):
    """dst = a bit for each element of src: whether it and scalar stand in the relation `cmpMode`"""

    name = "pto.tcmps"
    src = tile_operand()
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar = ("src", "scalar")
    DTYPES: ClassVar = DTypes("i16 i32 f16 f32", a5_also="i8 bf16")

    def check_form(self, arch: Arch) -> None:
        rules.same_valid(self, "src", "dst", axes=(rules.ROWS,))


class SelectOp(ElementwiseOp):
    KIND: ClassVar[Kind] = Kind.PLAIN
    READS: ClassVar[tuple[str, ...]] = ("mask", "src", "src0", "src1")
    PADDED: ClassVar[tuple[str, ...]] = ("mask", "tmp")
    TAKES_TMP: ClassVar[bool] = True


class TSelOp(SelectOp):
    """dst = src0 where the element's bit of mask is set, and src1 elsewhere"""

    name = "pto.tsel"
    mask = tile_operand()
    src0 = tile_operand()
    src1 = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("mask", "src0", "src1", "tmp")
    IN_PLACE: ClassVar = ("src0", "src1")
    DTYPES: ClassVar = DTypes("i16 i32 f16 bf16 f32", a5_also="i8")

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "dst")
        if arch is Arch.A3:
            # One bit for each element of a repeat.
            rules.at_least_bytes(self, "tmp", BLOCK_BYTES // tile_of(self.dst).element_bytes)

    def a3_scratch(self) -> Tile:
        return scratch_tile("ui32", BLOCK_BYTES)


class TSelSOp(SelectOp):
    """dst = src where the element's bit of mask is set, and scalar elsewhere"""

    name = "pto.tsels"
    mask = tile_operand()
    src = tile_operand()
    tmp = opt_operand_def(TileBufType)
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar = ("mask", "src", "tmp", "scalar")
    IN_PLACE: ClassVar = ("src",)
    DTYPES: ClassVar = NUMBERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst")
        if arch is Arch.A5:
            rules.row_major(self, "mask")
        else:
            rules.at_least_bytes(self, "tmp", tile_of(self.dst).element_bytes)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if arch is Arch.A5 or not self.tmp:
            return super().phases(arch)
        # The scalar pipe stores the scalar in tmp, without waiting for those who used tmp before.
        store = Phase(Pipe.S, (Access(Padded(self.tmp), Role.SCRATCH),), awaited_by=Pipe.V)
        return (store, *super().phases(arch))

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return frozenset({FlagId(Pipe.S, Pipe.V, 0)} if arch is Arch.A3 else ())
