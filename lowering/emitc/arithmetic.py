"""C++ for the `arith` dialect."""

import re

from xdsl.dialects import arith
from xdsl.dialects.builtin import (
    DenseIntOrFPElementsAttr,
    FloatAttr,
    IndexType,
    IntegerAttr,
    UnrealizedConversionCastOp,
)
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Binding, Expression, Writer, handles, joined, require_plain_tiles

_OPERATORS: dict[type[Operation], tuple[str, Binding]] = {
    **dict.fromkeys((arith.AddiOp, arith.AddfOp), ("+", Binding.SUM)),
    **dict.fromkeys((arith.SubiOp, arith.SubfOp), ("-", Binding.SUM)),
    **dict.fromkeys((arith.MuliOp, arith.MulfOp), ("*", Binding.PRODUCT)),
    **dict.fromkeys((arith.DivSIOp, arith.DivUIOp, arith.DivfOp), ("/", Binding.PRODUCT)),
    **dict.fromkeys((arith.RemSIOp, arith.RemUIOp), ("%", Binding.PRODUCT)),
    **dict.fromkeys((arith.ShRSIOp, arith.ShRUIOp), (">>", Binding.LOOSE)),
    arith.ShLIOp: ("<<", Binding.LOOSE),
    arith.AndIOp: ("&", Binding.LOOSE),
    arith.OrIOp: ("|", Binding.LOOSE),
    arith.XOrIOp: ("^", Binding.LOOSE),
}

# `a` and `b` are the operands, and `x` and `y` the same in the signedness that the op reads them in.
_FORMULAS: dict[type[Operation], str] = {
    **dict.fromkeys((arith.MaxSIOp, arith.MaxUIOp), "{x} > {y} ? {a} : {b}"),
    **dict.fromkeys((arith.MinSIOp, arith.MinUIOp), "{x} < {y} ? {a} : {b}"),
    arith.FloorDivSIOp: "{x} / {y} - ({x} % {y} != 0 && ({x} < 0) != ({y} < 0))",
    arith.CeilDivSIOp: "{x} / {y} + ({x} % {y} != 0 && ({x} < 0) == ({y} < 0))",
    arith.CeilDivUIOp: "({type})({x} / {y} + ({x} % {y} != 0))",
    arith.MaximumfOp: "{a} != {a} || {a} > {b} || ({a} == {b} && !__builtin_signbit((float){a})) ? {a} : {b}",
    arith.MinimumfOp: "{a} != {a} || {a} < {b} || ({a} == {b} && __builtin_signbit((float){a})) ? {a} : {b}",
    arith.MaxnumfOp: "{b} != {b} || {a} > {b} ? {a} : {b}",
    arith.MinnumfOp: "{b} != {b} || {a} < {b} ? {a} : {b}",
}

_READ_AS_UNSIGNED = (
    arith.DivUIOp | arith.RemUIOp | arith.ShRUIOp | arith.MaxUIOp | arith.MinUIOp | arith.CeilDivUIOp
    | arith.ExtUIOp | arith.UIToFPOp | IndexCastUIOp
)  # fmt: skip
_WRAPPING = arith.AddiOp | arith.SubiOp | arith.MuliOp

_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_OPPOSITES = {"lt": ">=", "le": ">", "gt": "<=", "ge": "<"}
_FLOAT_TESTS = {
    "false": "false",
    "true": "true",
    "ord": "{a} == {a} && {b} == {b}",
    "uno": "{a} != {a} || {b} != {b}",
    "one": "{a} < {b} || {a} > {b}",
    "ueq": "!({a} < {b} || {a} > {b})",
    "une": "{a} != {b}",
    **{f"o{name}": f"{{a}} {_RELATIONS[name]} {{b}}" for name in ("eq", *_OPPOSITES)},
    **{f"u{name}": f"!({{a}} {opposite} {{b}})" for name, opposite in _OPPOSITES.items()},
}


def _bits(value: SSAValue) -> int:
    dtype = dtype_of(value.type)
    return 64 if dtype == "index" else int(dtype.lstrip("sui"))


def _is_narrow_literal(value: SSAValue) -> bool:
    """Whether the value has 64 bits, but its text may be an `int` to C++."""
    return constant_of(value) is not None and _bits(value) == 64


def _read(value: SSAValue, text: str, *, unsigned: bool) -> str:
    """An integer operand in the signedness that an op asks for. Read as signed, a true `i1` is -1."""
    if dtype_of(value.type) == "i1":
        return text if unsigned else f"-(int){text}"
    return f"(uint{_bits(value)}_t){text}" if unsigned else text


def _converted(writer: Writer, result: SSAValue, expression: Expression) -> Expression:
    if dtype_of(result.type) == "i1":
        return Expression(f"({expression.at_most(Binding.UNARY)} & 1) != 0", Binding.LOOSE)
    return Expression(f"({writer.type_of(result)}){expression.at_most(Binding.UNARY)}", Binding.UNARY)


@handles(arith.ConstantOp)
def _constant(writer: Writer, op: arith.ConstantOp) -> None:
    dtype = dtype_of(op.result.type)
    if isinstance(op.value, FloatAttr):
        text = spelling.float_literal(op.value.value.data, dtype)
    elif isinstance(op.value, DenseIntOrFPElementsAttr):
        # The verifier lets only one vector type through: tmrgsort's counts, which the library keeps unsigned.
        counts = [str(int(count) & 0xFFFF) for count in op.value.get_values()]
        text = f"pto::MrgSortExecutedNumList{{{joined(counts)}}}"
    else:
        assert isinstance(op.value, IntegerAttr)
        number = op.value.value.data
        text = str(bool(number)).lower() if dtype == "i1" else spelling.integer_literal(number)
    writer.expressions[op.result] = Expression(text, Binding.UNARY if text[0] in "-(" else Binding.ATOM)


@handles(*_OPERATORS)
def _operator(writer: Writer, op: Operation) -> None:
    (symbol, binding), (lhs, rhs), result = _OPERATORS[type(op)], op.operands, op.results[0]
    is_index = isinstance(result.type, IndexType)
    # Signed overflow is undefined in C++, so integers that may wrap are computed unsigned. An index is trusted not to.
    wraps = isinstance(op, arith.ShLIOp) or (
        isinstance(op, _WRAPPING) and not is_index and writer.values.may_overflow(op)
    )
    if wraps or isinstance(op, _READ_AS_UNSIGNED):
        # Below 32 bits, C++ would promote to a signed int again.
        promoted = f"(uint{max(_bits(result), 32)}_t)"
        left, right = (
            promoted + writer.operand(x) if wraps else _read(x, writer.operand(x), unsigned=True) for x in (lhs, rhs)
        )
        expression = _converted(writer, result, Expression(f"{left} {symbol} {right}", binding))
    else:
        tightest = Binding.UNARY if binding is Binding.LOOSE else binding
        left, right = writer.operand(lhs, tightest), writer.operand(rhs, Binding(max(tightest - 1, Binding.UNARY)))
        if _is_narrow_literal(lhs) and (isinstance(op, arith.ShRSIOp) or _is_narrow_literal(rhs)):
            left = f"({writer.type_of(lhs)}){left}"
        if isinstance(op, arith.AddiOp) and re.fullmatch(r"-\d+", right):
            symbol, right = "-", right[1:]
        expression = Expression(f"{left} {symbol} {right}", binding)
        if dtype_of(result.type) in ("f16", "bf16"):
            expression = _converted(writer, result, expression)
    # Within one expression, a compiler may fuse a product and a sum, and so round once where the IR rounds twice.
    writer.define(result, expression, may_inline=not isinstance(op, arith.MulfOp))


@handles(*_FORMULAS)
def _formula(writer: Writer, op: Operation) -> None:
    (a, b), result = map(writer.named, op.operands), op.results[0]
    if all(map(_is_narrow_literal, op.operands)):
        a = f"({writer.type_of(result)}){a}"
    is_integer = isinstance(op, arith.SignlessIntegerBinaryOperation)
    unsigned = isinstance(op, _READ_AS_UNSIGNED)
    x, y = (_read(result, text, unsigned=unsigned) if is_integer else text for text in (a, b))
    text = _FORMULAS[type(op)].format(a=a, b=b, x=x, y=y, type=writer.type_of(result))
    writer.define(result, Expression(text, Binding.LOOSE))


@handles(arith.CmpiOp)
def _compare_integers(writer: Writer, op: arith.CmpiOp) -> None:
    predicate = arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data]
    if predicate in _RELATIONS or (predicate[0] == "s" and _bits(op.lhs) > 1):
        left, right = (writer.operand(x, Binding.SUM) for x in op.operands)
    else:
        left, right = (_read(x, writer.operand(x), unsigned=predicate[0] == "u") for x in op.operands)
    writer.define(op.result, Expression(f"{left} {_RELATIONS[predicate[-2:]]} {right}", Binding.LOOSE))


@handles(arith.CmpfOp)
def _compare_floats(writer: Writer, op: arith.CmpfOp) -> None:
    test = _FLOAT_TESTS[arith.CMPF_COMPARISON_OPERATIONS[op.predicate.value.data]]
    writer.define(op.result, Expression(test.format(a=writer.named(op.lhs), b=writer.named(op.rhs)), Binding.LOOSE))


@handles(arith.NegfOp)
def _negate(writer: Writer, op: arith.NegfOp) -> None:
    writer.define(op.result, Expression(f"-{writer.operand(op.operand, Binding.ATOM)}", Binding.UNARY))


@handles(arith.SelectOp)
def _select(writer: Writer, op: arith.SelectOp) -> None:
    if_true, if_false = (writer.handed_to(op.result, x).at_most(Binding.SUM) for x in (op.lhs, op.rhs))
    choice = Expression(f"{writer.operand(op.cond, Binding.SUM)} ? {if_true} : {if_false}", Binding.LOOSE)
    if isinstance(op.result.type, TileBufType):
        cpp_type, name = writer.variable(op.result)
        require_plain_tiles(op, op.lhs, op.rhs)
        writer.code.add(f"{cpp_type} {name} = {choice.text};", serves=name)
        return
    # Two literals would make the choice an int, whatever the result's type.
    both_literal = isinstance(op.lhs.owner, arith.ConstantOp) and isinstance(op.rhs.owner, arith.ConstantOp)
    writer.define(op.result, choice, may_inline=not both_literal)


@handles(arith.IndexCastOp, IndexCastUIOp, arith.ExtSIOp, arith.ExtUIOp, arith.TruncIOp, arith.SIToFPOp, arith.UIToFPOp)
def _cast_integer(writer: Writer, op: Operation) -> None:
    source, result = op.operands[0], op.results[0]
    if writer.type_of(source) == writer.type_of(result):
        writer.define(result, writer.expressions[source])
    else:
        text = _read(source, writer.operand(source), unsigned=isinstance(op, _READ_AS_UNSIGNED))
        writer.define(result, _converted(writer, result, Expression(text, Binding.UNARY)))


@handles(arith.FPToSIOp, arith.FPToUIOp, arith.ExtFOp, arith.TruncFOp, UnrealizedConversionCastOp)
def _cast(writer: Writer, op: Operation) -> None:
    if len(op.operands) != 1:
        raise op_error(op, "is supported with one operand only")
    source, result = op.operands[0], op.results[0]
    through = ""
    if isinstance(op, arith.FPToUIOp):
        through = f"(uint{max(_bits(result), 8)}_t)"
    elif isinstance(op, arith.FPToSIOp) and _bits(result) == 1:
        through = "(int)"  # A fraction is true as a bool.
    writer.define(result, Expression(f"({writer.type_of(result)}){through}{writer.operand(source)}", Binding.UNARY))


@handles(arith.BitcastOp)
def _bitcast(writer: Writer, op: arith.BitcastOp) -> None:
    source = f"({writer.type_of(op.input)}){writer.operand(op.input)}"
    writer.define(op.result, Expression(f"__builtin_bit_cast({writer.type_of(op.result)}, {source})"))
