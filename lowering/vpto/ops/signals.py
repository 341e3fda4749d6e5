"""Signals between devices."""

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerType, i1, i32
from xdsl.ir import Block, Region, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import AtomicType, AtomicTypeAttr, KernelKind, Layout, NotifyOp, WaitCmp
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.comm import SignalOp, SignalTestOp, TNotifyOp, TTestOp, TWaitOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space, tolerated_bytes
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import Array, PartitionTensorViewType
from ptoas.dialects.vpto.scalar_memory import DsbMem, DsbMemAttr
from ptoas.lowering.vpto import descriptions
from ptoas.lowering.vpto.builder import INDEX, Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.operands import view_operand


def _value(builder: Builder, op: SignalOp) -> SSAValue:
    given = op.value.type
    assert isinstance(given, IntegerType)
    cast = arith.TruncIOp if given.bitwidth > i32.bitwidth else arith.ExtSIOp
    return op.value if given == i32 else builder.pure(cast, [op.value], i32)


@expands(TNotifyOp)
def _notify(builder: Builder, op: TNotifyOp) -> None:
    signal, value = view_operand(builder, op.signal).pointer, _value(builder, op)
    builder.insert(BarrierOp.of(Pipe.ALL))
    if op.notifyOp.data is NotifyOp.AtomicAdd:
        _add(builder, op, signal, value)
    else:
        builder.emit_named("st_dev", {"value": value, "ptr": signal, "offset": builder.constant(0, INDEX)})
        builder.emit("dsb", mem=DsbMemAttr(DsbMem.DDR))
    builder.insert(BarrierOp.of(Pipe.ALL))


def _add(builder: Builder, op: TNotifyOp, signal: SSAValue, value: SSAValue) -> None:
    """Only a copy from vec can add atomically. All pipes are idle, so it borrows vec's last block, and restores it."""
    if kernel_kind(op) is KernelKind.Cube:
        raise op_error(op, "adds atomically, which in VPTO only a vector core can")
    address, zero, one = tolerated_bytes(Arch.A5, Space.VEC) - BLOCK_BYTES, builder.constant(0, INDEX), builder.index(1)
    borrowed = builder.pointer(address, "i32", Space.VEC)
    saved = builder.value("load_scalar", borrowed, zero, result=i32)
    builder.emit("store_scalar", borrowed, zero, value)
    builder.insert(BarrierOp.of(Pipe.ALL))
    block = Tile(Space.VEC, "i32", 1, BLOCK_BYTES // DTYPE_BYTES["i32"], 1, 1)
    src = descriptions.declare_tile(builder, block, descriptions.TileFields(builder.index(address), one, one))
    fields = descriptions.whole_view(builder, signal, [one, one], [one, one])
    dst = descriptions.declare_view(builder, PartitionTensorViewType(Array((1, 1), "i32")), Layout.ND, fields)
    builder.emit_named("tstore", {"src": src, "dst": dst}, {"atomicType": AtomicTypeAttr(AtomicType.AtomicAdd)})
    builder.insert(BarrierOp.of(Pipe.ALL))
    builder.emit("store_scalar", borrowed, zero, saved)


@expands(TTestOp)
def _test(builder: Builder, op: TTestOp) -> list[SSAValue]:
    return [_is_met(builder, op)]


def _is_met(builder: Builder, op: SignalTestOp) -> SSAValue:
    """It reads past the data cache, where another device's store would not show."""
    view, value = view_operand(builder, op.signal), _value(builder, op)
    relation = op.cmp.data.value if op.cmp.data in (WaitCmp.EQ, WaitCmp.NE) else f"s{op.cmp.data.value}"

    def all_met(axis: int, offset: Int, so_far: SSAValue) -> SSAValue:
        if axis == len(view.shape):
            found = builder.value("ld_dev", view.pointer, offset.to(), result=i32)
            return builder.pure(arith.AndIOp, [so_far, *builder.insert(arith.CmpiOp(found, value, relation))], i1)
        with builder.loop(view.shape[axis], carried=[so_far]) as loop:
            loop.carried = [all_met(axis + 1, offset + loop.counter * view.strides[axis], loop.carried[0])]
        return loop.carried[0]

    return all_met(0, builder.index(0), builder.constant(1, i1))


@expands(TWaitOp)
def _wait(builder: Builder, op: TWaitOp) -> None:
    builder.insert(scf.WhileOp([], [], Region(test := Block()), Region(Block([scf.YieldOp()]))))
    with builder.inside(test):
        builder.insert(scf.ConditionOp(builder.pure(arith.XOrIOp, [_is_met(builder, op), builder.constant(1, i1)], i1)))
