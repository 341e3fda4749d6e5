"""The loads and stores of one scope, and the bytes that each may touch."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import IndexType
from xdsl.ir import Operation, OpResult, SSAValue

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.effects import Element, Role
from ptoas.dialects.pto.pointers import CastPtrOp, as_pointer
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import PtrType, pointer_of
from ptoas.dialects.pto.views import AddPtrOp
from ptoas.dialects.vpto.addressing import MemoryOp
from ptoas.dialects.vpto.base import RegisterOp
from ptoas.dialects.vpto.ordering import Transfer
from ptoas.dialects.vpto.patterns import PltOp
from ptoas.dialects.vpto.stores import VstsOp
from ptoas.dialects.vpto.types import lane_bytes
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Linear
from ptoas.lowering.analysis.values import Values


class Touch(NamedTuple):
    op: Operation
    kind: Transfer
    base: Linear | None
    """The address that its pointer was made from."""
    place: Footprint

    @property
    def is_store(self) -> bool:
        return self.kind in (Transfer.VST, Transfer.ST)


def touches(op: Operation, values: Values, footprints: Footprints | None = None) -> Iterator[Touch]:
    """Those of the op itself, and not of its regions. `footprints` places the pointers that come from tiles."""
    if isinstance(op, RegisterOp):
        for name in op.LOADS + op.STORES:
            offset, span = op.operand("offset"), _span(op, values)
            known = offset if span and offset and isinstance(offset.type, IndexType) else None
            yield _touch(op, name in op.STORES, getattr(op, name), known, span, values, footprints)
    elif isinstance(op, PTOOp) and not op.regions:
        for target, role in op.accesses(Arch.A5):
            pointer, index = target if isinstance(target, Element) else (target, None)
            if isinstance(pointer, SSAValue) and (points := as_pointer(pointer.type)) and points.space is Space.VEC:
                yield _touch(op, role is not Role.READ, pointer, index, DTYPE_BYTES[points.dtype], values, footprints)


def _touch(
    op: Operation,
    is_store: bool,
    pointer: SSAValue,
    index: SSAValue | None,
    span: int,
    values: Values,
    footprints: Footprints | None,
) -> Touch:
    size, elements = DTYPE_BYTES[pointer_of(pointer).dtype], Linear(0)
    while isinstance(move := pointer.owner, AddPtrOp):
        pointer, elements = move.operands[0], elements + values.of(move.offset)
    source = pointer.owner.operands[0] if isinstance(pointer.owner, CastPtrOp) else pointer
    base = None if isinstance(source.type, PtrType) else values.of(source)
    if base is None and footprints and (address := footprints.address(pointer)):
        base = address.start
    unit = op.offset_unit if isinstance(op, MemoryOp) else size
    start = base + elements * size + values.of(index) * unit if base and index else None
    return Touch(op, Transfer.of(op, is_store=is_store), base, Footprint(Space.VEC, start, span))


def _span(op: RegisterOp, values: Values) -> int:
    """In bytes from its address on, or 0 if they are not one run."""
    distribution = op.distribution if isinstance(op, MemoryOp) else None
    if distribution is None or op.operand("updated_base"):
        return 0
    span = distribution.span
    if isinstance(op, VstsOp) and distribution.family == "NORM" and (count := _lane_count(op.mask)):
        return min(span, max(values.range(count).high, 1) * lane_bytes(op.mask))
    return span


def _lane_count(mask: SSAValue) -> SSAValue | None:
    return mask.op.operands[0] if isinstance(mask, OpResult) and isinstance(mask.op, PltOp) else None
