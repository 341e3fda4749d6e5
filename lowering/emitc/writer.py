"""The state of one function's C++, and the table of handlers that write it."""

from collections.abc import Callable, Sequence
from enum import IntEnum
from typing import Any, NamedTuple, TypeVar

from xdsl.dialects.builtin import VectorType, i16
from xdsl.ir import Attribute, Block, Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.async_comm import AsyncEventType, AsyncSessionType, PrefetchAsyncContextType
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import is_narrow, storage_of
from ptoas.dialects.pto.dtypes import dtype_of, is_scalar
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, ViewType, array_of
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.dispatch import most_specific, registering
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.code import Code
from ptoas.lowering.emitc.names import Names
from ptoas.lowering.emitc.tensors import Tensor, any_tensor
from ptoas.lowering.layouts import Place

OpT = TypeVar("OpT", bound=Operation)
Handler = Callable[["Writer", OpT], None]

HANDLERS: dict[type[Operation], Handler[Any]] = {}

_LONGEST_INLINE_EXPRESSION = 72

_STATEFUL_TYPES: dict[Attribute, str] = {
    AsyncSessionType(): "pto::comm::AsyncSession",
    PrefetchAsyncContextType(): "pto::PrefetchAsyncContext",
}
"""The library changes these in place, so a copy would go stale."""
_LIBRARY_TYPES: dict[Attribute, str] = {
    **_STATEFUL_TYPES,
    AsyncEventType(): "pto::comm::AsyncEvent",
    VectorType(i16, [4]): "pto::MrgSortExecutedNumList",
}


def handles(*op_types: type[OpT]) -> Callable[[Handler[OpT]], Handler[OpT]]:
    """Registers a handler for ops or whole families. The most specific one wins."""
    return registering(HANDLERS, op_types)


def handler_for(op_type: type[Operation]) -> Handler[Any] | None:
    return most_specific(HANDLERS, op_type)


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
    def __init__(
        self,
        arch: Arch,
        function_names: dict[str, str],
        globals_: Names,
        pointed: set[SSAValue],
        layouts: dict[Place, Layout],
    ) -> None:
        self.arch = arch
        self.pointed = pointed
        """The tiles that C++ holds by pointer."""
        self.layouts = layouts
        self.tensors: dict[SSAValue, Tensor] = {}
        """The types of the views that the function declares itself."""
        self.function_names = function_names
        self.code = Code()
        self.values = Values()
        self.names = Names(globals_)
        self.expressions: dict[SSAValue, Expression] = {}
        self.last_uses: dict[Operation, set[SSAValue]] = {}
        """The ops whose calls say which of their tiles are not read again."""
        self._op: Operation | None = None
        self._alias_of: dict[str, str] = {}

    def write_block(self, block: Block) -> None:
        for op in block.ops:
            if (handler := handler_for(type(op))) is None:
                raise op_error(op, "is not supported by the C++ back end")
            self._op = op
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
        require_copyable(defining_op(value), value.type)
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
        if value in self.tensors:
            return self.tensors[value].cpp_type
        return self.spell(defining_op(value), value.type, value)

    def tensor_of(self, view: SSAValue) -> Tensor:
        return self.tensors.get(view) or any_tensor(array_of(view), self.layouts[view])

    def spell(self, op: Operation, value_type: Attribute, place: Place | None = None) -> str:
        """A view's layout is that of its `place`."""
        if isinstance(value_type, TileBufType):
            return spelling.tile_type(value_type.data)
        if pointer := as_pointer(value_type):
            return spelling.pointer_type(pointer)
        if isinstance(value_type, ViewType) and len(value_type.data.shape) <= MAX_RANK:
            layout = Layout.ND if place is None else self.layouts.get(place, Layout.ND)
            return any_tensor(value_type.data, layout).cpp_type
        if is_scalar(value_type):
            return spelling.scalar_type(dtype_of(value_type))
        if value_type not in _LIBRARY_TYPES:
            raise op_error(op, f"cannot pass a {value_type} in the C++ back end")
        return _LIBRARY_TYPES[value_type]

    def define(self, value: SSAValue, expression: Expression, *, may_inline: bool = True) -> None:
        """Declares a variable, or lets the value's only user take in the expression if the source gave it no name."""
        cpp_type = self.type_of(value)
        if isinstance(value.type, ViewType) or value.type in _LIBRARY_TYPES:
            # The library takes its objects by a reference that is not const.
            cpp_type, name = self.variable(value)
            self.code.add(f"{cpp_type} {name} = {expression.text};", serves=name)
            return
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
        callee = f"{function}<{joined(template)}>" if template else function
        self.code.add(f"{self._last_use(arguments)}{callee}({joined(arguments)});")

    def _last_use(self, arguments: list[str]) -> str:
        """A digit for each tile among the arguments."""
        if (op := self._op) is None or op not in self.last_uses:
            return ""
        tiles = [value for value in op.operands if isinstance(value.type, TileBufType)]
        names, kept = {self[tile] for tile in tiles}, {self[tile] for tile in tiles if tile not in self.last_uses[op]}
        digits = [str(int(each not in kept)) for each in arguments if each in names]
        return f"[[pto::last_use({joined(digits)})]] " if digits else ""

    def call_for(self, result: SSAValue, function: str, arguments: list[str], default: str = "v") -> None:
        """A call that is made even if nothing uses its result."""
        call = f"{function}({joined(arguments)});"
        self.code.add_with_result(call, self.type_of(result, in_full=True), self.name(result, default))


def defining_op(value: SSAValue) -> Operation:
    """The op of which the value is a result, or a region's argument."""
    owner = value.owner if isinstance(value.owner, Operation) else value.owner.parent_op()
    assert owner is not None
    return owner


def is_passed_by_reference(value_type: Attribute) -> bool:
    """So that the caller sees a change, such as of a tile's valid shape."""
    return isinstance(value_type, TileBufType) or value_type in _STATEFUL_TYPES


def require_copyable(op: Operation, value_type: Attribute) -> None:
    if value_type in _STATEFUL_TYPES:
        raise op_error(op, f"cannot hand on a {value_type}, whose copy would go stale; use it under its first name")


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
