"""Barriers, fences and the data cache."""

from collections.abc import Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import UnitAttr
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import opt_operand_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import FenceScope, KernelKind
from ptoas.dialects.pto.base import PTOOp, kernel_kind
from ptoas.dialects.pto.dps import print_types
from ptoas.dialects.pto.effects import Kind, Phase
from ptoas.dialects.pto.enum_syntax import parse_enum
from ptoas.dialects.pto.pipe_names import SyncOpTypeAttr, parse_op_type, parse_pipe, pipe_named_by
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType, TileBufType, ViewType


def barrier_phase(pipe: Pipe) -> Phase:
    return Phase(pipe, kind=Kind.BARRIER)


def is_in_global_memory(value: SSAValue) -> bool:
    """Whether the value is a view, or a pointer to gm."""
    return value.type.data.space is Space.GM if isinstance(value.type, PtrType) else isinstance(value.type, ViewType)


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
        pipe = parse_pipe(parser)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"pipe": pipe})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" <{self.drained.data}>")
        printer.print_op_attributes(self.attributes)


class BarrierSyncOp(PTOOp):
    """`pto.barrier` on the pipe that runs a kind of op."""

    name = "pto.barrier_sync"
    op_type = prop_def(SyncOpTypeAttr)

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        return (barrier_phase(pipe_named_by(self.op_type)),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        with parser.in_square_brackets():
            op_type = SyncOpTypeAttr(parse_op_type(parser).data)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"op_type": op_type})

    def print(self, printer: Printer) -> None:
        printer.print_string(f"[<{self.op_type.data}>]")
        printer.print_op_attributes(self.attributes)


class TSyncOp(PTOOp):
    """Calls the library's TSYNC on the operands. It orders nothing that the compiler relies on."""

    name = "pto.tsync"
    events = var_operand_def()
    SYNTAX: ClassVar[str] = "`ins` `(` $events `:` type($events) `)` attr-dict"

    def check(self, arch: Arch) -> None:
        for event in self.events:
            rules.require(isinstance(event.type, TileBufType | ViewType), f"expects tiles or views, not {event.type}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        if self.events:
            yield "passes tiles or views to TSYNC, which PTO-ISA defines only for events; use a flag or a barrier"


class FenceBarrierAllOp(PTOOp):
    """Makes this core's earlier writes to global memory visible before its later ones."""

    name = "pto.fence.barrier_all"
    scope = prop_def(attrs.FenceScopeAttr)
    PUBLISHES: ClassVar = True

    def check(self, arch: Arch) -> None:
        rules.require(self.scope.data is not FenceScope.LocalMemory, "supports the scopes gm and all")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        # A vector core hangs on a barrier for FIX, so code that either core may run gets the full barrier.
        pipes = (Pipe.MTE2, Pipe.MTE3, Pipe.FIX) if kernel_kind(self) is KernelKind.Cube else (Pipe.ALL,)
        return (*map(barrier_phase, pipes), Phase(Pipe.S))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        scope = parse_enum(parser, attrs.FenceScopeAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"scope": scope})

    def print(self, printer: Printer) -> None:
        printer.print_string(f" <{self.scope.data}>")
        printer.print_op_attributes(self.attributes)


class CmoCacheInvalidOp(PTOOp):
    """Writes back and drops the data cache's line for an address, or the whole cache."""

    name = "pto.cmo.cacheinvalid"
    addr = opt_operand_def()
    space = prop_def(attrs.AddressSpaceAttr)

    def check(self, arch: Arch) -> None:
        rules.require(self.space.data is Space.GM, "supports only the gm address space")
        if self.addr:
            message = f"single_cache_line address expects a GM pointer or GM tensor view, not {self.addr.type}"
            rules.require(is_in_global_memory(self.addr), message)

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
