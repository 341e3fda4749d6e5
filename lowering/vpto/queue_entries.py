"""Where a queue's entries lie, and the copies that take a tile there and back."""

from xdsl.dialects import arith
from xdsl.dialects.builtin import i32, i64
from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import queues
from ptoas.dialects.pto.attributes import AccToVecMode, AccToVecModeAttr, Layout, ReluPreModeAttr
from ptoas.dialects.pto.queue_epilogues import FixpipeLayout, FixpipeQuant
from ptoas.dialects.pto.queue_scales import SetQuantScalarOp
from ptoas.dialects.pto.queue_transfers import TileSplitAxis
from ptoas.dialects.pto.scale_words import IS_SIGNED
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import Array, PartitionTensorViewType, Pointer, PtrType, ViewType, array_of, tile_of
from ptoas.lowering.vpto import descriptions
from ptoas.lowering.vpto.builder import INDEX, Builder, Int
from ptoas.lowering.vpto.descriptions import TileFields
from ptoas.lowering.vpto.queue_signals import QueueSignals

"""In the word of a scale."""


def by_columns(op: queues.HandleOp) -> bool:
    return op.axis in (TileSplitAxis.TILE_LEFT_RIGHT, TileSplitAxis.TILE_LEFT_RIGHT_ODD)


def half_of(builder: Builder, op: queues.HandleOp, end: QueueSignals) -> Int:
    """Which half of a split slot is this core's."""
    if end.is_cube or not op.axis:
        return builder.index(0)
    return builder.index(op.operand("aiv_subblockid") or builder.value("get_subblock_idx", result=i64))


def local_address(builder: Builder, op: queues.HandleOp, space: Space, offset: Int) -> Int:
    if (base := op.initializer.consumer_base(space)) is None:
        raise op_error(op, f"needs slots in {space}, where its queue has none")
    return builder.index(base) + offset


def ring_pointer(builder: Builder, queue: queues.InitializePipeOp, slot: Int, dtype: str) -> SSAValue:
    ring, as_bytes = queue.ring, PtrType(Pointer("i8"))
    assert ring
    if isinstance(ring.type, ViewType):
        ring = builder.value("tensor_view_addr", ring, result=PtrType(Pointer(array_of(ring).dtype)))
    elif ring.type == INDEX:
        ring = builder.index(ring).to(i64)
    start = builder.moved(builder.value("castptr", ring, result=as_bytes), slot * queue.slot_size.value.data)
    return builder.value("castptr", start, result=PtrType(Pointer(dtype)))


def entry_shape(builder: Builder, op: queues.DeclareGlobalOp) -> tuple[list[Int], list[Int]]:
    """Its sizes and strides: those that the op gives, or those of its queue's slots, or else no gaps."""
    typed, rings = array_of(op.entry).shape, op.slot_views

    def ask(query: str, axis: int) -> Int:
        return builder.index(builder.value(query, rings[0], builder.constant(axis, INDEX), result=INDEX))

    if rings:
        sizes = [ask("get_tensor_view_dim", x) if size is None else builder.index(size) for x, size in enumerate(typed)]
        return sizes, [ask("get_tensor_view_stride", axis) for axis in range(len(typed))]
    shape, strides = op.own_layout()
    return list(map(builder.index, shape)), list(map(builder.index, strides))


def _valid_shape(builder: Builder, tile: SSAValue) -> list[Int]:
    return descriptions.valid_shape(builder, tile_of(tile), builder.emit("get_validshape", tile, results=[INDEX] * 2))


def ring_view(
    builder: Builder, op: queues.TPushOp | queues.TPopOp, end: QueueSignals, slot: Int, dtype: str
) -> SSAValue:
    """A slot holds the valid elements of the cube's tile, row after row. The way to the cube has a ring of its own."""
    way = end.outward if isinstance(op, queues.TPushOp) else end.inward
    (rows, cols), half, odd = _valid_shape(builder, op.tile), half_of(builder, op, end), int(op.is_odd)
    # Of an odd number, the first vector core has one more.
    skipped, pitch = half * (rows + odd) * cols, cols
    if by_columns(op) and not end.is_cube:
        skipped, pitch = half * (cols + odd), 2 * cols + odd * (2 * half - 1)
    start = builder.moved(ring_pointer(builder, end.op, slot + end.op.slots * end.op.is_second(way), dtype), skipped)
    fields = descriptions.whole_view(builder, start, [rows, cols], [pitch, builder.index(1)])
    return descriptions.declare_view(builder, PartitionTensorViewType(Array((None, None), dtype)), Layout.ND, fields)


def push_tile(builder: Builder, op: queues.TPushOp, end: QueueSignals, slot: Int) -> None:
    tile, source = tile_of(op.tile), Space.ACC if end.is_cube else Space.VEC
    if tile.space is not source:
        raise op_error(op, f"pushes a tile in {tile.space}, but this queue takes its tiles from {source}")
    dtype, scales, attributes = _epilogue(builder, op)
    layout = end.op.epilogue.layout if end.op.epilogue else FixpipeLayout.NZ2ND
    if end.op.ring:
        if layout is not FixpipeLayout.NZ2ND:
            raise op_error(op, f"has layout = {layout}, but only rows can be popped from a ring in gm")
        builder.emit_named(
            "tstore", {"src": op.tile, "dst": ring_view(builder, op, end, slot, dtype), **scales}, attributes
        )
        return
    axis, shape, valid = int(by_columns(op)), list(tile.shape), _valid_shape(builder, op.tile)
    address = local_address(builder, op, end.outward.consumer_space, slot * end.op.slot_size.value.data)
    if end.is_cube:
        mode = AccToVecMode.SingleModeVec0
        if op.axis:
            mode = AccToVecMode.DualModeSplitN if axis else AccToVecMode.DualModeSplitM
            shape[axis], valid[axis] = shape[axis] // 2, valid[axis].in_units_of(2)
        half = Tile(Space.VEC, dtype, shape[0], shape[1], None, None, *layout.delivers)
        dst = descriptions.declare_tile(builder, half, TileFields(address, *valid))
        builder.emit_named(
            "tmov", {"src": op.tile, "dst": dst, **scales}, attributes | {"accToVecMode": AccToVecModeAttr(mode)}
        )
        return
    corner = [builder.index(0)] * 2
    if op.axis:
        corner[axis] = half_of(builder, op, end) * valid[axis]
        shape[axis], valid[axis] = shape[axis] * 2, valid[axis] * 2
    # The bytes keep the layout that they have in vec.
    whole = Tile(Space.MAT, dtype, shape[0], shape[1], None, None, tile.blayout, tile.slayout, tile.fractal)
    dst = descriptions.declare_tile(builder, whole, TileFields(address, *valid))
    builder.emit("tinsert", op.tile, corner[0].to(), corner[1].to(), dst)


def _epilogue(builder: Builder, op: queues.TPushOp) -> tuple[str, dict[str, SSAValue], dict[str, Attribute]]:
    """The element type that arrives, and the operands and attributes with which a copy makes that."""
    if (epilogue := op.initializer.epilogue) is None:
        return tile_of(op.tile).dtype, {}, {}
    dtype, scales = op.initializer.popped_dtype or epilogue.conversion.results[0], {}
    if epilogue.quant is FixpipeQuant.NoQuant:
        dtype = tile_of(op.tile).dtype
    if isinstance(setter := op.scale_setter(), SetQuantScalarOp):
        # The library widens the factor's bits with their sign.
        word = builder.pure(arith.ExtSIOp, [builder.pure(arith.BitcastOp, [setter.scale], i32)], i64)
        combine, bits = (arith.OrIOp, IS_SIGNED.unit) if dtype == "si8" else (arith.AndIOp, ~IS_SIGNED.unit)
        scales = {"preQuantScalar": builder.pure(combine, [word, builder.constant(bits, i64)], i64)}
    elif setter:
        scales = {"fp": setter.operands[0]}
    return dtype, scales, {"reluPreMode": ReluPreModeAttr(epilogue.relu)}
