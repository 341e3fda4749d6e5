"""C++ for tiles, views, pointers and single elements."""

from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import buffers, scalars, views
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.base import constant_of, is_parameter
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.pto.types import array_of, tile_of
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.writer import Binding, Expression, Writer, handles, joined

_CORE_INDICES: dict[type[Operation], str] = {
    scalars.GetBlockIdxOp: "get_block_idx",
    scalars.GetBlockNumOp: "get_block_num",
    scalars.GetSubBlockIdxOp: "get_subblockid",
    scalars.GetSubBlockNumOp: "get_subblockdim",
}


def _declare_tile(writer: Writer, value: SSAValue, valid: Sequence[SSAValue | None] = (None, None)) -> str:
    """A valid size that the type leaves open and no operand gives is the whole size."""
    tile = tile_of(value)
    sizes = [
        writer[given] if given else str(whole)
        for typed, given, whole in zip(tile.valid_shape, valid, tile.shape, strict=True)
        if typed is None
    ]
    name = writer.name(value, "tile")
    writer.code.add(f"{writer.type_of(value)} {name}{f'({joined(sizes)})' if sizes else ''};", serves=name)
    return name


def _scaled_sum(writer: Writer, start: str, terms: Sequence[tuple[SSAValue, int | SSAValue]]) -> str:
    """start + the sum of index * stride, with the constant part added up."""
    parts, constant = [start], 0
    for index, stride in terms:
        known_index, known_stride = constant_of(index), stride if isinstance(stride, int) else constant_of(stride)
        if known_index is not None and known_stride is not None:
            constant += known_index * known_stride
        elif known_index != 0:
            factor = str(stride) if isinstance(stride, int) else writer.operand(stride)
            scaled = writer.operand(index, Binding.PRODUCT)
            parts.append(scaled if known_stride == 1 else f"{scaled} * {factor}")
    return " + ".join(part for part in (*parts, str(constant)) if part != "0") or "0"


@handles(buffers.AllocTileOp)
def _alloc_tile(writer: Writer, op: buffers.AllocTileOp) -> None:
    if op.addr is None:
        raise op_error(op, "has no address")
    name = _declare_tile(writer, op.result, (op.valid_row, op.valid_col))
    writer.code.add(f"TASSIGN({name}, {writer[op.addr]});", serves=name)


@handles(buffers.DeclareTileOp)
def _declare(writer: Writer, op: buffers.DeclareTileOp) -> None:
    _declare_tile(writer, op.result)


def _address(writer: Writer, tile: SSAValue) -> str:
    if isinstance(tile.owner, buffers.AllocTileOp) and tile.owner.addr:
        return writer.operand(tile.owner.addr, Binding.SUM)
    return f"reinterpret_cast<uint64_t>({writer.member(tile, 'data')}())"


@handles(buffers.SubViewOp)
def _subview(writer: Writer, op: buffers.SubViewOp) -> None:
    name = _declare_tile(writer, op.result, (op.valid_row, op.valid_col))
    terms = list(zip(op.offsets, buffers.storage_of(op.source).byte_strides, strict=True))
    writer.code.add(f"TASSIGN({name}, {_scaled_sum(writer, _address(writer, op.source), terms)});", serves=name)


@handles(buffers.TReshapeOp)
def _reshape(writer: Writer, op: buffers.TReshapeOp) -> None:
    name = _declare_tile(writer, op.result)
    src, result = buffers.storage_of(op.src), tile_of(op.result)
    # TRESHAPE wants as many bytes of elements on both sides, and on a CPU also elements of one kind.
    same_kind = src.dtype == result.dtype or (is_integer(src.dtype) and is_integer(result.dtype))
    if same_kind and prod(src.shape) * src.element_bytes == prod(result.shape) * result.element_bytes:
        writer.code.add(f"TRESHAPE({name}, {writer[op.src]});", serves=name)
    else:
        writer.code.add(f"TASSIGN({name}, {_address(writer, op.src)});", serves=name)


@handles(buffers.SetValidShapeOp)
def _set_valid_shape(writer: Writer, op: buffers.SetValidShapeOp) -> None:
    line = f"{writer.member(op.source, 'SetValidShape')}({writer[op.valid_row]}, {writer[op.valid_col]});"
    # Through a parameter or a pointer, the change reaches a tile that has another name.
    is_shared = op.source in writer.pointed or is_parameter(op.source)
    writer.code.add(line, serves=None if is_shared else writer[op.source])


@handles(buffers.GetValidShapeOp)
def _get_valid_shape(writer: Writer, op: buffers.GetValidShapeOp) -> None:
    for result, typed, getter in zip(op.results, tile_of(op.source).valid_shape, ("Row", "Col"), strict=True):
        text = writer.member(op.source, f"GetValid{getter}()") if typed is None else str(typed)
        writer.define(result, Expression(text), may_inline=False)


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
    start = _scaled_sum(writer, writer.operand(view.ptr, Binding.SUM), list(zip(op.offsets, view.strides, strict=True)))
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
        outer = _Extent(None, _scaled_sum(writer, "0", [(sizes[0], view.strides[0])]))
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


@handles(scalars.LoadScalarOp)
def _load_scalar(writer: Writer, op: scalars.LoadScalarOp) -> None:
    element = f"{writer.operand(op.ptr, Binding.ATOM)}[{writer[op.offset]}]"
    writer.define(op.value, Expression(element), may_inline=False)


@handles(scalars.StoreScalarOp)
def _store_scalar(writer: Writer, op: scalars.StoreScalarOp) -> None:
    writer.code.add(f"{writer.operand(op.ptr, Binding.ATOM)}[{writer[op.offset]}] = {writer[op.value]};")


@handles(scalars.TGetValOp)
def _get_value(writer: Writer, op: scalars.TGetValOp) -> None:
    element = writer.member(op.src, f"GetValue({writer[op.offset]})")
    writer.define(op.value, Expression(element), may_inline=False)


@handles(scalars.TSetValOp)
def _set_value(writer: Writer, op: scalars.TSetValOp) -> None:
    writer.call(writer.member(op.dst, "SetValue"), [writer[op.offset], writer[op.value]])


@handles(scalars.DeclareLocalArrayOp)
def _local_array(writer: Writer, op: scalars.DeclareLocalArrayOp) -> None:
    (shape, dtype), name = array_of(op.array), writer.name(op.array, "array")
    writer.code.add(f"{spelling.scalar_type(dtype)} {name}{''.join(f'[{size}]' for size in shape)};", serves=name)


def _array_element(writer: Writer, op: scalars.LocalArrayGetOp | scalars.LocalArraySetOp) -> str:
    return writer[op.array] + "".join(f"[{writer[index]}]" for index in op.indices)


@handles(scalars.LocalArrayGetOp)
def _array_get(writer: Writer, op: scalars.LocalArrayGetOp) -> None:
    writer.define(op.value, Expression(_array_element(writer, op)), may_inline=False)


@handles(scalars.LocalArraySetOp)
def _array_set(writer: Writer, op: scalars.LocalArraySetOp) -> None:
    writer.code.add(f"{_array_element(writer, op)} = {writer[op.value]};", serves=writer[op.array])


@handles(scalars.CoreIndexOp)
def _core_index(writer: Writer, op: scalars.CoreIndexOp) -> None:
    writer.define(op.result, Expression(f"(int64_t){_CORE_INDICES[type(op)]}()", Binding.UNARY))
