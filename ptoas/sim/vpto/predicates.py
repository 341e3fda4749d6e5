"""Masks from masks, and masks in memory. These work on all 256 bits, whatever the granularity."""

from collections.abc import Callable

import numpy as np

from ptoas.dialects.vpto import predicates as ops
from ptoas.dialects.vpto.mask_transfers import MaskLoadOp, MaskStoreOp
from ptoas.dialects.vpto.types import REGISTER_BYTES
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.vpto.places import BYTES, address, advanced, outcome
from ptoas.sim.vpto.registers import as_mask
from ptoas.sim.vpto.traffic import Traffic

_FORMULAS: dict[type[ops.PredicateOp], Callable[..., Array]] = {
    ops.PandOp: lambda first, second, mask: first & second & mask,
    ops.PorOp: lambda first, second, mask: (first | second) & mask,
    ops.PxorOp: lambda first, second, mask: (first ^ second) & mask,
    ops.PselOp: lambda first, second, mask: first & mask | second & ~mask,
    ops.PnotOp: lambda bits, mask: ~bits & mask,
    ops.PbitcastOp: lambda bits: bits,
}


@simulates(*_FORMULAS)
def _formula(core: Core, op: ops.PredicateOp) -> Array:
    return _FORMULAS[type(op)](*core.get_values(op.operands))


def _half(op: ops.HalfPredicateOp) -> slice:
    return slice(REGISTER_BYTES // 2) if op.part.data == "LOWER" else slice(REGISTER_BYTES // 2, None)


@simulates(ops.PpackOp)
def _ppack(core: Core, op: ops.PpackOp) -> Array:
    bits = np.zeros(REGISTER_BYTES, bool)
    bits[_half(op)] = core[op.input][::2]
    return bits


@simulates(ops.PunpackOp)
def _punpack(core: Core, op: ops.PunpackOp) -> Array:
    return as_mask(core[op.input][_half(op)])


@simulates(ops.PintlvOp)
def _pintlv(core: Core, op: ops.PintlvOp) -> tuple[Array, ...]:
    return tuple(np.stack([bits.reshape(-1, op.WIDTH) for bits in core.get_values(op.operands)], 1).reshape(2, -1))


@simulates(ops.PdintlvOp)
def _pdintlv(core: Core, op: ops.PdintlvOp) -> tuple[Array, ...]:
    pairs = np.concatenate(core.get_values(op.operands)).reshape(-1, 2, op.WIDTH)
    return pairs[:, 0].ravel(), pairs[:, 1].ravel()


@simulates(MaskLoadOp)
def _load(core: Core, op: MaskLoadOp) -> object:
    pointer, distribution = core.pointer(op.source), op.distribution
    moved = advanced(pointer, core.integer(op.offset) * op.offset_unit)
    places = address(core, op, pointer, moved, distribution.alignment) + BYTES[: distribution.span]
    bits = np.unpackbits(core.part(Traffic).read(places), bitorder="little").view(bool)
    return outcome(op, bits[BYTES * bits.size // REGISTER_BYTES], moved)


@simulates(MaskStoreOp)
def _store(core: Core, op: MaskStoreOp) -> object:
    pointer, distribution = core.pointer(op.destination), op.distribution
    moved = advanced(pointer, core.integer(op.offset) * op.offset_unit)
    places = address(core, op, pointer, moved, distribution.alignment) + BYTES[: distribution.span]
    kept = core[op.value][:: REGISTER_BYTES // (8 * distribution.span)]
    core.part(Traffic).write(places, np.packbits(kept, bitorder="little"))
    return outcome(op, moved)
