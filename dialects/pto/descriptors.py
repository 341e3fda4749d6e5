"""Types and attributes that describe tiles and cores. Text may hold them, but no op acts on them."""

from typing import NamedTuple, TypeVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Data
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.attributes import BLayout, CompactMode, PadValue, PadValueAttr, SLayout
from ptoas.dialects.pto.enum_syntax import Bracketed, parse_enum
from ptoas.dialects.pto.types import ArrayType

E = TypeVar("E", bound=StrEnum)


@irdl_attr_definition
class TileType(ArrayType):
    """A tile as a value, with no memory."""

    name = "pto.tile"


@irdl_attr_definition
class BLayoutAttr(Bracketed, EnumAttribute[BLayout]):
    name = "pto.blayout"


@irdl_attr_definition
class SLayoutAttr(Bracketed, EnumAttribute[SLayout]):
    name = "pto.slayout"


@irdl_attr_definition
class CompactModeAttr(Bracketed, EnumAttribute[CompactMode]):
    name = "pto.compact_mode"


class TileBufConfig(NamedTuple):
    blayout: BLayout
    slayout: SLayout
    s_fractal_size: int
    pad: PadValue
    compact: CompactMode


@irdl_attr_definition
class TileBufConfigAttr(Data[TileBufConfig]):
    """Written `<row_major, none_box, 512, zero>`. A field may have its `name=`, and a compact mode may follow."""

    name = "pto.tile_buf_config"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> TileBufConfig:
        def skip_key(key: str) -> None:
            if parser.parse_optional_keyword(key):
                parser.parse_punctuation("=")

        def member(key: str, attribute: type[EnumAttribute[E]]) -> E:
            skip_key(key)
            return parse_enum(parser, attribute).data

        with parser.in_angle_brackets():
            blayout = member("blayout", BLayoutAttr)
            parser.parse_punctuation(",")
            slayout = member("slayout", SLayoutAttr)
            parser.parse_punctuation(",")
            skip_key("s_fractal_size")
            fractal = parser.parse_integer(allow_boolean=False, allow_negative=False)
            parser.parse_punctuation(",")
            pad = member("pad", PadValueAttr)
            compact = member("compact", CompactModeAttr) if parser.parse_optional_punctuation(",") else CompactMode.Null
        return TileBufConfig(blayout, slayout, fractal, pad, compact)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{', '.join(map(str, self.data))}>")


class FuncCoreType(StrEnum):
    AIC = "AIC"
    AIV = "AIV"
    MIX = "MIX"
    AIC_OR_AIV = "AIC_OR_AIV"


class ModuleCoreType(StrEnum):
    AIC = "AIC"
    AIV = "AIV"
    MIX = "MIX"


@irdl_attr_definition
class FuncCoreTypeAttr(Bracketed, EnumAttribute[FuncCoreType]):
    name = "pto.func_core_type"


@irdl_attr_definition
class ModuleCoreTypeAttr(Bracketed, EnumAttribute[ModuleCoreType]):
    name = "pto.module_core_type"
