"""Which integers the proof follows, in what respect, and up to where. Each one that it follows multiplies its work."""

from enum import IntEnum
from itertools import accumulate
from math import lcm
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.allocations import DeclareTileOp
from ptoas.dialects.pto.flags import DeclareEventIdArrayOp, EventIdArraySetOp, EventIdElementOp, event_count
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.lowering.analysis.handovers import handed_to
from ptoas.lowering.analysis.linear import Range, Unknown
from ptoas.lowering.analysis.values import range_of_type
from ptoas.lowering.proof import code as c
from ptoas.lowering.proof.places import pickers, queue_of
from ptoas.lowering.proof.terms import MOST_CASES, Terms

_LARGEST_MODULUS = 120
_SIZE = 1
"""In place of a modulus: the value itself matters."""


class Tests(IntEnum):
    """The branches and loop bounds that are followed."""

    NONE = 0
    AROUND_SYNC = 1
    ALL = 2


class Detail(NamedTuple):
    tests: Tests
    exact_up_to: int
    """So many first iterations of a loop whose counter matters are told apart."""
    picks_slots: bool = False
    """Whether the integers that give a tile its address are followed too."""


class Relevance:
    def __init__(self, code: c.Code, terms: Terms, detail: Detail) -> None:
        self._code, self._terms = code, terms
        self.tests: set[int] = set()
        """The positions of the instructions whose outcome is worked out."""
        self.last_uses: dict[Unknown, int] = {}
        self.measured: set[Unknown] = set()
        self.moduli: dict[Unknown, int] = {}
        self.cells: dict[SSAValue, list[Unknown]] = {}
        """The elements of each array of event ids that keeps its name."""
        self.turns: dict[Operation, dict[Space, Unknown]] = {}
        """The slot that each queue's next pop fills."""
        self.slots: dict[SSAValue, Unknown] = {}
        """The slot that each popped tile lies in."""
        self.pickers: dict[int, list[SSAValue]] = {}
        self._counted = {loop.trips.counter: loop for loop in code.loops if loop.trips.counter}
        self._ends: dict[object, int] = {loop.op: loop.end.position for loop in code.loops}
        self._ends |= {each.op: each.end.position for each in code.instructions if isinstance(each, c.Branch)}
        self._around: list[tuple[c.Loop, ...]] = []
        self._wanted: list[tuple[SSAValue, int, int]] = []
        self._busy_loops: list[c.Loop] = []
        self._find_uses(detail)
        self._follow()
        if detail.tests:
            self._tie_counters_to_bounds(set(self.last_uses))
            for loop in self._busy_loops:
                self._test(loop.head.position - 1, *loop.op.operands[:2])
            self._follow()

    def _find_uses(self, detail: Detail) -> None:
        instructions, tests = self._code.instructions, detail.tests
        matters = (c.Flag, c.BufferId, c.Barrier, *([c.Work] if tests is Tests.ALL else []))
        before = list(accumulate((isinstance(each, matters) for each in instructions), initial=0))
        loops: tuple[c.Loop, ...] = ()
        for position, each in enumerate(instructions):
            self._around.append(loops)
            if isinstance(each, c.Flag | c.BufferId):
                self._wanted += [(value, position, _SIZE) for value in each.op.operands]
            elif isinstance(each, c.Bookkeeping):
                if isinstance(each.op, DeclareEventIdArrayOp | EventIdElementOp):
                    self._use_array(each, position)
                elif detail.picks_slots and (queue := queue_of(each.op)):
                    self._use_queue(queue, each.op.operands[0], position)
            elif isinstance(each, c.Work) and detail.picks_slots:
                self._use_tiles(each, position)
            elif isinstance(each, c.Branch):
                if tests and before[each.end.position] > before[position]:
                    self._test(position, each.op.cond)
            elif isinstance(each, c.Enter | c.Condition):
                loop = each.loop
                if tests and before[loop.end.position] > before[loop.head.position]:
                    if isinstance(each, c.Condition):
                        self._test(position, each.op.condition)
                    elif isinstance(loop.op, scf.ForOp):
                        self._busy_loops.append(loop)
                loops += (loop,) * isinstance(each, c.Enter)
            elif isinstance(each, c.Repeat):
                loops = loops[:-1]

    def _test(self, position: int, *values: SSAValue) -> None:
        self.tests.add(position)
        self._wanted += [(value, position, _SIZE) for value in values]

    def _use_array(self, each: c.Bookkeeping, position: int) -> None:
        op = each.op
        if isinstance(op, DeclareEventIdArrayOp):
            stays = all(isinstance(use.operation, EventIdElementOp) for use in op.array.uses)
            if stays and (count := event_count(op.array)) <= MOST_CASES:
                limits, depth = range_of_type(op.array.type), len(self._around[position])
                self.cells[op.array] = [Unknown(limits, depth) for _ in range(count)]
        elif cells := self.cells.get(op.operands[0]):
            self._wanted += [(value, position, _SIZE) for value in op.operands[1:]]
            self.measured.update(cells)
            for cell in () if isinstance(op, EventIdArraySetOp) else cells:
                self._keep(cell, position)

    def _use_queue(self, queue: InitializePipeOp, tile: SSAValue, position: int) -> None:
        slots, depth_of = Range(0, queue.local_slots - 1), self._code.values.depth
        if slots.high < MOST_CASES and isinstance(tile.owner, DeclareTileOp):
            self.slots.setdefault(tile, Unknown(slots, depth_of(tile.owner.parent)))
            self.measured.add(self.slots[tile])
        turn = self.turns.setdefault(queue, {}).setdefault(tile_of(tile).space, Unknown(slots, depth_of(queue.parent)))
        self.measured.add(turn)
        self._keep(turn, position)

    def _use_tiles(self, work: c.Work, position: int) -> None:
        found = dict.fromkeys(picker for access in work.phase.accesses for picker in pickers(access.target))
        self.pickers[position] = list(found)
        for picker in found:
            if picker in self.slots:
                self._keep(self.slots[picker], position)
            elif not isinstance(picker.type, TileBufType):
                self._wanted.append((picker, position, _SIZE))

    def _keep(self, unknown: Unknown, position: int) -> bool:
        """Up to the end of each loop around the use in which the value does not change. True if that is news."""
        if outer := self._around[position][unknown.depth :]:
            position = outer[0].end.position - 1
        is_new = position > self.last_uses.get(unknown, -1)
        if is_new:
            self.last_uses[unknown] = position
        return is_new

    def _follow(self) -> None:
        while self._wanted:
            value, position, modulus = self._wanted.pop()
            term = self._terms.of(value)
            for unknown in term.linear.terms:
                self._want(unknown, position, modulus)
            for doubtful, _ in term.provisos:
                for unknown in (*doubtful.terms, *term.otherwise.terms):
                    self._want(unknown, position, _SIZE)

    def _want(self, unknown: Unknown, position: int, modulus: int) -> None:
        if loop := self._counted.get(unknown):
            position = max(position, loop.end.position - 1)
        is_new = self._keep(unknown, position)
        if modulus == _SIZE:
            is_new |= unknown not in self.measured
            self.measured.add(unknown)
        elif (known := self.moduli.get(unknown, 1)) < (finer := lcm(known, modulus)) <= _LARGEST_MODULUS:
            self.moduli[unknown], is_new = finer, True
        if not is_new or loop:
            return
        if op := self._terms.definitions.get(unknown):
            divisor = self._terms.modulus_of(op)
            self._wanted += [(operand, position, divisor or _SIZE) for operand in op.operands]
            if divisor and not isinstance(op, arith.AndIOp) and self._terms.of(op.operands[0]).linear.range.low < 0:
                self._wanted.append((op.operands[0], position, _SIZE))
        elif value := self._terms.value_of.get(unknown):
            owner = value.owner.parent_op() if isinstance(value.owner, Block) else value.owner
            if end := self._ends.get(owner):
                self._wanted += [(source, end - 1, modulus) for source in _sources(value)]

    def _tie_counters_to_bounds(self, used_elsewhere: set[Unknown]) -> None:
        """A loop's exit tells how its counter ends, and so what its bound is, which matters if that is used again."""
        for counter, loop in self._counted.items():
            assert isinstance(loop.op, scf.ForOp)
            bounds, last = (loop.op.lb, loop.op.ub), loop.end.position - 1
            unknowns = [unknown for value in bounds for unknown in self._terms.of(value).linear.terms]
            if counter in self.last_uses or not used_elsewhere.isdisjoint(unknowns):
                self._test(loop.head.position - 1, *bounds)
                self._test(last, *bounds)
                for modulus in (_SIZE, *(self.moduli.get(unknown, _SIZE) for unknown in unknowns)):
                    self._want(counter, last, modulus)


def _sources(value: SSAValue) -> list[SSAValue]:
    """A loop's result comes straight from its first or last values here, and not by way of its variable."""
    sources = handed_to(value)
    return handed_to(sources[0]) if isinstance(value.owner, scf.ForOp) else sources
