"""The bits with which tiles are padded."""

from xdsl.dialects.builtin import IntegerType
from xdsl.ir import SSAValue

from ptoas.dialects.pto.attributes import PadValue
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_integer
from ptoas.lowering.vpto.builder import Builder

_LARGEST_FINITE = {"f32": 0x7F7FFFFF, "f16": 0x7BFF, "bf16": 0x7F7F, "f8E4M3": 0x7E, "f8E4M3FN": 0x7E, "f8E5M2": 0x7B}


def pad_bits(dtype: str, pad: PadValue) -> int:
    if pad not in (PadValue.Max, PadValue.Min):
        return 0
    sign = 1 << 8 * DTYPE_BYTES[dtype] - 1
    if dtype in _LARGEST_FINITE:
        largest, least = _LARGEST_FINITE[dtype], _LARGEST_FINITE[dtype] | sign
    elif is_integer(dtype) and not dtype.startswith("u"):
        largest, least = sign - 1, sign
    else:
        largest, least = 2 * sign - 1 - (dtype == "!pto.f8E8M0"), 0
    return largest if pad is PadValue.Max else least


def pad_constant(builder: Builder, dtype: str, pad: PadValue) -> SSAValue:
    """An integer of the element's size. One of 64 bits is padded only with zero, for which 32 bits do."""
    return builder.constant(pad_bits(dtype, pad), IntegerType(8 * min(DTYPE_BYTES[dtype], 4)))
