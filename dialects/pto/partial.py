"""Ops on two tiles whose valid regions differ. Where only one source is valid, dst takes its element."""

from collections.abc import Iterator
from typing import ClassVar

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import NUMBERS_AND_BF16, DTypes
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import ElementwiseOp, exceeds
from ptoas.dialects.pto.extents import tile_covers
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import shape_text

_SOURCES = ("src0", "src1")


class PartialOp(ElementwiseOp):
    KIND: ClassVar[Kind] = Kind.PLAIN
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16

    def check_form(self, arch: Arch) -> None:
        *sources, (_, dst) = rules.tiles(self, *_SOURCES, "dst")
        for name, source in sources:
            rules.require(
                not exceeds(source, dst),
                f"expects {name}'s valid region to lie within dst's {shape_text(dst.valid_shape)}, "
                f"not {shape_text(source.valid_shape)}",
            )
        if arch is Arch.A3:
            rules.row_major(self, *self.INS, *self.OUTS)
            rules.require(self._may_be_covered(), "expects src0 or src1 to have dst's valid shape on a3")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if not self._may_be_covered():
            yield "has no source with dst's valid shape, so the library leaves some of dst undefined"

    def _may_be_covered(self) -> bool:
        *sources, (_, dst) = rules.tiles(self, *_SOURCES, "dst")
        return any(not exceeds(dst, source) for _, source in sources)

    def covering_sources(self) -> tuple[str, ...]:
        """Those that are known to have dst's valid shape."""
        *sources, (_, dst) = rules.tiles(self, *_SOURCES, "dst")
        return tuple(
            name for name, tile in sources if tile.valid_shape == dst.valid_shape and None not in dst.valid_shape
        )

    def fills(self, arch: Arch) -> bool:
        """The indices are written as far as the values are."""
        dst, *indices = self.outputs()
        is_whole = any(tile_covers(source, dst) for source in self.inputs()[: len(_SOURCES)])
        return is_whole and all(tile_covers(dst, each) for each in indices)

    def is_padded(self, name: str) -> bool:
        """a3 copies whole physical rows of the larger source."""
        return self.covering_sources() != _SOURCES


class PartialValueOp(PartialOp):
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = _SOURCES

    def in_place_inputs(self, arch: Arch) -> tuple[str, ...]:
        """The larger source may be copied to dst before the smaller one is read."""
        return self.covering_sources()


class TPartAddOp(PartialValueOp):
    """dst = src0 + src1 where both are valid, and the valid one elsewhere"""

    name = "pto.tpartadd"


class TPartMulOp(PartialValueOp):
    """dst = src0 * src1 where both are valid, and the valid one elsewhere"""

    name = "pto.tpartmul"


class TPartMaxOp(PartialValueOp):
    """dst = max(src0, src1) where both are valid, and the valid one elsewhere"""

    name = "pto.tpartmax"


class TPartMinOp(PartialValueOp):
    """dst = min(src0, src1) where both are valid, and the valid one elsewhere"""

    name = "pto.tpartmin"


class PartialIndexOp(PartialOp):
    src0 = tile_operand()
    src1 = tile_operand()
    src0Idx = tile_operand()
    src1Idx = tile_operand()
    dst = tile_operand()
    dstIdx = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1", "src0Idx", "src1Idx")
    OUTS: ClassVar[tuple[str, ...]] = ("dst", "dstIdx")
    READS: ClassVar[tuple[str, ...]] = INS
    WRITES: ClassVar[tuple[str, ...]] = OUTS
    LIBRARY_LACKS: ClassVar = {Arch.A3: "i16 i32", Arch.A5: "i8 i16 i32 bf16"}

    def check_form(self, arch: Arch) -> None:
        rules.same_dtype(self, "src0Idx", "src1Idx", "dstIdx")
        rules.dtype_in(self, DTypes("i32"), arch, "dstIdx")
        rules.same_shape(self, *self.INS, *self.OUTS)
        for name in (*_SOURCES, "dst"):
            rules.same_valid(self, name, f"{name}Idx")
        super().check_form(arch)


class TPartArgMaxOp(PartialIndexOp):
    """dst = as for `pto.tpartmax`, and dstIdx = the element of src0Idx or src1Idx that goes with it"""

    name = "pto.tpartargmax"


class TPartArgMinOp(PartialIndexOp):
    """dst = as for `pto.tpartmin`, and dstIdx = the element of src0Idx or src1Idx that goes with it"""

    name = "pto.tpartargmin"
