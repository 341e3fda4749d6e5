"""`convert` against exact fractions, at and beside the points where a result changes."""

import math
import random
from bisect import bisect_right
from fractions import Fraction
from functools import cache

import ml_dtypes
import numpy as np
import pytest

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.numbers import convert, decode, largest_finite, round_to_whole

HIF8, E8M0, E2M1, E1M2 = "!pto.hif8", "!pto.f8E8M0", "!pto.f4E2M1x2", "!pto.f4E1M2x2"
INF, NAN, TWO = math.inf, math.nan, Fraction(2)
BYTES = np.arange(256, dtype=np.uint8)

IEEE = {
    "f64": (52, -1022, (2**53 - 1) * 2**971, INF),
    "f32": (23, -126, (2**24 - 1) * 2**104, INF),
    "f16": (10, -14, 65504, INF),
    "bf16": (7, -126, 255 * 2**120, INF),
    "f8E5M2": (2, -14, 57344, INF),
    "f8E4M3FN": (3, -6, 448, NAN),
    E2M1: (1, 0, 6, 6),
    E1M2: (2, 0, 1.75, 1.75),
}
"""Fraction bits, least normal exponent, largest value, and the result of an overflow."""
LIMITS = {HIF8: (2**15, INF), E8M0: (2**127, NAN)} | {dtype: facts[2:] for dtype, facts in IEEE.items()}
INTEGERS = [f"{sign}i{width}" for sign in ("", "u") for width in (8, 16, 32, 64)]


@cache
def hif8_values():
    """From 0 up, with the infinity's place last."""
    normal = [
        TWO**exponent * (1 + Fraction(step, steps))
        for exponent in range(-15, 16)
        for steps in [8 if abs(exponent) <= 3 else 4 if abs(exponent) <= 7 else 2]
        for step in range(steps)
    ]
    return [Fraction(0), *(TWO**exponent for exponent in range(-22, -15)), *normal]


def neighbours(size, dtype):
    """The values on each side of a magnitude, and whether the lower one is odd."""
    if dtype == HIF8:
        values = hif8_values()
        index = min(bisect_right(values, size), len(values) - 1) - 1
        return (size, size, False) if size >= values[-1] else (values[index], values[index + 1], index % 2)
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    exponent -= TWO**exponent > size
    if dtype == E8M0:
        return (
            (TWO**-127, TWO**-127, False) if size < TWO**-127 else (TWO**exponent, 2 * TWO**exponent, exponent % 2 == 0)
        )
    step = TWO ** (max(exponent, IEEE[dtype][1]) - IEEE[dtype][0]) if dtype in IEEE else 1
    return size // step * step, (size // step + 1) * step, size // step % 2


def expected(number, dtype, mode, saturate):
    size, sign = abs(Fraction(number)), -1 if number < 0 else 1
    low, high, is_odd = neighbours(size, dtype)
    nearest = high - size < size - low
    goes_up = {
        "ROUND": high - size <= size - low,
        "FLOOR": sign < 0,
        "CEIL": sign > 0,
        "TRUNC": False,
        "ODD": not is_odd,
    }.get(mode, nearest or (high - size == size - low and is_odd))
    rounded = high if goes_up and size != low else low
    if dtype in INTEGERS:
        limits = np.iinfo(numpy_dtype(dtype))
        if saturate:
            return min(max(sign * rounded, limits.min), limits.max)
        return (sign * rounded - limits.min) % 2**limits.bits + limits.min
    if dtype == E8M0 and sign < 0:
        return NAN
    largest, overflow = LIMITS[dtype]
    if rounded > largest:
        stays = saturate or mode in ("TRUNC", "ODD", "FLOOR" if sign > 0 else "CEIL")
        rounded = largest if stays else overflow
    return sign * float(rounded)


def hard_cases(source, target):
    """The target's values and ties, and the source's next values on each side."""
    chance, held = random.Random(source + target), numpy_dtype(source)
    top = Fraction(LIMITS[target][0] if target in LIMITS else np.iinfo(numpy_dtype(target)).max)
    exponents = (0, 8 * held.itemsize) if source in INTEGERS else (-26, 20)
    sizes = [top, 2 * top, 4 * top, TWO**-127, TWO**-140, Fraction(0), Fraction(1, 8)]
    sizes += [Fraction(chance.random()) * TWO ** chance.randint(*exponents) for _ in range(8)]
    sides = [neighbours(size, target)[:2] for size in sizes]
    points = [sign * point for low, high in sides for point in (low, Fraction(low + high) / 2) for sign in (1, -1)]
    if source in INTEGERS:
        limits = np.iinfo(held)
        near = {int(point) + nudge for point in points for nudge in (-1, 0, 1)} | {limits.min, limits.max}
        return np.array(sorted(number for number in near if limits.min <= number <= limits.max), held)
    values = np.array([float(point) for point in points if abs(point) < IEEE[source][2]]).astype(held)
    bits = values.view(f"u{held.itemsize}")
    near = np.unique(np.concatenate((bits - 1, bits, bits + 1))).view(held)
    with np.errstate(invalid="ignore"):
        return near[np.isfinite(near)]


@pytest.mark.parametrize("target", [*LIMITS, "i8", "ui16", "i32", "i64", "ui64"])
@pytest.mark.parametrize("source", ["f64", "f32", "bf16", "i32", "i64", "ui64"])
def test_every_mode_rounds_once(source, target):
    values = hard_cases(source, target)
    values = np.append(values, values[: len(values) % 2])  # Whole pairs.
    numbers = [int(value) if source in INTEGERS else float(value) for value in values]
    for mode in RoundMode:
        for saturate in (False, True):
            found = convert(values, source, target, mode, saturate)
            assert found.dtype == numpy_dtype(target)
            wanted = [expected(number, target, mode.value, saturate) for number in numbers]
            results = zip(numbers, decode(found, target).tolist(), wanted, strict=True)
            assert [(x, a, b) for x, a, b in results if a != b and not (a != a and b != b)] == [], (mode, saturate)


@pytest.mark.parametrize("mode", list(RoundMode))
@pytest.mark.parametrize("dtype", ["f16", "bf16", "f8E5M2", "f8E4M3FN", HIF8, E8M0, E2M1, E1M2, "!pto.hif8x2"])
def test_every_code_survives_a_trip_through_f32(dtype, mode):
    held = numpy_dtype(dtype)
    codes = np.arange(256**held.itemsize).astype(f"u{held.itemsize}").view(held)
    wide = convert(codes, dtype, "f32", mode)
    back = decode(convert(wide, "f32", dtype, mode), dtype)
    np.testing.assert_array_equal(back, wide)
    assert (np.signbit(back) == np.signbit(wide))[wide == 0].all()


def test_hif8_has_its_tapered_values():
    values = decode(BYTES, HIF8)
    assert sorted(values[:128].tolist()) == [*hif8_values()[:-1], INF]
    np.testing.assert_array_equal(values[128:], [NAN, *-values[1:128]])
    known = {0x01: 2**-22, 0x08: 1, 0x0F: 1.875, 0x10: 2, 0x18: 0.5, 0x20: 4, 0x50: 1 / 16, 0x6E: 2**15, 0x6F: INF}
    assert values[list(known)].tolist() == list(known.values())
    assert largest_finite(HIF8) == 2**15


def test_pairs_have_their_low_half_first():
    assert decode(np.array([[0x21], [0xF8]], np.uint8), E2M1).tolist() == [[0.5, 1], [0, -6]]
    assert decode(np.array([0x71], np.uint8), E1M2).tolist() == [0.25, 1.75]
    assert decode(np.array([0x1008], np.uint16), "!pto.hif8x2").tolist() == [1, 2]
    assert decode(np.array([0xC0003F80], np.uint32), "!pto.bf16x2").tolist() == [1, -2]
    assert convert(np.array([[1, -2]], np.int8), "i8", "!pto.bf16x2").tolist() == [[0xC0003F80]]
    nibbles = BYTES[:16].view(ml_dtypes.float4_e2m1fn).astype(np.float32)
    assert decode(BYTES[:16], E2M1)[::2].tobytes() == nibbles.tobytes()


@pytest.mark.parametrize("mode", [RoundMode.CAST_RINT, RoundMode.CAST_TRUNC])
@pytest.mark.parametrize(
    ("target", "plain", "saturated"),
    [
        ("f16", [INF, -INF, NAN, 0], [65504, -65504, NAN, 0]),
        ("f8E4M3FN", [NAN, NAN, NAN, 0], [448, -448, NAN, 0]),
        (HIF8, [INF, -INF, NAN, 0], [32768, -32768, NAN, 0]),
        (E8M0, [NAN, NAN, NAN, 2**-127], [2.0**127, NAN, NAN, 2**-127]),
        (E2M1, [6, -6, 0, 0], [6, -6, 0, 0]),
        ("i8", [0, 0, 0, 0], [127, -128, 0, 0]),
    ],
)
def test_infinities_and_nan(target, plain, saturated, mode):
    values = np.array([INF, -INF, NAN, -0.0], np.float32)
    np.testing.assert_array_equal(decode(convert(values, "f32", target, mode), target), plain)
    np.testing.assert_array_equal(decode(convert(values, "f32", target, mode, saturate=True), target), saturated)


def test_whole_numbers_keep_their_type_and_sign():
    values = np.array([0.49999997, -0.25, 2.5, 8388609, -INF], np.float32)
    assert round_to_whole(values, RoundMode.CAST_ROUND).tobytes() == np.float32([0, -0.0, 3, 8388609, -INF]).tobytes()


@pytest.mark.parametrize("dtype", ["i8", "f16", HIF8, E2M1, "!pto.bf16x2"])
def test_empty_arrays(dtype):
    narrow = convert(np.zeros((0, 4), np.float32), "f32", dtype, RoundMode.CAST_CEIL)
    assert convert(narrow, dtype, "f32").shape == (0, 4)
