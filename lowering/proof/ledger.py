"""Gives each access of a kernel its bits, one for each age that it can have, and finds those in conflict.

The age of an access is how many back edges have been passed since, of the outermost loop that has gone round.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.effects import Access, Target
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.byte_sets import Footprint, Memory, may_share
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.masks import SpanIndex, members
from ptoas.lowering.proof.boxes import Box, are_apart, box_of
from ptoas.lowering.proof.code import Code, Enter, Loop, Repeat, Work
from ptoas.lowering.proof.findings import BreachError, Hazard, HazardKind
from ptoas.lowering.proof.places import MOST_PLACES, Picks, picked_footprint, pickers
from ptoas.lowering.proof.touches import Groups, Touch, race, reach, streams


class _Varying(NamedTuple):
    """An operand whose address differs from path to path."""

    target: Target
    picked_by: list[SSAValue]
    general: range
    """The touches that cover it on all paths."""
    places: dict[tuple[int | None, ...], int | None]
    """The touch that stands for these numbers."""


class Ledger:
    """Bit `layer * width + n` stands for touch n. Layer 0 is the running iteration of every loop.

    Then each depth of loops has `horizon` layers, for the ages from 1 up. The last holds all greater ages too.
    """

    def __init__(self, code: Code, horizon: int, *, picks_slots: bool) -> None:
        self._code, self._horizon, self._picks_slots = code, horizon, picks_slots
        self._touches: list[Touch] = []
        self._numbers: dict[int, list[int]] = {}
        """The touches of the instruction at each position."""
        self._varying: dict[int, list[_Varying]] = defaultdict(list)
        self._positions: list[int] = []
        self._first_of: dict[Operation, int] = {}
        self._around: dict[int, tuple[Loop, ...]] = {}
        self._inside: dict[Loop, int] = {}
        self._number_touches(code)
        self._width = max(len(self._touches), 1)
        self._layers = 1 + horizon * max((loop.trips.depth for loop in code.loops), default=0)
        self._groups = Groups(code.arch)
        self._hulls = [touch.footprint.hull for touch in self._touches]
        hulls: dict[Memory, dict[int, Range]] = defaultdict(dict)
        for number, touch in enumerate(self._touches):
            self._groups.add(touch, 1 << number)
            hulls[touch.footprint.memory][number] = self._hulls[number]
        maps = {memory: SpanIndex(each) for memory, each in hulls.items()}
        self._maps = {one: [maps[other] for other in maps if may_share(one, other)] for one in maps}
        self.on_pipe = {pipe: self._at_all_ages(bits) for pipe, bits in self._groups.on_pipe.items()}
        self._stores = self._at_all_ages(self._groups.stores)
        self._harmless: dict[tuple[Footprint, Box | None, tuple[Loop, ...]], int] = defaultdict(int)
        """The bits whose bytes were found to be apart from a footprint, so that none is tested twice."""

    def _number_touches(self, code: Code) -> None:
        loops: tuple[Loop, ...] = ()
        for position, each in enumerate(code.instructions):
            first = len(self._touches)
            if isinstance(each, Enter):
                loops += (each.loop,)
                self._inside[each.loop] = first
            elif isinstance(each, Repeat):
                loops = loops[:-1]
                self._inside[each.loop] = (1 << first) - (1 << self._inside[each.loop])
            elif isinstance(each, Work):
                self._numbers[position], self._around[position] = [], loops
                for access in each.phase.accesses:
                    self._add(position, each, access)
                self._positions += [position] * (len(self._touches) - first)
                self._first_of.setdefault(each.op, first)

    def _add(self, position: int, work: Work, access: Access) -> None:
        (target, role), footprints, first = access, self._code.footprints, len(self._touches)
        run = footprints.exact(target) if isinstance(target, SSAValue) else None
        box = box_of(target, footprints.values)
        self._touches += [Touch(work, footprint, role, run, box) for footprint in reach(self._code, work, access)]
        self._numbers[position] += (general := range(first, len(self._touches)))
        if self._picks_slots and (picked_by := pickers(target)):
            self._varying[position].append(_Varying(target, picked_by, general, {}))
            # Room for its places, which are filled in as paths come upon them.
            anywhere = Footprint(self._touches[first].footprint.memory)
            self._touches += [Touch(work, anywhere, role, None)] * MOST_PLACES

    def touches_at(self, position: int, picks: Picks) -> list[int]:
        numbers = self._numbers[position]
        for target, picked_by, general, places in self._varying[position] if picks else ():
            key = tuple(picks.get(each) for each in picked_by)
            if key not in places and len(places) < MOST_PLACES and None not in key:
                own = {each: picks[each] for each in picked_by}
                footprint = picked_footprint(self._code.kernel.function, self._code.addresses, target, own)
                places[key] = general.stop + len(places) if footprint else None
                if footprint and (number := places[key]):
                    self._touches[number] = self._touches[number]._replace(footprint=footprint)
                    self._hulls[number] = footprint.hull
            if number := places.get(key):
                numbers = [*(each for each in numbers if each not in general), number]
        return numbers

    def _at_all_ages(self, bits: int) -> int:
        return sum(bits << layer * self._width for layer in range(self._layers))

    def _split(self, bits: int, loop: Loop) -> tuple[int, list[int]]:
        """The layers of the loops around this one, and each of its own."""
        start, row = (1 + (loop.trips.depth - 1) * self._horizon) * self._width, (1 << self._width) - 1
        own = bits >> start
        return bits ^ own << start, [own >> age * self._width & row for age in range(self._horizon)]

    def aged(self, bits: int, loop: Loop) -> int:
        """After the loop's back edge."""
        outer, ages = self._split(bits, loop)
        newest = outer & self._inside[loop]
        oldest = ages.pop()
        ages.insert(0, newest)
        ages[-1] |= oldest
        first = 1 + (loop.trips.depth - 1) * self._horizon
        return outer ^ newest | sum(each << layer * self._width for layer, each in enumerate(ages, first) if each)

    def left(self, bits: int, loop: Loop) -> int:
        """After the loop's exit, where its iterations are no longer told apart."""
        outer, ages = self._split(bits, loop)
        for each in ages:
            outer |= each
        return outer

    def check(self, position: int, numbers: list[int], unfinished: int) -> None:
        """Raises `BreachError` if the work at a position may conflict with an unfinished access."""
        if not (unfinished and numbers):
            return
        loops, first = self._around[position], self._numbers[position][0]
        # The library orders the phases of one op.
        unfinished &= ~((1 << first) - (1 << self._first_of[self._touches[first].work.op]))
        for number in numbers:
            touch, near = self._touches[number], 0
            for each in self._maps[touch.footprint.memory]:
                near |= each.meeting(self._hulls[number])
            if suspects := self._at_all_ages(near & self._groups.rivals(touch)) & unfinished:
                self._check_touch(number, suspects, loops)

    def _check_touch(self, number: int, suspects: int, loops: tuple[Loop, ...]) -> None:
        touch = self._touches[number]
        for layer, older in self._latest_first(suspects & ~self._harmless[touch.footprint, touch.box, loops]):
            earlier = self._touches[older]
            if not self._may_meet(earlier, touch, layer, loops):
                self._harmless[touch.footprint, touch.box, loops] |= 1 << layer * self._width + older
            elif layer or not streams(self._with(older), self._with(number), Footprint.may_overlap):
                first, second = self._hulls[older], self._hulls[number]
                shared = Range(max(first.low, second.low), min(first.high, second.high))
                is_placed = earlier.footprint.memory is touch.footprint.memory
                raise BreachError(race(earlier, touch, shared if is_placed else None, layer > 0))

    def _latest_first(self, bits: int) -> Iterator[tuple[int, int]]:
        for layer in range(self._layers):
            yield from ((layer, number) for number in members(bits >> layer * self._width & (1 << self._width) - 1))

    def _with(self, number: int) -> list[Touch]:
        """All touches of the same phase."""
        return [self._touches[each] for each in self._numbers[self._positions[number]]]

    def _may_meet(self, earlier: Touch, later: Touch, layer: int, loops: tuple[Loop, ...]) -> bool:
        if layer == 0:
            return earlier.footprint.may_overlap(later.footprint) and not are_apart(earlier.box, later.box)
        depth, age = divmod(layer - 1, self._horizon)
        trips, age = loops[depth].trips._replace(counter=self._code.addresses.counter(loops[depth].op)), age + 1
        farthest = trips.iterations.high - 1
        if age > farthest:
            return False
        distance = Linear.unknown(Range(age, farthest if age == self._horizon else age), 0)
        if earlier.box and are_apart(earlier.box.earlier(trips, distance), later.box):
            return False
        return earlier.footprint.earlier(trips, distance).may_overlap(later.footprint)

    def check_stores(self, op: Operation, unfinished: int) -> None:
        for _, number in self._latest_first(unfinished & self._stores):
            stored = next((touch for touch in self._with(number) if touch.writes), self._touches[number])
            place = stored.footprint
            raise BreachError(
                Hazard(HazardKind.STORE, stored.work.op, op, stored.pipe, Pipe.S, place.memory, place.hull)
            )
