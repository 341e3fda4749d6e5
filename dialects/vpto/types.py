"""The registers of the vector unit."""

from typing import NamedTuple

from xdsl.ir import Data, ParametrizedAttribute, SSAValue, TypeAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser
from xdsl.printer import Printer

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import REPEAT_BYTES
from ptoas.dialects.pto.types import ArrayType

REGISTER_BYTES = REPEAT_BYTES
_GRANULARITIES = {"b8": 1, "b16": 2, "b32": 4}


def lanes_of(dtype: str) -> int:
    return REGISTER_BYTES // DTYPE_BYTES[dtype]


class VReg(NamedTuple):
    lanes: int
    dtype: str


@irdl_attr_definition
class VRegType(Data[VReg], TypeAttribute):
    """256 bytes, as lanes of one element type."""

    name = "pto.vreg"

    @classmethod
    def of(cls, dtype: str) -> "VRegType":
        return cls(VReg(lanes_of(dtype), dtype))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> VReg:
        position = parser.pos
        shape, dtype = ArrayType.parse_parameter(parser)
        if shape != (lanes := lanes_of(dtype),):
            found = "x".join(map(str, (*shape, dtype)))
            message = f"expected exactly {REGISTER_BYTES} bytes, as in {lanes}x{dtype}, not {found}"
            parser.raise_error(message, position)
        return VReg(lanes, dtype)

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data.lanes}x{self.data.dtype}>")


@irdl_attr_definition
class MaskType(Data[int], TypeAttribute):
    """256 bits, one for each byte of a register, seen as lanes of `data` bytes."""

    name = "pto.mask"

    @classmethod
    def of(cls, dtype: str) -> "MaskType":
        return cls(min(DTYPE_BYTES[dtype], 4))

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int:
        with parser.in_angle_brackets():
            if (granularity := parser.parse_optional_keyword_in(_GRANULARITIES)) is None:
                parser.raise_error("expected the granularity b8, b16 or b32")
            return _GRANULARITIES[granularity]

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<b{8 * self.data}>")


@irdl_attr_definition
class AlignType(ParametrizedAttribute, TypeAttribute):
    """The bytes that a stream of unaligned loads or stores carries from one to the next."""

    name = "pto.align"


def vreg_of(value: SSAValue) -> VReg:
    assert isinstance(value.type, VRegType)
    return value.type.data


def lane_bytes(mask: SSAValue) -> int:
    assert isinstance(mask.type, MaskType)
    return mask.type.data
