"""Functions of f32 lanes that take several instructions. Most are what `high_precision` asks for."""

import math

from xdsl.ir import SSAValue

from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes

_SIGN, _EXPONENT, _FRACTION, _ONE, _ROOT_OF_HALF = 0x80000000, 0x7F800000, 0x007FFFFF, 0x3F800000, 0x3F3504F3
_FRACTION_BITS = 23
_LEAST_NORMAL = 2.0**-126
_LIFT = 24
"""The power of two that makes every subnormal number normal."""
_LEAST_WITH_EXACT_ERROR = 2.0**-100
_LARGEST_LOG = 88.72283
"""The largest f32 whose exponential is finite."""
_LN2_HIGH = 0.693145751953125
"""It has so few bits that its product with an exponent is exact."""
_BITS_A_STEP, _STEPS = 22, 13
"""Of a long division whose quotient may have 277 bits."""


def _with_bits(lanes: Lanes, name: str, values: SSAValue, bits: SSAValue | int) -> SSAValue:
    words = lanes.viewed(values, "i32")
    other = lanes.viewed(bits, "i32") if isinstance(bits, SSAValue) else lanes.broadcast(bits, words)
    return lanes.viewed(lanes.apply(name, words, other), "f32")


def _with_sign_of(lanes: Lanes, size: SSAValue, signed: SSAValue) -> SSAValue:
    return _with_bits(lanes, "vor", size, _with_bits(lanes, "vand", signed, _SIGN))


def _is_finite(lanes: Lanes, values: SSAValue) -> SSAValue:
    return lanes.compare(lanes.apply("vabs", values), "lt", math.inf)


def _less_product(lanes: Lanes, total: SSAValue, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """total - lhs * rhs, rounded once."""
    return lanes.apply("vmula", total, lanes.apply("vneg", lhs), rhs)


def _lifted(lanes: Lanes, values: SSAValue) -> tuple[SSAValue, SSAValue]:
    """Numbers that are not negative, with the subnormal ones made normal, and a mask of those."""
    is_tiny = lanes.compare(values, "lt", _LEAST_NORMAL)
    return lanes.select(is_tiny, lanes.apply("vmuls", values, 2.0**_LIFT), values), is_tiny


def whole(lanes: Lanes, values: SSAValue, rounding: str = "Z") -> SSAValue:
    return lanes.builder.value("vtrc", values, lanes.mask, round_mode=rounding)


def precise_quotient(lanes: Lanes, lhs: SSAValue, rhs: SSAValue) -> SSAValue:
    """Corrects vdiv's result by its exact remainder, wherever f32 can hold that."""
    estimate = lanes.apply("vdiv", lhs, rhs)
    corrected = lanes.apply("vadd", estimate, lanes.apply("vdiv", _less_product(lanes, lhs, estimate, rhs), rhs))
    least = lanes.apply("vmin", lanes.apply("vabs", lhs), lanes.apply("vabs", estimate))
    is_sound = lanes.under(_is_finite(lanes, corrected)).compare(least, "ge", _LEAST_WITH_EXACT_ERROR)
    return lanes.select(is_sound, corrected, estimate)


def precise_sqrt(lanes: Lanes, values: SSAValue) -> SSAValue:
    """This and the next two keep subnormal numbers away from the instruction."""
    lifted, is_tiny = _lifted(lanes, values)
    root = lanes.apply("vsqrt", lifted)
    return lanes.select(is_tiny, lanes.apply("vmuls", root, 2.0 ** -(_LIFT // 2)), root)


def precise_log(lanes: Lanes, values: SSAValue) -> SSAValue:
    lifted, is_tiny = _lifted(lanes, values)
    log = lanes.apply("vln", lifted)
    return lanes.select(is_tiny, lanes.apply("vadds", log, -_LIFT * math.log(2)), log)


def precise_exp(lanes: Lanes, values: SSAValue) -> SSAValue:
    is_tiny = lanes.compare(values, "lt", math.log(_LEAST_NORMAL))
    result = lanes.apply("vexp", lanes.select(is_tiny, lanes.apply("vmuls", values, 0.5), values))
    return lanes.select(is_tiny, lanes.apply("vmul", result, result), result)


def exact_remainder(lanes: Lanes, lhs: SSAValue, rhs: SSAValue, *, is_floored: bool) -> SSAValue:
    """By long division: each step takes off a multiple of the divisor so short that vmula leaves the exact rest."""
    size, divisor = lanes.apply("vabs", lhs), lanes.apply("vabs", rhs)
    digits = _with_bits(lanes, "vor", _with_bits(lanes, "vand", _lifted(lanes, divisor)[0], _FRACTION), _ONE)
    with lanes.builder.loop(_STEPS, carried=[size]) as loop:
        (rest,) = loop.carried
        level = lanes.apply("vmul", digits, _with_bits(lanes, "vand", rest, _EXPONENT))
        unit = lanes.apply("vmax", lanes.apply("vmuls", level, 2.0**-_BITS_A_STEP), divisor)
        rest = _less_product(lanes, rest, whole(lanes, lanes.apply("vdiv", rest, unit)), unit)
        loop.carried = [lanes.select(lanes.compare(rest, "lt", 0), lanes.apply("vadd", rest, unit), rest)]
    rest = lanes.select(lanes.compare(size, "lt", divisor), size, loop.carried[0])
    if not is_floored:
        return _with_sign_of(lanes, rest, lhs)
    signs = lanes.viewed(_with_bits(lanes, "vxor", lhs, rhs), "i32")
    is_opposite = lanes.under(lanes.compare(rest, "ne", 0)).compare(signs, "lt", 0)
    return _with_sign_of(lanes, lanes.select(is_opposite, lanes.apply("vsub", divisor, rest), rest), rhs)


def _long_log(lanes: Lanes, values: SSAValue) -> tuple[SSAValue, SSAValue]:
    """Of positive finite numbers, as the sum of two floats.

    A number is m * 2^e with m near 1, and ln m = 2s + 2s^3/3 + 2s^5/5 + ..., where s = (m - 1) / (m + 1).
    """
    apply = lanes.apply
    lifted, is_tiny = _lifted(lanes, values)
    bits = lanes.viewed(lifted, "i32")
    scale = shifted(lanes, "vshrs", apply("vadds", bits, -_ROOT_OF_HALF), _FRACTION_BITS)
    m = lanes.viewed(apply("vsub", bits, shifted(lanes, "vshls", scale, _FRACTION_BITS)), "f32")
    e = lanes.builder.value("vcvt", lanes.viewed(scale, "si32"), lanes.mask, result=values.type, rnd="R")
    e = lanes.select(is_tiny, apply("vadds", e, -_LIFT), e)

    above, below = apply("vadds", m, -1), apply("vadds", m, 1)
    s, below_error = apply("vdiv", above, below), apply("vsub", m, apply("vadds", below, -1))
    s_error = apply("vdiv", _less_product(lanes, _less_product(lanes, above, s, below), s, below_error), below)
    square, series = apply("vmul", s, s), lanes.broadcast(2 / 11, s)
    for odd in (9, 7, 5, 3):
        series = apply("vmadd", series, square, lanes.broadcast(2 / odd, s))
    tail = apply("vmadd", apply("vmul", s, square), series, apply("vmuls", apply("vmadd", s_error, square, s_error), 2))
    tail = apply("vaxpy", e, tail, math.log(2) - _LN2_HIGH)

    head, error = _sum_and_error(lanes, apply("vmuls", e, _LN2_HIGH), apply("vmuls", s, 2))
    return _sum_and_error(lanes, head, apply("vadd", error, tail))


def _sum_and_error(lanes: Lanes, larger: SSAValue, smaller: SSAValue) -> tuple[SSAValue, SSAValue]:
    total = lanes.apply("vadd", larger, smaller)
    return total, lanes.apply("vadd", lanes.apply("vsub", larger, total), smaller)


def _plain_size(lanes: Lanes, size: SSAValue, exponent: SSAValue) -> SSAValue:
    return lanes.apply("vexp", lanes.apply("vmul", lanes.apply("vln", size), exponent))


def _precise_size(lanes: Lanes, size: SSAValue, exponent: SSAValue) -> SSAValue:
    high, low = _long_log(lanes, size)
    product = lanes.apply("vmins", lanes.apply("vmul", high, exponent), _LARGEST_LOG)
    error = lanes.apply("vmula", lanes.apply("vmula", lanes.apply("vneg", product), high, exponent), low, exponent)
    estimate = precise_exp(lanes, product)
    corrected = lanes.apply("vmula", estimate, estimate, error)
    is_ordinary = lanes.under(_is_finite(lanes, size)).compare(size, "gt", 0)
    is_sound = lanes.under(is_ordinary).compare(corrected, "ge", 0)
    return lanes.select(is_sound, corrected, _plain_size(lanes, size, exponent))


def power(lanes: Lanes, base: SSAValue, exponent: SSAValue, *, is_precise: bool) -> SSAValue:
    """With the special cases of C's `pow`."""
    size, one = lanes.apply("vabs", base), lanes.broadcast(1, base)
    result = (_precise_size if is_precise else _plain_size)(lanes, size, exponent)
    result = lanes.select(
        lanes.compare(size, "eq", 1), one, lanes.select(lanes.compare(exponent, "eq", 0), one, result)
    )
    rounded, half = whole(lanes, exponent), lanes.apply("vmuls", exponent, 0.5)
    is_odd = lanes.under(lanes.compare(rounded, "eq", exponent)).compare(whole(lanes, half), "ne", half)
    result = lanes.select(is_odd, _with_sign_of(lanes, result, base), result)
    is_negative = lanes.under(_is_finite(lanes, base)).compare(base, "lt", 0)
    has_no_root = lanes.under(is_negative).compare(rounded, "ne", exponent)
    return lanes.select(has_no_root, lanes.broadcast(math.nan, base), result)
