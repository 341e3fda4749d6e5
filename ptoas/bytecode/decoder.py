"""Builds a module from a file's records. The module is yet to be verified."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import (
    AnyFloat,
    DenseArrayBase,
    DictionaryAttr,
    FileLineColLoc,
    FloatAttr,
    IndexType,
    IntAttr,
    IntegerAttr,
    IntegerType,
    ModuleOp,
    Signedness,
    StringAttr,
    i32,
    i64,
)
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue, TypeAttribute
from xdsl.irdl import IRDLOperation, OpDef, OptionalDef
from xdsl.utils.exceptions import VerifyException

from ptoas.bytecode import BytecodeError
from ptoas.bytecode.opcodes import EVENT_FIELDS, Immediate
from ptoas.bytecode.records import BlockRecord, Constant, FunctionRecord, ModuleRecord, OpRecord, Text
from ptoas.bytecode.spelling import defaults, parsed
from ptoas.bytecode.wire import INDEX_BITS, ConstantTag
from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import Position
from ptoas.dialects.pto.attributes import Event, EventAttr
from ptoas.dialects.pto.base import SEGMENT_SIZES
from ptoas.dialects.pto.pipe_names import SyncOpType, SyncOpTypeAttr
from ptoas.text.limits import MAX_TEXT
from ptoas.text.parser import give_name

_MOST_SPELT = 2 << 20
"""The bytes of all the distinct types and attributes. Parsed, they take a hundred times as many."""
_LINE = 32
_STATED = ("rmode", "descending")
"""The attributes that front ends write out even at their defaults. Other defaults are left out of the IR."""
_VALUE_NAME = re.compile(r"[A-Za-z_$.][\w$.-]{0,200}", re.ASCII)


class Decoded(NamedTuple):
    module: ModuleOp
    """Each op's location is on line `offset` of a file with no name."""
    origins: dict[Operation, Position]
    """What the debug section says of the ops."""


def build_module(ctx: PTOContext, record: ModuleRecord) -> Decoded:
    return _Builder(ctx).module(record)


class _Value(NamedTuple):
    value: SSAValue
    type: Text


class _Builder:
    def __init__(self, ctx: PTOContext) -> None:
        self._ctx = ctx
        self._parsed: dict[str, Attribute] = {}
        self._origins: dict[Operation, Position] = {}
        self._text_size = self._spelt_size = 0
        self._function: FunctionRecord
        self._ops = 0
        self._values: list[_Value | None] = []
        """By number; None for one that cannot be used here."""
        self._last_operands: list[_Value] = []

    def module(self, record: ModuleRecord) -> Decoded:
        body = Region(Block([self._func(function) for function in record.functions]))
        module = self._create(ModuleOp, record.offset, self._dictionary(record.attributes), regions=[body])
        assert isinstance(module, ModuleOp)
        return Decoded(module, self._origins)

    def _func(self, record: FunctionRecord) -> Operation:
        self._function, self._ops, self._values = record, 0, []
        self._charge(record.offset, record.type, record.attributes, Text(record.offset, record.name))
        attributes = self._dictionary(record.attributes)
        for name, value in (("sym_name", StringAttr(record.name)), ("function_type", self._type(record.type))):
            if attributes.setdefault(name, value) != value:
                raise BytecodeError(record.offset, f"the function's attributes give it another {name}")
        return self._create(FuncOp, record.offset, attributes, regions=[self._region(record.body)])

    def _charge(self, offset: int, *texts: Text | None) -> None:
        """One byte can refer to a long string, so a small file could stand for any amount of text."""
        self._text_size += _LINE + sum(len(text.text) for text in texts if text)
        if self._text_size > MAX_TEXT:
            raise BytecodeError(offset, f"the module's text would exceed the limit of {MAX_TEXT >> 20} MiB")

    def _attribute(self, text: Text) -> Attribute:
        if (known := self._parsed.get(text.text)) is None:
            self._spelt_size += len(text.text)
            if self._spelt_size > _MOST_SPELT:
                raise BytecodeError(
                    text.offset, f"the types and attributes exceed the limit of {_MOST_SPELT >> 20} MiB"
                )
            try:
                known = self._parsed[text.text] = parsed(self._ctx, text.text)
            except ValueError as error:
                raise BytecodeError(text.offset, f"cannot read {text.text[:60]!r}: {error}") from error
        return known

    def _type(self, text: Text) -> Attribute:
        if not isinstance(found := self._attribute(text), TypeAttribute):
            raise BytecodeError(text.offset, f"expected a type, not {text.text[:60]!r}")
        return found

    def _dictionary(self, text: Text | None) -> dict[str, Attribute]:
        if text is None:
            return {}
        if not isinstance(found := self._attribute(text), DictionaryAttr):
            raise BytecodeError(text.offset, f"expected a dictionary of attributes, not {text.text[:60]!r}")
        return dict(found.data)

    def _define(self, first: int, values: Sequence[SSAValue], types: Sequence[Text]) -> None:
        self._values[first : first + len(values)] = map(_Value, values, types)
        for number, value in enumerate(values, first):
            if _VALUE_NAME.fullmatch(name := self._function.names.get(number, "")):
                give_name(value, name)

    def _region(self, records: list[BlockRecord]) -> Region:
        first, region = len(self._values), Region()
        for record in records:
            self._charge(record.offset, *record.arguments)
            region.add_block(block := Block(arg_types=[self._type(type) for type in record.arguments]))
            self._define(len(self._values), block.args, record.arguments)
            for op in record.ops:
                block.add_op(self._op(op))
        self._values[first:] = [None] * (len(self._values) - first)
        return region

    def _operand(self, record: OpRecord, number: int) -> _Value:
        if number >= len(self._values) or (found := self._values[number]) is None:
            raise BytecodeError(record.offset, f"'{record.name}' op uses value {number}, which is not defined here")
        return found

    def _op(self, record: OpRecord) -> Operation:
        if (op_type := self._ctx.get_optional_op(record.name)) is None or not issubclass(op_type, IRDLOperation):
            raise BytecodeError(record.offset, f"unknown or unsupported op {record.name[:60]!r}")
        origin = self._function.locations.get(self._ops)
        self._ops += 1
        operands = [self._operand(record, number) for number in record.operands]
        yielded = _yielded(record)
        first, types = len(self._values), record.results
        self._values += [None] * (len(types) + yielded)
        regions: list[Region] = []
        for blocks in record.regions:
            regions.append(self._region(blocks))
            if yielded and len(regions) == 1:
                types = [operand.type for operand in self._last_operands]
        self._last_operands = operands
        file = Text(0, origin.file) if origin else None
        self._charge(record.offset, record.attributes, file, *types, *(operand.type for operand in operands))
        attributes, values = self._dictionary(record.attributes), [operand.value for operand in operands]
        values = self._unpack(record, op_type.get_irdl_definition(), attributes, values)
        op = self._create(op_type, record.offset, attributes, values, [self._type(type) for type in types], regions)
        self._define(first, op.results, types)
        if origin:
            self._origins[op] = origin
        return op

    def _unpack(
        self, record: OpRecord, definition: OpDef, attributes: dict[str, Attribute], operands: list[SSAValue]
    ) -> list[SSAValue]:
        """Adds the attributes that the record has in other ways, and gives the operands in the op's order."""
        layout, immediate = record.layout, record.immediate
        if layout and layout.order:
            if len(operands) > len(layout.order):
                raise BytecodeError(record.offset, f"'{record.name}' op cannot have {len(operands)} operands")
            named = dict(zip(layout.order, operands, strict=False))
            attributes[SEGMENT_SIZES] = _segments([int(name in named) for name, _ in definition.operands])
            return [named[name] for name, _ in definition.operands if name in named]
        if isinstance(immediate, Constant):
            attributes["value"] = self._constant(immediate)
        elif layout and layout.immediate is Immediate.PREDICATE:
            attributes["predicate"] = IntegerAttr(immediate[0], i64)
        elif layout and layout.immediate is Immediate.EVENT:
            attributes.update(zip(EVENT_FIELDS, _event(record.offset, *immediate), strict=True))
        elif immediate and attributes.setdefault(SEGMENT_SIZES, sizes := _segments(immediate)) != sizes:
            raise BytecodeError(record.offset, f"'{record.name}' op has operands that its {SEGMENT_SIZES} do not give")
        if SEGMENT_SIZES in definition.properties and SEGMENT_SIZES not in attributes:
            # The record is from before some of the op's operands were optional, or were there at all.
            has_all = len(operands) == len(definition.operands)
            present = [int(has_all or not isinstance(each, OptionalDef)) for _, each in definition.operands]
            attributes[SEGMENT_SIZES] = _segments(present)
        return operands

    def _constant(self, constant: Constant) -> Attribute:
        type, value = self._type(constant.type), constant.value
        try:
            if constant.tag is ConstantTag.FLOAT_BITS:
                if isinstance(type, AnyFloat) and isinstance(value, bytes) and len(value) == type.compile_time_size:
                    return FloatAttr(type.unpack(value, 1)[0], type)
            elif isinstance(type, IntegerType | IndexType):
                number = value if isinstance(value, int) else int.from_bytes(value, "little", signed=True)
                width = INDEX_BITS if isinstance(type, IndexType) else type.bitwidth
                if -(1 << width) <= 2 * number < 2 << width:
                    is_unsigned = isinstance(type, IntegerType) and type.signedness.data is Signedness.UNSIGNED
                    return IntegerAttr(number % (1 << width) if is_unsigned else number, type)
        except (VerifyException, NotImplementedError):
            pass
        raise BytecodeError(constant.offset, f"the constant does not fit its type, {constant.type.text[:60]!r}")

    def _create(
        self,
        op_type: type[IRDLOperation],
        offset: int,
        attributes: dict[str, Attribute],
        operands: Sequence[SSAValue] = (),
        result_types: Sequence[Attribute] = (),
        regions: Sequence[Region] = (),
    ) -> Operation:
        definition, usual = op_type.get_irdl_definition(), defaults(op_type.name)
        properties = {name: attributes.pop(name) for name in definition.properties if name in attributes}
        attributes.pop(SEGMENT_SIZES, None)
        for name, value in usual.items():
            if properties.get(name) == value and name not in _STATED:
                del properties[name]
        op = op_type.create(
            operands=operands, result_types=result_types, properties=properties, attributes=attributes, regions=regions
        )
        op.location = FileLineColLoc(StringAttr(""), IntAttr(offset), IntAttr(0))
        return op


def _yielded(record: OpRecord) -> int:
    """How many results the op has beyond those that its record lists."""
    if record.layout and record.layout.yields and record.regions[0] and (ops := record.regions[0][-1].ops):
        return len(ops[-1].operands)
    return 0


def _segments(sizes: Sequence[int]) -> Attribute:
    return DenseArrayBase.from_list(i32, sizes)


def _event(offset: int, source: int, target: int, event: int) -> tuple[Attribute, ...]:
    kinds, events = list(SyncOpType), list(Event)
    if max(source, target) >= len(kinds) or event >= len(events):
        raise BytecodeError(offset, f"there is no event {event} from kind of op {source} to kind {target}")
    return SyncOpTypeAttr(kinds[source]), SyncOpTypeAttr(kinds[target]), EventAttr(events[event])
