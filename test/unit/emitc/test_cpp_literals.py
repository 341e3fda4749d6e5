"""A float literal reads back to the bits that it was written from."""

import math
import re
import struct
from fractions import Fraction

from hypothesis import example, given
from hypothesis import strategies as st

from support.compiling import compile_text

# dtype: (the bits of its exponent, of its fraction)
FORMATS = {"f16": (5, 10), "bf16": (8, 7), "f32": (8, 23), "f64": (11, 52)}


def magnitude(bits, dtype):
    """Of a pattern without its sign. Infinity counts as the next power of two, as it does in rounding."""
    exponent_bits, fraction_bits = FORMATS[dtype]
    exponent, fraction = divmod(bits, 1 << fraction_bits)
    scale = max(exponent, 1) - (1 << exponent_bits - 1) + 1 - fraction_bits
    return (fraction + (bool(exponent) << fraction_bits)) * Fraction(2) ** scale


def finite_patterns(dtype):
    exponent_bits, fraction_bits = FORMATS[dtype]
    parts = st.tuples(st.integers(0, (1 << exponent_bits) - 2), st.integers(0, (1 << fraction_bits) - 1))
    return st.tuples(st.just(dtype), st.booleans(), parts.map(lambda pair: pair[0] << fraction_bits | pair[1]))


@given(st.one_of(*map(finite_patterns, FORMATS)))
@example(("f32", False, 0x15AE43FD))  # 7.038531e-26 is this float, but by way of a double it is the next.
@example(("f32", False, 0x15AE43FE))
@example(("f32", True, 0x7F7FFFFF))
@example(("f32", True, 0))
def test_a_literal_rounds_to_its_bits(case):
    dtype, is_negative, bits = case
    pattern = is_negative << sum(FORMATS[dtype]) | bits
    cpp = compile_text(
        f"func.func @f() -> {dtype} {{ %0 = arith.constant {pattern:#x} : {dtype} return %0 : {dtype} }}"
    )
    sign, digits, suffix = re.search(r"return (?:\(\w+\))?(-?)(\d+[.e][-+\de]+)(f?);", cpp).groups()
    assert (sign, suffix) == ("-" * is_negative, "f" * (dtype != "f64"))
    if dtype in ("f16", "bf16"):
        # The literal is a float, from which the conversion is exact.
        dtype, (bits,) = "f32", struct.unpack("I", struct.pack("f", magnitude(bits, dtype)))
    value, read = magnitude(bits, dtype), Fraction(digits)
    low = (magnitude(bits - 1, dtype) + value) / 2 if bits else -math.inf
    high = (magnitude(bits + 1, dtype) + value) / 2
    assert low < read < high or (read in (low, high) and bits % 2 == 0)
