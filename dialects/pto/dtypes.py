"""Element types. A dtype is the type's spelling in the IR, such as "f32"."""

import re
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType, IntegerType, Signedness
from xdsl.ir import Attribute

from ptoas.dialects.pto.target import Arch

DTYPE_BYTES = {
    **{f"{sign}i{8 * size}": size for sign in ("", "s", "u") for size in (1, 2, 4, 8)},
    "f16": 2,
    "bf16": 2,
    "f32": 4,
    "f64": 8,
    "f8E4M3": 1,
    "f8E4M3FN": 1,
    "f8E5M2": 1,
    "!pto.hif8": 1,
    "!pto.f8E8M0": 1,
    "!pto.f4E1M2x2": 1,
    "!pto.f4E2M1x2": 1,
    "!pto.hif8x2": 2,
    "!pto.bf16x2": 4,
}
"""A type whose name ends in x2 is a packed pair, which a shape counts as one element."""

_SIGN_PREFIX = {Signedness.SIGNLESS: "i", Signedness.SIGNED: "si", Signedness.UNSIGNED: "ui"}


def dtype_of(scalar_type: Attribute) -> str:
    """Equal to `str(scalar_type)`, without the cost of a printer for the common types."""
    if isinstance(scalar_type, IntegerType):
        return f"{_SIGN_PREFIX[scalar_type.signedness.data]}{scalar_type.width.data}"
    if isinstance(scalar_type, IndexType) or scalar_type.name in DTYPE_BYTES:
        return scalar_type.name
    return str(scalar_type)


def dtype_meant(word: str) -> str | None:
    """The dtype that C, NumPy or PyTorch calls by this name."""
    word = {"float": "f32", "half": "f16", "double": "f64", "int": "i32"}.get(word, word)
    dtype = re.sub(r"(?<=f)(loat|p)|(?<=i)nt|_t$", "", re.sub(r"^u(?=\d)", "ui", word.lower()))
    return dtype if dtype in DTYPE_BYTES else None


def family(dtype: str) -> str:
    """The name under which tables list a dtype: `i32` covers `ui32` and `si32`, and `f8` and `f4` each format.

    The dialect's other types are `hif8`, `f8E8M0`, `hif8x2` and `bf16x2`.
    """
    if dtype.startswith("!pto."):
        return "f4" if dtype.startswith("!pto.f4") else dtype.removeprefix("!pto.")
    return "f8" if dtype.startswith("f8") else dtype.lstrip("su")


def is_integer(dtype: str) -> bool:
    return family(dtype).startswith("i")


def is_scalar(value_type: Attribute) -> bool:
    dtype = dtype_of(value_type)
    return dtype in DTYPE_BYTES or dtype in ("index", "i1")


class DTypes(NamedTuple):
    """The dtype families that an op takes, as words."""

    both: str
    a5_also: str = ""

    def on(self, arch: Arch) -> list[str]:
        return self.both.split() + (self.a5_also.split() if arch is Arch.A5 else [])


FLOATS = DTypes("f16 f32")
NUMBERS = DTypes("i16 i32 f16 f32", a5_also="i8")
NUMBERS_AND_BF16 = DTypes("i16 i32 f16 f32", a5_also="i8 bf16")
COPYABLE = DTypes("i8 i16 i32 f16 bf16 f32")
