"""A quick run of a few iterations of each loop, which tells what a layout costs and which shared bytes are to blame."""

from collections import defaultdict
from typing import NamedTuple

from ptoas.dialects.pto.effects import Kind, Role
from ptoas.dialects.pto.target import REAL_PIPES, STREAMING_BYTES, Pipe, Space, runs_in_order
from ptoas.lowering.analysis.costs import Cost
from ptoas.lowering.schedule.outline import Choice, Loop, Node, Outline, Step
from ptoas.lowering.schedule.prices import static_cost
from ptoas.lowering.schedule.slots import Layout, slot_count, slot_pitch
from ptoas.lowering.schedule.webs import Web

_FOLLOWED = ((12, 4), (8, 4), (8, 3), (6, 3), (4, 3), (4, 2), (3, 2), (2, 2), (2, 1), (1, 1))
"""How many iterations of the innermost loops, and of the others, are run. The first that is short enough is taken."""
_FOLLOWED_FAR = (20, 4)
"""Comes before those where a value may have more slots than they would fill twice."""
_MOST_EVENTS = 700
_SCALAR, _ALL = REAL_PIPES.index(Pipe.S), -1

Iterations = dict[Loop, int]


class Wait(NamedTuple):
    """`later` could not be written until `earlier` was done with the same bytes."""

    earlier: Web
    later: Web
    loop: Loop | None
    """The outermost loop in which the two were in different iterations."""


class Verdict(NamedTuple):
    cycles: float
    waits: dict[Wait, float]
    """Those on the longest path, and the cycles that each lost."""


class _Life:
    """One web in one iteration of its loops."""

    def __init__(self, web: Web, iterations: Iterations) -> None:
        self.web, self.iterations = web, iterations
        self.last_uses: dict[int, int] = {}
        """The last event on each pipe."""
        self.last_writes: dict[int, int] = {}


class _Event:
    def __init__(self, pipe: int, cost: Cost, is_free_to_follow: bool) -> None:
        self.pipe, (self.busy, self.latency) = pipe, cost
        self.is_free_to_follow = is_free_to_follow
        """Whether it may overwrite what earlier events of its pipe used without waiting for them."""
        self.needs: list[int] = []
        self.begins: list[_Life] = []
        self.covers: list[tuple[int, int]] = []
        """For each loop and choice around it, where that ends, and the last event of this pipe in it."""


class Rehearsal:
    def __init__(self, outline: Outline, webs: list[Web], most_slots: int) -> None:
        self._arch = outline.arch
        self._web_of = {touch: web for web in webs for touch in web.touches}
        choices = (_FOLLOWED_FAR, *_FOLLOWED) if 2 * most_slots > _FOLLOWED[0][0] else _FOLLOWED
        self._followed = next(
            (each for each in choices if _length(outline.body, each) <= max(_MOST_EVENTS, 4 * len(outline.touches))),
            _FOLLOWED[-1],
        )
        self._events: list[_Event] = []
        self._lives: dict[tuple[object, ...], _Life] = {}
        self._costs: dict[tuple[object, int], Cost] = {}
        self._unroll(outline.body, {})

    def __len__(self) -> int:
        return len(self._events)

    def _unroll(self, nodes: list[Node], iterations: Iterations) -> None:
        for node in nodes:
            if isinstance(node, Step):
                self._add(node, iterations)
                continue
            first = len(self._events)
            if isinstance(node, Loop):
                for iteration in range(_trips(node, self._followed)):
                    self._unroll(node.body, iterations | {node: iteration})
            elif node.loop:
                self._unroll(node.arms[node.first_arm ^ (iterations[node.loop] > 0)], iterations)
            else:
                for arm in node.arms:
                    self._unroll(arm, iterations)
            # A flag for a later op is set after the whole construct.
            last = {self._events[number].pipe: number for number in range(first, len(self._events))}
            for event in self._events[first:]:
                event.covers.append((len(self._events), last[event.pipe]))

    def _add(self, step: Step, iterations: Iterations) -> None:
        for position, (phase, touches) in enumerate(step.phases):
            if (key := (step.op, position)) not in self._costs:
                self._costs[key] = static_cost(self._arch, step.op, phase)
            pipe, number = _ALL if phase.pipe is Pipe.ALL else REAL_PIPES.index(phase.pipe), len(self._events)
            is_in_order = runs_in_order(self._arch, phase.pipe)
            event = _Event(pipe, self._costs[key], is_in_order or phase.kind is Kind.LOAD)
            lives = []
            for touch in touches:
                web, writes = self._web_of[touch], touch.role is not Role.READ
                name = (
                    web,
                    *(
                        iterations[loop]
                        for loop in touch.loops
                        if web.loops and loop.trips.depth <= web.loops[-1].trips.depth
                    ),
                )
                if (life := self._lives.get(name)) is None:
                    life = self._lives[name] = _Life(web, iterations)
                    event.begins.append(life)
                streams = phase.kind is Kind.STREAM and touch.end - touch.start >= STREAMING_BYTES
                for other, earlier in (life.last_uses if writes else life.last_writes).items():
                    if other != pipe or not (event.is_free_to_follow or streams):
                        event.needs.append(self._signal(earlier, number))
                lives.append((life, writes))
            for life, writes in lives:
                life.last_uses[pipe] = number
                if writes:
                    life.last_writes[pipe] = number
            self._events.append(event)

    def _signal(self, earlier: int, later: int) -> int:
        """The event after which the flag from one to the other is set."""
        for end, last in self._events[earlier].covers:
            if end <= later:
                earlier = last
        return earlier

    def run(self, layout: Layout) -> Verdict:
        cells = _Cells(layout)
        free, latest = [0.0] * len(REAL_PIPES), [-1] * len(REAL_PIPES)
        landed: list[float] = []
        causes: list[tuple[int, _Life | None, _Life | None, float]] = []
        for number, event in enumerate(self._events):
            pipe = event.pipe
            if pipe == _ALL:
                start, cause = max((landed[each], each) if each >= 0 else (0, -1) for each in latest)
                pipe = _SCALAR
            else:
                start, cause = max((free[pipe], latest[pipe]), (free[_SCALAR], latest[_SCALAR]))
            for need in event.needs:
                if landed[need] > start:
                    start, cause = landed[need], need
            unhindered, old, new = start, None, None
            for life in event.begins:
                for other in cells.take(life):
                    for other_pipe, use in other.last_uses.items():
                        if use < number and (other_pipe != pipe or not event.is_free_to_follow):
                            signal = self._signal(use, number)
                            if landed[signal] > start:
                                start, cause, old, new = landed[signal], signal, other, life
            free[pipe], latest[pipe] = start + event.busy, number
            landed.append(start + event.busy + event.latency)
            causes.append((cause, old, new, start - unhindered))
        cycles, at = max(((time, number) for number, time in enumerate(landed)), default=(0, -1))
        waits: dict[Wait, float] = defaultdict(float)
        while at >= 0:
            at, old, new, lost = causes[at]
            if old and new:
                apart = (loop for loop, turn in old.iterations.items() if new.iterations.get(loop, turn) != turn)
                waits[Wait(old.web, new.web, next(apart, None))] += lost
        return Verdict(cycles, waits)


class _Cells:
    """Cuts each memory where any slot starts or ends, and knows the last life in each piece."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        bounds: dict[Web, list[tuple[int, int]]] = {}
        cuts: dict[Space, set[int]] = defaultdict(set)
        for web, (start, rotation) in layout.items():
            pitch = slot_pitch(web)
            bounds[web] = [(low, low + web.size) for low in range(start, start + slot_count(rotation) * pitch, pitch)]
            cuts[web.space].update(*bounds[web])
        numbers = {space: {cut: at for at, cut in enumerate(sorted(each))} for space, each in cuts.items()}
        holders: dict[Space, list[_Life | None]] = {space: [None] * len(each) for space, each in cuts.items()}
        self._slots = {
            web: [(holders[web.space], numbers[web.space][low], numbers[web.space][high]) for low, high in each]
            for web, each in bounds.items()
        }

    def take(self, life: _Life) -> list[_Life]:
        """Gives those that had its bytes before."""
        slot = 0
        for loop, count in reversed(self._layout[life.web].rotation):
            slot = slot * count + life.iterations[loop] % count
        holders, low, high = self._slots[life.web][slot]
        before = [each for each in dict.fromkeys(holders[low:high]) if each]
        holders[low:high] = [life] * (high - low)
        return before


def _trips(loop: Loop, followed: tuple[int, int]) -> int:
    return min(loop.trips.iterations.high, followed[_has_loop(loop.body)])


def _has_loop(nodes: list[Node]) -> bool:
    return any(any(map(_has_loop, node.arms)) if isinstance(node, Choice) else isinstance(node, Loop) for node in nodes)


def _length(nodes: list[Node], followed: tuple[int, int]) -> int:
    total = 0
    for node in nodes:
        if isinstance(node, Loop):
            total += _trips(node, followed) * _length(node.body, followed)
        else:
            total += 1 if isinstance(node, Step) else sum(_length(arm, followed) for arm in node.arms)
    return total
