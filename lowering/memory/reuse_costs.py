"""What it costs in waiting for two tiles to share bytes.

The later tile's first write must wait for the earlier tile's last uses. That is free if the data already flows
that way, cheap on one pipe, and dear across pipes, the more so the closer the two are and the more often they run.
"""

from bisect import bisect_right
from collections import defaultdict
from itertools import groupby

from xdsl.ir import SSAValue

from ptoas.dialects.pto.target import Arch, Pipe, runs_in_order
from ptoas.lowering.analysis.flow import Arm
from ptoas.lowering.analysis.liveness import Liveness, Use
from ptoas.lowering.memory.packing import Piece

_NEIGHBOURS = 48
"""How many earlier lives each is weighed against. Sharing with one further back counts as free."""
_ON_ONE_PIPE, _ACROSS_PIPES, _PER_LOOP = 1 << 10, 1 << 14, 8
_DEEPEST = 6

Clock = dict[Pipe, int]
"""For each pipe, the number of its latest op that is known to be complete."""


class _Life:
    """From the write that gives a piece a new value to the value's last use."""

    def __init__(self, piece: Piece, start: int, pipe: Pipe, knows: Clock, arm: Arm) -> None:
        self.piece, self.start, self.pipe, self.knows = piece, start, pipe, knows
        self.loops = [each for each in arm.path if each.owner and each.owner.repeats]
        self.last: Clock = {}
        self.end = start


def weigh_reuse(liveness: Liveness, pieces: dict[SSAValue, list[Piece]], arch: Arch) -> None:
    """Fills in the costs of the pieces behind each name."""
    lives = _lives(liveness, pieces)
    by_end = sorted(lives, key=lambda life: life.end)
    ends = [life.end for life in by_end]
    in_loop: dict[Arm, list[_Life]] = defaultdict(list)
    for life in lives:
        count = bisect_right(ends, life.start)
        for earlier in by_end[max(count - _NEIGHBOURS, 0) : count]:
            depth = sum(a is b for a, b in zip(earlier.loops, life.loops, strict=False))
            _charge(earlier, life, life.knows, life.start - earlier.end, depth, arch)
        for loop in life.loops:
            in_loop[loop].append(life)
    for loop, members in in_loop.items():
        latest = sorted(members, key=lambda life: life.end)[-_NEIGHBOURS:]
        for life in members[:_NEIGHBOURS]:
            for earlier in latest:
                if life.end <= earlier.start:
                    distance = max(latest[-1].end - earlier.end, 0) + life.start - members[0].start + 1
                    _charge(earlier, life, {}, distance, life.loops.index(loop) + 1, arch)


def _charge(earlier: _Life, later: _Life, knows: Clock, distance: int, depth: int, arch: Arch) -> None:
    first, second = earlier.piece, later.piece
    if first is second or second.members & first.conflicts:
        return
    cost = 0
    for pipe, last in earlier.last.items():
        if pipe is later.pipe:
            cost += 0 if runs_in_order(arch, pipe) or last == later.start else _ON_ONE_PIPE
        elif pipe is not Pipe.S and knows.get(pipe, -1) < last:
            cost += _ACROSS_PIPES
    if cost:
        cost = max(cost * _PER_LOOP ** min(depth, _DEEPEST) // (distance + 1), 1)
        first.costs[second] = second.costs[first] = first.costs.get(second, 0) + cost


def _lives(liveness: Liveness, pieces: dict[SSAValue, list[Piece]]) -> list[_Life]:
    lives: list[_Life] = []
    current: dict[Piece, _Life] = {}
    clocks: dict[Pipe, Clock] = defaultdict(dict)
    written: dict[SSAValue, Clock] = {}
    steps = groupby((use for use in liveness.uses if use.pipe), lambda use: (use.op, use.pipe))
    for number, ((_, pipe), group) in enumerate(steps):
        assert pipe is not None
        uses: list[Use] = list(group)
        clock = dict(clocks[pipe])
        for use in uses:
            for source, known in written.get(use.name, {}).items():
                clock[source] = max(clock.get(source, -1), known)
        clocks[pipe] = clock
        for use in uses:
            is_new = use in liveness.overwrites and not any(
                not other.writes and other.name is use.name for other in uses
            )
            for piece in pieces.get(use.name, ()):
                if is_new or piece not in current:
                    lives.append(life := _Life(piece, number, pipe, clock, use.arm))
                    current[piece] = life
                current[piece].last[pipe] = current[piece].end = number
            if use.writes:
                written[use.name] = clock | {pipe: number}
    return lives
