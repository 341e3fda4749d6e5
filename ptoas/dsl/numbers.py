"""Run-time scalars, with Python's arithmetic. Integers are widened to `index`, which has 64 bits."""

import math
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, NoReturn

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IntegerAttr, UnrealizedConversionCastOp, i64
from xdsl.ir import Attribute, Operation, SSAValue

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of, family, is_integer
from ptoas.dsl.trace import NotKnownError, TraceError, emit
from ptoas.dsl.values import DType, Value, described, type_named

INDEX, BOOL = "index", "i1"
FLOATS = ("f16", "bf16", "f32", "f64")
_ARITHMETIC: dict[str, tuple[type[Operation] | None, type[Operation] | None]] = {
    # operator: (on integers, on floats)
    "+": (arith.AddiOp, arith.AddfOp),
    "-": (arith.SubiOp, arith.SubfOp),
    "*": (arith.MuliOp, arith.MulfOp),
    "/": (None, arith.DivfOp),
    "//": (arith.FloorDivSIOp, None),
    "%": (arith.RemSIOp, None),
    "&": (arith.AndIOp, None),
    "|": (arith.OrIOp, None),
    "^": (arith.XOrIOp, None),
    "<<": (arith.ShLIOp, None),
    ">>": (arith.ShRSIOp, None),
    "min": (arith.MinSIOp, arith.MinimumfOp),
    "max": (arith.MaxSIOp, arith.MaximumfOp),
}


def _operator(symbol: str) -> tuple[Callable[[Any, Any], Any], Callable[[Any, Any], Any]]:
    def forward(left: object, right: object) -> Any:
        return binary(symbol, left, right) if is_number(right) else NotImplemented

    return forward, lambda right, left: binary(symbol, left, right)


def _comparison(on_integers: str, on_floats: str) -> Callable[[Any, Any], Any]:
    def compare(left: object, right: object) -> "Scalar":
        dtype = _working_dtype(left, right)
        operands = convert(left, dtype).ssa, convert(right, dtype).ssa
        op = arith.CmpfOp(*operands, on_floats) if dtype in FLOATS else arith.CmpiOp(*operands, on_integers)
        return Scalar(emit(op).results[0])

    return compare


class Scalar(Value):
    __slots__ = ("is_natural",)
    __array_ufunc__ = None  # A NumPy number on the left then leaves the operator to us.

    def __init__(self, ssa: SSAValue, is_natural: bool = False) -> None:
        super().__init__(ssa)
        self.is_natural = is_natural
        """Whether it is known not to be negative. Then C's division is Python's, and the analyses can follow it."""

    @property
    def dtype(self) -> DType:
        return DType(dtype_of(self.type))

    __add__, __radd__ = _operator("+")
    __sub__, __rsub__ = _operator("-")
    __mul__, __rmul__ = _operator("*")
    __truediv__, __rtruediv__ = _operator("/")
    __floordiv__, __rfloordiv__ = _operator("//")
    __mod__, __rmod__ = _operator("%")
    __and__, __rand__ = _operator("&")
    __or__, __ror__ = _operator("|")
    __xor__, __rxor__ = _operator("^")
    __lshift__, __rlshift__ = _operator("<<")
    __rshift__, __rrshift__ = _operator(">>")
    __lt__, __le__ = _comparison("slt", "olt"), _comparison("sle", "ole")
    __gt__, __ge__ = _comparison("sgt", "ogt"), _comparison("sge", "oge")
    __eq__, __ne__ = _comparison("eq", "oeq"), _comparison("ne", "une")
    __hash__ = Value.__hash__

    def __pos__(self) -> "Scalar":
        return self

    def __neg__(self) -> "Scalar":
        return _build(arith.NegfOp, self.type, self) if self.dtype.name in FLOATS else binary("-", 0, self)

    def __invert__(self) -> "Scalar":
        return binary("^", self, -1)

    def __abs__(self) -> "Scalar":
        return binary("max", self, -self)

    def __divmod__(self, other: object) -> tuple["Scalar", "Scalar"]:
        return binary("//", self, other), binary("%", self, other)

    def __pow__(self, exponent: object) -> Any:
        if not isinstance(exponent, int) or exponent < 0:
            raise TraceError("the exponent of a run-time value must be a compile-time integer, 0 or more")
        if exponent < 2:
            return self if exponent else 1
        root = self ** (exponent // 2)
        return root * root * self if exponent % 2 else root * root

    def __round__(self) -> "Scalar":
        if self.dtype.name in FLOATS:
            raise TraceError(
                "a run-time float can only be cut, by int(x); divide integers with n // d to round down, "
                "or (n + d - 1) // d to round up"
            )
        return self

    __ceil__ = __floor__ = __trunc__ = __round__

    def __float__(self) -> NoReturn:
        raise NotKnownError(f"{self!r} is used where Python needs a float now, as the functions of math do")

    def __bool__(self) -> NoReturn:
        raise NotKnownError(
            "a run-time value cannot be a Python bool; "
            "test it with if or while, in a function that has @pto.jit or @pto.func, or assert before the launch"
        )

    def __index__(self) -> NoReturn:
        raise NotKnownError(
            f"{self!r} is used where Python needs a number now; "
            "loop over pto.static_range to unroll, and give a helper @pto.func for a device loop"
        )


def is_number(value: object) -> bool:
    return isinstance(value, Scalar | Real)


def known(value: object) -> int | None:
    """The integer that a Python number or a `pto.const` is."""
    if isinstance(value, Scalar):
        return None if value.dtype.name == BOOL else constant_of(value.ssa)
    return int(value) if isinstance(value, Integral) else None


def dtype_for(value: object) -> str:
    if isinstance(value, Scalar):
        return value.dtype.name
    if not isinstance(value, Real):
        raise TraceError(f"expected a number, not {described(value)}")
    return BOOL if isinstance(value, bool) else INDEX if isinstance(value, Integral) else "f32"


def common_dtype(*values: object) -> str:
    """The type that holds each. A Python float takes the type of a run-time one."""
    dtypes = {dtype_for(value) for value in values}
    if not dtypes.intersection(FLOATS):
        return dtypes.pop() if len(dtypes) == 1 else INDEX
    floats = {value.dtype.name for value in values if isinstance(value, Scalar)}.intersection(FLOATS)
    return floats.pop() if len(floats) == 1 else "f64" if "f64" in floats else "f32"


def _working_dtype(*values: object) -> str:
    return dtype if (dtype := common_dtype(*values)) in FLOATS else INDEX


def _build(kind: type[Operation], result: Attribute, *operands: Scalar) -> Scalar:
    op = kind.create(operands=[operand.ssa for operand in operands], result_types=[result])
    return Scalar(emit(op).results[0])


def binary(symbol: str, left: object, right: object) -> Scalar:
    dtype = _working_dtype(left, right)
    if symbol in ("&", "|", "^") and common_dtype(left, right) == BOOL:
        dtype = BOOL
    elif symbol == "/" and dtype == INDEX:
        dtype = "f32"
    if (kind := _ARITHMETIC[symbol][dtype in FLOATS]) is None:
        raise TraceError(f"{symbol} takes run-time integers, not {dtype}")
    if symbol in ("//", "%") and known(right) == 0:
        raise TraceError("division by zero")
    a, b = convert(left, dtype), convert(right, dtype)
    are_natural = a.is_natural and b.is_natural
    if symbol == "%" and not are_natural:
        result = binary("-", a, binary("//", a, b) * b)
    else:
        result = _build(arith.DivSIOp if symbol == "//" and are_natural else kind, a.type, a, b)
    if symbol in ("max", "&"):
        result.is_natural = a.is_natural or b.is_natural
    else:
        result.is_natural = b.is_natural if symbol == "%" else are_natural and symbol != "-"
    return result


def truth(value: object) -> Scalar:
    return convert(value if isinstance(value, Scalar) else bool(value), BOOL)


def index(value: object) -> SSAValue:
    return convert(value, INDEX).ssa


def convert(value: object, dtype: str, *, may_truncate: bool = False) -> Scalar:
    source = dtype_for(value)
    for each in (source, dtype):
        if each not in FLOATS and not is_integer(each) and source != dtype:
            raise TraceError(f"{each} is only for storage, and has no scalar arithmetic")
    if source in FLOATS and dtype not in (*FLOATS, BOOL) and not may_truncate:
        is_whole = isinstance(value, float) and value.is_integer() and dtype != INDEX
        if not is_whole:
            hint = "; / gives a float, and // an integer" * (dtype == INDEX)
            raise TraceError(f"expected an integer, not {described(value)}{hint}")
    if not isinstance(value, Scalar):
        return _constant(value, dtype)
    if source == dtype:
        return value
    target = type_named(dtype)
    if dtype == BOOL:
        return _comparison("ne", "une")(value, 0)  # type: ignore[no-any-return]
    if source == BOOL:
        chosen = _build(arith.SelectOp, target, value, _constant(1, dtype), _constant(0, dtype))
        return Scalar(chosen.ssa, dtype == INDEX)
    if source in FLOATS and dtype in FLOATS:
        if DTYPE_BYTES[source] == DTYPE_BYTES[dtype]:
            return convert(convert(value, "f32"), dtype)
        return _build(arith.ExtFOp if DTYPE_BYTES[source] < DTYPE_BYTES[dtype] else arith.TruncFOp, target, value)
    if source in FLOATS:
        return convert(_build(arith.FPToSIOp, i64, value), dtype)
    if dtype in FLOATS:
        return _build(arith.SIToFPOp, target, convert(value, "i64"))
    if family(source) == family(dtype):
        return _build(UnrealizedConversionCastOp, target, value)
    if dtype == INDEX:
        is_unsigned = source.startswith("u")
        widened = _build(IndexCastUIOp if is_unsigned else arith.IndexCastOp, target, convert(value, family(source)))
        return Scalar(widened.ssa, value.is_natural or (is_unsigned and source != "ui64"))
    return convert(_build(arith.IndexCastOp, type_named(family(dtype)), convert(value, INDEX)), dtype)


def _constant(number: Any, dtype: str) -> Scalar:
    target: Any = type_named(dtype if dtype in FLOATS else family(dtype))
    if isinstance(target, AnyFloat):
        try:
            rounded = FloatAttr(float(number), target)
        except OverflowError:
            rounded = FloatAttr(math.copysign(math.inf, number), target)
        return Scalar(emit(arith.ConstantOp(rounded)).result)
    number = int(bool(number) if dtype == BOOL else number)
    bits = 8 * DTYPE_BYTES.get(dtype, 8)
    if not -(half := 1 << (bits - 1)) <= number < (half if dtype == INDEX else 2 * half):
        raise TraceError(f"{dtype} cannot hold {number}")
    number = (number + half) % (2 * half) - half
    made = Scalar(emit(arith.ConstantOp(IntegerAttr(number, target))).result, number >= 0)
    return convert(made, dtype)
