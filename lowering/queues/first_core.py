"""On a5 an unsplit queue reaches one vector core, so the other must skip the code that uses it."""

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IntegerAttr, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, kernel_kind
from ptoas.dialects.pto.cross_core import SyncAllOp
from ptoas.dialects.pto.queues import HandleOp, InitializePipeOp
from ptoas.dialects.pto.scalars import GetSubBlockIdxOp

_ADVICE = "must test pto.get_subblock_idx itself around an unsplit queue, which reaches only the first vector core"


def keep_to_first_vector_core(ctx: Context, function: FuncOp) -> None:
    """Guards a vector function or each vector section, unless the author asks which core it is on."""
    ops = list(function.walk())
    if any(isinstance(op, GetSubBlockIdxOp) for op in ops):
        return
    sections = [op for op in ops if isinstance(op, PTOOp) and op.regions and op.CORE is KernelKind.Vector]
    for scope in [function] if kernel_kind(function) is KernelKind.Vector else sections:
        inner = list(scope.walk())
        if not any(isinstance(op, InitializePipeOp) and op.nosplit for op in inner):
            continue
        if (shared := next(filter(_needs_both_cores, inner), None)) is not None:
            note = about(shared, "note", "both vector cores must run this")
            report(ctx, about(scope, "warning", f"'{scope.name}' op {_ADVICE}", note))
        if not any(isinstance(op, ReturnOp) and op.operands for op in inner):
            _guard(scope)


def _needs_both_cores(op: Operation) -> bool:
    is_split = isinstance(op, HandleOp) and not op.initializer.nosplit
    return is_split or isinstance(op, SyncAllOp) or (isinstance(op, ReturnOp) and bool(op.operands))


def _guard(scope: Operation) -> None:
    block = scope.regions[0].block
    body = [block.detach_op(op) for op in list(block.ops) if not isinstance(op, ReturnOp)]
    core, zero = GetSubBlockIdxOp.make({}, [i64]), arith.ConstantOp(IntegerAttr(0, i64))
    is_first = arith.CmpiOp(core, zero, "eq")
    guard = [core, zero, is_first, scf.IfOp(is_first, [], Region(Block([*body, scf.YieldOp()])))]
    for op in guard:
        op.location = scope.location
    if block.last_op:
        block.insert_ops_before(guard, block.last_op)
    else:
        block.add_ops(guard)
