"""Loads of whole registers."""

from functools import cache

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES
from ptoas.dialects.vpto.addressing import Distribution
from ptoas.dialects.vpto.loads import UvldOp, VldsOp, Vldsx2Op, VsldbOp
from ptoas.dialects.vpto.types import REGISTER_BYTES, vreg_of
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.memory import RunError
from ptoas.sim.vpto.places import BYTES, address, aligned, outcome, strided_blocks
from ptoas.sim.vpto.registers import active, loaded
from ptoas.sim.vpto.traffic import Traffic


@cache
def _sources(distribution: Distribution) -> tuple[Array, Array | None]:
    """For each byte of the register: how far past the address it comes from, and whether it is kept or made zero."""
    family, width, span = distribution
    lane, within = divmod(BYTES, width)
    match family:
        case "NORM":
            return BYTES, None
        case "BRC":
            return within, None
        case "US" | "E2B":
            return lane // (REGISTER_BYTES // span) * width + within, None
        case "DS" | "DINTLV":
            return 2 * lane * width + within, None
        case "UNPK":
            growth = REGISTER_BYTES // span
            return lane // growth * width + within, lane % growth == 0
    raise RunError("cannot be simulated: the specification does not say where a channel split puts each lane")


def _form(op: VldsOp) -> tuple[int, Array, Array | None, str]:
    return op.distribution.alignment, *_sources(op.distribution), vreg_of(op.result).dtype


@simulates(VldsOp)
def _vlds(core: Core, op: VldsOp) -> object:
    pointer, offset = core.get_values(op.operands)
    (alignment, sources, kept, dtype), moved = core.once(op, _form), pointer.moved(offset)
    fetch, values = core.part(Traffic).fetch(address(core, op, pointer, moved, alignment) + sources)
    return outcome(op, loaded(fetch, values if kept is None else values * kept, dtype), moved)


@simulates(Vldsx2Op)
def _vldsx2(core: Core, op: Vldsx2Op) -> object:
    pointer, offset = core.get_values(op.operands)
    distribution, moved = op.distribution, pointer.moved(offset)
    even = address(core, op, pointer, moved, distribution.alignment) + _sources(distribution)[0]
    traffic, dtype = core.part(Traffic), vreg_of(op.low).dtype
    return outcome(op, *(loaded(*traffic.fetch(places), dtype) for places in (even, even + distribution.width)), moved)


@simulates(UvldOp)
def _uvld(core: Core, op: UvldOp) -> Array:
    pointer, offset = core.get_values(op.operands)
    start = aligned(pointer.moved(offset).offset, DTYPE_BYTES[pointer.dtype])
    return loaded(*core.part(Traffic).fetch(start + BYTES), vreg_of(op.result).dtype)


@simulates(VsldbOp)
def _vsldb(core: Core, op: VsldbOp) -> object:
    """A block with any active lane is loaded whole, but only its active lanes count as read."""
    places, moved = strided_blocks(core, op, core.pointer(op.source))
    traffic, used = core.part(Traffic), active(core, op.mask)
    fetch, values = traffic.fetch(places)
    traffic.use(fetch, used.repeat(REGISTER_BYTES // used.size))
    kept = used.reshape(REGISTER_BYTES // BLOCK_BYTES, -1).any(axis=1).repeat(BLOCK_BYTES)
    return outcome(op, (values * kept).view(numpy_dtype(vreg_of(op.result).dtype)), moved)
