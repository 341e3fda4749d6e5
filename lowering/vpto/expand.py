"""The pass that replaces each tile op with VPTO."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.types import TileBufType, ViewType
from ptoas.lowering.simplify import Simplify
from ptoas.lowering.vpto import ops
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expansion_for

__all__ = ["ExpandTileOps", "ops"]


class ExpandTileOps(ModulePass):
    """Replace each tile op with the vector, DMA and cube instructions that do its work."""

    name = "pto-expand-tile-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            if not function.is_declaration:
                builder = Builder(function)
                for inner in list(function.walk()):
                    if expansion := expansion_for(type(inner)):
                        builder.stand_before(inner)
                        Rewriter.replace_op(inner, [], expansion(builder, inner) or [])
        Simplify().apply(ctx, op)
        if left := next(filter(_uses_tiles, op.walk(reverse=True)), None):
            raise op_error(left, "has no expansion into VPTO")


def _uses_tiles(op: Operation) -> bool:
    return any(isinstance(value.type, TileBufType | ViewType) for value in op.operands)
