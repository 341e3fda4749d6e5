"""Replaces flags with stricter ones that take fewer ids.

A flag orders all that it did if its set moves later or its wait earlier, so no other sync has to change.
"""

from collections.abc import Iterable
from itertools import combinations

from ptoas.lowering.sync.program import Flag, Site, Slot


def with_fewer_ids(crowds: Iterable[list[Flag]]) -> dict[Flag, Flag]:
    """Frees ids in each crowd of flags in flight, of which the first has none. Gives what replaces those that go."""
    replaced: dict[Flag, Flag] = {}
    served = None
    for crowd in crowds:
        left = [flag for flag in crowd if flag not in replaced]
        # The id that was freed for an earlier flag will do for this one too, unless both are in flight.
        if len(left) < len(crowd) and served not in crowd:
            continue
        served = crowd[0]
        merges = [(merged, pair) for pair in combinations(left, 2) if (merged := _merged(*pair))]
        if rings := [flag for flag in left if flag.lag > 1]:
            deepest = max(rings, key=lambda flag: flag.lag)
            if deepest.lag > 2 or not merges:
                replaced[deepest] = _shallower(deepest)
                continue
        if merges:
            merged, pair = min(merges, key=lambda merge: sum(_moved_by(old, merge[0]) for old in merge[1]))
            replaced |= dict.fromkeys(pair, merged)
    return replaced


def _shallower(flag: Flag) -> Flag:
    """A set straight after the wait covers all of the iteration before, which makes up for most of one id."""
    return Flag(flag.source, flag.target, Site(flag.waiter, Slot.REARM), flag.waiter, flag.loop, flag.lag - 1)


def _merged(first: Flag, second: Flag) -> Flag | None:
    """One flag with the later set and the earlier wait, if there can be one."""
    if (first.loop, first.lag) != (second.loop, second.lag):
        return None
    sequence = first.waiter.parent
    if second.waiter.parent is not sequence:
        if first.loop is None:
            return None
        # Carried flags in different arms move out to the innermost sequence around both.
        around_first = {node.parent for node in first.waiter.outwards()}
        sequence = next(node.parent for node in second.waiter.outwards() if node.parent in around_first)
    sets = [
        site if site.node.parent is sequence else Site(site.node.ancestor_in(sequence), Slot.SET)
        for site in (first.set_at, second.set_at)
    ]
    set_at = max(sets, key=lambda site: site.order)
    waiter = min((flag.waiter.ancestor_in(sequence) for flag in (first, second)), key=lambda node: node.position)
    if first.loop is None and set_at.node.position >= waiter.position:
        return None
    return Flag(first.source, first.target, set_at, waiter, first.loop, first.lag)


def _moved_by(old: Flag, new: Flag) -> int:
    return new.set_at.order[0] - old.set_at.order[0] + old.waiter.opens - new.waiter.opens
