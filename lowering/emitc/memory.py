"""C++ that declares tiles and gives them their addresses."""

from collections.abc import Sequence
from math import prod

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import allocations, buffers, extents
from ptoas.dialects.pto.base import is_parameter
from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.emitc.writer import Binding, Expression, Writer, handles, joined, scaled_sum


def _declare_tile(writer: Writer, value: SSAValue, valid: Sequence[SSAValue | None] = (None, None)) -> str:
    """A valid size that the type leaves open and no operand gives is the whole size."""
    tile = tile_of(value)
    sizes = [
        writer[given] if given else str(whole)
        for typed, given, whole in zip(tile.valid_shape, valid, tile.shape, strict=True)
        if typed is None
    ]
    return _declare_sized(writer, value, sizes)


def _declare_sized(writer: Writer, value: SSAValue, sizes: list[str]) -> str:
    name = writer.name(value, "tile")
    writer.code.add(f"{writer.type_of(value)} {name}{f'({joined(sizes)})' if sizes else ''};", serves=name)
    return name


@handles(allocations.AllocTileOp)
def _alloc_tile(writer: Writer, op: allocations.AllocTileOp) -> None:
    if op.addr is None:
        raise op_error(op, "has no address")
    name = _declare_tile(writer, op.result, (op.valid_row, op.valid_col))
    writer.code.add(f"TASSIGN({name}, {writer[op.addr]});", serves=name)


@handles(allocations.AllocMultiTileOp)
def _alloc_slots(writer: Writer, op: allocations.AllocMultiTileOp) -> None:
    """Each pto.multi_tile_get declares its own tile."""
    if op.addr is None:
        raise op_error(op, "has no address")


@handles(allocations.MultiTileGetOp)
def _slot(writer: Writer, op: allocations.MultiTileGetOp) -> None:
    slots = op.allocation
    name = _declare_tile(writer, op.result, (slots.valid_row, slots.valid_col))
    address = scaled_sum(writer, _address(writer, op.source), [(op.slot, allocations.slot_stride(slots.tile))])
    writer.code.add(f"TASSIGN({name}, {address});", serves=name)


@handles(allocations.TAssignOp)
def _assign(writer: Writer, op: allocations.TAssignOp) -> None:
    writer.call("TASSIGN", [writer[op.tile], writer[op.addr]])
    writer.expressions[op.result] = writer.expressions[op.tile]


@handles(allocations.DeclareTileOp)
def _declare(writer: Writer, op: allocations.DeclareTileOp) -> None:
    _declare_tile(writer, op.result)


def _address(writer: Writer, tile: SSAValue) -> str:
    if isinstance(tile.owner, allocations.AllocOp) and tile.owner.addr and not extents.may_move(tile):
        return writer.operand(tile.owner.addr, Binding.SUM)
    return f"reinterpret_cast<uint64_t>({writer.member(tile, 'data')}())"


@handles(buffers.SubViewOp)
def _subview(writer: Writer, op: buffers.SubViewOp) -> None:
    name = _declare_tile(writer, op.result, (op.valid_row, op.valid_col))
    terms = list(zip(op.offsets, buffers.storage_of(op.source).byte_strides, strict=True))
    writer.code.add(f"TASSIGN({name}, {scaled_sum(writer, _address(writer, op.source), terms)});", serves=name)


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


@handles(buffers.BitcastOp)
def _bitcast(writer: Writer, op: buffers.BitcastOp) -> None:
    sizes = [
        _valid_size(writer, op.src, axis) for axis, typed in enumerate(tile_of(op.src).valid_shape) if typed is None
    ]
    name = _declare_sized(writer, op.result, sizes)
    writer.code.add(f"TASSIGN({name}, {_address(writer, op.src)});", serves=name)


@handles(buffers.TileBufAddrOp)
def _tile_pointer(writer: Writer, op: buffers.TileBufAddrOp) -> None:
    writer.define(op.result, Expression(writer.member(op.src, "data()")), may_inline=False)


@handles(buffers.SetValidShapeOp)
def _set_valid_shape(writer: Writer, op: buffers.SetValidShapeOp) -> None:
    line = f"{writer.member(op.source, 'SetValidShape')}({writer[op.valid_row]}, {writer[op.valid_col]});"
    # Through a parameter or a pointer, the change reaches a tile that has another name.
    is_shared = (
        op.source in writer.pointed or is_parameter(op.source) or isinstance(op.source.owner, allocations.TAssignOp)
    )
    writer.code.add(line, serves=None if is_shared else writer[op.source])


@handles(buffers.GetValidShapeOp)
def _get_valid_shape(writer: Writer, op: buffers.GetValidShapeOp) -> None:
    for axis, result in enumerate(op.results):
        writer.define(result, Expression(_valid_size(writer, op.source, axis)), may_inline=False)


@handles(buffers.ValidSizeOp)
def _get_valid_size(writer: Writer, op: buffers.ValidSizeOp) -> None:
    writer.define(op.result, Expression(_valid_size(writer, op.src, op.AXIS)), may_inline=False)


def _valid_size(writer: Writer, tile: SSAValue, axis: int) -> str:
    typed = tile_of(tile).valid_shape[axis]
    return writer.member(tile, ("GetValidRow()", "GetValidCol()")[axis]) if typed is None else str(typed)
