"""The reserved buffers that hold a consumer's slots."""

from xdsl.dialects.builtin import i32
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.frontend_queues import ImportReservedBufferOp, ReserveBufferOp
from ptoas.dialects.pto.queue_ends import SettingsOp
from ptoas.lowering.rewriting import constant_before

Buffers = dict[SSAValue, ReserveBufferOp]
"""The reservation behind each reserved or imported address."""


def resolve_buffers(found: dict[FuncOp, list[SettingsOp]]) -> Buffers:
    reserved: dict[tuple[str, str], ReserveBufferOp] = {}
    for function, ops in found.items():
        for op in ops:
            if isinstance(op, ReserveBufferOp):
                if reserved.setdefault((function.sym_name.data, op.buffer_name.data), op) is not op:
                    raise op_error(op, f"reserves '{op.buffer_name.data}' a second time in this function")
                if op.base is None:
                    raise op_error(op, "has no address yet")
    buffers: Buffers = {op.addr: op for op in reserved.values()}
    for ops in found.values():
        imported: dict[tuple[str, str], Operation] = {}
        for op in ops:
            if isinstance(op, ImportReservedBufferOp):
                peer, name = key = op.peer_func.root_reference.data, op.buffer_name.data
                if key not in reserved:
                    raise op_error(op, f"finds no pto.reserve_buffer named '{name}' in a function @{peer}")
                if imported.setdefault(key, op) is not op:
                    raise op_error(op, f"imports '{name}' from @{peer} a second time in this function")
                buffers[op.addr] = reserved[key]
    return buffers


def fold_addresses(buffers: Buffers) -> None:
    for value, buffer in buffers.items():
        assert isinstance(value.owner, Operation) and buffer.base is not None
        if value.first_use:
            value.replace_all_uses_with(constant_before(value.owner, buffer.base.value.data, i32))
        # The reservation itself stays, so that later passes keep clear of its bytes.
        if value.owner is not buffer:
            Rewriter.erase_op(value.owner)
