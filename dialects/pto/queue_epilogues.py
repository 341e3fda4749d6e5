"""What the fixpipe does to an accumulator on its way into a queue."""

from typing import Literal, NamedTuple

from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.attributes import BLayout, ReluPreMode, SLayout
from ptoas.dialects.pto.enum_syntax import parse_member

Scale = Literal["scalar", "vector"]


class FixpipeLayout(StrEnum):
    NZ2ND = "nz2nd"
    NZ2DN = "nz2dn"
    NZ2NZ = "nz2nz"

    @property
    def delivers(self) -> tuple[BLayout, SLayout]:
        return (
            BLayout.RowMajor if self is FixpipeLayout.NZ2ND else BLayout.ColMajor,
            SLayout.RowMajor if self is FixpipeLayout.NZ2NZ else SLayout.NoneBox,
        )


class FixpipeQuant(StrEnum):
    NoQuant = "no_convert"
    F322F16 = "f32_f16"
    F322BF16 = "f32_bf16"
    REQ8 = "req8_scalar"
    VREQ8 = "req8_vec"
    DEQF16 = "deqf16_scalar"
    VDEQF16 = "deqf16_vec"
    QF322B8_PRE = "qf322b8_pre_scalar"
    VQF322B8_PRE = "qf322b8_pre_vec"
    QF322F16_PRE = "qf322f16_pre_scalar"
    QF322BF16_PRE = "qf322bf16_pre_scalar"
    QS322BF16_PRE = "qs322bf16_pre_scalar"
    VQS322BF16_PRE = "qs322bf16_pre_vec"
    QF322HIF8_PRE = "qf322hif8_pre_scalar"
    QF322FP8_PRE = "qf322fp8_pre_scalar"


class Conversion(NamedTuple):
    sources: tuple[str, ...]
    """The accumulator's dtype families."""
    results: tuple[str, ...]
    """The popped tile's dtypes. Bytes must say their sign, which the fixpipe has to be told."""
    scale: Scale | None = None
    a5_only: bool = False


_CONVERSIONS = {
    FixpipeQuant.NoQuant: Conversion(("f32", "i32"), ("f32", "i32", "si32", "ui32")),
    FixpipeQuant.F322F16: Conversion(("f32",), ("f16",)),
    FixpipeQuant.F322BF16: Conversion(("f32",), ("bf16",)),
    FixpipeQuant.REQ8: Conversion(("i32",), ("si8", "ui8"), "scalar"),
    FixpipeQuant.VREQ8: Conversion(("i32",), ("si8",), "vector"),
    FixpipeQuant.DEQF16: Conversion(("i32",), ("f16",), "scalar"),
    FixpipeQuant.VDEQF16: Conversion(("i32",), ("f16",), "vector"),
    FixpipeQuant.QF322B8_PRE: Conversion(("f32",), ("si8", "ui8"), "scalar"),
    FixpipeQuant.VQF322B8_PRE: Conversion(("f32",), ("si8",), "vector"),
    FixpipeQuant.QF322F16_PRE: Conversion(("f32",), ("f16",), "scalar"),
    FixpipeQuant.QF322BF16_PRE: Conversion(("f32",), ("bf16",), "scalar"),
    FixpipeQuant.QS322BF16_PRE: Conversion(("i32",), ("bf16",), "scalar", a5_only=True),
    FixpipeQuant.VQS322BF16_PRE: Conversion(("i32",), ("bf16",), "vector", a5_only=True),
    FixpipeQuant.QF322HIF8_PRE: Conversion(("f32",), ("!pto.hif8",), "scalar", a5_only=True),
    FixpipeQuant.QF322FP8_PRE: Conversion(("f32",), ("f8E4M3FN", "f8E4M3"), "scalar", a5_only=True),
}


class Epilogue(NamedTuple):
    layout: FixpipeLayout
    quant: FixpipeQuant
    relu: ReluPreMode

    @property
    def conversion(self) -> Conversion:
        return _CONVERSIONS[self.quant]


@irdl_attr_definition
class AccPushEpilogueAttr(Data[Epilogue]):
    """The layout, conversion and ReLU that every push of a queue applies."""

    name = "pto.acc_push_epilogue"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Epilogue:
        def parse_key(opening: Literal["<", ","], key: str) -> None:
            parser.parse_punctuation(opening)
            parser.parse_keyword(key)
            parser.parse_punctuation("=")

        parse_key("<", "layout")
        layout = parse_member(parser, FixpipeLayout)
        parse_key(",", "quant")
        quant = parse_member(parser, FixpipeQuant)
        parse_key(",", "relu")
        relus = ReluPreMode.NoRelu.value, ReluPreMode.NormalRelu.value
        relu = parser.expect(lambda: parser.parse_optional_keyword_in(relus), f"expected one of: {', '.join(relus)}")
        parser.parse_punctuation(">")
        return Epilogue(layout, quant, ReluPreMode(relu))

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(f'{key} = {value}' for key, value in self.data._asdict().items())}>")
