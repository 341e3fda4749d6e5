"""Splits the bytes that tiles use into webs: the writes and reads that pass values to one another, under any name.

Only what a web does within itself depends on addresses, so each can move as a whole.
"""

from collections import defaultdict
from itertools import combinations
from typing import NamedTuple

from xdsl.utils.disjoint_set import DisjointSet

from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.target import Space, alignment
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.schedule.outline import Choice, Loop, Node, Outline, Region, Step, Touch

_MOST_STARTING = 2
"""How many nested loops have their first iterations followed apart. Each doubles the work."""


class Web:
    def __init__(self, number: int, touches: list[Touch], homes: list[Range]) -> None:
        self.number = number
        self.touches, self.space = touches, touches[0].space
        """In the order of the text."""
        self.start = min(home.low for home in homes)
        self.size = max(home.high for home in homes) + 1 - self.start
        self.is_pinned = False
        self.conflicts = 0
        """A bit for each that is live at the same time."""
        self.loops: list[Loop] = []
        """Those of which each iteration has all of one life of the web, outermost first."""


class _Wanted(NamedTuple):
    """Bytes whose present contents may still be read."""

    start: int
    end: int
    region: Region | None
    reader: Touch
    bytes: int


_Live = dict[tuple[Space, int, int, Region | None, AllocTileOp], _Wanted]


def find_webs(outline: Outline, *, splits_in_place: bool) -> list[Web]:
    """In the order of their first uses. An op that works in place joins two webs, unless it is to be split."""
    flow = _Flow(outline, splits_in_place)
    from_outside = flow.through(outline.body, {}, frozenset())
    groups: dict[Touch, list[Touch]] = defaultdict(list)
    for touch in outline.touches:
        groups[flow.sets.find(touch)].append(touch)
    webs = [
        Web(number, touches, [outline.homes[touch.root] for touch in touches])
        for number, touches in enumerate(groups.values())
    ]
    web_of = {touch: web for web in webs for touch in web.touches}
    for touch, others in flow.clashes.items():
        one = web_of[touch]
        for other in {web_of[each] for each in others} - {one}:
            one.conflicts |= 1 << other.number
            other.conflicts |= 1 << one.number
    carried = {(loop, web_of[each.reader]) for loop, live in flow.carried.items() for each in live.values()}
    pinned = {web_of[each.reader] for each in from_outside.values()}
    for web in webs:
        is_kept = any(low < web.start + web.size and web.start <= high for low, high in outline.kept[web.space])
        web.is_pinned = web in pinned or is_kept or web.start % alignment(web.space) != 0
        fixed_names = [touch.root for touch in web.touches if touch.root in outline.reshaped]
        web.loops = [
            loop
            for loop in web.touches[0].loops
            if loop in web.touches[-1].loops
            and (loop, web) not in carried
            and all(loop.op.is_ancestor(root) for root in fixed_names)
        ]
    return webs


class _Flow:
    """Follows each read backwards, joining it with the writes that it meets, until all its bytes are accounted for."""

    def __init__(self, outline: Outline, splits_in_place: bool) -> None:
        self._arch, self._splits_in_place = outline.arch, splits_in_place
        self.sets = DisjointSet(outline.touches)
        self.clashes: dict[Touch, list[Touch]] = defaultdict(list)
        self.carried: dict[Loop, _Live] = {}
        """What an iteration may read before it has written it."""
        first_uses: dict[AllocTileOp, Touch] = {}
        for touch in outline.touches:
            if touch.root in outline.reshaped:
                self.sets.union(first_uses.setdefault(touch.root, touch), touch)

    def through(self, nodes: list[Node], after: _Live, starting: frozenset[Loop]) -> _Live:
        """What is live before the nodes. The `starting` loops are in their first iteration."""
        live = dict(after)
        for node in reversed(nodes):
            if isinstance(node, Step):
                self._step(node, live)
            elif isinstance(node, Choice):
                arms = [node.arms[node.first_arm]] if node.loop in starting else node.arms
                live = self._merged([self.through(arm, live, starting) for arm in arms])
            else:
                live = self._loop(node, live, starting)
        return live

    def _loop(self, loop: Loop, after: _Live, starting: frozenset[Loop]) -> _Live:
        at_end = after
        if loop.trips.iterations.high > 1:
            if loop not in self.carried:
                self.carried[loop] = self._outside(loop, self.through(loop.body, {}, frozenset()))
            at_end = self._merged([after, self.carried[loop]])
        before = self.through(loop.body, at_end, starting)
        if loop.starts_differently and len(starting) < _MOST_STARTING:
            before = self.through(loop.body, at_end, starting | {loop})
        before = self._outside(loop, before)
        if loop.sweeps:
            before = self._merged([_unswept(before, loop), self.carried[loop]])
        return before if loop.trips.iterations.low else self._merged([before, after])

    def _outside(self, loop: Loop, live: _Live) -> _Live:
        """Forgets the regions that are others in another iteration."""
        result: _Live = {}
        for each in live.values():
            varies = each.region is not None and each.region.depth >= loop.trips.depth
            self._add(result, each._replace(region=None) if varies else each)
        return result

    def _merged(self, states: list[_Live]) -> _Live:
        result = dict(states[0])
        for state in states[1:]:
            for key, each in state.items():
                if result.get(key) is not each:
                    self._add(result, each)
        return result

    def _add(self, live: _Live, wanted: _Wanted) -> None:
        key = wanted.reader.space, wanted.start, wanted.end, wanted.region, wanted.reader.root
        if known := live.get(key):
            self.sets.union(known.reader, wanted.reader)
            wanted = wanted._replace(bytes=wanted.bytes | known.bytes)
        live[key] = wanted

    def _step(self, step: Step, live: _Live) -> None:
        writes = [touch for touch in step.touches if touch.role is not Role.READ]
        for write in writes:
            for key, each in list(live.items()):
                if key[0] is not write.space:
                    continue
                if write.start < each.end and each.start < write.end:
                    shift = write.start - each.start
                    if each.bytes & _shifted((1 << write.end - write.start) - 1, shift):
                        self.sets.union(write, each.reader)
                        rest = each.bytes & ~_shifted(write.bytes, shift) if write.role is Role.WRITE else each.bytes
                        if not rest or (write.region and write.region == each.region):
                            del live[key]
                        else:
                            live[key] = each._replace(bytes=rest)
                        continue
                self.clashes[write].append(each.reader)
        self._relate_operands(step)
        for touch in step.touches:
            if touch.role is Role.READ and touch.bytes:
                self._add(live, _Wanted(touch.start, touch.end, touch.region, touch, touch.bytes))

    def _relate_operands(self, step: Step) -> None:
        op = step.op
        tied = op.operand(op.tied_input())
        for first, second in combinations(step.touches, 2):
            if first.space is not second.space:
                continue
            is_written = first.role is not Role.READ or second.role is not Role.READ
            overlap = first.start < second.end and second.start < first.end
            is_tied = is_written and tied in (first.tile, second.tile)
            if first.tile is second.tile or is_tied or (is_written and overlap and not self._may_part(first, second)):
                self.sets.union(first, second)
            elif is_written:
                self.clashes[first].append(second)

    def _may_part(self, first: Touch, second: Touch) -> bool:
        """Whether an op that works in place gives the same result, as fast, from one tile into another."""
        if not self._splits_in_place or {first.role, second.role} != {Role.READ, Role.WRITE}:
            return False
        source = first.tile if first.role is Role.READ else second.tile
        return first.start == second.start and first.op.may_leave_place(source, self._arch)


def _unswept(live: _Live, loop: Loop) -> _Live:
    result: _Live = {}
    for key, each in live.items():
        rest = each.bytes
        for write, swept in loop.sweeps:
            if write.space is each.reader.space and write.start < each.end and each.start < write.end:
                rest &= ~_shifted(swept, write.start - each.start)
        if rest:
            result[key] = each._replace(bytes=rest)
    return result


def _shifted(mask: int, by: int) -> int:
    return mask << by if by >= 0 else mask >> -by
