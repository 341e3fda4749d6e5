"""Changes text one token at a time: a number to a boundary value, a word to another of its kind."""

import re
from functools import cache
from random import Random

from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.dtypes import DTYPE_BYTES

_EDGES = [edge + step for bits in (4, 5, 8, 12, 15, 16, 31, 32, 63, 64) for edge in [1 << bits] for step in (-1, 0, 1)]
_ODD_NUMBERS = ["?", "-0", "0x7FC00000", "1.0e400", "0.5", "0x", "9" * 5000, "\u0663", "\u00b2", "007", "1_0"]
_TOKEN = re.compile(r'!pto\.(?:hif8|f8|f4|bf16)\w*|(?<=[\d?])x|\d+|[%@^#!]?[A-Za-z_][\w.]*|"[^"\n]*"|\S')
_DTYPES = [*DTYPE_BYTES, "i32", "f32", "f16", "i1", "index"]
_TILE_FIELDS = (
    *("valid=?x?", "valid=1x1", "valid=0x0", "valid=?x8", "blayout=col_major", "slayout=row_major"),
    *("slayout=col_major", "fractal=32", "fractal=1024", "pad=1", "pad=2", "pad=3", "compact=1", "compact=2"),
)
FRAGMENTS = (
    *("unit", "true", '""', '"a"', '"\\FF"', '"\\00"', "[]", "[1, [2]]", "{}", "{a = 1}", "@f", "@a::@b", "() -> ()"),
    *("0 : i1", "-1 : i8", "3 : i32", "1 : index", "7 : ui64", "0 : i0", "1 : i128", "1.5 : f16", "1.0 : f80"),
    *("array<i32>", "array<i64: 1, -1>", "array<i32: 0, 1, 1>", "array<f32: 1.0>", "array<i1: true>"),
    *("dense<0> : vector<4xi16>", "dense<[1, 2]> : tensor<2xi32>", 'dense<"0x00"> : tensor<1xi8>', "i0", "f32", "none"),
    *("dense_resource<a> : tensor<1xi8>", "affine_map<(d0) -> (d0 floordiv 2)>", "affine_set<(d0) : (d0 >= 0)>"),
    *("strided<[1], offset: ?>", "memref<?xf32>", "memref<8x8xf16, #pto.address_space<vec>>", "memref<*xf32>"),
    *("vector<[4]xi16>", "tensor<*xf32>", "complex<f32>", "tuple<i32>", 'opaque<"a", "b">', "loc(unknown)"),
    *('loc(callsite("f"("a":1:2) at fused["b":3:4]))', "#pto.layout<nz>", "#pto.kernel_kind<cube>", "!pto.pipe"),
    *("!pto.ptr<f32, ub>", "!pto.local_array<4xi32>", "!pto.struct<i32, f32>", "!pto.tensor_view<?xf32>"),
    *("!pto.multi_tile_buf<vec, 8x8xf32, count=2>", "!pto.vreg<64xf32>", "!pto.mask<b32>", "#builtin.int<1>"),
)
"""Types and attributes, most of which no kernel has."""


def number_near(number: int, random: Random) -> int:
    close = (0, 1, 2, 3, -1, number - 1, number + 1, number * 2, number // 2, number * 32, -number)
    return random.choice(close) if random.random() < 0.7 else random.choice(_EDGES) * random.choice((1, 1, -1))


@cache
def _kinds() -> dict[str, list[list[str]]]:
    """For each word, the lists that have it."""
    import ptoas.dialects.vpto  # noqa: F401

    kinds: dict[str, list[list[str]]] = {}
    for words in [_DTYPES, *([str(member) for member in enum] for enum in StrEnum.__subclasses__())]:
        for word in words:
            kinds.setdefault(word, []).append(words)
    return kinds


def respelt(spelling: str, random: Random) -> str:
    """A type or an attribute, changed so that it has a fair chance of being one still."""
    if "tile_buf<" in spelling and random.random() < 0.35:
        field = random.choice(_TILE_FIELDS)
        without = re.sub(rf", {field.partition('=')[0]}=[^,>]*", "", spelling)
        return without if random.random() < 0.2 else f"{without[:-1]}, {field}>"
    tokens = [each for each in _TOKEN.finditer(spelling) if each[0].isdecimal() or each[0].strip('"') in _kinds()]
    tokens += re.finditer(r"\?|\btrue\b|\bfalse\b", spelling)
    if not tokens or random.random() < 0.05:
        return random.choice(FRAGMENTS)
    token = random.choice(tokens)
    return spelling[: token.start()] + _like(token[0], random) + spelling[token.end() :]


def _like(token: str, random: Random) -> str:
    if token == "?" or (token.isdecimal() and len(token) < 30):
        number = number_near(16 if token == "?" else int(token), random)
        return str(number) if random.random() < 0.9 else random.choice(("?", f"{number}x{number}"))
    if kinds := _kinds().get(word := token.strip('"')):
        return token.replace(word, random.choice(random.choice(kinds)))
    return {"true": "false", "false": "true"}.get(token, token)


def garbled(text: str, random: Random) -> str:
    """With a token or a line changed, dropped or repeated, whatever the syntax."""
    if not (tokens := list(_TOKEN.finditer(text))):
        return random.choice(FRAGMENTS)
    if random.random() < 0.15:
        lines = text.splitlines(keepends=True)
        line = lines.pop(random.randrange(len(lines)))
        for _ in range(random.randrange(3)):
            lines.insert(random.randint(0, len(lines)), line)
        return "".join(lines)
    at = random.randrange(len(tokens))
    first, last = tokens[at], tokens[min(at + random.choice((0, 0, 0, 1, 2, 5)), len(tokens) - 1)]
    old, other = text[first.start() : last.end()], random.choice(tokens)[0]
    kin = random.choice([each[0] for each in tokens if each[0][0] == old[0]])
    odd = random.choice(_ODD_NUMBERS if old[0].isdigit() else FRAGMENTS)
    new = random.choice(("", old * 2, f"{old}, {old}", f"{old} {other}", other, kin, odd, odd, _like(old, random)))
    return text.replace(old, new) if random.random() < 0.15 else text[: first.start()] + new + text[last.end() :]
