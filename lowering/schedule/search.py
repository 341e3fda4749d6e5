"""Tries a few versions of each function, and keeps the one with the best estimate."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about
from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.schedule.estimate import Estimator
from ptoas.lowering.schedule.reorder import reorder
from ptoas.lowering.sync.insert import InsertSync


def tune(ctx: Context, module: ModuleOp, event_ids: int) -> None:
    def cycles(version: ModuleOp) -> list[float]:
        version = version.clone()
        InsertSync(event_ids).apply(Context(), version)
        return [0 if each.is_declaration else Estimator(each).cycles() for each in functions(version)]

    other = module.clone()
    called = CallGraph(other).called
    for function in functions(other):
        if not function.is_declaration and not is_synchronised_by_hand(function):
            reorder(function, is_called=function in called)
    for plain, tuned, before, after in zip(
        functions(module), functions(other), cycles(module), cycles(other), strict=True
    ):
        if is_synchronised_by_hand(plain):
            report(ctx, about(plain, "remark", "is synchronised by hand, so -O2 leaves it as it is"))
        elif after < before:
            plain.body.erase_block(plain.body.block, safe_erase=False)
            tuned.body.move_blocks(plain.body)
