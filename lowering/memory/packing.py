"""Places pieces in one memory so that those in conflict share no byte, at the least cost or in the fewest bytes."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import accumulate

from ptoas.dialects.pto.target import round_up
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.masks import members
from ptoas.lowering.memory.occupancy import Occupancy

_FORBIDDEN = 1 << 62
_MOST_ROUNDS = 4


class Piece:
    def __init__(self, members: int, size: int, first: int, last: int) -> None:
        self.members = members
        """The allocations that lie in it, as bits."""
        self.size, self.first, self.last = size, first, last
        """Its bytes, and the first and last point at which it is live."""
        self.conflicts = 0
        """The allocations with which it may share no byte."""
        self.partners: list[Piece] = []
        """Those with which it may share all its bytes or none."""
        self.floor = 0
        """The lowest address that it may have."""
        self.costs: dict[Piece, int] = {}
        """What it costs to share a byte with each of these."""


Layout = dict[Piece, int]
Order = Callable[[Piece], tuple[int, ...]]

_ORDERS: tuple[Order, ...] = (
    lambda piece: (-piece.size, piece.first),
    lambda piece: (piece.first, -piece.size),
    lambda piece: (-piece.size * (piece.last - piece.first), piece.first),
    lambda piece: (-piece.size, -piece.last),
    lambda piece: (piece.first - piece.last, -piece.size),
)


def end_of(layout: Layout) -> int:
    return max((address + piece.size for piece, address in layout.items()), default=0)


def cost_of(layout: Layout) -> int:
    return sum(_own_cost(layout, piece) for piece in layout)


def _own_cost(layout: Layout, piece: Piece) -> int:
    start, end = layout[piece], layout[piece] + piece.size
    return sum(cost for other, cost in piece.costs.items() if start - other.size < layout[other] < end)


def first_gap(taken: Iterable[Range], size: int, alignment: int, start: int = 0) -> int:
    for low, high in sorted(taken):
        if low - start >= size:
            break
        start = max(start, round_up(high + 1, alignment))
    return start


class Packer:
    def __init__(self, pieces: Sequence[Piece], alignment: int, taken: list[Range]) -> None:
        self._pieces, self._alignment, self._taken = pieces, alignment, taken

    def apart(self) -> Layout:
        """No two pieces share a byte."""
        layout: Layout = {}
        start = 0
        for piece in self._pieces:
            layout[piece] = first_gap(self._taken, piece.size, self._alignment, max(start, piece.floor))
            start = round_up(layout[piece] + piece.size, self._alignment)
        return layout

    def tightest(self, enough: int) -> Layout:
        """The layout that ends lowest among several tries, which stop at one that ends by `enough`."""
        best = None
        for layout in self._tight_layouts():
            if best is None or end_of(layout) < end_of(best):
                best = layout
            if end_of(best) <= enough:
                break
        assert best is not None
        return best

    def cheapest(self, capacity: int, fewest: int) -> Layout:
        """The layout with the least cost that fits, or the tightest if none does. None takes under `fewest` bytes."""
        found = []
        for order in _ORDERS[:2]:
            if (layout := self._greedy(sorted(self._pieces, key=order), capacity)) is not None:
                if not cost_of(layout):
                    return layout
                found.append(layout)
        if end_of(tight := self.tightest(fewest)) > capacity and not found:
            return tight
        found += [tight] * (end_of(tight) <= capacity)
        return min((self._improved(layout, capacity) for layout in found), key=cost_of)

    def _tight_layouts(self) -> Iterator[Layout]:
        for order in _ORDERS:
            pieces = sorted(self._pieces, key=order)
            for _ in range(_MOST_ROUNDS):
                layout = self._greedy(pieces, None)
                assert layout is not None
                yield layout
                # Those that ended up on top choose first in the next round.
                end = end_of(layout)
                pieces.sort(key=lambda piece: layout[piece] + piece.size < end)

    def _greedy(self, pieces: list[Piece], capacity: int | None) -> Layout | None:
        """With no capacity, each piece takes the lowest address whatever it costs."""
        draft = _Draft({}, self._alignment, self._taken)
        for piece in pieces:
            cost, address = draft.best_address(piece, capacity or _FORBIDDEN, weighs=bool(capacity))
            if cost >= _FORBIDDEN:
                return None
            draft.place(piece, address)
        return draft.layout

    def _improved(self, layout: Layout, capacity: int) -> Layout:
        """Moves one piece at a time, the costliest first, for as long as that helps."""
        draft = _Draft(layout, self._alignment, self._taken)
        own_cost = partial(_own_cost, layout)
        for _ in range(_MOST_ROUNDS):
            has_moved = False
            for piece in sorted(self._pieces, key=own_cost, reverse=True):
                if now := own_cost(piece):
                    cost, address = draft.best_address(piece, capacity, weighs=True)
                    if cost < now:
                        draft.place(piece, address)
                        has_moved = True
            if not has_moved:
                break
        return layout


class _Draft:
    """A layout, as it is being filled or changed."""

    def __init__(self, layout: Layout, alignment: int, taken: list[Range]) -> None:
        self.layout, self._alignment, self._taken = layout, alignment, taken
        self._occupancy = Occupancy()
        for piece, address in layout.items():
            self.place(piece, address)

    def place(self, piece: Piece, address: int) -> None:
        self.layout[piece] = address
        for number in members(piece.members):
            self._occupancy.place(number, address, round_up(address + piece.size, self._alignment))

    def best_address(self, piece: Piece, capacity: int, *, weighs: bool) -> tuple[int, int]:
        """The least cost at which the piece fits among those in the layout, and the lowest address that has it."""
        layout, spans = self.layout, [(low, high + 1, _FORBIDDEN) for low, high in self._taken]
        spans += [(start, end, _FORBIDDEN) for start, end in self._occupancy.taken_by(piece.conflicts)]
        partners = [layout[other] for other in piece.partners if other in layout]
        # Many neighbours lie on the same bytes, so there are few spans to sort.
        weights: dict[tuple[int, int], int] = defaultdict(int)
        for neighbours in (dict.fromkeys(piece.partners, _FORBIDDEN), piece.costs if weighs else {}):
            for other, weight in neighbours.items():
                if other in layout:
                    weights[layout[other], other.size] += weight
        spans += [(start, start + size, weight) for (start, size), weight in weights.items()]
        by_start, by_end = sorted(spans), sorted(spans, key=lambda span: span[1])
        starts, ends = [span[0] for span in by_start], [span[1] for span in by_end]
        started = list(accumulate((span[2] for span in by_start), initial=0))
        ended = list(accumulate((span[2] for span in by_end), initial=0))
        best = (_FORBIDDEN, 0)
        candidates = sorted({piece.floor, *partners, *(round_up(end, self._alignment) for end in ends)})
        for address in candidates[bisect_left(candidates, piece.floor) :]:
            if address + piece.size > capacity or not best[0]:
                break
            cost = started[bisect_left(starts, address + piece.size)] - ended[bisect_right(ends, address)]
            best = min(best, (cost - partners.count(address) * _FORBIDDEN, address))
        return best
