"""The walk over a module's functions that flags and buffer ids share."""

from collections.abc import Callable

from xdsl.context import Context
from xdsl.dialects.func import FuncOp
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.barriers import BarrierOp
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.sync.program import Callee, Program, cores_of


def synchronise_functions(
    ctx: Context,
    arch: Arch,
    calls: CallGraph,
    synchronise: Callable[[FuncOp, list[Program]], Callee],
    *,
    unknown: Callee,
    own_sync: str,
) -> None:
    """Callees come first, so that each call knows what it runs.

    `unknown` stands for a function that is only declared or is synchronised by hand. `own_sync` is what the remark
    on the latter says that it has.
    """
    by_hand = {function for function in calls.callees_first if is_synchronised_by_hand(function)}
    callees: dict[FuncOp, Callee] = {}
    for function in calls.callees_first:
        if function in by_hand:
            remark = f"has {own_sync} of its own, so it gets no automatic synchronisation"
            report(ctx, about(function, "remark", remark))
        if function in by_hand or function.is_declaration:
            callees[function] = unknown
            continue
        footprints = Footprints(function, Values(), is_called=function in calls.called)
        programs = [Program(function, arch, footprints, calls, callees, core) for core in cores_of(function)]
        callees[function] = synchronise(function, programs)
        if not callees[function].is_scalar and not by_hand.isdisjoint(calls.callers[function]):
            # An automatic caller brings all pipes to rest before the call. This one may not.
            Rewriter.insert_op(BarrierOp.of(Pipe.ALL), InsertPoint.at_start(function.body.block))
