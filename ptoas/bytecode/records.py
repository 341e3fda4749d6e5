"""Reads a file into plain records, with every count and table index checked.

Values stay numbers here: an `scf.if` numbers its results before its regions, and only they say how many there are.
"""

from typing import NamedTuple

from ptoas.bytecode import BytecodeError, opcodes
from ptoas.bytecode.opcodes import Immediate, Layout
from ptoas.bytecode.wire import AS_TEXT, IMPORTED, ConstantTag, Cursor, Section, sections_of
from ptoas.dialects.diagnostics import Position
from ptoas.dialects.nesting import MAX_NESTING
from ptoas.text.limits import MAX_OPS, TOO_MANY_OPS

MAX_ENTRIES = 1 << 21
"""Of a file's strings, ops, operands and so on, in all. An entry takes far more memory than its bytes in the file."""
_PROFILES = 4


class Text(NamedTuple):
    offset: int
    text: str


class Constant(NamedTuple):
    offset: int
    tag: ConstantTag
    type: Text
    value: int | bytes


class OpRecord(NamedTuple):
    offset: int
    name: str
    layout: Layout | None
    attributes: Text | None
    immediate: tuple[int, ...] | Constant
    operands: list[int]
    results: list[Text]
    regions: list[list["BlockRecord"]]


class BlockRecord(NamedTuple):
    offset: int
    arguments: list[Text]
    ops: list[OpRecord]


class FunctionRecord(NamedTuple):
    offset: int
    name: str
    type: Text
    flags: int
    attributes: Text | None
    body: list[BlockRecord]
    names: dict[int, str]
    """By the value's number."""
    locations: dict[int, Position]
    """By the op's number, in the order of the text."""


class ModuleRecord(NamedTuple):
    offset: int
    attributes: Text | None
    functions: list[FunctionRecord]


def read_records(data: bytes) -> ModuleRecord:
    return _Reader(data).module()


class _Reader:
    def __init__(self, data: bytes) -> None:
        self._sections = sections_of(data)
        self._entries = self._ops = 0
        self._at: Cursor = self._sections[Section.STRINGS]
        self._strings = [self._string() for _ in self._count()]
        self._enter(Section.TYPES)
        self._types = [self._spelling("type") for _ in self._count()]
        self._enter(Section.ATTRIBUTES)
        self._dictionaries: list[Text | None] = [self._spelling("attribute") for _ in self._count()]
        self._enter(Section.CONSTANTS)
        self._constants = [self._constant() for _ in self._count()]

    def module(self) -> ModuleRecord:
        at = self._enter(Section.MODULE)
        start = at.offset
        at.below(_PROFILES, "profile")
        if (bits := at.fixed()) not in (32, 64):
            raise BytecodeError(at.offset - 1, f"an index has 32 or 64 bits, not {bits}")
        attributes = self._attributes()
        at.below(1, "number of globals")
        functions = [self._declaration() for _ in self._count_ops()]
        for function in functions:
            if not function.flags & IMPORTED:
                function.body.extend(self._region(2))
        if Section.DEBUG in self._sections:
            self._debug_info(self._enter(Section.DEBUG), functions)
        self._at.finish()
        return ModuleRecord(start, attributes, functions)

    def _enter(self, section: Section) -> Cursor:
        self._at.finish()
        self._at = self._sections[section]
        return self._at

    def _count(self, known: int | None = None) -> range:
        start, count = self._at.offset, self._at.count() if known is None else known
        self._entries += count
        if self._entries > MAX_ENTRIES:
            raise BytecodeError(start, f"the file has more than the limit of {MAX_ENTRIES} entries")
        return range(count)

    def _count_ops(self, free: int = 0) -> range:
        """As in a text, functions count, and so do the blocks of a region after its first."""
        start, counted = self._at.offset, self._count()
        self._ops += len(counted[free:])
        if self._ops > MAX_OPS:
            raise BytecodeError(start, TOO_MANY_OPS)
        return counted

    def _string(self) -> Text:
        data = self._at.take(self._at.count())
        start = self._at.offset - len(data)
        try:
            return Text(start, data.decode())
        except UnicodeDecodeError as error:
            raise BytecodeError(start + error.start, "a string is not UTF-8") from error

    def _text(self) -> Text:
        return self._at.pick(self._strings, "string")

    def _spelling(self, what: str) -> Text:
        if self._at.take(len(AS_TEXT)) != AS_TEXT:
            raise BytecodeError(self._at.offset - len(AS_TEXT), f"the {what} is not stored as text")
        return self._text()

    def _type(self) -> Text:
        return self._at.pick(self._types, "type", 1)

    def _attributes(self) -> Text | None:
        start = self._at.offset
        if not self._at.number():
            return None
        self._at.offset = start
        return self._at.pick(self._dictionaries, "attribute", 1)

    def _constant(self) -> Constant:
        at, start = self._at, self._at.offset
        if (tag := at.fixed()) not in list(ConstantTag):
            raise BytecodeError(start, f"unknown or unsupported kind of constant {tag}")
        type = self._type()
        value = at.signed() if tag == ConstantTag.INTEGER else at.take(at.count())
        return Constant(start, ConstantTag(tag), type, value)

    def _declaration(self) -> FunctionRecord:
        start, name, type, flags = self._at.offset, self._text().text, self._type(), self._at.below(4, "function flags")
        return FunctionRecord(start, name, type, flags, self._attributes(), [], {}, {})

    def _region(self, depth: int) -> list[BlockRecord]:
        if depth > MAX_NESTING:
            raise BytecodeError(self._at.offset, f"regions are nested more than {MAX_NESTING} deep")
        return [
            BlockRecord(
                self._at.offset, [self._type() for _ in self._count()], [self._op(depth) for _ in self._count_ops()]
            )
            for _ in self._count_ops(free=1)
        ]

    def _op(self, depth: int) -> OpRecord:
        at, start = self._at, self._at.offset
        opcode = at.fixed(2)
        if opcode != opcodes.GENERIC and opcode not in opcodes.by_opcode():
            raise BytecodeError(start, f"unknown opcode 0x{opcode:04X}")
        attributes = self._attributes()
        if opcode == opcodes.GENERIC:
            name, results = self._text().text, [self._type() for _ in self._count()]
            operands = [at.number() for _ in self._count()]
            regions = [self._region(depth + 1) for _ in self._count()]
            return OpRecord(start, name, None, attributes, (), operands, results, regions)
        variants = opcodes.by_opcode()[opcode]
        layout = variants[0 if variants[0].variant is None else at.below(len(variants), "variant")]
        immediate, count = self._immediate(layout)
        operands = [at.number() for _ in self._count(count)]
        results = [self._type() for _ in self._count(layout.results)]
        regions = [self._region(depth + 1) for _ in range(layout.regions)]
        return OpRecord(start, layout.name, layout, attributes, immediate, operands, results, regions)

    def _immediate(self, layout: Layout) -> tuple[tuple[int, ...] | Constant, int | None]:
        """The immediate, and the number of operands if it is known by now."""
        at = self._at
        match layout.immediate:
            case Immediate.NONE:
                return (), layout.operands
            case Immediate.PREDICATE:
                return (at.below(opcodes.PREDICATES, "predicate"),), layout.operands
            case Immediate.EVENT:
                return tuple(at.take(len(opcodes.EVENT_FIELDS))), layout.operands
            case Immediate.CONSTANT:
                return at.pick(self._constants, "constant"), layout.operands
            case Immediate.TWO_LISTS:
                at.below(1, "list mode")
                sizes: tuple[int, ...] = (1, at.count(), at.count())
            case Immediate.TILE_MASK:
                mask = at.below(sum(opcodes.TILE_MASK_BITS) + 1, "operand mask")
                sizes = tuple(int(mask & bit != 0) for bit in opcodes.TILE_MASK_BITS)
        return sizes, sum(sizes)

    def _debug_info(self, at: Cursor, functions: list[FunctionRecord]) -> None:
        files = []
        for _ in self._count():
            files.append(self._text().text)
            if at.fixed():
                at.take(at.count())  # the file's hash
        for _ in self._count():
            function, value = at.pick(functions, "function"), at.number()
            function.names[value] = self._text().text
        for _ in self._count():
            function, op, file = at.pick(functions, "function"), at.number(), at.pick(files, "file")
            line, column, _, _ = (at.number() for _ in range(4))
            function.locations[op] = Position(file, line, column)
        for _ in self._count():  # Snippets of source, which the IR has no place for.
            at.pick(functions, "function")
            at.number()
            self._text()
