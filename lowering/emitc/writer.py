"""The state of one function's C++, and the table of handlers that write it."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from xdsl.ir import Attribute, Block, Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import is_narrow, storage_of
from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import PtrType, TileBufType
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.code import Code
from ptoas.lowering.emitc.names import Names

OpT = TypeVar("OpT", bound=Operation)
Handler = Callable[["Writer", OpT], None]

HANDLERS: dict[type[Operation], Handler[Any]] = {}

_LONGEST_INLINE_EXPRESSION = 72


def handles(*op_types: type[OpT]) -> Callable[[Handler[OpT]], Handler[OpT]]:
    """Registers a handler for ops or whole families. The most specific one wins."""

    def register(handler: Handler[OpT]) -> Handler[OpT]:
        HANDLERS.update(dict.fromkeys(op_types, handler))
        return handler

    return register


def handler_for(op_type: type[Operation]) -> Handler[Any] | None:
    return next((HANDLERS[base] for base in op_type.__mro__ if base in HANDLERS), None)


class Binding(IntEnum):
    """How loosely an expression holds together."""

    ATOM = 0
    UNARY = 1
    PRODUCT = 2
    SUM = 3
    LOOSE = 4


class Expression(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def at_most(self, binding: Binding) -> str:
        return self.text if self.binding <= binding else f"({self.text})"


class Writer:
    def __init__(self, arch: Arch, function_names: dict[str, str], globals_: Names, pointed: set[SSAValue]) -> None:
        self.arch = arch
        self.pointed = pointed
        """The tiles that C++ holds by pointer."""
        self.function_names = function_names
        self.code = Code()
        self.values = Values()
        self.names = Names(globals_)
        self.expressions: dict[SSAValue, Expression] = {}
        self._alias_of: dict[str, str] = {}

    def write_block(self, block: Block) -> None:
        for op in block.ops:
            if (handler := handler_for(type(op))) is None:
                raise op_error(op, "is not supported by the C++ back end")
            handler(self, op)

    def __getitem__(self, value: SSAValue) -> str:
        return self.expressions[value].text

    def operand(self, value: SSAValue, binding: Binding = Binding.UNARY) -> str:
        """The value's text, in parentheses if it binds more loosely than `binding`."""
        return self.expressions[value].at_most(binding)

    def name(self, value: SSAValue, default: str = "v") -> str:
        name = self.names.local(value.name_hint or default)
        self.expressions[value] = Expression(name)
        return name

    def variable(self, value: SSAValue, default: str = "v") -> tuple[str, str]:
        """The type and the name of the variable for a value that a loop, a branch or a select hands on."""
        name = self.name(value, default)
        if value in self.pointed:
            self.expressions[value] = Expression(f"*{name}", Binding.UNARY)
        return self.variable_type(value), name

    def variable_type(self, value: SSAValue) -> str:
        return self.type_of(value) + "*" * (value in self.pointed)

    def handed_to(self, variable: SSAValue, value: SSAValue) -> Expression:
        """What such a variable is assigned."""
        if variable not in self.pointed:
            return self.expressions[value]
        return Expression(self[value].removeprefix("*") if value in self.pointed else f"&{self[value]}", Binding.UNARY)

    def member(self, value: SSAValue, name: str) -> str:
        return f"{self.operand(value, Binding.ATOM)}.{name}"

    def alias(self, wanted: str, cpp_type: str) -> str:
        """A short name for a long type, declared at the top of the function."""
        if cpp_type not in self._alias_of:
            name = self._alias_of[cpp_type] = self.names.exact(wanted)
            self.code.add_at_top(f"using {name} = {cpp_type};", serves=name)
        return self._alias_of[cpp_type]

    def tile_alias(self, tile: Tile) -> str:
        return self.alias(spelling.tile_alias(tile), spelling.tile_type(tile))

    def type_of(self, value: SSAValue, *, in_full: bool = False) -> str:
        if isinstance(value.type, TileBufType):
            return spelling.tile_type(storage_of(value)) if in_full else self.tile_alias(storage_of(value))
        owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
        assert owner is not None
        return self.spell(owner, value.type)

    def spell(self, op: Operation, value_type: Attribute) -> str:
        if isinstance(value_type, TileBufType):
            return spelling.tile_type(value_type.data)
        if isinstance(value_type, PtrType):
            return spelling.pointer_type(value_type.data)
        if not is_scalar(value_type):
            raise op_error(op, f"cannot pass a {value_type} in the C++ back end, only tiles, pointers and scalars")
        return spelling.scalar_type(dtype_of(value_type))

    def define(self, value: SSAValue, expression: Expression, *, may_inline: bool = True) -> None:
        """Declares a variable, or lets the value's only user take in the expression if the source gave it no name."""
        cpp_type = self.type_of(value)
        is_short = len(expression.text) <= _LONGEST_INLINE_EXPRESSION
        if may_inline and is_short and value.name_hint is None and value.has_one_use():
            self.expressions[value] = expression
            return
        name = self.name(value)
        declared = f"{cpp_type} const" if cpp_type.endswith("*") else f"const {cpp_type}"
        self.code.add(f"{declared} {name} = {expression.text};", serves=name)

    def named(self, value: SSAValue) -> str:
        """The value as a name or a literal, for an expression that repeats it."""
        if (expression := self.expressions[value]).binding > Binding.UNARY:
            name = self.names.local("v")
            self.code.add(f"const {self.type_of(value)} {name} = {expression.text};", serves=name)
            return name
        return expression.text

    def call(self, function: str, arguments: list[str], template: list[str] | None = None) -> None:
        self.code.add(f"{function}{f'<{joined(template)}>' if template else ''}({joined(arguments)});")


def joined(parts: list[str]) -> str:
    return ", ".join(parts)


def require_plain_tiles(op: Operation, *values: SSAValue) -> None:
    """A narrow subview has its parent's shape in C++, so it cannot stand in for a plain tile of its type."""
    if any(map(is_narrow, values)):
        raise op_error(op, "cannot pass on a subview that is narrower than its parent; pass the parent")


def scaled_sum(writer: Writer, start: str, terms: Sequence[tuple[SSAValue, int | SSAValue]]) -> str:
    """start + the sum of index * stride, with the constant part added up."""
    parts, constant = [start], 0
    for index, stride in terms:
        known_index, known_stride = constant_of(index), stride if isinstance(stride, int) else constant_of(stride)
        if known_index is not None and known_stride is not None:
            constant += known_index * known_stride
        elif known_index != 0:
            factor = str(stride) if isinstance(stride, int) else writer.operand(stride)
            scaled = writer.operand(index, Binding.PRODUCT)
            parts.append(scaled if known_stride == 1 else f"{scaled} * {factor}")
    return " + ".join(part for part in (*parts, str(constant)) if part != "0") or "0"
