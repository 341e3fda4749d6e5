"""C++ for pointers and views of global memory."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import views
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.types import array_of
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Binding, Expression, Writer, handles, joined, scaled_sum


@handles(views.AddPtrOp)
def _add_pointer(writer: Writer, op: views.AddPtrOp) -> None:
    text = f"{writer.operand(op.ptr, Binding.SUM)} + {writer.operand(op.offset, Binding.PRODUCT)}"
    writer.define(op.result, Expression(text, Binding.SUM))


@handles(views.MakeTensorViewOp)
def _tensor_view(writer: Writer, op: views.MakeTensorViewOp) -> None:
    _declare_global(writer, op.result, op, writer[op.ptr], op.shape)


@handles(views.PartitionViewOp)
def _partition_view(writer: Writer, op: views.PartitionViewOp) -> None:
    if not isinstance(view := op.source.owner, views.MakeTensorViewOp):
        raise op_error(op, "expects its source to come straight from pto.make_tensor_view")
    start = scaled_sum(writer, writer.operand(view.ptr, Binding.SUM), list(zip(op.offsets, view.strides, strict=True)))
    _declare_global(writer, op.result, view, start, op.sizes)


def _declare_global(
    writer: Writer, value: SSAValue, view: views.MakeTensorViewOp, start: str, sizes: Sequence[SSAValue]
) -> None:
    """The library's tensors have five dimensions. The missing outer ones get a size of 1."""
    array = array_of(value)
    static_sizes = array.shape if len(array.shape) == len(sizes) else tuple(map(constant_of, sizes))
    shape = [_Extent(static, writer[size]) for static, size in zip(static_sizes, sizes, strict=True)]
    strides = [_Extent(constant_of(stride), writer[stride]) for stride in view.strides]
    if None in (shape[0].static, strides[0].static):
        outer = _Extent(None, scaled_sum(writer, "0", [(sizes[0], view.strides[0])]))
    else:
        span = (shape[0].static or 0) * (strides[0].static or 0)
        outer = _Extent(span, str(span))
    missing = views.MAX_RANK - len(sizes)
    shape, strides = [_Extent(1, "")] * missing + shape, [outer] * missing + strides
    shape_type, stride_type = _extents_type("Shape", shape), _extents_type("Stride", strides)
    arguments = [start, _extents_value(shape), _extents_value(strides)]
    while arguments[-1] == "{}":
        arguments.pop()
    cpp_type = f"GlobalTensor<{spelling.scalar_type(array.dtype)}, {shape_type}, {stride_type}, pto::{_layout(view)}>"
    name = writer.name(value, "view")
    writer.code.add(f"{cpp_type} {name} = {{{joined(arguments)}}};", serves=name)


class _Extent(NamedTuple):
    static: int | None
    text: str


def _extents_type(template: str, extents: list[_Extent]) -> str:
    return f"pto::{template}<{joined([spelling.extent(extent.static) for extent in extents])}>"


def _extents_value(extents: list[_Extent]) -> str:
    return f"{{{joined([extent.text for extent in extents if extent.static in (None, spelling.DYNAMIC)])}}}"


def _layout(view: views.MakeTensorViewOp) -> str:
    if view.layout:
        return spelling.enum(view.layout.data)
    *_, row_stride, column_stride = None, *map(constant_of, view.strides)
    return spelling.enum(Layout.DN if row_stride == 1 and column_stride != 1 else Layout.ND)
