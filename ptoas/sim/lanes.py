"""What the vector unit does to each element, as functions of arrays.

The arguments of a function have one dtype, and shapes that broadcast. The result has that dtype too:
integers wrap, and floats are rounded to nearest. Callers turn NumPy's floating-point warnings off.
"""

from collections.abc import Callable

import numpy as np

from ptoas.dialects.pto.modes import CmpMode
from ptoas.sim.elements import Array, bits_of

Function = Callable[..., Array]


def is_integral(values: Array) -> bool:
    return values.dtype.kind in "iu"


def widened(values: Array, to: type[np.floating] = np.float32) -> Array:
    """Floats with at least the precision of `to`. Integers stay as they are."""
    return values if is_integral(values) or values.itemsize >= np.dtype(to).itemsize else values.astype(to)


def narrowed(result: Array, like: Array) -> Array:
    """A new array, rounded to the type of `like`. A NaN loses its sign, on which CPUs disagree."""
    if not is_integral(result) and (is_nan := np.isnan(result)).any():
        result = np.where(is_nan, np.abs(result), result)
    return result.astype(like.dtype, copy=False)


def _rounded_once(function: Function, wide: type[np.floating] = np.float32) -> Function:
    return lambda *sources: narrowed(function(*(widened(source, wide) for source in sources)), sources[0])


add = _rounded_once(np.add)
subtract = _rounded_once(np.subtract)
multiply = _rounded_once(np.multiply)
sqrt = _rounded_once(np.sqrt)
reciprocal = _rounded_once(lambda values: np.float32(1) / values)
reciprocal_sqrt = _rounded_once(lambda values: 1 / np.sqrt(values), np.float64)
multiply_add = _rounded_once(lambda total, lhs, rhs: total + lhs * rhs, np.float64)
# The last bits of NumPy's f32 forms of these depend on the CPU.
exp = _rounded_once(np.exp, np.float64)
log = _rounded_once(np.log, np.float64)


def exp_of_difference(lhs: Array, rhs: Array) -> Array:
    return exp(subtract(lhs, rhs))


def _extreme(pick: Function, merge_signs: Function) -> Function:
    """A NaN wins, and -0 is less than +0."""

    def extreme(lhs: Array, rhs: Array) -> Array:
        if is_integral(lhs):
            return pick(lhs, rhs)
        a, b = widened(lhs), widened(rhs)
        return narrowed(np.where(a == b, merge_signs(bits_of(a), bits_of(b)).view(a.dtype), pick(a, b)), lhs)

    return extreme


maximum = _extreme(np.maximum, np.bitwise_and)
minimum = _extreme(np.minimum, np.bitwise_or)


def relu(values: Array) -> Array:
    return maximum(values, np.zeros(1, values.dtype))


def leaky_relu(values: Array, slope: Array) -> Array:
    return np.where(widened(values) > 0, values, multiply(values, slope))


def _integer_remainder(function: Function, lhs: Array, rhs: Array) -> Array:
    """Anything modulo -1 is 0, as it is modulo 1, and the CPU would trap on the least integer."""
    return function(lhs, np.where(_magnitude(rhs) <= 1, np.ones_like(rhs), rhs))


def divide(lhs: Array, rhs: Array) -> Array:
    """An integer quotient is rounded towards zero, and is 0 where the divisor is."""
    if not is_integral(lhs):
        return narrowed(widened(lhs) / widened(rhs), lhs)
    size = _magnitude(lhs) // _magnitude(np.where(rhs == 0, np.ones_like(rhs), rhs))
    quotient = np.where((lhs < 0) == (rhs < 0), size, -size).view(lhs.dtype)
    return np.where(rhs == 0, np.zeros_like(quotient), quotient)


def _magnitude(values: Array) -> Array:
    return bits_of(np.abs(values))


def _float_remainder(to_whole: Function, lhs: Array, rhs: Array) -> Array:
    """Each step is rounded to f32, so a large quotient gives an inexact result. A narrower one is cut towards zero."""
    a, b = widened(lhs), widened(rhs)
    rest = a - to_whole(a / b) * b
    nearest = narrowed(rest, lhs)
    return np.where(np.abs(widened(nearest)) > np.abs(rest), (bits_of(nearest) - 1).view(lhs.dtype), nearest)


def truncated_remainder(lhs: Array, rhs: Array, *, is_exact: bool = False) -> Array:
    """Has the sign of `lhs`. An integer modulo 0 is 0."""
    if is_integral(lhs):
        return _integer_remainder(np.fmod, lhs, rhs)
    return _rounded_once(np.fmod)(lhs, rhs) if is_exact else _float_remainder(np.trunc, lhs, rhs)


def floored_remainder(lhs: Array, rhs: Array, *, is_exact: bool = False, mends_sign: bool = True) -> Array:
    """Has the sign of `rhs`. A quotient that was rounded up to a whole number spoils that, unless `mends_sign`."""
    if is_integral(lhs):
        return _integer_remainder(np.remainder, lhs, rhs)
    if is_exact:
        return _rounded_once(np.remainder)(lhs, rhs)
    rest = _float_remainder(np.floor, lhs, rhs)
    return np.where(widened(multiply(rest, rhs)) < 0, add(rest, rhs), rest) if mends_sign else rest


def power(base: Array, exponent: Array) -> Array:
    """An integer to a negative power is 0, unless it is 1 or -1."""
    if not is_integral(base):
        return _rounded_once(np.power, np.float64)(base, exponent)
    is_negative = exponent < 0
    result = np.power(base, np.where(is_negative, exponent & 1, exponent))
    return np.where(is_negative & (np.abs(base) != 1), np.zeros_like(result), result)


def shifts_too_far(counts: Array) -> Array:
    """Where a count is negative, or at least the width of its type."""
    return bits_of(counts) >= 8 * counts.itemsize


def shift_left(values: Array, counts: Array) -> Array:
    """Too far a shift leaves 0."""
    is_far = shifts_too_far(counts)
    return np.where(is_far, np.zeros_like(values), values << np.where(is_far, np.zeros_like(counts), counts))


def shift_right(values: Array, counts: Array) -> Array:
    """Too far a shift leaves only the sign of a signed type."""
    is_far = shifts_too_far(counts)
    sign = -(values < 0).astype(values.dtype)
    return np.where(is_far, sign, values >> np.where(is_far, np.zeros_like(counts), counts))


_RELATIONS: dict[CmpMode, Function] = {
    CmpMode.EQ: np.equal,
    CmpMode.NE: np.not_equal,
    CmpMode.LT: np.less,
    CmpMode.LE: np.less_equal,
    CmpMode.GT: np.greater,
    CmpMode.GE: np.greater_equal,
}


def compare(mode: CmpMode, lhs: Array, rhs: Array) -> Array:
    """Gives booleans. Only `ne` holds for a NaN."""
    return _RELATIONS[mode](widened(lhs), widened(rhs))
