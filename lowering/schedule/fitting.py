"""Fits the webs of one memory, with their slots, so that those which share bytes make each other wait least."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from itertools import accumulate

from ptoas.dialects.pto.target import Arch, alignment, plannable_bytes, round_up
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.memory.occupancy import Occupancy
from ptoas.lowering.schedule.slots import Layout, Place, Rotation, extent
from ptoas.lowering.schedule.webs import Web

_NEIGHBOURS = 24
"""How many webs before and after one in the text it shuns from the start, which keeps the work linear."""
_FORBIDDEN = 1 << 60
_NEAREST_COST = 1 << 10
_COST_OF_A_CYCLE = 1 << 8
_MOST_ATTEMPTS = 3

_Span = tuple[int, int, int]
"""A start, an end, and what it costs to share a byte between them."""


class Fitter:
    def __init__(self, webs: list[Web], kept: list[Range], arch: Arch) -> None:
        """The webs are in the order of the text."""
        self.webs, self._kept = webs, kept
        self._capacity, self._alignment = plannable_bytes(arch, webs[0].space), alignment(webs[0].space)
        self._costs: dict[Web, dict[Web, int]] = {web: defaultdict(int) for web in webs}
        in_loop: dict[object, list[Web]] = defaultdict(list)
        for web in webs:
            for loop in web.touches[0].loops:
                in_loop[loop].append(web)
        self._shun_neighbours(webs, is_ring=False)
        for members in in_loop.values():
            self._shun_neighbours(members, is_ring=True)

    def _shun_neighbours(self, webs: list[Web], *, is_ring: bool) -> None:
        for at, web in enumerate(webs):
            following = webs[at + 1 : at + 1 + _NEIGHBOURS]
            if is_ring:
                following += webs[: min(at, _NEIGHBOURS - len(following))]
            for distance, other in enumerate(following, 1):
                self._charge(web, other, _NEAREST_COST // distance * (_hindrance(web, other) + is_ring))

    def _charge(self, first: Web, second: Web, cost: int) -> None:
        self._costs[first][second] += cost
        self._costs[second][first] += cost

    def learn(self, first: Web, second: Web, lost_cycles: float) -> None:
        self._charge(first, second, round(lost_cycles * _COST_OF_A_CYCLE))

    def fit(self, rotations: dict[Web, Rotation]) -> Layout | None:
        sizes = {web: extent(web, rotations.get(web, ())) for web in self.webs}
        order = sorted((web for web in self.webs if not web.is_pinned), key=lambda web: -sizes[web])
        for attempt in range(_MOST_ATTEMPTS + 1):
            starts = {web: web.start for web in self.webs if web.is_pinned}
            occupancy = Occupancy()
            for web, pinned in starts.items():
                occupancy.place(web.number, pinned, round_up(pinned + sizes[web], self._alignment))
            for web in order:
                # The last attempt heeds nothing but what is live.
                taken = [(low, end, _FORBIDDEN) for low, end in occupancy.taken_by(web.conflicts)]
                taken += self._shunned(web, starts, sizes) if attempt < _MOST_ATTEMPTS else ()
                if (start := self._best_start(sizes[web], taken)) is None:
                    order.remove(web)
                    order.insert(0, web)
                    break
                starts[web] = start
                occupancy.place(web.number, start, round_up(start + sizes[web], self._alignment))
            else:
                return {web: Place(starts[web], rotations.get(web, ())) for web in self.webs}
        return None

    def _shunned(self, web: Web, starts: dict[Web, int], sizes: dict[Web, int]) -> list[_Span]:
        costs = self._costs[web].items()
        return [
            (start, start + sizes[other], cost) for other, cost in costs if (start := starts.get(other)) is not None
        ]

    def _best_start(self, size: int, taken: list[_Span]) -> int | None:
        """The lowest of the cheapest."""
        taken = [*taken, *((low, high + 1, _FORBIDDEN) for low, high in self._kept)]
        by_low, by_end = sorted(taken), sorted(taken, key=lambda each: each[1])
        lows, ends = [each[0] for each in by_low], [each[1] for each in by_end]
        begun, ended = (list(accumulate((each[2] for each in order), initial=0)) for order in (by_low, by_end))
        best, lowest_cost = None, _FORBIDDEN
        for end in dict.fromkeys((0, *ends)):
            start = round_up(max(end, 0), self._alignment)
            if start + size > self._capacity or not lowest_cost:
                break
            cost = begun[bisect_left(lows, start + size)] - ended[bisect_right(ends, start)]
            if cost < lowest_cost:
                best, lowest_cost = start, cost
        return best


def _hindrance(earlier: Web, later: Web) -> int:
    """Waiting for another pipe loses more than a barrier does."""
    return 1 if earlier.touches[-1].pipe is later.touches[0].pipe else 8
