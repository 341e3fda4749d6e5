"""What the race check remembers of a memory: who last used each set of bytes, and which sets conflict."""

from collections import defaultdict
from typing import NamedTuple

from xdsl.ir import Operation

from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Pipe, Space
from ptoas.sim.events import Trips
from ptoas.sim.ordering import CoreClocks
from ptoas.sim.overlap import Bytes, Grid

READ, WRITE = "read", "write"
"""The plain uses of a byte. Any other is the name of an atomic operation."""

_MOST_PIPES_A_SITE = 128
"""More than a chip has cores. Blocks that wait for each other run together, so older ones add next to nothing."""
_MANY_RIVALS = 32
_MANY_SITES = 1024


class Step(NamedTuple):
    """What is kept of a piece of work. It holds no memory alive."""

    core: CoreClocks
    pipe: Pipe
    number: int
    op: Operation
    run: int
    kind: Kind
    trips: Trips
    time: int
    streamed: Bytes | None
    """The one long run of bytes that it writes from first to last."""


class Site:
    """One use of one set of bytes."""

    __slots__ = ("agreeing", "last", "rivals", "use", "where")

    def __init__(self, where: Bytes, use: str) -> None:
        self.where, self.use = where, use
        self.last: dict[tuple[CoreClocks, Pipe], Step] = {}
        self.rivals: list[Site] = []
        """The sites that share a byte with it, and whose use conflicts with its own."""
        self.agreeing: dict[CoreClocks, int] = {}
        """The cores that have written the values which are now here, and when each first did."""

    def keep(self, step: Step) -> None:
        """The step has been found to race with no earlier one."""
        self.last.pop((step.core, step.pipe), None)
        self.last[step.core, step.pipe] = step
        if len(self.last) > _MOST_PIPES_A_SITE:
            del self.last[next(iter(self.last))]
        if self.use == WRITE and len(self.rivals) > _MANY_RIVALS:
            # Whatever would race with an earlier step that this write covers, races with the write too.
            for rival in self.rivals:
                if rival.last and rival is not self and self.where.surely_covers(rival.where):
                    kept = rival.last.items()
                    rival.last = {key: old for key, old in kept if old.core is not step.core or old.run == step.run}


class History:
    def __init__(self, space: Space) -> None:
        self._reads_conflict = space is Space.ACC
        self._sites: dict[tuple[Bytes, str], Site] = {}
        self._grids: dict[str, Grid[Site]] = defaultdict(Grid)
        self._most_sites = _MANY_SITES

    def site(self, where: Bytes, use: str) -> Site:
        if (site := self._sites.get((where, use))) is None:
            site = self._sites[where, use] = Site(where, use)
            for other, grid in self._grids.items():
                if self._conflict(use, other):
                    site.rivals += grid.meeting(where)
            for rival in site.rivals:
                rival.rivals.append(site)
            site.rivals += [site] * self._conflict(use, use)
            self._grids[use].add(where, site)
        return site

    def _conflict(self, use: str, other: str) -> bool:
        return use != other or use == WRITE or self._reads_conflict

    def sweep(self) -> None:
        """Forgets the sites with no step left, of which a gather in a loop makes more on every trip."""
        if len(self._sites) <= self._most_sites:
            return
        live = {key: site for key, site in self._sites.items() if site.last}
        if len(live) < len(self._sites):
            self._sites, self._grids = live, defaultdict(Grid)
            for site in live.values():
                site.rivals = [rival for rival in site.rivals if rival.last]
                self._grids[site.use].add(site.where, site)
        self._most_sites = max(_MANY_SITES, 2 * len(live))
