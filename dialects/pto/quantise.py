"""Quantisation to 8-bit integers with a scale for each row, and its inverse."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_attr_definition, opt_operand_def, prop_def
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import SEGMENTED
from ptoas.dialects.pto.buffers import require_own_pitch, storage_of
from ptoas.dialects.pto.dps import tile_operand
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.elementwise import ElementwiseOp, scratch_like
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.extents import tile_covers
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, element_dtype, tile_of


class QuantType(StrEnum):
    INT8_SYM = "INT8_SYM"
    INT8_ASYM = "INT8_ASYM"
    MXFP8 = "MXFP8"
    MXFP4_E2M1 = "MXFP4_E2M1"


@irdl_attr_definition
class QuantTypeAttr(Spaced, EnumAttribute[QuantType]):
    name = "pto.quant_type"


_INTEGER_TARGETS = {QuantType.INT8_SYM: "i8", QuantType.INT8_ASYM: "ui8"}


def doubt_unlike(names: str, first: SSAValue, second: SSAValue | None) -> Iterator[str]:
    if second and storage_of(first) != storage_of(second):
        yield f"has different types for {names}, but the library takes one type for both"


class TQuantOp(ElementwiseOp):
    """dst[i, j] = src[i, j] * fp[i] + offset[i], rounded and saturated to 8 bits; a3 destroys src"""

    name = "pto.tquant"
    src = tile_operand()
    fp = tile_operand()
    offset = opt_operand_def(TileBufType)
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    quant_type = prop_def(QuantTypeAttr)
    irdl_options = SEGMENTED
    INS: ClassVar = ("src", "fp", "offset")
    OUTS: ClassVar = ("dst", "tmp")
    KIND: ClassVar = Kind.PLAIN
    READS: ClassVar = INS
    PADDED: ClassVar = ("src", "fp", "offset", "tmp")
    DTYPES: ClassVar = DTypes("f32")
    ONE_DTYPE: ClassVar = INS

    def check_form(self, arch: Arch) -> None:
        kind = self.quant_type.data
        rules.require(kind in _INTEGER_TARGETS, f"expects INT8_SYM or INT8_ASYM; for {kind} use pto.tquant.mx")
        if kind is QuantType.INT8_ASYM:
            rules.require(self.offset, "requires an offset operand for INT8_ASYM quantization")
        else:
            rules.require(not self.offset, "must not have an offset operand for INT8_SYM quantization")
        rules.dtype_in(self, DTypes("i8"), arch, "dst")
        rules.same_valid(self, "src", "dst")
        if arch is Arch.A3:
            self._check_on_a3()

    def _check_on_a3(self) -> None:
        rules.row_major(self, "src", "dst", "tmp")
        require_own_pitch(self, "src", "tmp")
        for name, tile in rules.tiles(self, "fp", "offset"):
            rules.require(not tile.is_row_major, f"expects {name} to use the col_major blayout on a3")
            rules.require(tile.valid_cols in (1, None), f"expects {name} to have 1 valid column, not {tile.valid_cols}")
            rules.same_valid(self, name, "dst", axes=(rules.ROWS,))
        rules.same_dtype(self, "src", "tmp")
        rules.same_shape(self, "src", "tmp")
        rules.same_valid(self, "src", "tmp")
        rules.require(
            self.tmp or None not in tile_of(self.src).valid_shape,
            "requires a src with a static valid shape when tmp is left out on a3; pass a tmp of src's type after dst",
        )

    def fills(self, arch: Arch) -> bool:
        return tile_covers(self.src, self.dst)

    def overwritten_inputs(self, arch: Arch) -> tuple[str, ...]:
        return ("src",) if arch is Arch.A3 else ()

    def missing_scratch(self, arch: Arch) -> Tile | None:
        return scratch_like(self.src) if arch is Arch.A3 and not self.tmp else None

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        kind, dtype = self.quant_type.data, element_dtype(self.dst)
        if dtype.removeprefix("s") != _INTEGER_TARGETS[kind]:
            yield f"has a dst of {dtype}, but the library takes only {_INTEGER_TARGETS[kind]} for {kind}"
        yield from doubt_unlike("fp and offset", self.fp, self.offset)


class TDequantOp(ElementwiseOp):
    """dst[i, j] = (src[i, j] - offset[i, 0]) * scale[i, 0]"""

    name = "pto.tdequant"
    src = tile_operand()
    scale = tile_operand()
    offset = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src", "scale", "offset")
    KIND: ClassVar = Kind.PLAIN
    READS: ClassVar = INS
    PADDED: ClassVar = ("scale", "offset")
    DTYPES: ClassVar = DTypes("i8 i16")
    ONE_DTYPE: ClassVar = ("src",)
    SCALAR_LOOP_ON_A3: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        rules.dtype_in(self, DTypes("f32"), arch, "scale", "offset", "dst")
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from doubt_unlike("scale and offset", self.scale, self.offset)
        rows, given = tile_of(self.dst).valid_rows, tile_of(self.scale).valid_rows
        if rows is not None and given is not None and given < rows:
            yield f"has {given} valid rows in scale, but the library reads one for each of dst's {rows}"
