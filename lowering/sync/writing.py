"""Puts the flags and barriers that were placed into the IR."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xdsl.builder import Builder
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.pto.attributes import KernelKind, PipeAttr
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.base import constant_of, kernel_kind
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.flags import SetFlagDynOp, SetFlagOp, WaitFlagDynOp, WaitFlagOp
from ptoas.dialects.pto.sections import section_of
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.sync.event_ids import Tenure
from ptoas.lowering.sync.program import Program, Site, Slot


class _Gap(NamedTuple):
    """The place straight before or after an op."""

    op: Operation
    is_after: bool


class SyncWriter:
    """Gathers the sync of the programs of one function, and then writes it all."""

    def __init__(self) -> None:
        self.flags: set[FlagId] = set()
        self._ops: dict[_Gap, dict[KernelKind | None, list[Operation]]] = defaultdict(lambda: defaultdict(list))
        self._tails: set[Operation] = set()
        self._turns: dict[tuple[scf.ForOp, int], SSAValue] = {}

    def add(self, program: Program, tenures: list[Tenure]) -> None:
        ops: dict[Site, list[Operation]] = defaultdict(list)
        for node in program.barrier_after:
            ops[Site(node, Slot.SET)].append(BarrierOp.of(Pipe.ALL))
        for tenure in sorted(tenures, key=lambda tenure: tenure.flag.waiter.opens):
            for site, op in self._flag_ops(tenure):
                ops[site].append(op)
        for node in program.nodes:
            for pipe in node.barriers:
                if pipe is Pipe.ALL and isinstance(node.op, ReturnOp):
                    self._tails.add(node.op)
                else:
                    ops[Site(node, Slot.BARRIER)].append(BarrierOp.of(pipe))
        for site in sorted(ops, key=lambda site: site.order):
            for number, gap in enumerate(_gaps(site)):
                core = program.core if program.is_one_of_two and kernel_kind(gap.op) is None else None
                self._ops[gap][core] += [op.clone() for op in ops[site]] if number else ops[site]

    def write(self) -> None:
        for gap, by_core in self._ops.items():
            _insert(gap, list(_for_their_cores(by_core)))
        for op in self._tails:
            _insert(_Gap(op, is_after=False), [BarrierOp.of(Pipe.ALL, tail=True)])

    def _flag_ops(self, tenure: Tenure) -> Iterator[tuple[Site, Operation]]:
        flag = tenure.flag
        assert tenure.event is not None
        flag_ids = [FlagId(flag.source, flag.target, tenure.event + turn) for turn in range(flag.lag)]
        self.flags.update(flag_ids)
        for flag_id in flag_ids:
            yield tenure.begin, SetFlagOp.of(flag_id)
            yield tenure.end, WaitFlagOp.of(flag_id)
        if flag.loop is None:
            return
        if flag.lag == 1:
            yield Site(flag.waiter, Slot.WAIT), WaitFlagOp.of(flag_ids[0])
            yield flag.set_at, SetFlagOp.of(flag_ids[0])
            return
        assert isinstance(flag.loop.op, scf.ForOp)
        event = self._event(flag.loop.op, tenure.event, flag.lag)
        ends = {"src_pipe": PipeAttr(flag.source), "dst_pipe": PipeAttr(flag.target)}
        yield Site(flag.waiter, Slot.WAIT), WaitFlagDynOp.make({"event_id": event}, attributes=ends)
        yield flag.set_at, SetFlagDynOp.make({"event_id": event}, attributes=ends)

    def _event(self, loop: scf.ForOp, first: int, count: int) -> SSAValue:
        """Computes first + iteration % count at the start of a loop's body."""
        if (loop, count) not in self._turns:
            builder = Builder(InsertPoint.at_start(loop.body.block))
            turn = arith.RemUIOp(_iteration(builder, loop), _index(builder, count))
            turn.result.name_hint = "turn"
            self._turns[loop, count] = builder.insert(turn).result
        event = self._turns[loop, count]
        if not first:
            return event
        assert isinstance(event.owner, Operation)
        builder = Builder(InsertPoint.after(event.owner))
        event = builder.insert(arith.AddiOp(event, _index(builder, first))).result
        event.name_hint = "event"
        return event


def _index(builder: Builder, number: int) -> SSAValue:
    return builder.insert(arith.ConstantOp.from_int_and_width(number, IndexType())).result


def _iteration(builder: Builder, loop: scf.ForOp) -> SSAValue:
    """The number of the running iteration, from 0."""

    def as_index(value: SSAValue) -> SSAValue:
        is_index = isinstance(value.type, IndexType)
        return value if is_index else builder.insert(arith.IndexCastOp(value, IndexType())).result

    number = as_index(loop.body.block.args[0])
    if constant_of(loop.lb) != 0:
        number = builder.insert(arith.SubiOp(number, as_index(loop.lb))).result
    if constant_of(loop.step) != 1:
        number = builder.insert(arith.DivUIOp(number, as_index(loop.step))).result
    return number


def _gaps(site: Site) -> list[_Gap]:
    op, is_after = site.node.op, site.slot > Slot.NODE
    if is_after and isinstance(op, scf.ConditionOp) and isinstance(loop := op.parent_op(), scf.WhileOp):
        # A while loop's iteration ends with its second region, but the last one with the exit.
        end = loop.after_region.block.last_op
        assert end is not None
        return [_Gap(end, is_after=False), _Gap(loop, is_after=True)]
    return [_Gap(op, is_after)]


def _for_their_cores(by_core: dict[KernelKind | None, list[Operation]]) -> Iterator[Operation]:
    """Where both cores pass, what only one of them needs goes into a section."""
    first, *others = by_core.values()
    if others and len(first) == len(others[0]) and all(map(_are_alike, first, others[0])):
        yield from first
        return
    for core, ops in by_core.items():
        yield from [section_of(core, ops)] if core else ops


def _are_alike(first: Operation, second: Operation) -> bool:
    return (first.name, first.properties, *first.operands) == (second.name, second.properties, *second.operands)


def _insert(gap: _Gap, ops: list[Operation]) -> None:
    for op in ops:
        for inner in op.walk():
            inner.location = gap.op.location
    Rewriter.insert_op(ops, InsertPoint.after(gap.op) if gap.is_after else InsertPoint.before(gap.op))
