"""Places a function's values anew, and gives rotating slots to those for which a pipe would else wait."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.queues import TFreeOp, TPopOp, TPushOp
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import Arch, Space, memory, plannable_bytes
from ptoas.dialects.pto.types import MultiTileBufType, TileBufType
from ptoas.lowering.schedule.fitting import Fitter
from ptoas.lowering.schedule.outline import MOVABLE_SPACES, Loop, Outline
from ptoas.lowering.schedule.rehearsal import Rehearsal, Verdict, Wait
from ptoas.lowering.schedule.slots import (
    Layout,
    Mover,
    Place,
    Rotation,
    extent,
    possible_counts,
    slot_count,
    slot_pitch,
)
from ptoas.lowering.schedule.webs import Web, find_webs

_MOST_ROUNDS, _FEWEST_ROUNDS = 24, 5
_EFFORT = 12_000
"""Rounds times the size of a round, for kernels between those bounds."""
_WORTHWHILE = 0.998
"""What a layout's cycles must be, as a share of the best so far, to replace it."""
_SETBACK = 1.02
_MOST_GROWN = 4


class Buffering(NamedTuple):
    most_slots: int = 4
    """For one value in one loop. With 1, values only move."""
    splits_in_place: bool = False
    """Whether an op that works in place may get an output of its own."""
    scalar_helpers: frozenset[str] = frozenset()
    """The functions that are known to use no tile."""


class Placed(NamedTuple):
    is_changed: bool
    remarks: list[Diagnostic]
    fits: bool = True
    """False if the values that `separate_values` took out of their memory found no room in it again."""
    wants_slots: bool = False
    """Whether a value that has the most slots allowed still waits for itself."""


def separate_values(function: func.FuncOp, arch: Arch, settings: Buffering) -> None:
    """Gives each value that can move bytes of its own, past the end of its memory. `place_buffers` must follow."""
    if _obstacle(function, arch, settings):
        return
    outline = Outline(function, arch)
    ends = {space: 2 * memory(arch, space).capacity for space in MOVABLE_SPACES}
    layout = {}
    for web in find_webs(outline, splits_in_place=settings.splits_in_place):
        layout[web] = Place(web.start if web.is_pinned else ends[web.space])
        ends[web.space] += slot_pitch(web)
    Mover(function, outline).move(layout)


def place_buffers(function: func.FuncOp, arch: Arch, settings: Buffering) -> Placed:
    """Rewrites a function that has addresses and no sync yet. No other function may call it."""
    if reason := _obstacle(function, arch, settings):
        return Placed(False, [about(function, "remark", f"tiles stay where they are: {reason}")])
    outline = Outline(function, arch)
    webs = find_webs(outline, splits_in_place=settings.splits_in_place)
    if not webs:
        return Placed(False, [])
    search = _Search(outline, webs, settings)
    if (found := search.run()) is None:
        return Placed(False, [], fits=False)
    layout, verdict = found
    remarks = list(_remarks(function, layout, verdict, search))
    if is_changed := any(place != Place(web.start) for web, place in layout.items()):
        Mover(function, outline).move(layout)
    wants_slots = any(
        wait.earlier is wait.later and (wait.loop, settings.most_slots) in layout[wait.later].rotation
        for wait in verdict.waits
    )
    return Placed(is_changed, remarks, wants_slots=wants_slots)


def _obstacle(function: func.FuncOp, arch: Arch, settings: Buffering) -> str | None:
    if is_synchronised_by_hand(function):
        return "the function is synchronised by hand"
    if any(isinstance(each.type, TileBufType | MultiTileBufType) for each in function.args):
        return "the function is given tiles, whose addresses are unknown"
    for op in function.walk():
        if isinstance(op, func.CallOp) and op.callee.root_reference.data not in settings.scalar_helpers:
            return "the function calls another, whose tiles are out of sight"
        if arch is Arch.A5 and _signals(op, arch):
            return "the function signals another core, which may use its tiles"
    return None


def _signals(op: Operation, arch: Arch) -> bool:
    """A queue's ops do too, but its slots are known."""
    if not isinstance(op, PTOOp) or isinstance(op, TPushOp | TPopOp | TFreeOp):
        return False
    return any(phase.kind is Kind.SIGNAL for phase in op.phases(arch))


class _Search:
    """Each round fits the webs and rehearses. Those that were waited for then get more slots, or shun each other."""

    def __init__(self, outline: Outline, webs: list[Web], settings: Buffering) -> None:
        self._arch, self._values, self._most_slots = outline.arch, outline.values, settings.most_slots
        self._rehearsal = Rehearsal(outline, webs, settings.most_slots)
        by_space: dict[Space, list[Web]] = defaultdict(list)
        for web in webs:
            by_space[web.space].append(web)
        self._fitters = {space: Fitter(each, outline.kept[space], outline.arch) for space, each in by_space.items()}
        self._given = {web: Place(web.start) for web in webs}
        self._rounds = max(_FEWEST_ROUNDS, min(_MOST_ROUNDS, _EFFORT // (len(self._rehearsal) + 8 * len(webs))))
        self._refused: set[tuple[Web, Rotation]] = set()

    def run(self) -> tuple[Layout, Verdict] | None:
        layout = dict(self._given)
        for fitter in self._fitters.values():
            layout |= fitter.fit({}) or {}
        if not self._fits(layout):
            return None
        verdict = self._rehearsal.run(layout)
        best = layout, verdict
        # Fewer shared bytes leave the order freer, even where they gain nothing yet.
        if self._fits(self._given) and (given := self._rehearsal.run(self._given)).cycles < verdict.cycles:
            best = self._given, given
        for _ in range(self._rounds):
            tried, grown = self._improved(layout, verdict)
            if not verdict.waits or (tried == layout and all(wait.earlier is wait.later for wait in verdict.waits)):
                break
            outcome = verdict if tried == layout else self._rehearsal.run(tried)
            if outcome.cycles < best[1].cycles * _WORTHWHILE:
                best = tried, outcome
            if grown and outcome.cycles > verdict.cycles * _SETBACK:
                self._refused.add(grown[-1])
                self._learn(outcome)
            else:
                layout, verdict = tried, outcome
        return self._pruned(*best)

    def _pruned(self, layout: Layout, verdict: Verdict) -> tuple[Layout, Verdict]:
        """Takes back the slots that gain nothing, as they cost scalar ops and event ids."""
        enough = verdict.cycles / _WORTHWHILE
        for web in [web for web, place in layout.items() if place.rotation][: self._rounds]:
            tried = layout | {web: Place(layout[web].start)}
            if (outcome := self._rehearsal.run(tried)).cycles <= enough:
                layout, verdict = tried, outcome
        return layout, verdict

    def _fits(self, layout: Layout) -> bool:
        return all(place.start < memory(self._arch, web.space).capacity for web, place in layout.items())

    def _learn(self, verdict: Verdict) -> list[Space]:
        shared = [(wait, lost) for wait, lost in verdict.waits.items() if wait.earlier is not wait.later]
        for wait, lost in shared:
            self._fitters[wait.later.space].learn(wait.earlier, wait.later, lost)
        return list(dict.fromkeys(wait.later.space for wait, _ in shared))

    def _improved(self, layout: Layout, verdict: Verdict) -> tuple[Layout, list[tuple[Web, Rotation]]]:
        """A layout that avoids the waits, and the webs that have more slots in it, the most deserving first."""
        stale, layout = self._learn(verdict), dict(layout)
        grown: dict[Web, Rotation] = {}
        rotations = {web: place.rotation for web, place in layout.items()}
        failures = 0
        for wait in sorted(verdict.waits, key=lambda wait: -verdict.waits[wait] / wait.later.size):
            web = wait.later
            if web in grown or (rotation := self.more_slots(wait, rotations[web])) is None:
                continue
            if (web, rotation) in self._refused or len(grown) + failures >= _MOST_GROWN:
                continue
            if fitted := self._fitters[web.space].fit(rotations | {web: rotation}):
                layout |= fitted
                rotations[web] = grown[web] = rotation
                stale = [space for space in stale if space is not web.space]
            else:
                self._refused.add((web, rotation))
                failures += 1
        for space in stale:
            layout |= self._fitters[space].fit(rotations) or {}
        return layout, list(grown.items())

    def has_room(self, web: Web, rotation: Rotation, layout: Layout) -> bool:
        rotations = {each: place.rotation for each, place in layout.items()}
        return self._fitters[web.space].fit(rotations | {web: rotation}) is not None

    def has_room_for_all(self, space: Space, layout: Layout) -> bool:
        needed = sum(extent(web, layout[web].rotation) for web in self._fitters[space].webs)
        return needed <= plannable_bytes(self._arch, space)

    def why_no_slots(self, loop: Loop) -> str:
        if not isinstance(loop.op, scf.ForOp):
            return "the loop is no scf.for"
        if self._values.of(loop.op.step).value is None:
            return "the loop's step is not a constant; count the iterations with a step of 1, and multiply"
        return "the loop's counter may wrap, or does not rise"

    def more_slots(self, wait: Wait, rotation: Rotation) -> Rotation | None:
        """What would ease a web's wait for its own value of an earlier iteration."""
        web, loop, counts = wait.later, wait.loop, dict(rotation)
        if wait.earlier is not web or web.is_pinned or loop is None or loop not in web.loops:
            return None
        for count in possible_counts(loop, self._values):
            if counts.get(loop, 1) < count <= self._most_slots:
                counts[loop] = count
                return tuple((each, counts[each]) for each in web.loops if each in counts)
        return None


def _remarks(function: func.FuncOp, layout: Layout, verdict: Verdict, search: _Search) -> Iterator[Diagnostic]:
    if moved := sum(place.start != web.start for web, place in layout.items()):
        yield about(function, "remark", f"{moved} of the {len(layout)} values in tiles have new addresses")
    for web, (_, rotation) in layout.items():
        if rotation:
            message = f"this value rotates through {slot_count(rotation)} slots of {web.size} bytes in {web.space}"
            yield about(web.touches[0].op, "remark", message)
    if verdict.waits:
        wait = max(verdict.waits, key=verdict.waits.__getitem__)
        if verdict.waits[wait] > verdict.cycles * (_SETBACK - 1):
            reason = _limit(wait, layout, search)
            yield about(wait.later.touches[0].op, "remark", f"this op still waits for its bytes: {reason}")


def _limit(wait: Wait, layout: Layout, search: _Search) -> str:
    web, loop, rotation = wait.later, wait.loop, layout[wait.later].rotation
    if web.is_pinned:
        return "its tile must stay put, as it may hold older contents or share bytes with something out of sight"
    if wait.earlier is not web:
        if search.has_room_for_all(web.space, layout):
            return "it shares them with another value, and no layout that was tried is faster"
        return f"it shares them with another value, as {web.space} has no room to keep all values apart"
    if more := search.more_slots(wait, rotation):
        if search.has_room(web, more, layout):
            return f"{web.space} has room for more slots, but the search found no gain in them"
        return f"{web.space} has no room for more slots"
    if loop is None:
        return "its value is used again with no loop between, so slots cannot help"
    if loop in dict(rotation):
        return "its value has all the slots that the loop's length and the event ids allow"
    if loop not in web.loops:
        return "its value cannot rotate, as it or its valid shape outlives an iteration of the loop"
    return f"its value cannot rotate, as {search.why_no_slots(loop)}"
