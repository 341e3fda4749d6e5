"""The enums that elementwise ops share with gathers and moves."""

from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.enum_syntax import Spaced


class CmpMode(StrEnum):
    EQ = "eq"
    NE = "ne"
    LT = "lt"
    LE = "le"
    GT = "gt"
    GE = "ge"


class MxGroupAxis(StrEnum):
    """The axis along which 32 elements share an exponent. The library takes it as a number."""

    Axis0 = "axis0"
    Axis1 = "axis1"


@irdl_attr_definition
class CmpModeAttr(Spaced, EnumAttribute[CmpMode]):
    name = "pto.cmp"


@irdl_attr_definition
class MxGroupAxisAttr(Spaced, EnumAttribute[MxGroupAxis]):
    name = "pto.mx_group_axis"
