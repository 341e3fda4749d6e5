"""The numbers behind the page's two charts. Their size has a bound, however long the run."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import Any, TypeVar

from xdsl.ir import Operation

from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.target import Pipe, Space, memory
from ptoas.report.labels import PIPE_ORDER, core_label, core_order, pipe_label
from ptoas.report.memories import MappingTimeline, MemoryMap, Stay
from ptoas.report.names import Name
from ptoas.sim.events import CoreId
from ptoas.sim.timeline import Activity, Spent, Step, Stretch

MOST_STEPS = 40_000
MOST_BLOCKS = 16

Data = dict[str, Any]
Key = TypeVar("Key", bound=Hashable)


class Numbering(dict[Key, int]):
    """Numbers its keys in the order in which they are first looked up."""

    def __missing__(self, key: Key) -> int:
        self[key] = len(self)
        return self[key]


def _flat(rows: Iterable[Sequence[int]]) -> list[int]:
    return [number for row in rows for number in row]


class Charts:
    """The slowest block comes first, up to the step limit. Other blocks are drawn whole or not at all."""

    def __init__(self, timeline: MappingTimeline, path: Sequence[Stretch], sites: Numbering[Operation]) -> None:
        self._timeline, self._path, self._sites = timeline, path, sites
        self.tiles: Numbering[Name] = Numbering()
        self.slowest = path[-1].step.core.block if path else 0
        by_block: dict[int, list[Step]] = defaultdict(list)
        for step in timeline.steps:
            by_block[step.core.block].append(step)
        self.block_count = len(by_block)
        first = sorted(by_block.pop(self.slowest, []), key=lambda step: step.start)
        self.cut_at = first[MOST_STEPS].start if len(first) > MOST_STEPS else None
        """The cycle at which the charts stop short of the run."""
        steps, self.blocks = first[:MOST_STEPS], [self.slowest]
        for block, others in sorted(by_block.items()):
            if len(self.blocks) < MOST_BLOCKS and len(steps) + len(others) <= MOST_STEPS:
                self.blocks.append(block)
                steps += others
        self._steps = {step: number for number, step in enumerate(steps)}
        self._cores = sorted((core for core in timeline.finishes() if core.block in self.blocks), key=core_order)

    def data(self) -> Data:
        lanes = self._lanes()
        numbers = {lane: number for number, lane in enumerate(lanes)}
        finishes = self._timeline.finishes()
        maps = [each for each in self._timeline.maps.values() if each.core in self._cores]
        maps.sort(key=lambda each: (core_order(each.core), list(Space).index(each.space), each.name))
        return {
            "slowestBlock": self.slowest,
            "cutAt": self.cut_at,
            "cores": [
                {"name": core_label(core), "block": core.block, "cycles": finishes[core]} for core in self._cores
            ],
            "lanes": [
                {"core": self._cores.index(core), "pipe": pipe_label(pipe), **totals}
                for (core, pipe), totals in lanes.items()
            ],
            "steps": _flat(self._row(step, numbers[step.core, step.pipe]) for step in self._steps),
            "path": _flat(
                (self._steps[each.step], each.spent, each.start, each.end - each.start)
                for each in self._path
                if each.step in self._steps and each.spent is not Spent.OVERHEAD
            ),
            "memories": list(map(self._map, maps)),
        }

    def _lanes(self) -> dict[tuple[CoreId, Pipe], Data]:
        """Totals over the whole run, drawn or not."""
        totals: dict[tuple[CoreId, Pipe], Counter[str]] = defaultdict(Counter)
        for step in self._timeline.steps:
            totals[step.core, step.pipe]["busy" if step.activity is Activity.WORK else "stalled"] += (
                step.end - step.start
            )
        lanes = ((core, pipe) for core in self._cores for pipe in PIPE_ORDER)
        return {lane: {key: totals[lane][key] for key in ("busy", "stalled")} for lane in lanes if lane in totals}

    def _row(self, step: Step, lane: int) -> tuple[int, ...]:
        post = self._steps.get(step.post, -1) if step.post else -1
        length, latency = step.end - step.start, step.complete - step.end
        return lane, self._sites[step.op], step.activity, step.start, length, latency, post

    def _map(self, chart: MemoryMap) -> Data:
        return {
            "core": self._cores.index(chart.core),
            "space": chart.name,
            "capacity": memory(self._timeline.arch, chart.space).capacity,
            "used": _bytes_used(chart.stays),
            "stays": _flat(
                (self.tiles[each.name], self._steps[each.first], each.low, each.high, each.start, each.end - each.start)
                for each in chart.stays
                if each.first in self._steps
            ),
            "uses": _flat(
                (self.tiles[each.name], self._steps[each.step], each.low, each.high, int(each.role is not Role.READ))
                for each in chart.uses
                if each.step in self._steps
            ),
        }


def _bytes_used(stays: Sequence[Stay]) -> int:
    used = reached = 0
    for low, high in sorted({(stay.low, stay.high) for stay in stays}):
        used, reached = used + max(high - max(low, reached), 0), max(reached, high)
    return used
