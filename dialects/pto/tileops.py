"""The contract of a `pto.tileop.helper` function: it computes, on one core, on tiles that its caller has made ready."""

from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.traits import SymbolTable

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.allocations import AllocOp, DeclareTileOp
from ptoas.dialects.pto.barriers import BarrierOp, BarrierSyncOp, FenceBarrierAllOp, TSyncOp
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffer_ids import BufferIdOp
from ptoas.dialects.pto.cross_core import CrossCoreOp, SyncAllOp
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.frontend_queues import FrontendQueueOp, ReserveBufferOp
from ptoas.dialects.pto.simt import SectionSimtOp, SimtLaunchOp
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import TileBufType

TILEOP_HELPER = "pto.tileop.helper"

_SYNC = (AnyFlagOp, BarrierOp, BarrierSyncOp, TSyncOp, FenceBarrierAllOp, BufferIdOp, CrossCoreOp, SyncAllOp)
_ALLOCATION = (AllocOp, DeclareTileOp, ReserveBufferOp, FrontendQueueOp)


def check_tileop_helper(function: FuncOp, arch: Arch) -> None:
    """Raises `CompileError`. The function's ops must be verified."""
    if function.function_type.outputs.data:
        raise op_error(
            function, "has results, but tileop helpers must not return values; write results through tile parameters"
        )
    for index, each in enumerate(function.function_type.inputs):
        if not (is_scalar(each) or isinstance(each, TileBufType)):
            raise op_error(function, f"takes {each} as argument {index}, but tileop helpers take tiles and scalars")
    for op in function.body.walk():
        if rule := _broken_rule(op, arch):
            raise op_error(op, f"cannot stand here: tileop helpers {rule}", about(function, "note", "in this helper"))


def _broken_rule(op: Operation, arch: Arch) -> str | None:
    if isinstance(op, CallOp):
        callee = SymbolTable.lookup_symbol(op, op.callee)
        return "must not call another one" if callee and TILEOP_HELPER in callee.attributes else None
    if not isinstance(op, PTOOp) or isinstance(op, SimtLaunchOp):
        return None
    if isinstance(op, _SYNC):
        return "must not contain pipe synchronization; the caller orders the pipes"
    if isinstance(op, SectionSimtOp):
        return "must launch a pto.simt_entry function instead of containing SIMT operations directly"
    # VPTO's vector and cube instructions take pointers.
    takes_tiles = any(isinstance(each, TileBufType) for each in op.operand_types)
    allowed = {Pipe.S} if takes_tiles else {Pipe.S, Pipe.V, Pipe.M}
    if isinstance(op, _ALLOCATION) or not allowed.issuperset(op.pipes(arch)):
        return "must not contain Tile allocation or high-level TileOps; move it to the caller"
    return None
