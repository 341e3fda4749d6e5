"""Writes a verified module. Tables are filled in upstream's order, so that the bytes are the same."""

from collections.abc import Sequence
from typing import Generic, NamedTuple, TypeVar

from xdsl.dialects.builtin import DenseArrayBase, DictionaryAttr, FloatAttr, IndexType, IntegerAttr, ModuleOp, i32
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, Operation, Region, SSAValue
from xdsl.irdl import OptionalDef

from ptoas.bytecode import opcodes
from ptoas.bytecode.opcodes import Immediate, Layout
from ptoas.bytecode.spelling import defaults, spelt
from ptoas.bytecode.wire import AS_TEXT, INDEX_BITS, ConstantTag, Section, framed, listed, signed, sized, unsigned
from ptoas.dialects.diagnostics import op_error, positions
from ptoas.dialects.pto.base import SEGMENT_SIZES, PTOOp, as_group
from ptoas.dialects.pto.fixpipe import FixpipeOp

T = TypeVar("T")

_IN_IMMEDIATE = {
    Immediate.PREDICATE: ("predicate",),
    Immediate.EVENT: opcodes.EVENT_FIELDS,
    Immediate.CONSTANT: ("value",),
}


def encode(module: ModuleOp, *, allow_generic: bool = False, debug_info: bool = False) -> bytes:
    """Raises `CompileError` for what the format cannot hold."""
    return _Encoder(allow_generic, debug_info).file(module)


class _Table(Generic[T]):
    def __init__(self, first: int = 0) -> None:
        self.numbers: dict[T, int] = {}
        self._first = first

    def __call__(self, entry: T) -> int:
        return self.numbers.setdefault(entry, self._first + len(self.numbers))


class _Form(NamedTuple):
    layout: Layout
    operands: Sequence[SSAValue]


class _Encoder:
    def __init__(self, allow_generic: bool, debug_info: bool) -> None:
        self._allow_generic, self._debug_info = allow_generic, debug_info
        self._strings, self._constants, self._files = _Table[str](), _Table[bytes](), _Table[int]()
        self._types, self._dictionaries = _Table[int](1), _Table[int](1)
        self._type_numbers: dict[Attribute, int] = {}
        self._body = bytearray()
        self._names: list[bytes] = []
        self._locations: list[bytes] = []
        self._function, self._ops, self._values = 0, 0, _Table[SSAValue]()

    def file(self, module: ModuleOp) -> bytes:
        self._strings(FuncOp.name)
        self._strings(ReturnOp.name)
        any_profile, no_globals = 0, 0
        self._write(any_profile, INDEX_BITS, self._dictionary(_attributes(module)), no_globals, len(module.ops))
        for op in module.ops:
            if not isinstance(op, FuncOp):
                raise op_error(op, "cannot be encoded: PTO-BC v0 holds one module, with only functions in it")
            name, flags = self._strings(op.sym_name.data), 0
            self._write(name, self._type(op.function_type), flags, self._dictionary(_attributes(op)))
        for number, op in enumerate(module.ops):
            self._function, self._ops, self._values = number, 0, _Table()
            self._region(op.regions[0])
        sections = {
            Section.STRINGS: listed(sized(string.encode()) for string in self._strings.numbers),
            Section.TYPES: listed(AS_TEXT + unsigned(string) for string in self._types.numbers),
            Section.ATTRIBUTES: listed(AS_TEXT + unsigned(string) for string in self._dictionaries.numbers),
            Section.CONSTANTS: listed(self._constants.numbers),
            Section.MODULE: bytes(self._body),
        }
        if self._debug_info:
            unhashed_files = [unsigned(string, 0) for string in self._files.numbers]
            sections[Section.DEBUG] = b"".join(map(listed, (unhashed_files, self._names, self._locations, [])))
        return framed(sections)

    def _write(self, *numbers: int) -> None:
        self._body += unsigned(*numbers)

    def _write_list(self, numbers: list[int], *, is_counted: bool) -> None:
        self._write(*[len(numbers)] * is_counted, *numbers)

    def _type(self, type: Attribute) -> int:
        if (number := self._type_numbers.get(type)) is None:
            number = self._type_numbers[type] = self._types(self._strings(spelt(type)))
        return number

    def _dictionary(self, attributes: dict[str, Attribute]) -> int:
        return self._dictionaries(self._strings(spelt(DictionaryAttr(attributes)))) if attributes else 0

    def _define(self, values: Sequence[SSAValue]) -> None:
        for value in values:
            number = self._values(value)
            if self._debug_info and value.name_hint:
                self._names.append(unsigned(self._function, number, self._strings(value.name_hint)))

    def _region(self, region: Region) -> None:
        self._write(len(region.blocks))
        for block in region.blocks:
            self._write_list([self._type(type) for type in block.arg_types], is_counted=True)
            self._define(block.args)
            self._write(len(block.ops))
            for op in block.ops:
                self._op(op)

    def _op(self, op: Operation) -> None:
        if op.successors:
            raise op_error(op, "cannot be encoded: PTO-BC v0 has no branches between blocks")
        self._locate(op)
        self._define(op.results)
        layouts = opcodes.by_name().get(op.name, [])
        forms = (_Form(layout, found) for layout in layouts if (found := _operands_in(layout, op)) is not None)
        if form := next(forms, None):
            self._compact(op, *form)
        else:
            self._require_generic(op, layouts)
            self._generic(op)
        for region in op.regions:
            self._region(region)

    def _require_generic(self, op: Operation, layouts: list[Layout]) -> None:
        if self._allow_generic or op.name in opcodes.ALWAYS_GENERIC:
            return
        hint = "set PTOBC_ALLOW_GENERIC=1 to write it in the generic form"
        if not layouts:
            raise op_error(op, f"is not in the v0 opcode table; {hint}")
        if op.name == "pto.tstore":
            # Older readers know its fp form only as an op of its own, which has no attributes.
            raise op_error(
                op,
                "with fp and a phase, atomic add or ReLU cannot be represented safely in PTO-BC v0: "
                f"legacy opcode 0x1066 would silently drop those semantics; {hint}",
            )

    def _generic(self, op: Operation) -> None:
        self._body += opcodes.GENERIC.to_bytes(2, "little")
        self._write(self._dictionary(_attributes(op)), self._strings(op.name))
        self._write_list([self._type(type) for type in op.result_types], is_counted=True)
        self._write_list([self._values.numbers[value] for value in op.operands], is_counted=True)
        self._write(len(op.regions))

    def _compact(self, op: Operation, layout: Layout, operands: Sequence[SSAValue]) -> None:
        elsewhere = (SEGMENT_SIZES,) if layout.order else _IN_IMMEDIATE.get(layout.immediate, ())
        self._body += layout.opcode.to_bytes(2, "little")
        attributes = {name: value for name, value in _attributes(op).items() if name not in elsewhere}
        if layout.opcode in opcodes.QUEUE_OPCODES and attributes.get("id") == IntegerAttr(0, i32):
            del attributes["id"]
        self._write(self._dictionary(attributes))
        if layout.variant is not None:
            self._write(layout.variant)
        self._write(*self._immediate(op, layout.immediate))
        is_counted = layout.operands is None and layout.immediate is Immediate.NONE
        self._write_list([self._values.numbers[value] for value in operands], is_counted=is_counted)
        if not layout.yields:
            self._write_list([self._type(type) for type in op.result_types], is_counted=layout.results is None)

    def _immediate(self, op: Operation, kind: Immediate) -> Sequence[int]:
        match kind:
            case Immediate.NONE:
                return ()
            case Immediate.PREDICATE:
                return [_predicate(op)]
            case Immediate.EVENT:
                fields = [getattr(op, name) for name in opcodes.EVENT_FIELDS]
                return [list(field.enum_type).index(field.data) for field in fields]
            case Immediate.CONSTANT:
                return [self._constant(op.properties["value"])]
            case Immediate.TWO_LISTS:
                return [0, *_group_sizes(op)[1:]]
            case Immediate.TILE_MASK:
                return [sum(bit * size for bit, size in zip(opcodes.TILE_MASK_BITS, _group_sizes(op), strict=True))]

    def _constant(self, value: Attribute) -> int:
        if isinstance(value, FloatAttr):
            bits = value.type.pack((value.value.data,))
            return self._constants(unsigned(ConstantTag.FLOAT_BITS, self._type(value.type)) + sized(bits))
        assert isinstance(value, IntegerAttr)
        half = 1 << _width(value) - 1
        number = (value.value.data + half) % (2 * half) - half
        return self._constants(unsigned(ConstantTag.INTEGER, self._type(value.type)) + signed(number))

    def _locate(self, op: Operation) -> None:
        # The second position, if there is one, is the front end's.
        if self._debug_info and (found := list(positions(op.location))[:2]):
            file, line, column = found[-1]
            where = self._files(self._strings(file)), line, column, line, column + 1
            self._locations.append(unsigned(self._function, self._ops, *where))
        self._ops += 1


def _attributes(op: Operation) -> dict[str, Attribute]:
    attributes = {**defaults(op.name), **op.attributes, **op.properties}
    if isinstance(op, PTOOp) and isinstance(dict(op.get_irdl_definition().operands[:-1]).get("tmp"), OptionalDef):
        # Upstream's parser notes the sizes when an optional tmp is not the last operand.
        attributes[SEGMENT_SIZES] = DenseArrayBase.from_list(i32, _group_sizes(op))
    return attributes


def _group_sizes(op: Operation) -> list[int]:
    assert isinstance(op, PTOOp)
    return [len(as_group(group)) for group in op.named_operands().values()]


def _predicate(op: Operation) -> int:
    predicate = op.properties["predicate"]
    assert isinstance(predicate, IntegerAttr)
    number: int = predicate.value.data
    return number


def _width(value: IntegerAttr) -> int:
    return INDEX_BITS if isinstance(value.type, IndexType) else value.type.bitwidth


def _operands_in(layout: Layout, op: Operation) -> Sequence[SSAValue] | None:
    """The operands in the record's order, or None if the record cannot hold the op."""
    if layout.operands not in (None, len(op.operands)) or layout.regions != len(op.regions):
        return None
    if layout.results not in (None, len(op.results)) and not layout.yields:
        return None
    if layout.immediate is Immediate.PREDICATE and _predicate(op) >= opcodes.PREDICATES:
        return None
    if layout.immediate is Immediate.CONSTANT:
        value = op.properties["value"]
        if not isinstance(value, FloatAttr) and not (isinstance(value, IntegerAttr) and 0 < _width(value) <= 64):
            return None
    if not isinstance(op, PTOOp):
        return op.operands
    for name in layout.lacks:
        if op.named_operands().get(name) or _attributes(op).get(name) != defaults(op.name).get(name):
            return None
    if not layout.order:
        return op.operands
    if isinstance(op, FixpipeOp) and "fp" in layout.order and op.fp_tile is None:
        return None
    operands = [operand for name in layout.order if (operand := op.operand(name))]
    return operands if len(operands) == len(op.operands) else None
