"""The bytes that an op's declared accesses stand for at this point of a run."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from xdsl.ir import SSAValue

from ptoas.dialects.pto.effects import Access, Element, FixedBytes, Padded, Phase
from ptoas.dialects.pto.target import Space
from ptoas.sim.events import Touch
from ptoas.sim.handles import Pointer, TileRef, View
from ptoas.sim.memory import Region

if TYPE_CHECKING:
    from ptoas.sim.core import Core


def touches_of(core: "Core", phase: Phase) -> Iterator[Touch]:
    """Only the op's declaration says which of several phases touches what.

    In global memory it may name a whole table, of which each core touches only its own rows.
    """
    for target, role in phase.accesses:
        if isinstance(target, SSAValue) and isinstance(held := core[target], Pointer):  # It may reach anywhere.
            yield from (each for each in core.touches if each.role is role and each.region.memory is held.memory)
    for named in declared(core, phase.accesses):
        if named.region.memory.space is not Space.GM:
            yield named
            continue
        first, end = named.region.hull
        for region, role in core.touches:
            is_alike = role is named.role and region.memory is named.region.memory
            if is_alike and first < region.hull[1] and region.hull[0] < end:
                yield Touch(region, role)


def declared(core: "Core", accesses: Iterable[Access]) -> Iterator[Touch]:
    """The bytes that accesses name now. A bare pointer has no extent, and so names none."""
    for target, role in accesses:
        if isinstance(target, FixedBytes):
            regions = [Region(core.memory(target.space), target.start, 1, (target.size,), (1,))]
        elif isinstance(target, Element):
            regions = [core.pointer(target.pointer).moved(core.integer(target.index_value)).region()]
        elif isinstance(target, Padded):
            tile = core.tile(target.tile)
            regions = [piece.region for piece in tile.pieces(tile.type.shape)]
        elif isinstance(target, SSAValue) and isinstance(held := core[target], TileRef):
            regions = [piece.region for piece in held.pieces(held.valid)]
        else:
            regions = [held.region] if isinstance(target, SSAValue) and isinstance(held, View) else []
        yield from (Touch(region, role) for region in regions if not region.is_empty)
