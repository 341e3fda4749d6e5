"""Pointers to tiles and views, and their single elements."""

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.buffers import TileBufAddrOp
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.pointers import IntToPtrOp, PointerCastOp, PtrToIntOp
from ptoas.dialects.pto.scalars import TGetValOp, TSetValOp
from ptoas.dialects.vpto.addresses import TensorViewAddrOp
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.operands import tile_operand, view_operand


@expands(TileBufAddrOp)
def _tile_pointer(builder: Builder, op: TileBufAddrOp) -> list[SSAValue]:
    return [tile_operand(builder, op.src).pointer()]


@expands(ReserveBufferOp)
def _reserved(builder: Builder, op: ReserveBufferOp) -> list[SSAValue]:
    if (base := op.number("base")) is None:
        raise op_error(op, "has no address yet; run pto-plan-memory first")
    return [builder.constant(base, op.results[0].type)]


@expands(TensorViewAddrOp)
def _view_pointer(builder: Builder, op: TensorViewAddrOp) -> list[SSAValue]:
    return [view_operand(builder, op.src).pointer]


@expands(PtrToIntOp, IntToPtrOp)
def _cast(builder: Builder, op: PointerCastOp) -> list[SSAValue]:
    return [builder.value("castptr", op.operands[0], result=op.results[0].type)]


@expands(TGetValOp)
def _get(builder: Builder, op: TGetValOp) -> list[SSAValue]:
    return [builder.value("load_scalar", tile_operand(builder, op.src).pointer(), op.offset, result=op.value.type)]


@expands(TSetValOp)
def _set(builder: Builder, op: TSetValOp) -> None:
    builder.emit("store_scalar", tile_operand(builder, op.dst).pointer(), op.offset, op.value)
