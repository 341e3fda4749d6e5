"""What a kernel function holds in place of the device's values, and the types of those."""

import struct
from collections.abc import Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple, NoReturn

from xdsl.ir import Attribute, SSAValue
from xdsl.parser import Parser

from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_meant, is_scalar
from ptoas.dialects.pto.target import Arch
from ptoas.dsl.trace import TraceError, current


class DType(NamedTuple):
    """An element type. Calling it makes a run-time scalar of a number, of its text, or of another scalar."""

    name: str

    def __call__(self, value: object) -> Any:
        from ptoas.dsl.numbers import convert

        return convert(self._read(value) if isinstance(value, str) else value, self.name, may_truncate=True)

    def _read(self, text: str) -> int | float:
        """Hexadecimal text gives the bits."""
        if "f" not in self.name:
            return int(text, 0)
        if not text.lower().startswith("0x"):
            return float(text)
        code, bits = {"f16": "<e", "f64": "<d"}.get(self.name, "<f"), int(text, 16) << 16 * (self.name == "bf16")
        return float(struct.unpack(code, bits.to_bytes(struct.calcsize(code), "little"))[0])

    def __repr__(self) -> str:
        return self.name


DTYPES = {
    **{name.removeprefix("!pto.").lower(): DType(name) for name in (*DTYPE_BYTES, "index", "i1")},
    "f8e4m3": DType("f8E4M3FN"),
    **{f"float{bits}": DType(f"f{bits}") for bits in (16, 32)},
    **{f"int{bits}": DType(f"i{bits}") for bits in (1, 8, 16, 32, 64)},
}


def dtype_name(dtype: object) -> str:
    if not isinstance(dtype, DType):
        meant = dtype_meant(getattr(dtype, "__name__", None) or str(dtype))
        hint = f"; did you mean 'pto.{meant}'?" if meant else ""
        raise TraceError(f"expected an element type, such as pto.f32, not {described(dtype)}{hint}")
    return dtype.name


@cache
def type_named(dtype: str) -> Attribute:
    return Parser(PTOContext(Arch.A5), dtype).parse_type()


class Value:
    """Something that exists only when the kernel runs."""

    IR_TYPE: ClassVar[type[Attribute] | None] = None
    __slots__ = ("_ssa",)

    def __init__(self, ssa: SSAValue) -> None:
        self._ssa = ssa

    @property
    def type(self) -> Attribute:
        return self._ssa.type

    @property
    def ssa(self) -> SSAValue:
        owner = self._ssa.owner
        if not any(block is owner or block is owner.parent for block in current().blocks):
            raise TraceError("this value was made in a loop, branch or kernel that has ended")
        return self._ssa

    def __bool__(self) -> NoReturn:
        raise TraceError(f"{self!r} is no number, so it is neither true nor false")

    def __eq__(self, other: object) -> Any:
        raise TraceError(f"cannot compare {self!r}")

    def __hash__(self) -> int:
        raise TraceError("a run-time value cannot be a key of a dict or set")

    def __repr__(self) -> str:
        return f"a run-time {self.type}"


def wrap(ssa: SSAValue) -> Any:
    from ptoas.dsl.numbers import Scalar

    if is_scalar(ssa.type):
        return Scalar(ssa)
    kinds = (kind for kind in Value.__subclasses__() if kind.IR_TYPE and isinstance(ssa.type, kind.IR_TYPE))
    return next(kinds, Value)(ssa)


def why_unmerged(versions: Sequence[object]) -> str:
    if all(isinstance(version, list | dict | set) for version in versions):
        return "the device cannot choose between Python containers; use tuples, or choose between their entries"
    return "no run-time value can be both"


NOT_A_TILE = "None, which is what an op gives: it writes into its dst"


def described(value: object) -> str:
    return repr(value) if isinstance(value, Value) else f"{value!r:.60}"


def no_such(what: str, name: str, choices: list[str]) -> str:
    listed = f"; it has {', '.join(choices)}" if 0 < len(choices) <= 12 else ""
    return f"{what} '{name}'{suggestion(name, choices) or listed}"
