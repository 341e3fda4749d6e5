"""Where in a function one fact may hold, given the points that make it true and false.

The work is in proportion to those points and not to the function, so it can be asked once for each tile.
"""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from ptoas.lowering.analysis.linear import Range


class Construct:
    """A loop, with one arm, or a choice among arms. It spans the points from `span.low` to `span.high`."""

    def __init__(self, low: int, *, repeats: bool, may_skip: bool) -> None:
        self.span = Range(low, low)
        self.repeats, self.may_skip = repeats, may_skip
        self.arms: list[Arm] = []


class Arm:
    """Points that are passed in order, but for those in nested constructs."""

    def __init__(self, low: int, owner: Construct | None = None, outer: "Arm | None" = None) -> None:
        self.span = Range(low, low)
        self.owner = owner
        self.path: tuple[Arm, ...] = (*(outer.path if outer else ()), self)
        """The arms from the function's body down to this one."""


class Event(NamedTuple):
    point: int
    arm: Arm
    holds: bool


def may_hold(events: Sequence[Event], scope: Arm, *, forward: bool) -> list[Range]:
    """The points of `scope` that some path reaches from a true event with no false one between.

    Going backward, paths run against the program. An event's own point counts if the fact holds on either side of it.
    """
    flow = _Flow(forward)
    flow.through_arm(sorted(events, key=lambda event: (event.point * flow.sign, event.holds)), scope, False, True)
    return merged(flow.found)


class _Flow:
    def __init__(self, forward: bool) -> None:
        self.sign = 1 if forward else -1
        self.found: list[Range] = []

    def _ends(self, span: Range) -> tuple[int, int]:
        return (span.low, span.high) if self.sign > 0 else (span.high, span.low)

    def through_arm(self, events: list[Event], arm: Arm, holds: bool, records: bool) -> bool:
        cursor, end = self._ends(arm.span)
        depth = len(arm.path)

        def advance(to: int) -> None:
            if holds and records:
                self.found.append(Range(min(cursor, to), max(cursor, to)))

        for construct, group in groupby(
            events, lambda event: None if event.arm is arm else event.arm.path[depth].owner
        ):
            if construct:
                entry, leave = self._ends(construct.span)
                advance(entry)
                holds, cursor = self._through_construct(list(group), construct, depth, holds, records), leave
                continue
            for event in group:
                advance(event.point)
                holds, cursor = event.holds, event.point
        advance(end)
        return holds

    def _through_construct(
        self, events: list[Event], construct: Construct, depth: int, holds: bool, records: bool
    ) -> bool:
        after = holds and construct.may_skip
        for arm in construct.arms:
            inside = [event for event in events if event.arm.path[depth] is arm]
            # What one iteration makes true holds in the next. That changes the points, but not the outcome.
            entry = holds or (records and construct.repeats and self.through_arm(inside, arm, False, False))
            after |= self.through_arm(inside, arm, entry, records)
        return after


def merged(ranges: list[Range]) -> list[Range]:
    """The same points as sorted ranges that do not touch."""
    result: list[Range] = []
    for each in sorted(ranges):
        if result and each.low <= result[-1].high + 1:
            result[-1] = Range(result[-1].low, max(result[-1].high, each.high))
        else:
            result.append(each)
    return result


def contains(ranges: list[Range], point: int) -> bool:
    """The list is merged."""
    at = bisect_left(ranges, point, key=lambda each: each.high)
    return at < len(ranges) and ranges[at].low <= point


def common(first: list[Range], second: list[Range]) -> list[Range]:
    """The points in both of two merged lists."""
    result, i, j = [], 0, 0
    while i < len(first) and j < len(second):
        low, high = max(first[i].low, second[j].low), min(first[i].high, second[j].high)
        if low <= high:
            result.append(Range(low, high))
        i, j = i + (first[i].high == high), j + (second[j].high == high)
    return result
