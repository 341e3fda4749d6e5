"""The pass that replaces each tile op with VPTO."""

from xdsl.context import Context
from xdsl.dialects.arith import ConstantOp
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import PTOOp, functions
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import TileBufType, ViewType
from ptoas.dialects.pto.views import PartitionViewOp
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.simplify import Simplify
from ptoas.lowering.vpto import ops
from ptoas.lowering.vpto.barriers import place_barriers
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expansion_for
from ptoas.lowering.vpto.ops.coordination import flush_scalar_stores
from ptoas.lowering.vpto.packing import product_rows

__all__ = ["ExpandTileOps", "ops"]


class ExpandTileOps(ModulePass):
    """Replace each tile op with the vector, DMA and cube instructions that do its work."""

    name = "pto-expand-tile-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        defined = [function for function in functions(op) if not function.is_declaration]
        for function in defined:
            # An expansion may write simpler tile ops.
            while _expand(ctx, function):
                pass
            flush_scalar_stores(Builder(function), function.body.block)
        Simplify().apply(ctx, op)
        if left := next(filter(_uses_tiles, op.walk()), None):
            raise op_error(left, "has no expansion into VPTO")
        for function in defined:
            _merge_constants(function)


def _expand(ctx: Context, function: FuncOp) -> bool:
    """Whether there was anything to expand."""
    builder, footprints = Builder(function), Footprints(function, Values())
    builder.product_rows = product_rows(ctx, function, footprints)
    found = [(op, expansion) for op in function.walk() if (expansion := expansion_for(type(op)))]
    for op, expansion in found:
        builder.stand_before(op)
        written = len(builder.scopes)
        results = expansion(builder, op) or []
        for scope in builder.scopes[written:]:
            place_barriers(scope, op.accesses(Arch.A5) if isinstance(op, PTOOp) else [], footprints)
        Rewriter.replace_op(op, [], results)
    return bool(found)


def _uses_tiles(op: Operation) -> bool:
    """A partition is only ever there for another op."""
    return not isinstance(op, PartitionViewOp) and any(isinstance(x, TileBufType | ViewType) for x in op.operand_types)


def _merge_constants(function: FuncOp) -> None:
    """Each pass has made its own."""
    first: dict[Attribute, SSAValue] = {}
    for op in list(function.body.block.ops):
        if isinstance(op, ConstantOp) and (kept := first.setdefault(op.value, op.result)) is not op.result:
            Rewriter.replace_op(op, [], [kept])
