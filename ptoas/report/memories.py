"""Which bytes of the on-chip memories hold which tile's value, and from when to when."""

from bisect import bisect_right
from collections import defaultdict
from typing import NamedTuple

from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.target import Arch, Space
from ptoas.report.names import Name, Names
from ptoas.sim.core import Core
from ptoas.sim.events import CoreId, Work
from ptoas.sim.memory import Memory
from ptoas.sim.timeline import Step, Timeline


class Stay:
    """The life of one value: from its first write to its last use. Ops that work in place prolong it."""

    __slots__ = ("end", "first", "high", "is_read", "low", "name", "start")

    def __init__(self, name: Name, low: int, high: int, first: Step) -> None:
        self.name, self.low, self.high, self.first = name, low, high, first
        self.start, self.end, self.is_read = first.start, first.end, False

    def prolong(self, step: Step) -> None:
        self.start, self.end = min(self.start, step.start), max(self.end, step.end)


class Use(NamedTuple):
    step: Step
    role: Role
    low: int
    high: int
    name: Name


class _Held(NamedTuple):
    low: int
    high: int
    stay: Stay


class MemoryMap:
    def __init__(self, core: CoreId, memory: Memory) -> None:
        self.core, self.space, self.name = core, memory.space, memory.name
        self.stays: list[Stay] = []
        self.uses: list[Use] = []
        self._held: list[_Held] = []
        """Who has which bytes now, in order of address."""

    def add(self, use: Use) -> None:
        """An op's reads come before its writes."""
        first = last = bisect_right(self._held, use.low, key=lambda held: held.high)
        while last < len(self._held) and self._held[last].low < use.high:
            last += 1
        overlapped = self._held[first:last]
        if use.role is Role.READ and overlapped:
            for held in overlapped:
                held.stay.prolong(use.step)
                held.stay.is_read = True
                if held.stay.first.core != self.core:
                    held.stay.name = use.name  # Only the core that pops a tile has a name for it.
        else:
            nearby = self._held[max(first - 1, 0) : last + 1]
            stay = self._written(use, [held.stay for held in nearby if held.low <= use.high and use.low <= held.high])
            before = [held._replace(high=use.low) for held in overlapped[:1] if held.low < use.low]
            after = [held._replace(low=use.high) for held in overlapped[-1:] if held.high > use.high]
            self._held[first:last] = [*before, _Held(use.low, use.high, stay), *after]
        self.uses.append(use)

    def _written(self, use: Use, touching: list[Stay]) -> Stay:
        """A tile that is filled in parts, or updated in place, keeps its stay."""
        is_update = any(
            other.step is use.step and other.role is Role.READ and other.low < use.high and use.low < other.high
            for other in self.uses[-4:]
        )
        for stay in touching:
            is_part = (use.low, use.high) != (stay.low, stay.high) and not stay.is_read
            if stay.name == use.name and (is_update or is_part):
                stay.low, stay.high = min(stay.low, use.low), max(stay.high, use.high)
                stay.prolong(use.step)
                return stay
        self.stays.append(stay := Stay(use.name, use.low, use.high, use.step))
        return stay


class MappingTimeline(Timeline):
    """A timeline that also follows the memories."""

    def __init__(self, arch: Arch, names: Names) -> None:
        super().__init__(arch)
        self._names = names
        self.maps: dict[tuple[CoreId, str], MemoryMap] = {}
        """By the memory's name, since MX scales have memories of their own within one space."""

    def add_work(self, work: Work) -> Step:
        step, core = super().add_work(work), self.running[work.core]
        hulls: dict[tuple[Memory, Role, Name], list[tuple[int, int]]] = defaultdict(list)
        for touch in sorted(work.touches, key=lambda touch: touch.role is not Role.READ):
            if (memory := touch.region.memory).space is not Space.GM:
                hulls[memory, touch.role, self._names.of(core, work, touch)].append(touch.region.hull)
        for (memory, role, name), parts in hulls.items():
            if (key := (_owner(core, memory), memory.name)) not in self.maps:
                self.maps[key] = MemoryMap(key[0], memory)
            self.maps[key].add(Use(step, role, min(low for low, _ in parts), max(high for _, high in parts), name))
        return step


def _owner(core: Core, memory: Memory) -> CoreId:
    """A push may write straight into another core of the block."""
    cores = (core, *core.launch.running[core.id.block].values())
    return next((each.id for each in cores if each.memory(memory.space) is memory), core.id)
