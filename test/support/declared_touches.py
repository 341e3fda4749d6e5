"""Holds each op's `phases` and `fills` against what it does in the simulator, since the analyses trust them."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.effects import Access, Kind, Padded, Role
from ptoas.dialects.pto.queue_transfers import TransferOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import PtrType, TileBufType, tile_of
from ptoas.sim.declared import declared
from ptoas.sim.events import Observer
from ptoas.sim.memory import Region
from ptoas.sim.overlap import Bytes, offsets


class DeclaredTouches(Observer):
    def __init__(self):
        self._cores = {}

    def on_start(self, core):
        self._cores[core.id] = core

    def on_finish(self, core, op):
        del self._cores[core]

    def on_work(self, work):
        core = self._cores[work.core]
        if work.op in core.launch.warnings:
            return  # The run has said that the library does not do what the op asks.
        phases = core.launch.phases(work.op)
        accesses = [access for phase in phases if phase.kind is not Kind.SIGNAL for access in phase.accesses]
        for region, role in core.touches:
            space = region.memory.space
            if isinstance(work.op, TransferOp) and (space is Space.GM or region.memory is not core.memory(space)):
                continue  # A queue's ring, and the other core's slots, are the library's to order.
            allowed = [each.target for each in accesses if role is Role.READ or each.role is not Role.READ]
            if (stray := _first_stray_byte(core, region, allowed)) is not None:
                verb = "reads" if role is Role.READ else "writes"
                raise AssertionError(f"{work.op.name} {verb} byte {stray} of {region.memory.name}, undeclared")
        if accesses and work.op.fills(core.arch):
            _require_filled(core, work.op, accesses)


def _require_filled(core, op, accesses):
    """Bytes that the op takes as input are alive up to it whatever it claims, so it may leave those as they are."""
    outputs = [*map(op.operand, op.WRITES)]
    written = [region for region, role in core.touches if role is Role.WRITE]
    read = [region for region, _ in declared(core, [each for each in accesses if each.role is Role.READ])]
    for tile in (core.tile(each.value) for each in accesses if each.role is Role.WRITE and each.value in outputs):
        for piece in tile.pieces(tile.valid):
            covering = [region for region in written + read if region.memory is tile.memory]
            if (kept := _first_byte_outside(piece.region, covering)) is not None:
                raise AssertionError(f"{op.name} claims to fill its tile, but leaves byte {kept} of {tile.memory.name}")


def _first_stray_byte(core, region, targets):
    if any(_is_anywhere_in(core, target, region.memory) for target in targets):
        return None
    # On a5 an operand may stand for the same bytes on another core of the block.
    named = [
        each
        for target in targets
        for each in _regions(core, target)
        if each.memory is region.memory or each.memory.space is region.memory.space is not Space.GM
    ]
    return _first_byte_outside(region, named)


def _first_byte_outside(region, others):
    touched, covering = Bytes.of(region), list(map(Bytes.of, others))
    end = region.hull[1]
    if touched in covering or any(
        not each.form.axes and each.start <= touched.start and end <= each.start + each.form.length for each in covering
    ):
        return None
    addresses = touched.start + offsets((*touched.form.axes, (1, touched.form.length)))
    is_covered = np.zeros(addresses.size, bool)
    for each in covering:
        is_covered |= each.meets(addresses, 1)
    return None if is_covered.all() else addresses[~is_covered].min()


def _is_anywhere_in(core, target, memory):
    if not (isinstance(target, SSAValue) and isinstance(target.type, PtrType)):
        return False
    own = core[target].memory
    # A pointer into left or right also stands for the MX scales of its side, and one on chip for the partner's memory.
    return own is memory or memory.name in (f"{own.space} scaling", own.space is not Space.GM and own.name)


def _regions(core, target):
    """A tile counts with its physical shape, which for a subview is its window."""
    value = target.tile if isinstance(target, Padded) else target
    if isinstance(value, SSAValue) and isinstance(value.type, TileBufType):
        tile, window = core.tile(value), tile_of(value).shape
        if isinstance(target, Padded) or window == tile.type.shape:
            return [Region(tile.memory, tile.start, tile.type.size_bytes)]
        return [piece.region for piece in tile.pieces(window)]
    return [touch.region for touch in declared(core, [Access(target, Role.READ)])]
