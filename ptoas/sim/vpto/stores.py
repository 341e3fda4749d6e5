"""Stores of whole registers."""

import numpy as np

from ptoas.dialects.vpto.addressing import Distribution
from ptoas.dialects.vpto.stores import VsstbOp, VstsOp, Vstsx2Op
from ptoas.dialects.vpto.types import REGISTER_BYTES
from ptoas.sim.core import Core, simulates
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.places import BYTES, address, aligned, outcome, strided_blocks
from ptoas.sim.vpto.registers import active, lanes
from ptoas.sim.vpto.traffic import Traffic


def _distribution(op: VstsOp) -> Distribution:
    return op.distribution


@simulates(VstsOp)
def _vsts(core: Core, op: VstsOp) -> object:
    pointer, distribution = core.pointer(op.destination), core.once(op, _distribution)
    family, width, span = distribution
    moved = pointer.moved(core.integer(op.offset))
    start = address(core, op, pointer, moved, distribution.alignment)
    if family == "MRG":
        raise RunError("cannot be simulated: a5 does not support channel merges")
    used = width > BYTES if family == "1PT" else active(core, op.mask, width).repeat(width)
    values, places = lanes(core, op.value, used).view(np.uint8), start + BYTES
    if family == "PK":
        kept = width * span // REGISTER_BYTES
        is_kept = BYTES % width < kept
        places, values, used = places[:span], values[is_kept], used[is_kept]
    core.part(Traffic).write(places[used], values[used])
    return outcome(op, moved)


@simulates(Vstsx2Op)
def _vstsx2(core: Core, op: Vstsx2Op) -> None:
    distribution = op.distribution
    start = aligned(core.pointer(op.destination).moved(core.integer(op.offset)).offset, distribution.alignment)
    halves = [lanes(core, half).view(f"u{distribution.width}") for half in (op.low, op.high)]
    core.part(Traffic).write(start + np.arange(distribution.span), np.stack(halves, 1).ravel().view(np.uint8))


@simulates(VsstbOp)
def _vsstb(core: Core, op: VsstbOp) -> object:
    places, moved = strided_blocks(core, op, core.pointer(op.destination))
    flags = active(core, op.mask)
    used = flags.repeat(REGISTER_BYTES // flags.size)
    core.part(Traffic).write(places[used], lanes(core, op.value, used).view(np.uint8)[used])
    return outcome(op, moved)
