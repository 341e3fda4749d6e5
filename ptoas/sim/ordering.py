"""Vector clocks: how much of each pipe's work, on any core, a pipe knows to be complete."""

from collections.abc import Mapping
from functools import reduce
from typing import NamedTuple

from ptoas.dialects.pto.target import REAL_PIPES, Pipe
from ptoas.sim.events import CoreId

Counts = tuple[int, ...]
"""One for each pipe of a core."""

PIPE_NUMBERS = {pipe: number for number, pipe in enumerate(REAL_PIPES)}
_NOTHING: Counts = (0,) * len(REAL_PIPES)


def _later(first: Counts, second: Counts) -> Counts:
    return tuple(map(max, first, second))


class Clock(NamedTuple):
    own: Counts = _NOTHING
    others: Mapping["CoreClocks", Counts] = {}
    """Shared between clocks, so that a flag costs the same however many cores there are."""

    def joined(self, other: "Clock") -> "Clock":
        return Clock(_later(self.own, other.own), _merged(self.others, other.others))


def _merged(
    first: Mapping["CoreClocks", Counts], second: Mapping["CoreClocks", Counts]
) -> Mapping["CoreClocks", Counts]:
    if first is second or not first or not second:
        return first or second
    news = {
        core: _later(counts, known) for core, counts in second.items() if counts != (known := first.get(core, _NOTHING))
    }
    merged = {**first, **news}
    return second if merged == second else first if merged == first else merged


class CoreClocks:
    """The pipes of one core. Each numbers its work from 1."""

    def __init__(self, identity: CoreId) -> None:
        self.id = identity
        self._issued = list(_NOTHING)
        self._clocks = dict.fromkeys(REAL_PIPES, Clock())

    def issue(self, pipe: Pipe) -> int:
        self._issued[PIPE_NUMBERS[pipe]] += 1
        return self._issued[PIPE_NUMBERS[pipe]]

    def known_to(self, pipe: Pipe) -> Clock:
        return self._clocks[pipe]

    def drained(self, pipe: Pipe) -> Clock:
        """What is complete once the pipe's work so far is."""
        if pipe is Pipe.ALL:
            return Clock(tuple(self._issued), reduce(_merged, (clock.others for clock in self._clocks.values())))
        (own, others), at = self._clocks[pipe], PIPE_NUMBERS[pipe]
        return Clock((*own[:at], self._issued[at], *own[at + 1 :]), others)

    def learn(self, pipe: Pipe, clock: Clock) -> None:
        """The scalar unit issues everything, so each pipe's later work follows what that has waited for."""
        before = after = None
        for each in REAL_PIPES if pipe in (Pipe.S, Pipe.ALL) else (pipe,):
            if after is None or self._clocks[each] is not before:  # After a full barrier the pipes share one clock.
                before, after = self._clocks[each], self._clocks[each].joined(clock)
            self._clocks[each] = after

    def barrier(self, pipe: Pipe) -> None:
        if pipe is Pipe.ALL:
            self._clocks = dict.fromkeys(REAL_PIPES, self.drained(pipe))
        elif pipe is not Pipe.S:
            self._clocks[pipe] = self.drained(pipe)

    def received(self, sender: "CoreClocks", clock: Clock) -> Clock:
        """A clock of `sender`, as this core holds it."""
        if sender is self:
            return clock
        others = {**clock.others, sender: clock.own}
        return Clock(others.pop(self, _NOTHING), others)
