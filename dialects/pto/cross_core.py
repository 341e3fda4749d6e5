"""Signals and barriers between cores.

A signal fires when one pipe's earlier work is complete, and a5's wait inside a block holds back one pipe. Each is
declared to write all memory that another core can reach, so automatic sync orders the other pipes around it.
"""

from collections.abc import Iterator
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType, IntegerAttr, i32
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_prop_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import PipeAttr, SyncAllMode, SyncAllModeAttr, SyncCoreTypeAttr
from ptoas.dialects.pto.barriers import barrier_phase, is_in_global_memory
from ptoas.dialects.pto.base import SEGMENTED, PTOOp, constant_of
from ptoas.dialects.pto.buffer_ids import parse_i32
from ptoas.dialects.pto.dps import print_typed_operands
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.effects import Access, FixedBytes, Kind, Phase, Role
from ptoas.dialects.pto.enum_syntax import parse_enum
from ptoas.dialects.pto.pipe_names import parse_pipe
from ptoas.dialects.pto.target import CROSS_CORE_FLAGS, Arch, Pipe, Space, memory
from ptoas.dialects.pto.types import PtrType, ViewType, element_dtype

ALL_BLOCKS, ONE_BLOCK = 0, 2
"""Two of the three FFTS modes: among all cores of one kind, and between a cube core and its vector cores."""

WORKSPACE_ELEMENTS = 16
"""A soft `pto.syncall` keeps its counter in one cache line of i32."""

_ALL_OF_GM = FixedBytes(Space.GM, -(1 << 64), 1 << 65)


def _signal_phase(arch: Arch, pipe: Pipe) -> Phase:
    # On a5 the cube core also writes its vector cores' vec, and they write its mat.
    spaces = (Space.VEC, Space.MAT) if arch is Arch.A5 else ()
    shared = [_ALL_OF_GM, *(FixedBytes(space, 0, memory(arch, space).capacity) for space in spaces)]
    return Phase(pipe, tuple(Access(target, Role.WRITE) for target in shared), Kind.SIGNAL)


class CrossCoreOp(PTOOp):
    """Sets or awaits a counter that cores share. Written `<pipe>, event`."""

    on_pipe = prop_def(PipeAttr, prop_name="pipe")
    event_id = opt_prop_def(IntegerAttr.constr(i32))
    event_id_dyn = opt_operand_def(IndexType)
    SETS: ClassVar[bool] = False
    DEFAULT_MODE: ClassVar[int] = ONE_BLOCK
    EVENTS: ClassVar[int] = CROSS_CORE_FLAGS

    @property
    def event(self) -> int | SSAValue:
        if self.event_id is not None:
            return self.event_id.value.data
        assert self.event_id_dyn
        return self.event_id_dyn

    @property
    def mode(self) -> int:
        given = self.properties.get("ffts_mode")
        return given.value.data if isinstance(given, IntegerAttr) else self.DEFAULT_MODE

    def uses_ffts(self, arch: Arch) -> bool:
        """Whether the signal goes through the chip's scheduler, for which a wait stops the scalar unit."""
        return True

    def check(self, arch: Arch) -> None:
        has_one = (self.event_id is None) != (self.event_id_dyn is None)
        rules.require(has_one, "expects exactly one event id: the attribute event_id or an index operand")
        rules.require(self.on_pipe.data is not Pipe.ALL, "expects a single pipe, not PIPE_ALL")
        rules.require(self.mode in range(3), f"expects ffts_mode in range [0, 2], not {self.mode}")
        if isinstance(event := self.event, int):
            rules.require(event in range(self.EVENTS), f"expects event_id in range [0, {self.EVENTS - 1}], not {event}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        event = self.event if isinstance(self.event, int) else constant_of(self.event)
        count = CROSS_CORE_FLAGS if self.uses_ffts(arch) else self.EVENTS
        if event is not None and event not in range(count):
            yield f"has the event id {event}, but on {arch} there are only 0 to {count - 1}"

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        if self.uses_ffts(arch) and not self.SETS:
            return (Phase(Pipe.S, kind=Kind.SIGNAL),)
        return (_signal_phase(arch, self.on_pipe.data),)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        properties: dict[str, Attribute] = {"pipe": parse_pipe(parser)}
        parser.parse_punctuation(",")
        event = None
        if name := parser.parse_optional_unresolved_operand():
            event = parser.resolve_operand(name, IndexType())
        else:
            properties["event_id"] = parse_i32(parser)
        return cls.make({"event_id_dyn": event}, attributes=parser.parse_optional_attr_dict() | properties)

    def print(self, printer: Printer) -> None:
        printer.print_string(f" <{self.on_pipe.data}>, {self.event if isinstance(self.event, int) else ''}")
        printer.print_list(self.operands, printer.print_ssa_value)
        self.print_attributes(printer, "pipe", "event_id")


class SyncSetOp(CrossCoreOp):
    """Signals other cores once the pipe's earlier work is complete. `ffts_mode`, by default 2, says which."""

    name = "pto.sync.set"
    ffts_mode = opt_prop_def(IntegerAttr)
    SETS: ClassVar = True


class SyncWaitOp(CrossCoreOp):
    """Holds back all of this core's later work until the signal of a `pto.sync.set` comes."""

    name = "pto.sync.wait"
    ffts_mode = opt_prop_def(IntegerAttr)


class SetCrossBlockOp(CrossCoreOp):
    """`pto.sync.set` in mode 0, which signals all cores of this kind."""

    name = "pto.set_cross_block"
    ffts_mode = opt_prop_def(IntegerAttr)
    SETS: ClassVar = True
    DEFAULT_MODE: ClassVar = ALL_BLOCKS

    def check(self, arch: Arch) -> None:
        super().check(arch)
        rules.require(self.mode == ALL_BLOCKS, f"expects ffts_mode 0, not {self.mode}; pto.sync.set takes any")


class WaitCrossBlockOp(CrossCoreOp):
    """`pto.sync.wait` for the signal of a `pto.set_cross_block`."""

    name = "pto.wait_cross_block"
    DEFAULT_MODE: ClassVar = ALL_BLOCKS


class IntraBlockOp(CrossCoreOp):
    """On a5, the cube core's ids from 16 up stand for its second vector core."""

    EVENTS: ClassVar = 2 * CROSS_CORE_FLAGS

    def uses_ffts(self, arch: Arch) -> bool:
        return arch is not Arch.A5


class SetIntraBlockOp(IntraBlockOp):
    """Signals between a cube core and its vector cores, once the pipe's earlier work is complete."""

    name = "pto.set_intra_block"
    SETS: ClassVar = True


class WaitIntraBlockOp(IntraBlockOp):
    """Holds back the pipe's later work, and on a3 all work, until the signal of a `pto.set_intra_block` comes."""

    name = "pto.wait_intra_block"


class SetFFTsOp(PTOOp):
    """Gives the address of the runtime's workspace, through which a3's signals between cores go."""

    name = "pto.set_ffts"
    ffts = operand_def(PtrType)
    SYNTAX: ClassVar[str] = "$ffts attr-dict `:` type($ffts)"

    def check(self, arch: Arch) -> None:
        is_fit = is_in_global_memory(self.ffts) and family(element_dtype(self.ffts)) in ("i64", "i8")
        rules.require(is_fit, f"expects a gm pointer to i64 or i8, not {self.ffts.type}")


class SyncAllOp(PTOOp):
    """Waits until every core of the given type has come this far. The soft mode counts them in gm_workspace."""

    name = "pto.syncall"
    gm_workspace = opt_operand_def()
    used_cores = opt_operand_def()
    mode = prop_def(SyncAllModeAttr)
    core_type = prop_def(SyncCoreTypeAttr)
    irdl_options = SEGMENTED
    WRITES: ClassVar = ("gm_workspace",)

    def check(self, arch: Arch) -> None:
        if self.mode.data is SyncAllMode.Hard:
            rules.require(not self.operands, "expects hard syncall to have no gm_workspace or used_cores")
            return
        rules.require(self.gm_workspace, "expects soft syncall to have gm_workspace and optional used_cores")
        assert self.gm_workspace
        _check_workspace(self.gm_workspace)
        if cores := self.used_cores:
            rules.require(cores.type == i32, f"expects used_cores to be i32, not {cores.type}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        if (cores := constant_of(self.used_cores) or 0) < 0:
            yield f"waits for {cores} cores; 0 stands for all that were launched"

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        barrier = barrier_phase(Pipe.ALL)
        return (barrier, Phase(Pipe.S, tuple(self.accesses(arch))), barrier) if self.gm_workspace else (barrier,)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        position, values = parser.pos, []
        with parser.in_parens():
            if first := parser.parse_optional_unresolved_operand():
                names = [first]
                while parser.parse_optional_punctuation(","):
                    names.append(parser.parse_unresolved_operand())
                parser.parse_punctuation(":")
                types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
                values = list(parser.resolve_operands(names, types, position))
        if len(values) > 2:
            parser.raise_error("expects soft syncall to have gm_workspace and optional used_cores, no more", position)
        parser.parse_keyword("mode")
        parser.parse_punctuation("=")
        mode = parse_enum(parser, SyncAllModeAttr)
        parser.parse_punctuation(",")
        parser.parse_keyword("core_type")
        parser.parse_punctuation("=")
        properties: dict[str, Attribute] = {"mode": mode, "core_type": parse_enum(parser, SyncCoreTypeAttr)}
        operands = dict(zip(("gm_workspace", "used_cores"), values, strict=False))
        return cls.make(operands, attributes=parser.parse_optional_attr_dict() | properties)

    def print(self, printer: Printer) -> None:
        with printer.in_parens():
            if self.operands:
                print_typed_operands(printer, self.operands)
        printer.print_string(f" mode = {self.mode}, core_type = {self.core_type}")
        printer.print_op_attributes(self.attributes)


def _check_workspace(workspace: SSAValue) -> None:
    found = workspace.type
    rules.require(isinstance(found, PtrType | ViewType), f"expects gm_workspace to be a pointer or a view, not {found}")
    rules.require(is_in_global_memory(workspace), f"expects gm_workspace to be in GM address space, not {found}")
    dtype = element_dtype(workspace)
    rules.require(family(dtype) == "i32", f"expects gm_workspace element type to be i32, not {dtype}")
    if isinstance(found, ViewType):
        size = prod(WORKSPACE_ELEMENTS if size is None else size for size in found.data.shape)
        rules.require(
            size >= WORKSPACE_ELEMENTS,
            f"expects gm_workspace to contain at least {WORKSPACE_ELEMENTS} i32 elements (64 bytes), not {size}",
        )
