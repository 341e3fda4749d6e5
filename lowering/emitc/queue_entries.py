"""C++ for the views that a queue points at its slots in global memory."""

from collections.abc import Sequence

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.queues import DeclareGlobalOp
from ptoas.dialects.pto.types import array_of
from ptoas.lowering.emitc.tensors import is_cut_into_boxes
from ptoas.lowering.emitc.views import Extent, declare_view
from ptoas.lowering.emitc.writer import Expression, Writer, handles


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
        sizes, strides = (list(map(Extent.fixed, each)) for each in op.own_layout())
    declare_view(writer, op.entry, "nullptr", sizes, strides)


def _slot_view(writer: Writer, op: DeclareGlobalOp) -> SSAValue | None:
    """The view that describes a slot of the entry's queue."""
    if not (rings := op.slot_views):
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
