"""`[[pto::last_use(...)]]`, which tells the C++ compiler that it need not keep a tile's value in memory."""

from collections.abc import Iterator
from itertools import groupby

from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto import expand
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.elementwise import ElementwiseOp
from ptoas.dialects.pto.reduce import RowReduceOp
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.live_bytes import Effects, Extent, LiveBytes, declared_reads, extent_of
from ptoas.lowering.analysis.values import Values

_OVER_DST = (
    ElementwiseOp,
    expand.TExpandsOp,
    expand.TRowExpandOp,
    expand.TColExpandOp,
    expand.RowExpandOp,
    expand.ColExpandOp,
)


def last_uses(function: FuncOp, *, is_called: bool, is_planned: bool) -> dict[Operation, set[SSAValue]]:
    """For each op of a chain, the inputs of whose bytes nothing reads the value later, under any name."""
    footprints = Footprints(function, Values(), is_called=is_called)
    blocks = (block for op in function.walk() for region in op.regions for block in region.blocks)
    effects: dict[Operation, Effects] = {
        op: Effects(list(declared_reads(op, footprints, is_planned=is_planned)), _fills(op, footprints))
        for block in blocks
        for op in _chained(block)
    }
    live = LiveBytes(function, footprints, effects.get, is_called=is_called, is_planned=is_planned)
    return {
        op: {
            tile
            for access in op.accesses(Arch.A5)
            if access.role is Role.READ and (tile := access.value) and tile not in op.outputs()
            if (blocks_read := live.blocks_of(tile)) > 0 and not blocks_read & live.after[op]
        }
        for op in effects
        if isinstance(op, DpsOp)
    }


def _chained(block: Block) -> Iterator[PTOOp]:
    """The ops that could be fused, and have another such op beside them."""
    work = (op for op in block.ops if op.regions or isinstance(op, CallOp | DpsOp))
    for is_fusible, group in groupby(work, _is_fusible):
        ops = [op for op in group if isinstance(op, PTOOp)]
        yield from ops if is_fusible and len(ops) > 1 else ()


def _is_fusible(op: Operation) -> bool:
    return isinstance(op, (*_OVER_DST, RowReduceOp)) and op.pipe(Arch.A5) is Pipe.V


def _fills(op: PTOOp, footprints: Footprints) -> list[Extent]:
    dst = op.operand("dst") if isinstance(op, _OVER_DST) and op.fills(Arch.A5) else None
    filled = footprints.exact(dst) if dst else None
    return [extent_of(filled, is_exact=True)] if filled else []
