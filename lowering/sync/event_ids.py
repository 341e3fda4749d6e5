"""Gives each flag an event id: an interval colouring for each ordered pair of pipes."""

from bisect import bisect_left
from collections import defaultdict

from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.target import EVENT_IDS, Pipe, usable_event_ids
from ptoas.lowering.sync.merging import with_fewer_ids
from ptoas.lowering.sync.program import Flag, Node, Program, Site, Slot

Order = tuple[int, int]


class Tenure:
    """The stretch of the text in which a flag holds its id.

    A forward flag holds it from its set to its wait, and a carried one from its priming set to its draining wait.
    """

    def __init__(self, flag: Flag, begin: Site, end: Site) -> None:
        self.flag, self.begin, self.end = flag, begin, end
        self.event: int | None = None
        """The first of the flag's ids."""
        self.narrower: list[Node] = []
        """The nodes around a carried flag's loop that could still be primed and drained instead, outermost last."""

    def narrow(self) -> None:
        node = self.narrower.pop()
        self.begin, self.end = Site(node, Slot.PRIME), Site(node, Slot.DRAIN)


def assign_event_ids(program: Program, flags: list[Flag], held: frozenset[FlagId], limit: int) -> list[Tenure]:
    """Tenures that serve all flags, with ids below `limit` and not `held` by callers. Any that do not fit have none."""
    in_library: dict[FlagId, list[Order]] = defaultdict(list)
    for node, used in program.library_flags:
        for flag_id in used:
            in_library[flag_id].append(Site(node, Slot.NODE).order)
    by_pair: dict[tuple[Pipe, Pipe], list[Tenure]] = defaultdict(list)
    idle = _IdleEnds(program)
    for flag in flags:
        by_pair[flag.source, flag.target].append(idle.widest_tenure(flag))
    fitted = []
    for pair, tenures in by_pair.items():
        flag_ids = (FlagId(*pair, event) for event in usable_event_ids(*pair) if event < limit)
        fitted += _fit(tenures, {flag_id.event: in_library[flag_id] for flag_id in flag_ids if flag_id not in held})
    return fitted


def _fit(tenures: list[Tenure], usable: dict[int, list[Order]]) -> list[Tenure]:
    """Colours the tenures of one pair of pipes. While some are left over, it takes the cheapest remedy there is."""
    is_tight = False
    while crowds := _colour(tenures, usable):
        if movable := {tenure for crowd in crowds for tenure in crowd if tenure.narrower}:
            for tenure in movable:
                tenure.narrow()
        elif not is_tight:
            is_tight = True
            for tenure in tenures:
                _tighten(tenure)
        elif replaced := with_fewer_ids([tenure.flag for tenure in crowd] for crowd in crowds):
            tenures = [tenure for tenure in tenures if tenure.flag not in replaced]
            tenures += map(_shortest_tenure, dict.fromkeys(replaced.values()))
        else:
            break
    return tenures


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
        tenure.narrower = list(flag.loop.outwards())
        return tenure


def _shortest_tenure(flag: Flag) -> Tenure:
    if flag.loop:
        return Tenure(flag, Site(flag.loop, Slot.PRIME), Site(flag.loop, Slot.DRAIN))
    tenure = Tenure(flag, flag.set_at, Site(flag.waiter, Slot.WAIT))
    _tighten(tenure)
    return tenure


def _colour(tenures: list[Tenure], usable: dict[int, list[Order]]) -> list[list[Tenure]]:
    """Gives each tenure the lowest run of ids that is free, also of the library calls listed for them.

    For each that finds none, returns those in flight with it: the holders, and the last that found none.
    """
    holders: dict[int, Tenure] = {}
    crowds: list[list[Tenure]] = []
    for tenure in sorted(tenures, key=lambda tenure: (tenure.begin.order, tenure.end.order)):
        begin, end = tenure.begin.order, tenure.end.order
        holders = {event: holder for event, holder in holders.items() if holder.end.order >= begin}
        tenure.event, free_in_a_row = None, 0
        for event in EVENT_IDS:
            calls = None if event in holders else usable.get(event)
            is_free = calls is not None and bisect_left(calls, begin) == bisect_left(calls, end)
            free_in_a_row = free_in_a_row + 1 if is_free else 0
            if free_in_a_row == tenure.flag.lag:
                tenure.event = event + 1 - free_in_a_row
                holders |= dict.fromkeys(range(tenure.event, event + 1), tenure)
                break
        else:
            left_over = [crowd[0] for crowd in crowds[-1:] if crowd[0].end.order >= begin]
            crowds.append([tenure, *left_over, *dict.fromkeys(holders.values())])
    return crowds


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
