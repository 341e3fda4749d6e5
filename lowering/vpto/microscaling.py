"""The arithmetic of MX quantisation. All of it is in 32-bit lanes, on the bits of f32 numbers."""

from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.pto.quantise_mx import QuantScaleAlg, TQuantMxOp
from ptoas.dialects.pto.types import element_dtype
from ptoas.dialects.vpto.types import VRegType, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.converting import vcvt
from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes

_FRACTION_BITS, _HALF_BITS = 23, 16
_INFINITY, _NAN, _LEAST_SCALE = 0x7F800000, 0x7FC00000, 0x00400000
_NAN_EXPONENT, _FP8_NAN = 0xFF, 0x7F
_LARGEST_FP8, _LARGEST_FP4 = 448, 6


class Scales(NamedTuple):
    """What the tiles of these names get, in the low bytes of each lane."""

    exp: SSAValue
    max: SSAValue
    scaling: SSAValue


def as_f32(lanes: Lanes, register: SSAValue, dtype: str) -> SSAValue:
    return lanes.viewed(register, dtype) if dtype == "f32" else vcvt(lanes, register, dtype, "f32")


def magnitudes(lanes: Lanes, register: SSAValue) -> SSAValue:
    """As integers, they are in the order of the floats, with a NaN above all."""
    bits = lanes.viewed(register, "i32")
    without_sign = 0x7FFFFFFF if vreg_of(register).dtype == "f32" else 0x7FFF
    return lanes.apply("vand", bits, lanes.broadcast(without_sign, bits))


def scales_for(lanes: Lanes, op: TQuantMxOp, maxima: SSAValue) -> tuple[Scales, SSAValue]:
    """From the `magnitudes` of groups. The second result is the scale as f32."""
    source, largest = element_dtype(op.src), _LARGEST_FP4 if op.is_fp4 else _LARGEST_FP8
    bits, is_ocp = lanes.viewed(as_f32(lanes, maxima, source), "i32"), op.quantScaleAlg.data is QuantScaleAlg.OCP
    if is_ocp:
        power = shifted(lanes, "vshrs", bits, _FRACTION_BITS)
        exponents = lanes.apply("vmaxs", lanes.apply("vadds", power, 1 - largest.bit_length()), 0)
    else:
        exponents = _power_above(lanes, lanes.apply("vmuls", lanes.viewed(bits, "f32"), 1 / largest))
    inverse = lanes.apply("vsub", lanes.broadcast(_NAN_EXPONENT - 1), exponents)
    scales = lanes.apply("vmaxs", shifted(lanes, "vshls", inverse, _FRACTION_BITS), _LEAST_SCALE)
    is_nan = lanes.compare(bits, "gt", _INFINITY)
    exponents = lanes.select(is_nan, lanes.broadcast(_NAN_EXPONENT), exponents)
    scales = lanes.select(is_nan, lanes.broadcast(_NAN), scales)
    # In the tiles of an f16 source, the scales are held as bf16, and so are the maxima under the OCP rule.
    held = scales if source == "f32" else shifted(lanes, "vshrs", scales, _HALF_BITS)
    maxima = shifted(lanes, "vshrs", bits, _HALF_BITS) if source == "f16" and is_ocp else maxima
    return Scales(exponents, maxima, held), lanes.viewed(scales, "f32")


def _power_above(lanes: Lanes, ratios: SSAValue) -> SSAValue:
    """The biased exponent of the least power of two that is no less. The least of all is a subnormal number."""
    bits = lanes.viewed(ratios, "i32")
    power = shifted(lanes, "vshrs", lanes.apply("vadds", bits, (1 << _FRACTION_BITS) - 1), _FRACTION_BITS)
    return lanes.under(lanes.compare(bits, "gt", _LEAST_SCALE)).apply("vmins", power, _NAN_EXPONENT - 1)


def quantised(lanes: Lanes, op: TQuantMxOp, scales: SSAValue) -> SSAValue:
    """A byte of dst in each lane. For 4-bit floats that fills half of the lanes."""
    source = element_dtype(op.src)
    scaled = lanes.apply("vmul", as_f32(lanes, lanes.of(op.src), source), scales)
    is_nan = lanes.compare(lanes.viewed(scales, "i32"), "eq", _NAN)
    if not op.is_fp4:
        codes = lanes.viewed(vcvt(lanes, scaled, "f32", "f8E4M3FN", saturate=True), "i32")
        return lanes.select(is_nan, lanes.broadcast(_FP8_NAN), codes)
    bits = lanes.viewed(lanes.select(is_nan, lanes.broadcast(_LARGEST_FP4, scaled), scaled), "i32")
    if source == "f16":  # Rounded to odd, a bf16 keeps all that the second rounding needs.
        lost = lanes.apply("vand", bits, lanes.broadcast(low_half := (1 << _HALF_BITS) - 1))
        bits = lanes.apply("vor", bits, lanes.apply("vadds", lost, low_half))
    halves = packed(lanes, shifted(lanes, "vshrs", bits, _HALF_BITS), 2)
    return vcvt(lanes.under(registers.all_lanes(lanes.builder, "bf16")), halves, "bf16", element_dtype(op.dst))


def packed(lanes: Lanes, register: SSAValue, size: int) -> SSAValue:
    """The low `size` bytes of each lane, side by side."""
    register = lanes.viewed(register, "ui32")
    for dtype in {4: (), 2: ("ui16",), 1: ("ui16", "ui8")}[size]:
        register = lanes.builder.value("vpack", register, result=VRegType.of(dtype), part="LOWER")
    return register
