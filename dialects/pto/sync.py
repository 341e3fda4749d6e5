"""Flags, barriers and fences."""

from collections.abc import Iterable, Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_op_definition, opt_operand_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Event, FenceScope, KernelKind, SyncAllMode, parse_enum
from ptoas.dialects.pto.base import PTOOp, kernel_kind
from ptoas.dialects.pto.dps import print_types
from ptoas.dialects.pto.effects import FlagId, Kind, Phase
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType, ViewType


def barrier_phase(pipe: Pipe) -> Phase:
    return Phase(pipe, kind=Kind.BARRIER)


class FlagOp(PTOOp):
    src_pipe = prop_def(attrs.PipeAttr)
    dst_pipe = prop_def(attrs.PipeAttr)
    event_id = prop_def(attrs.EventAttr)

    @classmethod
    def of(cls, flag: FlagId) -> Self:
        event = list(Event)[flag.event]
        parts = attrs.PipeAttr(flag.source), attrs.PipeAttr(flag.target), attrs.EventAttr(event)
        return cls.create(properties=dict(zip(("src_pipe", "dst_pipe", "event_id"), parts, strict=True)))

    @property
    def flag(self) -> FlagId:
        return FlagId(self.src_pipe.data, self.dst_pipe.data, list(Event).index(self.event_id.data))

    def check(self, arch: Arch) -> None:
        rules.require(Pipe.ALL not in self.flag, "expects single pipes, not PIPE_ALL")

    def pipes(self, arch: Arch) -> Iterable[Pipe]:
        return self.src_pipe.data, self.dst_pipe.data

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if self.src_pipe == self.dst_pipe:
            yield "goes from a pipe to itself; pto.barrier orders one pipe"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {}
        with parser.in_square_brackets():
            properties["src_pipe"] = parse_enum(parser, attrs.PipeAttr)
            parser.parse_punctuation(",")
            properties["dst_pipe"] = parse_enum(parser, attrs.PipeAttr)
            parser.parse_punctuation(",")
            properties["event_id"] = parse_enum(parser, attrs.EventAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(f"[<{self.src_pipe.data}>, <{self.dst_pipe.data}>, <{self.event_id.data}>]")
        printer.print_op_attributes(self.attributes)


def is_synchronised_by_hand(function: FuncOp) -> bool:
    return any(isinstance(op, FlagOp) for op in function.walk())


@irdl_op_definition
class SetFlagOp(FlagOp):
    """Raises a flag once all earlier work of the source pipe is complete."""

    name = "pto.set_flag"


@irdl_op_definition
class WaitFlagOp(FlagOp):
    """Holds back the target pipe's later work until the flag is raised, and lowers it."""

    name = "pto.wait_flag"


@irdl_op_definition
class BarrierOp(PTOOp):
    """Completes a pipe's earlier work before its later work. PIPE_ALL does so for all pipes together."""

    name = "pto.barrier"
    drained = prop_def(attrs.PipeAttr, prop_name="pipe")
    TAIL: ClassVar[str] = "pto.auto_sync_tail_barrier"
    """Marks the barrier that sync insertion puts before a return."""

    @classmethod
    def of(cls, pipe: Pipe, *, tail: bool = False) -> Self:
        return cls.create(properties={"pipe": attrs.PipeAttr(pipe)}, attributes={cls.TAIL: UnitAttr()} if tail else {})

    @property
    def is_tail(self) -> bool:
        return self.TAIL in self.attributes and self.drained.data is Pipe.ALL and isinstance(self.next_op, ReturnOp)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        return (barrier_phase(self.drained.data),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pipe = parse_enum(parser, attrs.PipeAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"pipe": pipe})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" <{self.drained.data}>")
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class FenceBarrierAllOp(PTOOp):
    """Makes this core's earlier writes to global memory visible before its later ones."""

    name = "pto.fence.barrier_all"
    scope = prop_def(attrs.FenceScopeAttr)
    PUBLISHES: ClassVar = True

    def check(self, arch: Arch) -> None:
        rules.require(self.scope.data is not FenceScope.LocalMemory, "supports the scopes gm and all")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        pipes = (Pipe.ALL,) if kernel_kind(self) is KernelKind.Vector else (Pipe.MTE2, Pipe.MTE3, Pipe.FIX)
        return (*map(barrier_phase, pipes), Phase(Pipe.S))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        scope = parse_enum(parser, attrs.FenceScopeAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"scope": scope})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" {self.scope}")
        printer.print_op_attributes(self.attributes)


@irdl_op_definition
class CmoCacheInvalidOp(PTOOp):
    """Writes back and drops the data cache's line for an address, or the whole cache."""

    name = "pto.cmo.cacheinvalid"
    addr = opt_operand_def()
    space = prop_def(attrs.AddressSpaceAttr)

    def check(self, arch: Arch) -> None:
        rules.require(self.space.data is Space.GM, "supports only the gm address space")
        rules.require(not self.addr or isinstance(self.addr.type, PtrType | ViewType), "expects a pointer or a view")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        address: SSAValue | None = None
        space: Attribute = attrs.AddressSpaceAttr(Space.GM)
        if parser.parse_optional_keyword("all"):
            space = parse_enum(parser, attrs.AddressSpaceAttr)
            attributes = parser.parse_optional_attr_dict()
        else:
            name = parser.parse_unresolved_operand("expected 'all' or an address")
            parser.parse_keyword("single_cache_line")
            attributes = parser.parse_optional_attr_dict()
            parser.parse_punctuation(":")
            address = parser.resolve_operand(name, parser.parse_type())
        return cls.make({"addr": address}, attributes=attributes | {"space": space})

    def print(self, printer: Printer) -> None:
        if self.addr:
            printer.print_string(" ")
            printer.print_ssa_value(self.addr)
        printer.print_string(" single_cache_line" if self.addr else f" all {self.space}")
        printer.print_op_attributes(self.attributes)
        if self.addr:
            print_types(printer, [self.addr])


@irdl_op_definition
class SyncAllOp(PTOOp):
    """Waits until every core of the given type has come this far."""

    name = "pto.syncall"
    mode = prop_def(attrs.SyncAllModeAttr)
    core_type = prop_def(attrs.SyncCoreTypeAttr)

    def check(self, arch: Arch) -> None:
        rules.require(self.mode.data is SyncAllMode.Hard, "supports only the hard mode")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        return (barrier_phase(Pipe.ALL),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        parser.parse_punctuation(")", ": only the hard mode, which has no operands, is supported")
        parser.parse_keyword("mode")
        parser.parse_punctuation("=")
        mode = parse_enum(parser, attrs.SyncAllModeAttr)
        parser.parse_punctuation(",")
        parser.parse_keyword("core_type")
        parser.parse_punctuation("=")
        cores = parse_enum(parser, attrs.SyncCoreTypeAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"mode": mode, "core_type": cores})

    def print(self, printer: Printer) -> None:
        printer.print_string(f"() mode = {self.mode}, core_type = {self.core_type}")
        printer.print_op_attributes(self.attributes)
