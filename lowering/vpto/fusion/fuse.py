"""The pass that fuses chains. It runs after the sync is in, so it keeps the order that the flags give."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import CompileError, about
from ptoas.dialects.pto.base import functions
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.live_bytes import LiveBytes
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.vpto.barriers import place_barriers_in_chain
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.fusion.chains import Chain, Order, longest_chain, order_for, stored_steps
from ptoas.lowering.vpto.fusion.loops import ChainWriter
from ptoas.lowering.vpto.fusion.pressure import fits_registers
from ptoas.lowering.vpto.fusion.steps import Step, step_of


class FuseTileOps(ModulePass):
    """Expand each chain of elementwise, broadcast and row-reducing ops on one shape as one loop."""

    name = "pto-fuse-tile-ops"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        called = CallGraph(op).called
        for function in functions(op):
            if not function.is_declaration:
                _Function(ctx, function, is_called=function in called).fuse()


class _Function:
    def __init__(self, ctx: Context, function: FuncOp, *, is_called: bool) -> None:
        self._ctx, self._builder = ctx, Builder(function)
        self._footprints = Footprints(function, Values(), is_called=is_called)
        found = (step_of(self._builder, op, self._footprints) for op in list(function.walk()))
        self._steps: dict[Operation, Step] = {step.op: step for step in found if step}
        effects = {op: step.effects for op, step in self._steps.items()}
        self._live = LiveBytes(function, self._footprints, effects.get, is_called=is_called)

    def fuse(self) -> None:
        for op, step in self._steps.items():
            if op.parent is not None:
                self._fuse_from(step)

    def _fuse_from(self, first: Step) -> None:
        """As many steps as can be."""
        chain = longest_chain(first, self._steps, self._footprints)
        while (count := len(chain.steps)) > 1:
            stored = stored_steps(chain.steps, self._live.after[chain.steps[-1].op])
            if (order := order_for(chain.steps, stored)) is None:
                chain = chain.first(count - 1, "would have the loop store over elements that it has yet to use")
            elif reason := self._write(chain, stored, order):
                chain = chain.first(count - 1 - count // 8, reason)
            else:
                names = ", ".join(step.op.name.removeprefix("pto.") for step in chain.steps)
                self._remark(chain, f"fused {names} into one loop, which stores {len(stored)} of their {count} results")
                for step in chain.steps:
                    Rewriter.erase_op(step.op)
                return
        if chain.end and chain.end.op in self._steps:
            self._remark(chain, f"did not fuse '{first.op.name}'")

    def _write(self, chain: Chain, stored: list[Step], order: Order) -> str | None:
        """Or it says why it cannot."""
        builder, last = self._builder, chain.steps[-1].op
        builder.stand_before(last)
        builder.origin = chain.steps[0].op
        try:
            ChainWriter(builder, chain.steps, stored).write(order)
            reason = None if fits_registers(builder.scopes[-1]) else "would need more registers than there are"
        except CompileError:
            reason = "has tiles that lie so that one loop cannot reach them all"
        if reason:
            Rewriter.erase_op(builder.scopes.pop())
            return reason
        place_barriers_in_chain(builder.scopes[-1], self._footprints)
        for flag in chain.late_flags:
            after = InsertPoint.before(last)
            Rewriter.insert_op(after.block.detach_op(flag), after)
        return None

    def _remark(self, chain: Chain, message: str) -> None:
        end = chain.end
        notes = [about(end.op, "note", f"the chain ends before '{end.op.name}', which {end.reason}")] if end else []
        report(self._ctx, about(chain.steps[0].op, "remark", message, *notes))
