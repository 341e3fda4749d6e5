"""What the vector unit's conversions make of values that are out of range."""

import numpy as np

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_integer
from ptoas.dialects.pto.target import Arch
from ptoas.sim.elements import Array
from ptoas.sim.numbers import convert, decode, round_to_whole


def convert_as_hardware(
    values: Array, source: str, target: str, rounding: RoundMode, saturate: bool, arch: Arch
) -> Array:
    if source == target == "f32":
        return round_to_whole(values, rounding)
    if is_integer(source) or not (saturate or is_integer(target)):
        return convert(values, source, target, rounding, saturate)
    numbers = decode(values, source)
    if saturate:  # Saturation makes a NaN zero, even for a float.
        return convert(np.where(np.isnan(numbers), np.float32(0), numbers), "f32", target, rounding, saturate)
    # A narrow integer is the low bits of an i32. On the way there a3 clamps all values, and a5 only infinities.
    wide = target if DTYPE_BYTES[target] >= 4 else "i32"
    whole = convert(numbers, "f32", wide, rounding, saturate=arch is Arch.A3)
    infinite = np.isinf(numbers)
    whole[infinite] = convert(numbers[infinite], "f32", wide, saturate=True)
    return convert(whole, wide, target)
