"""C++ for the views that a queue points at its slots in global memory."""

from collections.abc import Sequence
from functools import reduce

from xdsl.dialects.builtin import DenseArrayBase, IntegerType
from xdsl.ir import SSAValue
from xdsl.utils.hints import isa

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.queues import GIVEN_STRIDES, DeclareGlobalOp
from ptoas.dialects.pto.types import ViewType, array_of
from ptoas.lowering.emitc.tensors import is_cut_into_boxes
from ptoas.lowering.emitc.views import Extent, declare_view
from ptoas.lowering.emitc.writer import Expression, Writer, handles

"""Upstream's IR copies the slot's strides to this attribute."""


@handles(DeclareGlobalOp)
def _entry(writer: Writer, op: DeclareGlobalOp) -> None:
    if slot := _slot_view(writer, op):
        tensor = writer.tensor_of(slot)
        sizes = _stored(writer, slot, "GetShape", tensor.shape)
        strides = _stored(writer, slot, "GetStride", tensor.strides)
        if not is_cut_into_boxes(len(shape := array_of(op.entry).shape), tensor.layout):
            for axis, size in enumerate(reversed(shape), 1):
                sizes[-axis] = sizes[-axis] if size is None else Extent.fixed(size)
    else:
        sizes, strides = _own_extents(op)
    declare_view(writer, op.entry, "nullptr", sizes, strides)


def _slot_view(writer: Writer, op: DeclareGlobalOp) -> SSAValue | None:
    """The view that describes a slot of the entry's queue."""
    rings = [ring for queue in op.queues if (ring := queue.ring) and isinstance(ring.type, ViewType)]
    if not rings or GIVEN_STRIDES in op.attributes:
        return None
    if any(ring not in writer.expressions for ring in rings):
        raise op_error(op, "must come after the view that describes its queue's slots, whose strides it takes")
    tensor = writer.tensor_of(rings[0])
    is_static = None not in (*tensor.shape, *tensor.strides)
    if any(ring is not rings[0] and not (is_static and writer.tensor_of(ring) == tensor) for ring in rings):
        raise op_error(op, "serves queues whose slots may differ in shape or strides; declare one for each")
    return rings[0]


def _stored(writer: Writer, view: SSAValue, getter: str, statics: Sequence[int | None]) -> list[Extent]:
    return [
        Extent(None, Expression(writer.member(view, f"{getter}({axis})"))) if static is None else Extent.fixed(static)
        for axis, static in enumerate(statics)
    ]


def _own_extents(op: DeclareGlobalOp) -> tuple[list[Extent], list[Extent]]:
    """Without gaps, row after row, unless the op gives its strides."""
    shape = array_of(op.entry).shape
    sizes = [Extent.fixed(size) for size in shape if size is not None]
    if len(sizes) < len(shape):
        raise op_error(op, "needs a static shape, since no view of its queue's slots gives the sizes")
    if (given := op.attributes.get(GIVEN_STRIDES)) is None:
        return sizes, [reduce(Extent.times, sizes[axis + 1 :], Extent.fixed(1)) for axis in range(len(sizes))]
    if not isa(given, DenseArrayBase[IntegerType]) or len(given) != len(sizes) or min(given.get_values()) < 0:
        raise op_error(op, f"expects {GIVEN_STRIDES} to be an array of {len(sizes)} strides that are not negative")
    return sizes, list(map(Extent.fixed, given.get_values()))
