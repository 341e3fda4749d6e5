"""Which steps must not run at the same time. Sets of steps are bit masks over their numbers."""

from collections import defaultdict

from ptoas.dialects.pto.effects import Kind, Role
from ptoas.dialects.pto.target import STREAMING_BYTES, Arch, Pipe, Space, runs_in_order
from ptoas.lowering.analysis.byte_sets import Memory, is_global
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.masks import SpanIndex
from ptoas.lowering.analysis.values import Trips
from ptoas.lowering.sync.program import Program, Step, Touch

_REMEMBERED = 1024
"""Of how many steps the suspects are kept. Those of all would take the square of their count."""


class Hazards:
    def __init__(self, program: Program) -> None:
        self._arch = program.arch
        self.on_pipe: dict[Pipe, int] = dict.fromkeys(Pipe, 0)
        self._of_kind: dict[Kind, int] = dict.fromkeys(Kind, 0)
        ranges: dict[tuple[Memory, bool, int], dict[int, Range]] = defaultdict(dict)
        self._hulls = [[touch.footprint.hull for touch in step.touches] for step in program.steps]
        for step in program.steps:
            bit = 1 << step.number
            self._of_kind[step.kind] |= bit
            if step.touches:
                self.on_pipe[step.pipe] |= bit
            for ordinal, (touch, hull) in enumerate(zip(step.touches, self._hulls[step.number], strict=True)):
                ranges[touch.footprint.memory, touch.writes, ordinal][step.number] = hull
        self._index: dict[Memory, list[tuple[bool, SpanIndex]]] = defaultdict(list)
        for (memory, writes, _), hulls in ranges.items():
            self._index[memory].append((writes, SpanIndex(hulls)))
        self._suspects: dict[int, int] = {}

    def suspects(self, step: Step) -> int:
        """A quick superset of the steps that conflict with `step`, in any iteration."""
        if step.number not in self._suspects:
            if len(self._suspects) == _REMEMBERED:
                self._suspects.clear()
            self._suspects[step.number] = self._find_suspects(step)
        return self._suspects[step.number]

    def _find_suspects(self, step: Step) -> int:
        own_pipe, found = self.on_pipe[step.pipe], 0
        for touch, hull in zip(step.touches, self._hulls[step.number], strict=True):
            for memory in self._sharing(touch.footprint.memory):
                for writes, spans in self._index.get(memory, ()):
                    if writes or touch.writes:
                        found |= spans.meeting(hull)
                    elif memory is Space.ACC:
                        found |= spans.meeting(hull) & ~own_pipe
        return found & ~(own_pipe & self._ordered_with(step))

    def _sharing(self, memory: Memory) -> list[Memory]:
        if memory is Space.GM:
            return [other for other in self._index if is_global(other)]
        return [memory, Space.GM] if is_global(memory) else [memory]

    def _ordered_with(self, step: Step) -> int:
        """The steps that need no barrier against `step`, should they be on its pipe."""
        if runs_in_order(self._arch, step.pipe) or step.kind is Kind.SIGNAL:
            return -1
        return self._of_kind[Kind.SIGNAL] | (self._of_kind[Kind.LOAD] if step.kind is Kind.LOAD else 0)

    def within_iteration(self, earlier: Step, later: Step) -> bool:
        """Whether a suspect conflicts with `later` in the same iteration of the loops around both."""
        pairs = [pair for pair in _contending(earlier, later) if pair[0].footprint.may_overlap(pair[1].footprint)]
        return bool(pairs) and not (self._arch is Arch.A3 and _streams(earlier, later, pairs))

    def across_iterations(self, earlier: Step, later: Step, loop: Trips, distance: Linear) -> bool:
        """Whether a suspect, run `distance` iterations of `loop` before `later`, conflicts with it."""
        return any(
            old.footprint.earlier(loop, distance).may_overlap(new.footprint) for old, new in _contending(earlier, later)
        )


def _contending(earlier: Step, later: Step) -> list[tuple[Touch, Touch]]:
    """Two reads contend too, if they are of acc and from different pipes."""
    return [
        (old, new)
        for old in earlier.touches
        for new in later.touches
        if old.writes or new.writes or (new.footprint.memory is Space.ACC and earlier.pipe is not later.pipe)
    ]


def _streams(earlier: Step, later: Step, overlapping: list[tuple[Touch, Touch]]) -> bool:
    """Whether `later` only follows on the heels of `earlier`, through the one long run of bytes that it wrote."""
    if any(step.pipe is not Pipe.V or step.kind is not Kind.STREAM for step in (earlier, later)):
        return False
    if any(touch.role is Role.SCRATCH for touch in earlier.touches + later.touches):
        return False
    written = [touch.exact for touch in earlier.touches if touch.writes]
    if len(written) != 1 or (run := written[0]) is None or run.length < STREAMING_BYTES:
        return False
    reads_run = any(not touch.writes and touch.exact == run for touch in later.touches)
    return reads_run and all(old.exact == run == new.exact for old, new in overlapping)
