"""Pointers, and views of global memory."""

from operator import mul

from ptoas.dialects.pto import pointers, views
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.tile import shape_text
from ptoas.sim.core import Core, result_scalar, simulates
from ptoas.sim.elements import integer_width
from ptoas.sim.handles import Pointer, View
from ptoas.sim.memory import Buffer, RunError

_BUFFER_SPACING = 1 << 40
"""As an integer, buffer K starts at K + 1 times this. An address belongs to the buffer that starts nearest."""


@simulates(views.AddPtrOp)
def _add_pointer(core: Core, op: views.AddPtrOp) -> Pointer:
    return core.pointer(op.ptr).moved(core.integer(op.offset))


@simulates(pointers.PointerCastOp)
def _cast_pointer(core: Core, op: pointers.PointerCastOp) -> object:
    source, target, buffers = core[op.operands[0]], pointers.as_pointer(op.results[0].type), core.launch.buffers
    if isinstance(source, Pointer):
        if target:
            return source._replace(dtype=target.dtype)
        number = buffers.index(source.memory) + 1 if isinstance(source.memory, Buffer) else 0
        return result_scalar(op, number * _BUFFER_SPACING + source.offset)
    assert target
    address = source % (1 << (integer_width(dtype_of(op.operands[0].type)) or 64))
    if target.space is not Space.GM:
        return Pointer(core.memory(target.space), address, target.dtype)
    if not 1 <= (number := round(address / _BUFFER_SPACING)) <= len(buffers):
        raise RunError(f"makes a pointer of the address {address:#x}, which lies in no argument's buffer")
    return Pointer(buffers[number - 1], address - number * _BUFFER_SPACING, target.dtype)


def _sizes(sizes: tuple[int, ...]) -> tuple[int, ...]:
    if min(sizes) < 0:
        raise RunError(f"has a negative size: {shape_text(sizes)}")
    return sizes


@simulates(views.MakeTensorViewOp)
def _make_view(core: Core, op: views.MakeTensorViewOp) -> View:
    shape, strides = _sizes(core.get_values(op.shape)), core.get_values(op.strides)
    return View(core.pointer(op.ptr), shape, strides, core.launch.layouts[op.result])


@simulates(views.PartitionViewOp)
def _partition(core: Core, op: views.PartitionViewOp) -> View:
    whole, offsets = core.view(op.source), core.get_values(op.offsets)
    start = whole.pointer.moved(sum(map(mul, offsets, whole.strides)))
    return whole._replace(pointer=start, shape=_sizes(core.get_values(op.sizes)))


@simulates(views.ViewQueryOp)
def _query(core: Core, op: views.ViewQueryOp) -> int:
    view, axis = core.view(op.tensor_view), core.integer(op.dim_index)
    if not 0 <= axis < len(view.shape):
        raise RunError(f"asks for dimension {axis} of a view that has {len(view.shape)}")
    return (view.shape if isinstance(op, views.GetTensorViewDimOp) else view.strides)[axis]
