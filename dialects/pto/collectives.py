"""Transfers between one device, the root, and a group that has a view for each device."""

from collections.abc import Sequence
from typing import ClassVar, Self

from xdsl.dialects.builtin import I32, IntegerAttr
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import (
    irdl_attr_definition,
    operand_def,
    opt_operand_def,
    prop_def,
    var_operand_def,
)
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import SEGMENTED
from ptoas.dialects.pto.comm import StagedOp, check_static, each_as
from ptoas.dialects.pto.dps import print_types
from ptoas.dialects.pto.effects import FlagId, Phase, Role
from ptoas.dialects.pto.enum_syntax import Spaced
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import TileBufType, ViewType, array_of, element_dtype

Ends = tuple[Sequence[SSAValue], Sequence[SSAValue]]


class ReduceOp(StrEnum):
    Sum = "sum"
    Max = "max"
    Min = "min"


@irdl_attr_definition
class ReduceOpAttr(Spaced, EnumAttribute[ReduceOp]):
    name = "pto.reduce_op"


def _parse_bundle(parser: Parser, keyword: str) -> list[UnresolvedOperand]:
    parser.parse_keyword(keyword)
    return parser.parse_comma_separated_list(parser.Delimiter.PAREN, parser.parse_unresolved_operand)


class CollectiveOp(StagedOp):
    """Written `(%view, recv(%ping, %pong), group(%a, %b) : types)`."""

    root = prop_def(IntegerAttr[I32])
    irdl_options = SEGMENTED
    LEADING: ClassVar[tuple[str, ...]]
    """The operands before `recv`. The first is the root's own view."""

    @property
    def members(self) -> Sequence[SSAValue]:
        group = self.named_operands()["group"]
        assert isinstance(group, Sequence)
        return group

    def ends(self) -> Ends:
        own = self.operands[:1]
        return (own, self.members) if self.LEADING[0] == "src" else (self.members, own)

    def check(self, arch: Arch) -> None:
        name, members, root = self.LEADING[0], self.members, self.root.value.data
        check_static(self, name)
        self.check_staging(name)
        rules.require(members, "expects at least one view in its group")
        rules.require(len({each.type for each in members}) == 1, "expects all views of its group to have one type")
        rules.require(all(array_of(members[0]).shape), "expects the group's views to have positive static sizes")
        own, theirs = element_dtype(self.operands[0]), element_dtype(members[0])
        rules.require(own == theirs, f"expects {name} and the group to have one element type, not {own} and {theirs}")
        rules.require(0 <= root < len(members), f"expects root to be 0 to {len(members) - 1}, not {root}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_punctuation("(")
        leading = []
        for _ in cls.LEADING:
            leading.append(parser.parse_unresolved_operand())
            parser.parse_punctuation(",")
        position = parser.pos
        if len(staging := _parse_bundle(parser, "recv")) not in (1, 2):
            parser.raise_error("expected recv(%ping) or recv(%ping, %pong)", position)
        parser.parse_punctuation(",")
        names = [*leading, *staging, *_parse_bundle(parser, "group")]
        parser.parse_punctuation(":")
        position = parser.pos
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        if len(types) != len(names):
            parser.raise_error(f"expected {len(names)} types, one for each operand, but found {len(types)}", position)
        parser.parse_punctuation(")")
        values = list(map(parser.resolve_operand, names, types))
        singles = (*cls.LEADING, *("ping", "pong")[: len(staging)])
        operands = dict(zip(singles, values, strict=False))
        return cls.make({**operands, "group": values[len(singles) :]}, attributes=parser.parse_optional_attr_dict())

    def print(self, printer: Printer) -> None:
        leading = self.operands[: len(self.LEADING)]
        for opening, values in (("(", leading), (", recv(", self.staging), ("), group(", self.members)):
            printer.print_string(opening)
            printer.print_list(values, printer.print_ssa_value)
        printer.print_string(")")
        print_types(printer, self.operands)
        printer.print_string(")")
        self.print_attributes(printer)


class _FromRootOp(CollectiveOp):
    src = operand_def(ViewType)
    ping = operand_def(TileBufType)
    pong = opt_operand_def(TileBufType)
    group = var_operand_def(ViewType)
    LEADING: ClassVar[tuple[str, ...]] = ("src",)


class TBroadcastOp(_FromRootOp):
    """Copies src to every view of the group."""

    name = "pto.comm.tbroadcast"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        theirs = self.group[0].type
        rules.require(self.src.type == theirs, f"expects src to have the group's type {theirs}, not {self.src.type}")


class CommTScatterOp(_FromRootOp):
    """Splits src by rows, and copies part i to view i of the group."""

    name = "pto.comm.tscatter"


class CommTGatherOp(CollectiveOp):
    """Copies the views of the group to dst, one below the other."""

    name = "pto.comm.tgather"
    dst = operand_def(ViewType)
    ping = operand_def(TileBufType)
    pong = opt_operand_def(TileBufType)
    group = var_operand_def(ViewType)
    LEADING: ClassVar = ("dst",)


class TReduceOp(CollectiveOp):
    """dst = the elementwise sum, maximum or minimum of the group's views, built up in the tile `acc`."""

    name = "pto.comm.treduce"
    dst = operand_def(ViewType)
    acc = operand_def(TileBufType)
    ping = operand_def(TileBufType)
    pong = opt_operand_def(TileBufType)
    group = var_operand_def(ViewType)
    reduceOp = prop_def(ReduceOpAttr)
    LEADING: ClassVar = ("dst", "acc")

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        load = each_as(Role.READ, self.group) + each_as(Role.WRITE, [self.acc, *self.staging])
        combine = each_as(Role.READ, [self.acc, *self.staging]) + each_as(Role.WRITE, [self.acc])
        store = each_as(Role.READ, [self.acc]) + each_as(Role.WRITE, [self.dst])
        last = Phase(Pipe.MTE3, store, awaited_by=Pipe.MTE2)
        if len(self.group) == 1:
            return Phase(Pipe.MTE2, load, awaited_by=Pipe.MTE3), last
        return Phase(Pipe.MTE2, load, awaited_by=Pipe.V), Phase(Pipe.V, combine, awaited_by=Pipe.MTE3), last

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        to_and_fro = [pair for other in (Pipe.MTE3, Pipe.V) for pair in ((Pipe.MTE2, other), (other, Pipe.MTE2))]
        events = range(len(self.staging) + 1)
        return frozenset(FlagId(*pair, event) for pair in (*to_and_fro, (Pipe.V, Pipe.MTE3)) for event in events)
