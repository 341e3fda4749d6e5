"""Computes in lanes of twice the width, for what has no instruction or too little precision in narrow ones."""

from collections.abc import Callable

from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.vpto.types import VRegType, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.lanewise import Lanes

Function = Callable[..., SSAValue]
"""Of a `Lanes` and registers."""

_WIDER = {"f16": "f32", "bf16": "f32", "i8": "si16", "si8": "si16", "ui8": "ui16"}
_PARTS = ("EVEN", "ODD")


def widened(lanes: Lanes, register: SSAValue, part: str = "EVEN") -> SSAValue:
    """Every other lane of 16-bit floats or 8-bit integers."""
    dtype = vreg_of(register).dtype
    source, mask = lanes.viewed(register, "si8" if dtype == "i8" else dtype), lanes.viewed(lanes.mask, dtype)
    return lanes.builder.value("vcvt", source, mask, result=VRegType.of(_WIDER[dtype]), part=part)


def in_wide_lanes(function: Function, rounding: str = "R") -> Function:
    """The function sees f32 for a narrower float, and 16 bits for 8. In the lanes outside the mask it sees 0."""

    def compute(lanes: Lanes, *sources: SSAValue) -> SSAValue:
        dtype = vreg_of(sources[0]).dtype
        if dtype not in _WIDER:
            return function(lanes, *sources)
        wide = lanes.under(registers.all_lanes(lanes.builder, _WIDER[dtype]))
        narrow, rnd = (VRegType.of("ui8"), None) if is_integer(dtype) else (sources[0].type, rounding)
        halves = []
        for part in _PARTS:
            result = function(wide, *(widened(lanes, source, part) for source in sources))
            halves.append(
                lanes.builder.value("vcvt", result, wide.mask, result=narrow, rnd=rnd, sat="NOSAT", part=part)
            )
        bits = "ui8" if is_integer(dtype) else "ui16"
        return lanes.viewed(lanes.apply("vor", *(lanes.viewed(half, bits) for half in halves)), dtype)

    return compute
