"""Exact conversion between element types, on arrays that are held as `numpy_dtype` says.

A value is placed between its two neighbours in the target, with no error, and then rounded once.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.sim.elements import Array, bits_of, float_limits, numpy_dtype

_HIF8, _E8M0, _E2M1, _E1M2 = "!pto.hif8", "!pto.f8E8M0", "!pto.f4E2M1x2", "!pto.f4E1M2x2"
_HALF_OF_PAIR = {"!pto.hif8x2": _HIF8, "!pto.bf16x2": "bf16"}
_NIBBLE_MAGNITUDES = {_E2M1: (0, 0.5, 1, 1.5, 2, 3, 4, 6), _E1M2: (0, 0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75)}
_LISTED = (_HIF8, _E8M0, _E2M1, _E1M2)
"""The formats that do not follow IEEE 754's pattern, or that NumPy lacks. A table gives their values."""

_HIF8_NAN, _HIF8_INFINITY, _E8M0_NAN = 0x80, 0x6F, 0xFF
_DOUBLE_DIGITS = 53
_NUMPY_ROUNDINGS: dict[RoundMode, np.ufunc] = {
    RoundMode.CAST_RINT: np.rint,
    RoundMode.CAST_FLOOR: np.floor,
    RoundMode.CAST_CEIL: np.ceil,
    RoundMode.CAST_TRUNC: np.trunc,
}


def decode(values: Array, dtype: str) -> Array:
    """The values of a type that is narrower than f32, as f32. Integers, f32 and f64 come back as they are.

    The last axis of packed pairs doubles, and the low half of a pair comes first.
    """
    if dtype in _HALF_OF_PAIR:
        half = _HALF_OF_PAIR[dtype]
        return decode(np.ascontiguousarray(values).view(numpy_dtype(half)), half)
    if dtype in _LISTED:
        codes = bits_of(values)
        if dtype in _NIBBLE_MAGNITUDES:
            codes = np.stack((codes & 15, codes >> 4), axis=-1).reshape(*codes.shape[:-1], 2 * codes.shape[-1])
        return np.asarray(_values_by_code(dtype)[codes])
    return values if is_integer(dtype) or values.itemsize >= 4 else values.astype(np.float32)


def convert(
    values: Array,
    source_dtype: str,
    target_dtype: str,
    rounding: RoundMode = RoundMode.CAST_RINT,
    saturate: bool = False,
) -> Array:
    """Rounds once. NONE is taken as RINT. The last axis doubles for a packed source, and halves for a packed target.

    With `saturate`, whatever is out of range becomes the nearest finite value. Without it, integers wrap, and floats
    overflow as in IEEE 754: to NaN where there is no infinity, and to the largest value where there is neither.
    A type with no NaN takes 0 for it, and a wrapping integer takes 0 for an infinity too.
    """
    if target_dtype in _HALF_OF_PAIR:
        halves = convert(values, source_dtype, _HALF_OF_PAIR[target_dtype], rounding, saturate)
        return np.ascontiguousarray(halves).view(numpy_dtype(target_dtype))
    with np.errstate(all="ignore"):
        numbers = decode(values, source_dtype)
        if is_integer(target_dtype):
            return _to_integer(numbers, target_dtype, rounding, saturate)
        is_nearest = rounding in (RoundMode.CAST_RINT, RoundMode.CAST_NONE)
        if numbers.dtype == np.float32 and is_nearest and target_dtype not in (*_LISTED, "f64"):
            # The common case. From f32, unlike from wider types, NumPy and ml_dtypes round only once.
            largest = largest_finite(target_dtype) if saturate else np.inf
            return np.asarray(np.clip(numbers, -largest, largest)).astype(numpy_dtype(target_dtype))
        # Rounding to odd keeps all that a later rounding to a narrower type needs.
        doubles = _to_double(numbers, rounding if target_dtype == "f64" else RoundMode.CAST_ODD)
        encode = _to_listed if target_dtype in _LISTED else _to_ieee
        return encode(doubles, target_dtype, rounding, saturate)


def round_to_whole(numbers: Array, rounding: RoundMode) -> Array:
    """f32 or f64 numbers as whole ones of the same type."""
    with np.errstate(invalid="ignore"):
        if rounding in _NUMPY_ROUNDINGS:
            return np.asarray(_NUMPY_ROUNDINGS[rounding](numbers))
        whole = np.floor(np.abs(numbers))
        away = _rounds_away(np.floor(whole / 2) * 2 != whole, np.abs(numbers) - whole, np.signbit(numbers), rounding)
        return np.asarray(np.copysign(whole + away, numbers))


def largest_finite(dtype: str) -> float:
    """Of a float type; for a packed pair, of each half."""
    dtype = _HALF_OF_PAIR.get(dtype, dtype)
    return float(_ladder(dtype).magnitudes[-2] if dtype in _LISTED else float_limits(dtype).max)


def _rounds_away(is_odd: Array, rest: Array, is_negative: Array, rounding: RoundMode) -> Array:
    """Whether a magnitude that is `rest` of a step above one neighbour, odd or not, goes to the other."""
    if rounding in (RoundMode.CAST_RINT, RoundMode.CAST_NONE):
        return np.asarray((rest > 0.5) | ((rest == 0.5) & is_odd))
    if rounding is RoundMode.CAST_ROUND:
        return rest >= 0.5
    return np.asarray((rest > 0) & (~is_odd if rounding is RoundMode.CAST_ODD else ~_is_inward(is_negative, rounding)))


def _is_inward(is_negative: Array, rounding: RoundMode) -> Array:
    """Whether the mode rounds a number of this sign towards zero."""
    if rounding in (RoundMode.CAST_FLOOR, RoundMode.CAST_CEIL):
        return np.asarray(is_negative == (rounding is RoundMode.CAST_CEIL))
    return np.full_like(is_negative, rounding is RoundMode.CAST_TRUNC)


def _may_overflow(doubles: Array, rounding: RoundMode, saturate: bool) -> Array:
    """Otherwise a number that is out of range becomes the largest finite value."""
    stays_finite = _is_inward(np.signbit(doubles), rounding) | (rounding is RoundMode.CAST_ODD)
    return np.asarray((np.isinf(doubles) | ~stays_finite) & (not saturate))


def _to_integer(numbers: Array, dtype: str, rounding: RoundMode, saturate: bool) -> Array:
    held = numpy_dtype(dtype)
    limits = np.iinfo(held)
    if numbers.dtype.kind in "iu":
        own = np.iinfo(numbers.dtype)
        kept = np.clip(numbers, max(limits.min, own.min), min(limits.max, own.max)) if saturate else numbers
        return np.asarray(kept).astype(held)
    whole = round_to_whole(numbers, rounding).astype(np.float64)
    if ((whole >= float(limits.min)) & (whole < float(limits.max + 1))).all():
        return whole.astype(held)
    low_bits = np.where(np.isfinite(whole), np.fmod(np.abs(whole), 2.0**64), 0).astype(np.uint64)
    result = np.where(whole < 0, -low_bits, low_bits).astype(held)
    if saturate:
        result[whole >= float(limits.max + 1)] = limits.max
        result[whole < float(limits.min)] = limits.min
    return result


def _to_double(numbers: Array, rounding: RoundMode) -> Array:
    """Only a 64-bit integer may need rounding."""
    if numbers.dtype.kind == "f" or numbers.itemsize < 8:
        return numbers.astype(np.float64)
    is_negative, bits = numbers < 0, numbers.astype(np.uint64)
    magnitudes = np.where(is_negative, -bits, bits)
    excess = np.frexp((magnitudes >> np.uint64(_DOUBLE_DIGITS)).astype(np.float64))[1]
    shift = excess.astype(np.uint64)
    whole = magnitudes >> shift
    rest = np.ldexp((magnitudes - (whole << shift)).astype(np.float64), -excess)
    rounded = np.ldexp(whole.astype(np.float64) + _rounds_away(whole % 2 == 1, rest, is_negative, rounding), excess)
    return np.where(is_negative, -rounded, rounded)


def _to_ieee(doubles: Array, dtype: str, rounding: RoundMode, saturate: bool) -> Array:
    limits, largest = float_limits(dtype), largest_finite(dtype)
    step = np.maximum(np.frexp(doubles)[1] - 1, limits.minexp) - limits.nmant
    rounded = np.ldexp(round_to_whole(np.ldexp(doubles, -step), rounding), step)
    beyond = np.copysign(np.where(_may_overflow(doubles, rounding, saturate), np.inf, largest), doubles)
    return np.where(np.abs(rounded) > largest, beyond, rounded).astype(numpy_dtype(dtype))


class _Ladder(NamedTuple):
    magnitudes: Array
    """In rising order, and then the one that would come next."""
    codes: Array
    """Of each magnitude, and then of an overflow."""


@cache
def _ladder(dtype: str) -> _Ladder:
    values = _values_by_code(dtype).astype(np.float64)
    codes = np.flatnonzero(np.isfinite(values) & ~np.signbit(values))
    codes = codes[np.argsort(values[codes])]
    beyond, overflow = {_HIF8: (1.5 * 2**15, _HIF8_INFINITY), _E8M0: (2.0**128, _E8M0_NAN)}.get(dtype, (8, codes[-1]))
    return _Ladder(np.append(values[codes], beyond), np.append(codes, overflow).astype(np.uint8))


def _to_listed(doubles: Array, dtype: str, rounding: RoundMode, saturate: bool) -> Array:
    """f8E8M0 has no sign and no zero: it takes NaN for a negative number, and its least value for a smaller one."""
    ladder, is_negative, is_nan = _ladder(dtype), np.signbit(doubles), np.isnan(doubles)
    magnitudes, top = np.abs(doubles), len(ladder.codes) - 2
    below = np.clip(np.searchsorted(ladder.magnitudes, magnitudes, side="right") - 1, 0, top)
    low, high = ladder.magnitudes[below], ladder.magnitudes[below + 1]
    # Twice the rest is compared with the step, since a quotient could underflow.
    rest = np.where(magnitudes > low, 0.5 + np.sign(2 * (magnitudes - low) - (high - low)) / 4, 0)
    rung = below + _rounds_away(ladder.codes[below] % 2 == 1, rest, is_negative, rounding)
    rung = np.where(magnitudes >= high, top + 1, rung)
    codes = ladder.codes[np.minimum(rung, top + _may_overflow(doubles, rounding, saturate))]
    if dtype == _E8M0:
        return np.where(is_nan | (doubles < 0), np.uint8(_E8M0_NAN), codes).view(numpy_dtype(dtype))
    if dtype == _HIF8:  # Its one zero has no sign.
        return np.where(is_nan, np.uint8(_HIF8_NAN), np.where(is_negative & (codes != 0), codes | 0x80, codes))
    nibbles = np.where(is_nan, np.uint8(0), np.where(is_negative, codes | 8, codes))
    pairs = nibbles.reshape(*nibbles.shape[:-1], nibbles.shape[-1] // 2, 2)
    return np.asarray(pairs[..., 0] | pairs[..., 1] << 4)


@cache
def _values_by_code(dtype: str) -> Array:
    if dtype == _E8M0:
        return np.arange(256, dtype=np.uint8).view(numpy_dtype(dtype)).astype(np.float32)
    magnitudes = np.array(_NIBBLE_MAGNITUDES.get(dtype) or [_hif8_magnitude(code) for code in range(128)], np.float32)
    values = np.concatenate((magnitudes, -magnitudes))
    if dtype == _HIF8:
        values[_HIF8_NAN] = np.nan
    return values


def _hif8_magnitude(code: int) -> float:
    """A prefix gives the width of the exponent, which is a sign and a magnitude whose leading 1 is not stored."""
    if code == _HIF8_INFINITY:
        return np.inf
    if code < 8:
        return 2.0 ** (code - 23) if code else 0.0
    exponent_bits = (code >> 5) + 1 if code >= 32 else code >> 4
    fraction_bits = min(5 - exponent_bits, 3)
    field, fraction = divmod(code, 1 << fraction_bits)
    exponent = 0
    if leading := (1 << exponent_bits) >> 1:
        exponent = (leading + field % leading) * (-1 if field & leading else 1)
    return (1 + fraction / (1 << fraction_bits)) * 2.0**exponent
