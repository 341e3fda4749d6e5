"""Ops that print, or stop the kernel."""

import re
from collections.abc import Iterator
from typing import ClassVar, NamedTuple, Self

from xdsl.dialects.builtin import BytesAttr, StringAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import (
    base,
    irdl_attr_definition,
    operand_def,
    opt_operand_def,
    opt_prop_def,
    prop_def,
)
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.exceptions import VerifyException
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dps import parse_typed_operands, print_typed_operands
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, DTypes, dtype_of, is_integer, is_scalar
from ptoas.dialects.pto.effects import Access, Kind, Padded, Phase, Role
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import TileBufType, ViewType

_CONVERSION = r"%(?:%|[-+ #0]*[0-9]*(?:\.[0-9]*)?(hh|h|ll|l|j|z|t|)(.?))"
_FLOATS = ("f16", "bf16", "f32", "f64")


class PrintFormat(StrEnum):
    Width8_Precision4 = "width8_precision4"
    Width8_Precision2 = "width8_precision2"
    Width10_Precision6 = "width10_precision6"


@irdl_attr_definition
class PrintFormatAttr(Spaced, EnumAttribute[PrintFormat]):
    name = "pto.print_format"


class Conversion(NamedTuple):
    """The part of a printf format that stands for a value, such as `%08lx`."""

    text: str
    length: str
    letter: str

    @property
    def takes_float(self) -> bool:
        return self.letter in tuple("fFeEgGaA") and self.length in ("", "l")

    @property
    def takes_integer(self) -> bool:
        return self.letter in tuple("diuoxX") or (self.letter, self.length) == ("c", "")

    @property
    def is_long(self) -> bool:
        return self.length not in ("", "h", "hh")


class PrintOp(PTOOp):
    """Prints a scalar as C's printf does with `format`."""

    name = "pto.print"
    format = prop_def(base(StringAttr) | base(BytesAttr))
    scalar = operand_def()
    SYNTAX: ClassVar = "`ins` `(` $format `,` $scalar `:` type($scalar) `)` attr-dict"

    @property
    def format_bytes(self) -> bytes:
        """xDSL reads a string as bytes if it has both escapes and text that is not ASCII."""
        return self.format.data if isinstance(self.format, BytesAttr) else self.format.data.encode(errors="replace")

    @property
    def conversions(self) -> list[Conversion]:
        found = re.finditer(_CONVERSION, self.format_bytes.decode(errors="replace"))
        return [Conversion(match[0], match[1], match[2]) for match in found if match[0] != "%%"]

    def check(self, arch: Arch) -> None:
        dtype, conversions = dtype_of(self.scalar.type), self.conversions
        rules.require(
            is_scalar(self.scalar.type) and (is_integer(dtype) or dtype in _FLOATS),
            f"expects an integer, or a float of 16 bits or more, not {dtype}",
        )
        rules.require(0 not in self.format_bytes, "expects a format with no zero byte, at which printf would stop")
        rules.require(len(conversions) <= 1, f"has one value, but {len(conversions)} conversions; write %% for a %")
        for conversion in conversions:
            if not (conversion.takes_float if dtype in _FLOATS else conversion.takes_integer):
                usual = "%f" if dtype in _FLOATS else "%d"
                raise VerifyException(f"cannot print {dtype} with {conversion.text!r}; use a conversion like {usual}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        dtype = dtype_of(self.scalar.type)
        for conversion in self.conversions:
            if (
                conversion.takes_integer
                and not conversion.is_long
                and DTYPE_BYTES.get(dtype.replace("index", "i64")) == 8
            ):
                yield f"prints only the low bits of its {dtype} with {conversion.text!r}; %lld prints all"


class TPrintOp(PTOOp):
    """Prints a tile or a view. A mat or acc tile goes through the view `tmp`."""

    name = "pto.tprint"
    src = operand_def(TileBufType | ViewType)
    tmp = opt_operand_def(ViewType)
    printFormat = opt_prop_def(PrintFormatAttr)
    DTYPES: ClassVar = DTypes("i8 i16 i32 f16 f32")

    def check(self, arch: Arch) -> None:
        rules.dtype_in(self, self.DTYPES, arch, "src")
        if self.tmp is None:
            for _, tile in rules.tiles(self, "src"):
                rules.require(
                    tile.space is Space.VEC, f"expects src in vec, not {tile.space}, unless it has a tmp view"
                )
            return
        rules.require(isinstance(self.src.type, TileBufType), "expects tmp only when src is a tile_buf")
        rules.in_space(self, (Space.VEC, Space.ACC) if arch is Arch.A5 else (Space.VEC, Space.MAT, Space.ACC), "src")
        rules.same_dtype(self, "src", "tmp")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        read = Access(Padded(self.src) if isinstance(self.src.type, TileBufType) else self.src, Role.READ)
        if self.tmp is None:
            return (Phase(Pipe.S, (read,)),)
        # The library drains all pipes on both sides of its copy to tmp.
        drain = Phase(Pipe.ALL, kind=Kind.BARRIER)
        return drain, Phase(Pipe.S, (read, Access(self.tmp, Role.WRITE))), drain

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        parser.parse_punctuation("(")
        position = parser.pos
        src, *tmp = parse_typed_operands(parser)
        if len(tmp) > 1:
            parser.raise_error(f"'{cls.name}' op takes ins(src, [tmp]), but has {1 + len(tmp)} here", position)
        parser.parse_punctuation(")")
        return cls.make({"src": src, "tmp": tmp}, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        print_typed_operands(printer, self.operands)
        printer.print_string(")")
        self.print_attributes(printer)


class TrapOp(PTOOp):
    """Stops the kernel with a fault."""

    name = "pto.trap"
    SYNTAX: ClassVar = "attr-dict"
