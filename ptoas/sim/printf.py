"""One value as C's printf writes it. Python's `%` differs in signs, prefixes and zeros, and lacks `%a`."""

import re
from fractions import Fraction
from math import copysign, isfinite

from ptoas.dialects.pto.debugging import Conversion
from ptoas.sim.elements import Scalar, as_scalar

_INTEGER_BITS = {"hh": 8, "h": 16, "": 32}
_HEX_DIGITS = 13
"""Those after the point in a double."""


def formatted(conversion: Conversion, value: Scalar) -> str:
    parts = re.match(r"%([-+ #0]*)([0-9]*)(?:\.([0-9]*))?", conversion.text)
    assert parts
    flags, width, letter = parts[1], int(parts[2] or 0), conversion.letter
    precision = None if parts[3] is None else int(parts[3] or 0)
    if letter == "c":
        prefix, digits, takes_zeros = "", chr(value & 0xFF), False
    elif conversion.takes_float:
        prefix, digits = _float(float(value), letter.lower(), flags, precision)
        takes_zeros = isfinite(value)
    else:
        dtype = f"{'i' if letter in 'di' else 'ui'}{_INTEGER_BITS.get(conversion.length, 64)}"
        prefix, digits = _integer(as_scalar(value, dtype), letter.lower(), flags, precision)
        takes_zeros = precision is None
    if takes_zeros and "0" in flags and "-" not in flags:
        digits = digits.rjust(width - len(prefix), "0")
    text = (prefix + digits).upper() if letter.isupper() else prefix + digits
    return text.ljust(width) if "-" in flags else text.rjust(width)


def _sign(is_negative: bool, flags: str) -> str:
    return "-" if is_negative else "+" if "+" in flags else " " * (" " in flags)


def _integer(value: int, letter: str, flags: str, precision: int | None) -> tuple[str, str]:
    digits = format(abs(value), letter if letter in "ox" else "d").lstrip("0")
    digits = digits.zfill(1 if precision is None else precision)
    if letter in "di":
        return _sign(value < 0, flags), digits
    if "#" in flags and letter == "o" and not digits.startswith("0"):
        return "", f"0{digits}"
    return "0x" * ("#" in flags and letter == "x" and value != 0), digits


def _float(value: float, letter: str, flags: str, precision: int | None) -> tuple[str, str]:
    sign, keeps_point = _sign(copysign(1, value) < 0, flags), "#" in flags
    if not isfinite(value):
        return sign, str(abs(value))
    if letter != "a":
        return sign, format(abs(value), f"{'#' * keeps_point}.{6 if precision is None else precision}{letter}")
    exponent = int(value.hex().partition("p")[2])
    count = _HEX_DIGITS if precision is None else precision
    digits = f"{round(Fraction(abs(value)) / Fraction(2) ** exponent * 16**count):0{count + 1}x}"
    fraction = digits[1:].rstrip("0") if precision is None else digits[1:]
    return f"{sign}0x", f"{digits[0]}{'.' * bool(fraction or keeps_point)}{fraction}p{exponent:+}"
