"""How C++ and PTO-ISA spell types, enums and literals."""

import math
import re
import struct
from enum import Enum

from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.tile import SCALE_FRACTAL, Tile, shape_text
from ptoas.dialects.pto.types import Pointer

_SCALAR_TYPES = {
    **{f"{sign}i{bits}": f"{sign.strip('s')}int{bits}_t" for sign in ("", "s", "u") for bits in (8, 16, 32, 64)},
    "i1": "bool",
    "index": "int64_t",
    "f16": "half",
    "bf16": "bfloat16_t",
    "f32": "float",
    "f64": "double",
    "f8E4M3": "float8_e4m3_t",
    "f8E4M3FN": "float8_e4m3_t",
    "f8E5M2": "float8_e5m2_t",
    "!pto.hif8": "hifloat8_t",
    "!pto.f8E8M0": "float8_e8m0_t",
    "!pto.f4E1M2x2": "float4_e1m2x2_t",
    "!pto.f4E2M1x2": "float4_e2m1x2_t",
    "!pto.hif8x2": "hifloat8x2_t",
    "!pto.bf16x2": "bfloat16x2_t",
}

_QUALIFIERS = {
    Space.GM: "__gm__",
    Space.VEC: "__ubuf__",
    Space.MAT: "__cbuf__",
    Space.LEFT: "__ca__",
    Space.RIGHT: "__cb__",
    Space.ACC: "__cc__",
    Space.BIAS: "__biasbuf__",
    Space.SCALING: "__fbuf__",
}

DYNAMIC = -1
"""As a template argument, it says that a size or a stride comes at run time."""


def scalar_type(dtype: str) -> str:
    return _SCALAR_TYPES[dtype]


def pointer_type(pointer: Pointer) -> str:
    return f"{_QUALIFIERS[pointer.space]} {scalar_type(pointer.dtype)}*"


def enum(member: Enum) -> str:
    return f"{type(member).__name__}::{member.name}"


def extent(size: int | None) -> str:
    return str(DYNAMIC if size is None else size)


def tile_type(tile: Tile) -> str:
    role = tile.space.title()
    if tile.space is Space.SCALING and tile.fractal == SCALE_FRACTAL:
        role = "ScaleLeft" if tile.is_row_major else "ScaleRight"
    arguments = (
        f"TileType::{role}",
        scalar_type(tile.dtype),
        *map(str, tile.shape),
        enum(tile.blayout),
        *map(extent, tile.valid_shape),
        enum(tile.slayout),
        str(tile.fractal),
        enum(tile.pad),
        enum(tile.compact),
    )
    return f"Tile<{', '.join(arguments)}>"


def tile_alias(tile: Tile) -> str:
    return f"{tile.space.title()}_{shape_text(tile.shape)}_{tile.dtype.strip('!').rpartition('.')[2]}"


def string_literal(text: bytes) -> str:
    """Tools edit the C++ as text, so the words that they look for are broken up too."""
    return (
        '"'
        + re.sub(r'[^ -~]|["\\]|(?<=\?)\?|(?<=/)[/*]|T(?=ensor\b)|A(?=ICORE\b)', _escaped, text.decode("latin-1"))
        + '"'
    )


def _escaped(match: re.Match[str]) -> str:
    short = {"\n": r"\n", "\t": r"\t", '"': r"\"", "\\": r"\\"}
    return short.get(match[0]) or f"\\{ord(match[0]):03o}"


def integer_literal(value: int) -> str:
    value -= (value >= 1 << 63) << 64
    # C++ reads a negative literal as a positive one negated, and 2^63 is no int64_t.
    return f"({value + 1} - 1)" if value == -(1 << 63) else str(value)


def float_literal(value: float, dtype: str) -> str:
    """The shortest text that gives exactly `value`. Narrow types are converted from a float, which holds them."""
    suffix = "" if dtype == "f64" else "f"
    if math.isfinite(value):
        text = repr(value) if dtype == "f64" else _shortest_float(value)
        text += suffix
    else:
        sign = "-" if math.copysign(1, value) < 0 else ""
        text = f"{sign}__builtin_inf{suffix}()" if math.isinf(value) else sign + _nan(value, suffix)
    return text if dtype in ("f32", "f64") else f"({scalar_type(dtype)}){text}"


def _nan(value: float, suffix: str) -> str:
    """A float's payload is the top of a double's."""
    is_quiet, payload = divmod(struct.unpack("Q", struct.pack("d", value))[0] % (1 << 52), 1 << 51)
    payload >>= 29 if suffix else 0
    return f'__builtin_nan{"" if is_quiet else "s"}{suffix}("{hex(payload) if payload else ""}")'


def _shortest_float(value: float) -> str:
    for digits in range(1, 9):
        candidate = float(f"{value:.{digits}g}")
        # C++ rounds the digits to a float at once. They lie somewhere between these two doubles.
        around = math.nextafter(candidate, -math.inf), math.nextafter(candidate, math.inf)
        if abs(candidate) <= _LARGEST_FLOAT_BOUND and struct.pack("2f", *around) == struct.pack("2f", value, value):
            return repr(candidate)
    return repr(float(f"{value:.9g}"))


_LARGEST_FLOAT_BOUND = 3.4028235e38
"""Rounds to the largest float. `struct` refuses what lies well past it."""
