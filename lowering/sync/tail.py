"""Lets a function end by waiting for its stores alone, where it asks for that."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.base import PTOOp, arch_of, functions
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.flags import SetFlagOp, WaitFlagOp
from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.rewriting import insert_before

_HINT = "pto.auto_sync_tail_hint"
_AWAIT_STORES = StringAttr("mte3-to-s-event0")
_FULL_BARRIER = (StringAttr("barrier-all"), StringAttr("default"))


class HonourTailHint(ModulePass):
    """Turn the closing barrier of a function with pto.auto_sync_tail_hint into a flag from MTE3 to S."""

    name = "pto-honour-tail-hint"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        hinted = [function for function in functions(op) if _HINT in function.attributes]
        called = CallGraph(op).called if hinted else set()
        for function in hinted:
            if (hint := function.attributes[_HINT]) in _FULL_BARRIER:
                continue
            if hint != _AWAIT_STORES:
                report(ctx, about(function, "warning", f"ignores the {_HINT} {hint}; it can be {_AWAIT_STORES}"))
            elif reason := "its caller relies on it" if function in called else _other_stores(function):
                report(ctx, about(function, "remark", f"keeps its closing barrier in spite of {_HINT}: {reason}"))
            else:
                _await_stores(function)


def _other_stores(function: FuncOp) -> str | None:
    arch = arch_of(function)
    for op in function.walk():
        if isinstance(op, CallOp) or (isinstance(op, PTOOp) and Pipe.FIX in op.pipes(arch)):
            return f"'{op.name}' may store through {Pipe.FIX}"
    return None


def _await_stores(function: FuncOp) -> None:
    # Automatic sync has drained all its flags before the tail, so this one is free.
    flag = FlagId(Pipe.MTE3, Pipe.S, 0)
    for tail in [op for op in function.walk() if isinstance(op, BarrierOp) and op.is_tail]:
        insert_before(tail, SetFlagOp.of(flag))
        insert_before(tail, WaitFlagOp.of(flag))
        Rewriter.erase_op(tail)
