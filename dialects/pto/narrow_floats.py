"""The element types that MLIR has no builtin for."""

from xdsl.ir import ParametrizedAttribute, TypeAttribute
from xdsl.irdl import irdl_attr_definition


@irdl_attr_definition
class HiF8Type(ParametrizedAttribute, TypeAttribute):
    """Ascend's own 8-bit float."""

    name = "pto.hif8"


@irdl_attr_definition
class F8E8M0Type(ParametrizedAttribute, TypeAttribute):
    """A power of two in 8 bits: the scale of a group of MX values."""

    name = "pto.f8E8M0"


@irdl_attr_definition
class F4E1M2x2Type(ParametrizedAttribute, TypeAttribute):
    """Two 4-bit floats with one exponent bit."""

    name = "pto.f4E1M2x2"


@irdl_attr_definition
class F4E2M1x2Type(ParametrizedAttribute, TypeAttribute):
    """Two 4-bit floats with two exponent bits."""

    name = "pto.f4E2M1x2"


@irdl_attr_definition
class HiF8x2Type(ParametrizedAttribute, TypeAttribute):
    """Two hif8 values."""

    name = "pto.hif8x2"


@irdl_attr_definition
class BF16x2Type(ParametrizedAttribute, TypeAttribute):
    """Two bf16 values."""

    name = "pto.bf16x2"
