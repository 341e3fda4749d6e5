"""Copies out of and into a window of a tile."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, opt_operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import BLayout, SLayout
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dps import parse_typed_operand, parse_typed_operands, print_typed_operands, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.enum_syntax import Bracketed
from ptoas.dialects.pto.fixpipe import ACC_TO_VEC, VEC_TO_MAT, VEC_TO_VEC, Route, TileMoveOp, print_clause
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, tile_of

_CUBE_INPUTS = DTypes("i8 f16 bf16 f32", a5_also="f8 hif8 f4")


class TInsertMode(StrEnum):
    SPLIT2 = "split2"
    SPLIT4 = "split4"


@irdl_attr_definition
class TInsertModeAttr(Bracketed, EnumAttribute[TInsertMode]):
    name = "pto.tinsert_mode"


def _layout(tile: Tile) -> tuple[BLayout, SLayout]:
    return tile.blayout, tile.slayout


class WindowOp(TileMoveOp):
    src = tile_operand()
    indexRow = operand_def(IndexType)
    indexCol = operand_def(IndexType)
    dst = tile_operand()
    fp = opt_operand_def(TileBufType)
    preQuantScalar = opt_operand_def(i64)
    INS: ClassVar[tuple[str, ...]] = ("src", "fp", "preQuantScalar", "indexRow", "indexCol")
    """In the library's order."""
    LISTED: ClassVar[tuple[str, ...]] = ("src", "indexRow", "indexCol")
    """The operands before the colon in `ins(...)`. The others follow, each after a keyword."""

    def check(self, arch: Arch) -> None:
        super().check(arch)
        src, dst = tile_of(self.src), tile_of(self.dst)
        rules.require(arch is Arch.A5 or not self.accToVecMode, "takes accToVecMode only on a5")
        if src.space is Space.ACC:
            rules.require(src.is_nz, "expects an acc src to use blayout=col_major, slayout=row_major")
        else:
            rules.same_dtype(self, "src", "dst")
        if self.route == VEC_TO_VEC:
            rules.require(_layout(src) == _layout(dst), "expects src and dst to have the same layout from vec to vec")

    def check_window(self, verb: str, sizes: tuple[int | None, int | None], whole: str) -> None:
        ((_, tile),) = rules.tiles(self, whole)
        starts = constant_of(self.indexRow), constant_of(self.indexCol)
        for axis, start, size, room in zip(("rows", "columns"), starts, sizes, tile.shape, strict=True):
            if start is not None:
                end = start + (size or 0)
                rules.require(start >= 0 and end <= room, f"{verb} {axis} {start} to {end}, but {whole} has {room}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        with parser.in_parens():
            position = parser.pos
            values = parse_typed_operands(parser)
            if (listed := cls.bind(cls.LISTED, values)) is None:
                cls._refuse_count(parser, "ins", cls.LISTED, len(values), position)
            inputs = dict(listed)
            if parser.parse_optional_keyword("fp"):
                inputs["fp"] = parse_typed_operand(parser)
            if "preQuantScalar" not in cls.LISTED and parser.parse_optional_keyword("pre_quant"):
                inputs["preQuantScalar"] = parse_typed_operand(parser)
        return cls.parse_outputs(parser, inputs, {})

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        print_typed_operands(printer, [value for name in self.LISTED if (value := self.operand(name))])
        print_clause(printer, " fp ", self.fp)
        if "preQuantScalar" not in self.LISTED:
            print_clause(printer, " pre_quant ", self.preQuantScalar)
        printer.print_string(")")
        self.print_outputs(printer)


class TExtractOp(WindowOp):
    """dst = the window of src that starts at (indexRow, indexCol)"""

    name = "pto.textract"
    LISTED: ClassVar = (*WindowOp.LISTED, "preQuantScalar")

    def check(self, arch: Arch) -> None:
        dst = tile_of(self.dst)
        rules.require(dst.space is not Space.BIAS, "cannot extract into bias")
        super().check(arch)
        if dst.space in (Space.LEFT, Space.RIGHT):
            rules.require(family(dst.dtype) in _CUBE_INPUTS.on(arch), f"cannot feed the cube {dst.dtype} on {arch}")
        self.check_window("reads", dst.shape, "src")

    def fills(self, arch: Arch) -> bool:
        return not self.goes_to_a_vector_core


class TInsertOp(WindowOp):
    """The window of dst that starts at (indexRow, indexCol) = src; the rest of dst stays"""

    name = "pto.tinsert"
    tinsertMode = opt_prop_def(TInsertModeAttr)

    def routes(self, arch: Arch) -> list[Route]:
        return [(Space.ACC, Space.MAT), VEC_TO_VEC] + [ACC_TO_VEC, VEC_TO_MAT] * (arch is Arch.A5)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        src, dst = tile_of(self.src), tile_of(self.dst)
        if self.tinsertMode:
            rules.require(
                self.route == VEC_TO_MAT and src.is_nz,
                "takes tinsertMode only from vec to mat, for a src with blayout=col_major, slayout=row_major",
            )
        if self.route == (Space.ACC, Space.MAT):
            rules.require(dst.is_nz, "expects a mat dst to use blayout=col_major, slayout=row_major")
        if self.route == VEC_TO_VEC:
            rules.require(
                src.rows <= dst.rows and src.cols <= dst.cols,
                f"expects src to be no larger than dst, not {shape_text(src.shape)} for {shape_text(dst.shape)}",
            )
        self.check_window("writes", (None, None) if self.is_split else src.valid_shape, "dst")
