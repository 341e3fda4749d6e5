"""Checks the names and marks of every output, by replaying the queues over all paths to a fixed point."""

from typing import NamedTuple

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.linx.releases import HAND_DEPTH, HANDS, POOL_BYTES
from ptoas.lowering.linx.program import Program, Step, Tile


class _Entry(NamedTuple):
    tile: Tile | None = None
    """The register whose present value the entry holds on every path."""
    size: int = 0
    """The most bytes that it holds on any path."""


class Overflow(NamedTuple):
    step: Step
    is_shared: bool
    size: int


_FIRST_SHARED = len(HANDS) * HAND_DEPTH


def replay(program: Program) -> Overflow | None:
    """Raises at a read of the wrong value. Gives the first place where a pool may run dry."""
    shared = [tile.place + 1 for step in program.steps() if (tile := step.tile_result) and tile.form.is_shared]
    states = {program.blocks[0]: [_Entry()] * (_FIRST_SHARED + max(shared, default=0))}
    stale, overflow = {program.blocks[0]}, None
    while stale:
        for block in program.blocks:
            if block not in stale:
                continue
            stale.remove(block)
            state = list(states[block])
            for step in block.steps:
                found = _commit(step, state) if step.tiles or step.tile_result else None
                overflow = overflow or found
            for successor in block.successors:
                met = list(map(_meet, states.get(successor, state), state))
                if met != states.get(successor):
                    states[successor] = met
                    stale.add(successor)
    return overflow


def _meet(one: _Entry, other: _Entry) -> _Entry:
    return one if one == other else _Entry(one.tile if one.tile is other.tile else None, max(one.size, other.size))


def _commit(step: Step, state: list[_Entry]) -> Overflow | None:
    places = [
        _FIRST_SHARED + tile.place if tile.form.is_shared else tile.place * HAND_DEPTH + distance - 1
        for tile, distance in zip(step.tiles, step.distances, strict=True)
    ]
    for tile, place in zip(step.tiles, places, strict=True):
        if state[place].tile is not tile:
            raise op_error(
                step.origin, "would read a wrong or freed tile on some path; this is a fault of the compiler"
            )
    overflow, result = None, step.tile_result
    if result:
        pool = state[_FIRST_SHARED:] if result.form.is_shared else state[:_FIRST_SHARED]
        replaced = pool[result.place].size if result.form.is_shared else 0
        if (size := sum(entry.size for entry in pool) - replaced + result.form.size) > POOL_BYTES:
            overflow = Overflow(step, result.form.is_shared, size)
    for tile, place in zip(step.tiles, places, strict=True):
        if tile in step.last_uses:
            state[place] = _Entry()
    if result:
        state[:] = [_Entry(None, entry.size) if entry.tile is result else entry for entry in state]
        written, first = _Entry(result, result.form.size), result.place * HAND_DEPTH
        if result.form.is_shared:
            state[_FIRST_SHARED + result.place] = written
        else:
            state[first : first + HAND_DEPTH] = [written, *state[first : first + HAND_DEPTH - 1]]
    return overflow
