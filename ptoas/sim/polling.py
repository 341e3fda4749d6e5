"""Lets an `scf.while` that polls memory wait for other cores, and finds one that can never end."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from xdsl.dialects import scf
from xdsl.dialects.func import CallOp
from xdsl.ir import BlockArgument, Operation, SSAValue

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.comm import TTestOp
from ptoas.dialects.pto.scalars import CoreIndexOp
from ptoas.dialects.pto.target import Space
from ptoas.sim.core import Core
from ptoas.sim.counters import Counters
from ptoas.sim.handles import TileRef
from ptoas.sim.launch import Launch
from ptoas.sim.memory import RunError

_TRIPS_A_TURN = 64
"""A loop that reads memory lets others run after this many trips, then after twice as many, and so on."""
_MOST_CHECKSUMS = 4
"""Between two such points. They are dear, and a loop that polls repeats itself at once."""


class _Causes(NamedTuple):
    """What decides whether a loop goes on."""

    carried: list[int]
    """Positions among its carried values. A mere count of its trips is not one of them."""
    outer: list[SSAValue]
    reads_memory: bool


def _has_state(op: Operation) -> bool:
    return isinstance(op, PTOOp | CallOp) and not isinstance(op, CoreIndexOp)


def _sources(loop: scf.WhileOp, value: SSAValue) -> Iterator[SSAValue]:
    """The values from which one in the loop is computed."""
    condition, last = loop.before_region.block.last_op, loop.after_region.block.last_op
    assert isinstance(condition, scf.ConditionOp) and last
    if not isinstance(value, BlockArgument):
        assert isinstance(value.owner, Operation)
        yield from (operand for op in value.owner.walk() for operand in op.operands)
    elif (owner := value.block.parent_op()) is loop:
        yield (last.operands if value.block is loop.before_region.block else condition.args)[value.index]
    elif owner:
        yield from (operand for op in owner.walk() for operand in op.operands)


def _causes(loop: scf.WhileOp) -> _Causes:
    condition = loop.before_region.block.last_op
    assert condition
    inner: set[SSAValue] = set()
    outer: set[SSAValue] = set()

    def follow(pending: list[SSAValue]) -> None:
        while pending:
            if not loop.is_ancestor((value := pending.pop()).owner):
                outer.add(value)
            elif value not in inner:
                inner.add(value)
                pending += _sources(loop, value)

    follow([condition.operands[0]])
    makers = (value.owner for value in inner if isinstance(value.owner, Operation))
    if reads_memory := any(_has_state(op) for maker in makers for op in maker.walk()):
        # Any op may write what the condition reads.
        for statement in (*loop.before_region.block.ops, *loop.after_region.block.ops):
            if any(map(_has_state, statement.walk())):
                follow([operand for op in statement.walk() for operand in op.operands])
    return _Causes([each.index for each in loop.before_region.block.args if each in inner], list(outer), reads_memory)


def _frozen(value: Any) -> object:
    """A copy that later ops do not change, and that equals itself even if it is a NaN."""
    if isinstance(value, TileRef):
        return value.address, value.valid
    if isinstance(value, np.ndarray | np.generic):
        return value.tobytes()
    if isinstance(value, dict):
        return _frozen(list(value.items()))
    return tuple(map(_frozen, value)) if isinstance(value, tuple | list) else value


class _Shared:
    """What the loops of one launch work out once."""

    def __init__(self) -> None:
        self._summed_at, self._checksums = -1, [0]

    def global_checksums(self, launch: Launch) -> list[int]:
        if self._summed_at != launch.changes:
            self._summed_at = launch.changes
            self._checksums = [0 if each.initial is None else crc32(each.data.data) for each in launch.buffers]
        return self._checksums


class LoopWatch:
    """Looks for a trip that starts as an earlier one did, by Brent's method: it remembers trips 1, 2, 4, ..."""

    def __init__(self, core: Core, loop: scf.WhileOp) -> None:
        self._core, self._loop, self._shared = core, loop, core.launch.state(_Shared)
        self._causes = core.once(loop, _causes)
        self._trips, self._changes = 0, 0
        self._remembered: object = None
        self._seen: list[list[int]] = []

    def after_trip(self, carried: Sequence[Any]) -> None:
        core, launch = self._core, self._core.launch
        core.op = self._loop
        self._trips += 1
        if self._trips.bit_count() == 1:
            if self._causes.reads_memory and self._trips >= _TRIPS_A_TURN:
                launch.scheduler.pause(core, most_blocks=1 + self._trips // _TRIPS_A_TURN)
            self._remembered, self._changes, self._seen = self._state(carried), launch.changes, []
        elif self._state(carried) == self._remembered:
            if not self._causes.reads_memory:
                raise RunError("never ends: the values that its condition depends on repeat")
            if launch.changes == self._changes:
                self._wait(lambda: launch.changes != self._changes)
            elif len(self._seen) < _MOST_CHECKSUMS:
                # The loop writes, as when it polls through a tile, but perhaps only what was there.
                if (checksums := self._checksums()) in self._seen:
                    self._wait(lambda: self._checksums() != checksums)
                self._seen.append(checksums)

    def _state(self, carried: Sequence[Any]) -> object:
        core, causes = self._core, self._causes
        values = [carried[index] for index in causes.carried]
        if causes.reads_memory:
            values += [*core.get_values(causes.outer), core.state(Counters).steps, core.launch.scheduler.switches]
        return _frozen(values)

    def _checksums(self) -> list[int]:
        own = [crc32(self._core.memory(space).data.data) for space in Space if space is not Space.GM]
        return own + self._shared.global_checksums(self._core.launch)

    def _wait(self, has_changed: Callable[[], bool]) -> None:
        is_for_device = any(isinstance(op, TTestOp) for op in self._loop.walk())
        what = "a change in the memory that this loop polls"
        self._core.launch.scheduler.wait(self._core, has_changed, what, is_for_device=is_for_device)
        self._trips = 0
