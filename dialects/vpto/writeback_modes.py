"""The modes of the fixpipe."""

from typing import NamedTuple

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Data, SpacedOpaqueSyntaxAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.enum_syntax import Spaced


class Quantising(NamedTuple):
    """The families of element types that a mode goes between."""

    source: str
    target: str


def _pair(stem: str, source: str, target: str) -> dict[str, Quantising]:
    return dict.fromkeys((f"{stem}_vec", f"{stem}_scalar"), Quantising(source, target))


QUANTISINGS = {
    "no_convert": Quantising("", ""),
    "f32_f16": Quantising("f32", "f16"),
    **_pair("qf322hif8_pre", "f32", "hif8"),
    **_pair("qf322hif8_pre_hybrid", "f32", "hif8"),
    **_pair("deqs32_int", "i32", "i32"),
    **_pair("req8", "i32", "i8"),
    **_pair("deqf16", "i32", "f16"),
    **_pair("qf322fp8_pre", "f32", "f8"),
    **_pair("qf322f32_pre", "f32", "f32"),
    "f32_bf16": Quantising("f32", "bf16"),
    **_pair("qf162b8_pre", "f32", "i8"),
    **_pair("qf162s4_pre", "f32", "i4"),
    **_pair("req4", "i32", "i4"),
    **_pair("qf322b8_pre", "f32", "i8"),
    **_pair("qf322s4_pre", "f32", "i4"),
    **_pair("deqs16", "i32", "i16"),
    **_pair("qf162s16_pre", "i32", "i16"),
    **_pair("qf322f16_pre", "f32", "f16"),
    **_pair("qf322bf16_pre", "f32", "bf16"),
    **_pair("qs322bf16_pre", "i32", "bf16"),
}
"""In the order of their codes. A `_vec` mode has a word for each column, and a `_scalar` mode one for all."""


@irdl_attr_definition
class QuantModeAttr(Data[str], SpacedOpaqueSyntaxAttribute):
    name = "pto.quant_pre_mode"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> str:
        if (mode := parser.parse_optional_keyword_in(QUANTISINGS)) is None:
            parser.raise_error("expected a mode of pre_quant, such as f32_f16, qf322f16_pre_scalar or req8_vec")
        return mode

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(self.data)


class UnitFlag(StrEnum):
    Off = "off"
    CheckOnly = "check_only"
    CheckAndClear = "check_and_clear"


class StoreLayout(StrEnum):
    Nz2nd = "nz2nd"
    Nz2dn = "nz2dn"
    Nz2nz = "nz2nz"


class Saturation(StrEnum):
    Sat = "sat"
    NoSat = "nosat"
    PreserveNan = "sat_preserve_nan"


class AtomicElement(StrEnum):
    F32 = "f32"
    F16 = "f16"
    S16 = "s16"
    S32 = "s32"
    S8 = "s8"
    BF16 = "bf16"

    @property
    def dtype(self) -> str:
        return self.value.replace("s", "i")


class AtomicCombining(StrEnum):
    Add = "add"
    Max = "max"
    Min = "min"


class Destinations(StrEnum):
    Single = "single"
    SplitM = "split_m"
    SplitN = "split_n"


@irdl_attr_definition
class UnitFlagAttr(Spaced, EnumAttribute[UnitFlag]):
    name = "pto.unit_flag_ctrl"


@irdl_attr_definition
class StoreLayoutAttr(Spaced, EnumAttribute[StoreLayout]):
    name = "pto.acc_store_mode"


@irdl_attr_definition
class SaturationAttr(Spaced, EnumAttribute[Saturation]):
    name = "pto.acc_store_sat_mode"


@irdl_attr_definition
class AtomicElementAttr(Spaced, EnumAttribute[AtomicElement]):
    name = "pto.acc_store_atomic_type"


@irdl_attr_definition
class AtomicCombiningAttr(Spaced, EnumAttribute[AtomicCombining]):
    name = "pto.acc_store_atomic_op"


@irdl_attr_definition
class DestinationsAttr(Spaced, EnumAttribute[Destinations]):
    name = "pto.acc_store_ub_dst_mode"
