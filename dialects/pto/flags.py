"""Flags between the pipes of one core, and arrays of their event ids."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Attribute, Data, SSAValue, TypeAttribute
from xdsl.irdl import AnyOf, irdl_attr_definition, operand_def, prop_def, result_def
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Event, EventAttr, PipeAttr
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.enum_syntax import parse_enum
from ptoas.dialects.pto.pipe_names import PipeEventTypeAttr, SyncOpTypeAttr, parse_op_type, parse_pipe, pipe_named_by
from ptoas.dialects.pto.target import EVENT_IDS, Arch, Pipe

_OP_TYPE = AnyOf[Attribute].get(PipeEventTypeAttr, SyncOpTypeAttr)


class AnyFlagOp(PTOOp):
    """Sets or awaits a flag. Written `[source, target, event]`."""

    SETS: ClassVar[bool] = False
    ENDS: ClassVar[tuple[str, str]] = ("src_pipe", "dst_pipe")
    """The properties that name the two pipes."""

    @property
    def route(self) -> tuple[Pipe, Pipe]:
        source, target = (pipe_named_by(self.properties[name]) for name in self.ENDS)
        return source, target

    @property
    def possible_flags(self) -> frozenset[FlagId]:
        raise NotImplementedError

    def check(self, arch: Arch) -> None:
        rules.require(Pipe.ALL not in self.route, "expects single pipes, not PIPE_ALL")

    def pipes(self, arch: Arch) -> Iterable[Pipe]:
        return self.route

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if len(set(self.route)) == 1:
            yield "goes from a pipe to itself; pto.barrier orders one pipe"

    @classmethod
    def parse_end(cls, parser: Parser) -> Attribute:
        return parse_pipe(parser)

    @classmethod
    def parse_event(cls, parser: Parser) -> Attribute | SSAValue:
        return parse_enum(parser, EventAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        with parser.in_square_brackets():
            for name in cls.ENDS:
                properties[name] = cls.parse_end(parser)
                parser.parse_punctuation(",")
            event = cls.parse_event(parser)
        attributes = parser.parse_optional_attr_dict() | properties
        if isinstance(event, SSAValue):
            return cls.make({"event_id": event}, attributes=attributes)
        return cls.make({}, attributes=attributes | {"event_id": event})

    def print(self, printer: Printer) -> None:
        printer.print_string("[")
        for end in (self.properties[name] for name in self.ENDS):
            printer.print_string(f"<{end.data}>, " if isinstance(end, PipeAttr) else f"{end}, ")
        if isinstance(event := self.properties.get("event_id"), EventAttr):
            printer.print_string(f"<{event.data}>")
        printer.print_list(self.operands, printer.print_ssa_value)
        printer.print_string("]")
        printer.print_op_attributes(self.attributes)


class FlagOp(AnyFlagOp):
    """Its event id is a constant."""

    event_id = prop_def(EventAttr)

    @property
    def flag(self) -> FlagId:
        return FlagId(*self.route, list(Event).index(self.event_id.data))

    @property
    def possible_flags(self) -> frozenset[FlagId]:
        return frozenset([self.flag])


class PipeFlagOp(FlagOp):
    src_pipe = prop_def(PipeAttr)
    dst_pipe = prop_def(PipeAttr)

    @classmethod
    def of(cls, flag: FlagId) -> Self:
        parts = PipeAttr(flag.source), PipeAttr(flag.target), EventAttr(list(Event)[flag.event])
        return cls.create(properties=dict(zip((*cls.ENDS, "event_id"), parts, strict=True)))


class SetFlagOp(PipeFlagOp):
    """Raises a flag once all earlier work of the source pipe is complete."""

    name = "pto.set_flag"
    SETS: ClassVar = True


class WaitFlagOp(PipeFlagOp):
    """Holds back the target pipe's later work until the flag is raised, and lowers it."""

    name = "pto.wait_flag"


class EventOp(FlagOp):
    src_op = prop_def(_OP_TYPE)
    dst_op = prop_def(_OP_TYPE)
    ENDS: ClassVar = ("src_op", "dst_op")

    @classmethod
    def parse_end(cls, parser: Parser) -> Attribute:
        return parse_op_type(parser)


class RecordEventOp(EventOp):
    """`pto.set_flag` between the pipes that run two kinds of op."""

    name = "pto.record_event"
    SETS: ClassVar = True


class WaitEventOp(EventOp):
    """`pto.wait_flag` between the pipes that run two kinds of op."""

    name = "pto.wait_event"


def _doubt_event(value: SSAValue) -> Iterator[str]:
    if (event := constant_of(value)) is not None and event not in EVENT_IDS:
        yield f"has the event id {event}, but a pair of pipes has only 0 to {EVENT_IDS[-1]}"


class DynamicFlagOp(AnyFlagOp):
    src_pipe = prop_def(PipeAttr)
    dst_pipe = prop_def(PipeAttr)
    event_id = operand_def(IndexType)

    @classmethod
    def of(cls, source: Pipe, target: Pipe, event: SSAValue) -> Self:
        return cls.create(operands=[event], properties={"src_pipe": PipeAttr(source), "dst_pipe": PipeAttr(target)})

    @property
    def possible_flags(self) -> frozenset[FlagId]:
        return frozenset(FlagId(*self.route, event) for event in EVENT_IDS)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from _doubt_event(self.event_id)

    @classmethod
    def parse_event(cls, parser: Parser) -> Attribute | SSAValue:
        return parse_index(parser)


def parse_index(parser: Parser) -> SSAValue:
    return parser.resolve_operand(parser.parse_unresolved_operand(), IndexType())


class SetFlagDynOp(DynamicFlagOp):
    """`pto.set_flag` with an event id that is computed at run time."""

    name = "pto.set_flag_dyn"
    SETS: ClassVar = True


class WaitFlagDynOp(DynamicFlagOp):
    """`pto.wait_flag` with an event id that is computed at run time."""

    name = "pto.wait_flag_dyn"


@irdl_attr_definition
class EventIdArrayType(Data[int], TypeAttribute):
    """So many event ids, on the stack."""

    name = "pto.eventid_array"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> int:
        with parser.in_angle_brackets():
            position = parser.pos
            if not 0 < (size := parser.parse_integer(allow_boolean=False)) < 1 << 31:
                parser.raise_error(f"an array of event ids needs a positive 32-bit size, not {size}", position)
        return size

    def print_parameter(self, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


def event_count(array: SSAValue) -> int:
    assert isinstance(array.type, EventIdArrayType)
    return array.type.data


class DeclareEventIdArrayOp(PTOOp):
    """A new array of event ids, all 0."""

    name = "pto.declare_eventid_array"
    array = result_def(EventIdArrayType)
    SYNTAX: ClassVar[str] = "attr-dict `->` type($array)"
    ONLY_YIELDS: ClassVar = True


class EventIdElementOp(PTOOp):
    def doubts(self, arch: Arch) -> Iterator[str]:
        array, index = self.operands[0], constant_of(self.operands[1])
        if index is not None and index not in range(event_count(array)):
            yield f"has the index {index}, outside an array of {event_count(array)}"


class EventIdArrayGetOp(EventIdElementOp):
    """result = array[index]"""

    name = "pto.eventid_array_get"
    array = operand_def(EventIdArrayType)
    index = operand_def(IndexType())
    result = result_def(IndexType())
    SYNTAX: ClassVar[str] = "$array `[` $index `]` attr-dict `:` type($array)"
    ONLY_YIELDS: ClassVar = True


class EventIdArraySetOp(EventIdElementOp):
    """array[index] = value"""

    name = "pto.eventid_array_set"
    array = operand_def(EventIdArrayType)
    index = operand_def(IndexType())
    value = operand_def(IndexType())
    SYNTAX: ClassVar[str] = "$array `[` $index `]` `,` $value attr-dict `:` type($array)"

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from _doubt_event(self.value)
