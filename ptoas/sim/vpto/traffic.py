"""The bytes that move between vec and the registers. A place is the address of one byte."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.target import Space
from ptoas.sim.core import Core
from ptoas.sim.elements import Array
from ptoas.sim.events import Touch
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Region, RunError
from ptoas.sim.scattered import regions_at
from ptoas.sim.vpto.order import Order


class Fetch(NamedTuple):
    """One run of a load."""

    op: Operation
    places: Array
    """Where each byte of the register came from."""
    uses: list[Array]
    """If races are sought, the places that have counted as read."""


class Traffic:
    """That of one core, in the scope that is running."""

    def __init__(self, core: Core) -> None:
        self._core, self._memory = core, core.memory(Space.VEC)
        self._size = self._memory.data.size
        self._whole = Region(self._memory, 0, 1, (self._size,), (1,))
        roles = (Role.READ, Role.WRITE) if core.launch.observers else ()
        self._touched = {role: np.zeros(self._size, bool) for role in roles}
        self.order = Order(core) if core.launch.settings.races else None

    def fetch(self, places: Array) -> tuple[Fetch, Array]:
        """The bytes, of which none counts as read until `use`."""
        fetch = Fetch(self._core.op, places, [])
        if self.order:
            self.order.note_load(fetch.uses)
        return fetch, self._memory.data.take(places, mode="clip")

    def use(self, fetch: Fetch, used: Array | None = None) -> None:
        places = fetch.places if used is None else fetch.places[used]
        if not places.size:
            return
        if self._leaves_vec(places):
            user = [about(self._core.op, "note", "they are used here")] * (self._core.op is not fetch.op)
            raise op_error(
                fetch.op, f"reads {self._out_of_bounds(places)}{self._core.launch.where(self._core.id)}", *user
            )
        junk_reads = self._core.launch.junk_reads
        if fetch.op not in junk_reads and self._memory.holds_junk(self._whole, places):
            first = int(places.min())
            junk_reads[fetch.op] = Region(self._memory, first, 1, (int(places.max()) + 1 - first,), (1,))
        if self._touched:
            self._touched[Role.READ][places] = True
        if self.order and not (fetch.uses and np.array_equal(fetch.uses[-1], places)):
            fetch.uses.append(places)

    def read(self, places: Array) -> Array:
        fetch, values = self.fetch(places)
        self.use(fetch)
        return values

    def write(self, places: Array, values: Array) -> None:
        """Of several bytes for one place, the last stays."""
        if not places.size:
            return
        if self._leaves_vec(places):
            raise RunError(f"writes {self._out_of_bounds(places)}")
        if self.order:
            self.order.note_store(places, places[self._memory.data[places] != values])
        self._memory.put(self._whole, values, places)
        self._core.launch.changes += 1
        if self._touched:
            self._touched[Role.WRITE][places] = True

    def end_scope(self) -> Iterator[Touch]:
        """All that the scope touched, in few regions."""
        if self.order:
            self.order.check()
        for role, touched in self._touched.items():
            if (places := np.flatnonzero(touched)).size:
                touched[places] = False
                yield from (Touch(region, role) for region in regions_at(Pointer(self._memory, 0, "ui8"), places))

    def _leaves_vec(self, places: Array) -> bool:
        return bool(places.view(np.uint64).max() >= self._size)

    def _out_of_bounds(self, places: Array) -> str:
        return f"out of bounds: bytes {places.min()} to {places.max() + 1} of vec, which has {self._size} bytes"
