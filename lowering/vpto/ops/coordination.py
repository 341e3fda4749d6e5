"""Flags, barriers and the data cache, in the few forms that VPTO has for them."""

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import InsertPoint

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import async_comm, barriers, cross_core, debugging, flags, simt
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.sections import SectionOp
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import ViewType
from ptoas.dialects.vpto.scalar_memory import CacheLines, DcciCacheLineAttr, DsbMem, DsbMemAttr, DsbOp
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.operands import view_operand


@expands(flags.EventOp)
def _event(builder: Builder, op: flags.EventOp) -> None:
    builder.insert((flags.SetFlagOp if op.SETS else flags.WaitFlagOp).of(op.flag))


@expands(barriers.BarrierSyncOp, barriers.TSyncOp, barriers.FenceBarrierAllOp)
def _barriers(builder: Builder, op: PTOOp) -> None:
    for phase in op.phases(Arch.A5):
        if phase.kind is Kind.BARRIER:
            builder.insert(barriers.BarrierOp.of(phase.pipe))
    if isinstance(op, barriers.FenceBarrierAllOp):
        builder.emit("dsb", mem=DsbMemAttr(DsbMem.DDR))


@expands(barriers.CmoCacheInvalidOp)
def _invalidate(builder: Builder, op: barriers.CmoCacheInvalidOp) -> None:
    _write_back(
        builder, view_operand(builder, op.addr).pointer if op.addr and isinstance(op.addr.type, ViewType) else op.addr
    )


def _write_back(builder: Builder, line: SSAValue | None) -> None:
    lines = CacheLines.SINGLE if line else CacheLines.ENTIRE
    builder.emit("dcci", line or builder.pointer(0, "i8", Space.GM), cache=DcciCacheLineAttr(lines))


def flush_scalar_stores(builder: Builder, block: Block) -> None:
    """A scalar store to gm stays in the data cache until this. The block is all that one core runs of a function."""
    sections = [op for op in block.ops if isinstance(op, SectionOp)]
    for section in sections:
        flush_scalar_stores(builder, section.body.block)
    own = (inner for op in block.ops if op not in sections for inner in op.walk())
    if not any(isinstance(op, PTOOp) and op.stores_through_cache(Arch.A5) for op in own):
        return
    end = block.last_op if isinstance(block.last_op, ReturnOp) else None
    if isinstance(last := end.prev_op if end else block.last_op, DsbOp):
        return
    with builder.at(InsertPoint.before(end) if end else InsertPoint.at_end(block)):
        if not (isinstance(last, barriers.BarrierOp) and last.drained.data is Pipe.ALL):
            builder.insert(barriers.BarrierOp.of(Pipe.ALL))
        _write_back(builder, None)
        builder.emit("dsb", mem=DsbMemAttr(DsbMem.ALL))


@expands(
    async_comm.MakePrefetchAsyncContextOp,
    async_comm.AsyncEventOp,
    cross_core.SetFFTsOp,
    cross_core.SyncAllOp,
    debugging.PrintOp,
)
def _refuse(builder: Builder, op: PTOOp) -> None:
    raise op_error(op, "has no expansion into VPTO; only the C++ back end supports it")


@expands(simt.SectionSimtOp, simt.SimtLaunchOp, simt.SyncThreadsOp)
def _refuse_simt(builder: Builder, op: PTOOp) -> None:
    raise op_error(op, "belongs to SIMT, which is not supported")
