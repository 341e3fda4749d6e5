"""Pointers, and views of global memory."""

from collections.abc import Sequence
from operator import mul

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto import pointers, views
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import array_of
from ptoas.sim.copies import scale_steps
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
        number = buffers.index(source.memory) + 1 if source.memory in buffers else 0
        return result_scalar(op, number * _BUFFER_SPACING + source.offset)
    assert target
    address = source % (1 << (integer_width(dtype_of(op.operands[0].type)) or 64))
    if target.space is not Space.GM:
        return Pointer(core.memory(target.space), address, target.dtype)
    if address == 0:
        return Pointer(Buffer("what a null pointer points to", np.zeros(0, np.uint8)), 0, target.dtype)
    if not 1 <= (number := round(address / _BUFFER_SPACING)) <= len(buffers):
        raise RunError(f"makes a pointer of the address {address:#x}, which lies in no argument's buffer")
    return Pointer(buffers[number - 1], address - number * _BUFFER_SPACING, target.dtype)


def _sizes(core: Core, view: SSAValue, operands: Sequence[SSAValue]) -> tuple[int, ...]:
    sizes = core.get_values(operands)
    if min(sizes) < 0:
        raise RunError(f"has a negative size: {shape_text(sizes)}")
    return tuple(size if isinstance(size, int) else core[size] for size in views.view_sizes(view, operands))


@simulates(views.MakeTensorViewOp)
def _make_view(core: Core, op: views.MakeTensorViewOp) -> View:
    shape, strides = _sizes(core, op.result, op.shape), core.get_values(op.strides)
    return View(core.pointer(op.ptr), shape, strides, core.launch.layouts[op.result])


@simulates(views.PartitionViewOp)
def _partition(core: Core, op: views.PartitionViewOp) -> View:
    source, offsets = _with_rank(core.view(op.source), len(op.offsets)), core.get_values(op.offsets)
    start = source.pointer.moved(sum(map(mul, offsets, scale_steps(source) or source.strides)))
    limits = map(min, source.shape, source.room or source.shape)
    room = tuple(limit - offset if 0 <= offset < limit else 0 for limit, offset in zip(limits, offsets, strict=True))
    sizes = _sizes(core, op.result, op.sizes)
    return View(start, sizes, source.strides, source.layout, source.whole or source.shape, room)


def _with_rank(view: View, rank: int) -> View:
    """A partition's type may add outer dimensions of size 1, or leave out the first such."""
    if (surplus := len(view.shape) - rank) == 0:
        return view
    dropped = [axis for axis, size in enumerate(view.shape) if size == 1][: max(surplus, 0)]
    if len(dropped) < surplus:
        raise RunError(f"takes a view of {shape_text(view.shape)} for one of {rank} dimensions")

    def fitted(values: tuple[int, ...], added: int) -> tuple[int, ...]:
        return values and (added,) * -surplus + tuple(each for axis, each in enumerate(values) if axis not in dropped)

    strides = fitted(view.strides, view.shape[0] * view.strides[0])
    return View(view.pointer, fitted(view.shape, 1), strides, view.layout, fitted(view.whole, 1), fitted(view.room, 1))


@simulates(views.ViewQueryOp)
def _query(core: Core, op: views.ViewQueryOp) -> int:
    view = _with_rank(core.view(op.tensor_view), len(array_of(op.tensor_view).shape))
    axis = core.integer(op.dim_index)
    if not 0 <= axis < len(view.shape):
        raise RunError(f"asks for dimension {axis} of a view that has {len(view.shape)}")
    return (view.shape if isinstance(op, views.GetTensorViewDimOp) else view.strides)[axis]
