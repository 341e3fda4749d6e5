"""Gives each flag an event id: an interval colouring for each ordered pair of pipes."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator

from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.target import Pipe, usable_event_ids
from ptoas.lowering.sync.program import Flag, Node, Program, Site, Slot

Order = tuple[int, int]


class Tenure:
    """The stretch of the text in which a flag holds its id.

    A forward flag holds it from its set to its wait, and a carried one from its priming set to its draining wait.
    """

    def __init__(self, flag: Flag, begin: Site, end: Site) -> None:
        self.flag, self.begin, self.end = flag, begin, end
        self.event: int | None = None
        self.narrower: list[Node] = []
        """The nodes around a carried flag's loop that could still be primed and drained instead, outermost last."""

    def narrow(self) -> None:
        node = self.narrower.pop()
        self.begin, self.end = Site(node, Slot.PRIME), Site(node, Slot.DRAIN)


def assign_event_ids(program: Program, flags: list[Flag], held: frozenset[FlagId]) -> list[Tenure]:
    """One tenure for each flag, clear of those `held` by callers. The tenures that do not fit have no event."""
    in_library: dict[FlagId, list[Order]] = defaultdict(list)
    for node, used in program.library_flags:
        for flag_id in used:
            in_library[flag_id].append(Site(node, Slot.NODE).order)
    by_pair: dict[tuple[Pipe, Pipe], list[Tenure]] = defaultdict(list)
    idle = _IdleEnds(program)
    for flag in flags:
        by_pair[flag.source, flag.target].append(idle.widest_tenure(flag))
    for pair, tenures in by_pair.items():
        flag_ids = (FlagId(*pair, event) for event in usable_event_ids(*pair))
        usable = {flag_id.event: in_library[flag_id] for flag_id in flag_ids if flag_id not in held}
        is_tight = False
        while crowded := _colour(tenures, usable):
            if movable := [tenure for tenure in crowded if tenure.narrower]:
                for tenure in movable:
                    tenure.narrow()
            elif is_tight:
                break
            else:
                is_tight = True
                for tenure in tenures:
                    _tighten(tenure)
    return [tenure for tenures in by_pair.values() for tenure in tenures]


class _IdleEnds:
    """Where each pipe starts and ends its work in the function's own body."""

    def __init__(self, program: Program) -> None:
        self._first = {pipe: node for node in reversed(program.body.nodes) for pipe in node.pipes}
        # A wait on the scalar pipe holds back all issue, so there it must not come before any other work.
        self._last = {pipe: node for node in program.body.nodes for pipe in node.pipes - {Pipe.S}}
        self._return = program.body.nodes[-1]

    def widest_tenure(self, flag: Flag) -> Tenure:
        """Primes before the source pipe has work, and drains when the target has no more, so that neither waits."""
        if flag.loop is None:
            return Tenure(flag, flag.set_at, Site(flag.waiter, Slot.WAIT))
        last = self._last.get(flag.target)
        drain = Site(last, Slot.DRAIN) if last else Site(self._return, Slot.PRIME)
        tenure = Tenure(flag, Site(self._first[flag.source], Slot.PRIME), drain)
        tenure.narrower = list(_outwards(flag.loop))
        return tenure


def _outwards(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent.owner


def _colour(tenures: list[Tenure], usable: dict[int, list[Order]]) -> list[Tenure]:
    """Gives each tenure the lowest id that is free, also of the library calls listed for it.

    Returns the tenures that were in flight when one found none.
    """
    holders: dict[int, Tenure] = {}
    crowded: dict[Tenure, None] = {}
    for tenure in sorted(tenures, key=lambda tenure: (tenure.begin.order, tenure.end.order)):
        begin, end = tenure.begin.order, tenure.end.order
        holders = {event: holder for event, holder in holders.items() if holder.end.order >= begin}
        tenure.event = None
        for event, calls in usable.items():
            if event not in holders and bisect_left(calls, begin) == bisect_left(calls, end):
                tenure.event, holders[event] = event, tenure
                break
        else:
            crowded |= dict.fromkeys((tenure, *holders.values()))
    return list(crowded)


def _tighten(tenure: Tenure) -> None:
    """Moves a forward flag's set and wait together, past ops of other pipes alone, so that no op waits longer."""
    flag = tenure.flag
    if flag.loop:
        return
    nodes = flag.waiter.parent.nodes
    set_before, wait_before = flag.set_at.node.position + 1, flag.waiter.position
    while set_before < wait_before and not _occupies(nodes[set_before], flag.source):
        set_before += 1
    while wait_before > set_before and not _occupies(nodes[wait_before - 1], flag.target):
        wait_before -= 1
    tenure.begin, tenure.end = Site(nodes[set_before], Slot.PRIME), Site(nodes[wait_before], Slot.WAIT)


def _occupies(node: Node, pipe: Pipe) -> bool:
    return pipe is Pipe.S or pipe in node.pipes
