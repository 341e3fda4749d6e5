"""Leaves each function with one block, whose control flow is `scf.for`, `scf.if` and `scf.while`."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects import func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.sections import FusionRegionOp
from ptoas.lowering.rewriting import replace


class StructureControlFlow(ModulePass):
    """Turn branches between blocks and switches into `scf.if` and `scf.while`, and inline regions that run once."""

    name = "pto-structure-control-flow"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        pending: list[Operation] = [op]
        while pending:
            outer = pending.pop()
            if isinstance(outer, func.FuncOp) and len(outer.body.blocks) > 1:
                _structure(outer, outer.body, outer.function_type.outputs.data)
                end = outer.body.block.last_op
                assert end is not None
                replace(end, func.ReturnOp(*end.operands))
            if isinstance(outer, scf.ExecuteRegionOp | scf.IndexSwitchOp | FusionRegionOp):
                block = _as_one_block(outer)
                pending += _with_regions(block)
                _inline(block, outer)
            else:
                pending += (x for region in outer.regions for block in region.blocks for x in _with_regions(block))


def _with_regions(block: Block) -> list[Operation]:
    return [op for op in block.ops if op.regions]


def _as_one_block(op: Operation) -> Block:
    region = op.regions[0]
    if isinstance(op, scf.IndexSwitchOp):
        from ptoas.lowering.cfg.graph import as_blocks

        region = as_blocks(op)
    if len(region.blocks) > 1:
        _structure(op, region, op.result_types)
    return region.block


def _structure(owner: Operation, region: Region, result_types: Sequence[Attribute]) -> None:
    """Leaves the region with its first block, which ends with an `scf.yield`."""
    # Few inputs need these, and the `cf` dialect that they import.
    from ptoas.lowering.cfg.graph import Graph
    from ptoas.lowering.cfg.nesting import Nester

    body = Nester(Graph(region, result_types), owner).nest(_depth(owner))
    first, *others = region.blocks
    assert first.last_op is not None
    Rewriter.erase_op(first.last_op)
    for block in others:
        region.detach_block(block).drop_all_references()
    Rewriter.inline_block(body, InsertPoint.at_end(first))


def _depth(op: Operation | None) -> int:
    return 0 if op is None else 1 + _depth(op.parent_op())


def _inline(block: Block, op: Operation) -> None:
    end = block.last_op
    assert end is not None
    results = list(end.operands)
    Rewriter.erase_op(end)
    Rewriter.inline_block(block, InsertPoint.before(op))
    Rewriter.replace_op(op, [], results)


def require_structured(module: ModuleOp) -> None:
    """Refuses what the later passes take to be gone."""
    for op in module.walk():
        if isinstance(op, ModuleOp) and op is not module:
            raise op_error(op, "is nested, so run pto-flatten-modules first")
        if op.successors or isinstance(op, scf.ExecuteRegionOp | scf.IndexSwitchOp | FusionRegionOp):
            raise op_error(op, "needs pto-structure-control-flow to run first")
        if any(len(region.blocks) > 1 for region in op.regions):
            raise op_error(op, "has several blocks, so run pto-structure-control-flow first")
