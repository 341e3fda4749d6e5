"""What one launch runs: a function, with the bodies of its callees in place of the calls."""

from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp, UnrealizedConversionCastOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ptoas.dialects.nesting import MAX_NESTING, nests_too_deep
from ptoas.dialects.pto.base import is_entry, kernel_kind
from ptoas.dialects.pto.sections import section_of
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.proof.findings import UndecidedError
from ptoas.lowering.rewriting import copied_body

_MOST_COPIED_OPS = 100_000
"""Calls in calls can multiply a kernel without end."""


class Kernel(NamedTuple):
    function: FuncOp
    """The function itself or, if it has calls, a copy."""
    originals: dict[Operation, Operation]
    callers: dict[Operation, CallOp]
    """The call in whose place each op of a callee stands."""

    def calls_to(self, op: Operation) -> Iterator[CallOp]:
        """From the innermost outwards."""
        while call := self.callers.get(op):
            yield call
            op = call

    def original(self, op: Operation) -> Operation:
        return self.originals.get(op, op)


def launched(calls: CallGraph) -> list[FuncOp]:
    """The others are proved where they are called."""
    return [each for each in calls.callees if not each.is_declaration and (is_entry(each) or each not in calls.called)]


def kernel_of(function: FuncOp, calls: CallGraph) -> Kernel:
    if not calls.callees[function]:
        return Kernel(function, {}, {})
    copy, module = function.clone(), function.parent_op()
    assert module is not None
    # Ops ask the module around them for the arch and the kind of core.
    ModuleOp([copy], dict(module.attributes))
    originals = dict(zip(copy.walk(), function.walk(), strict=True))
    pending = [op for op in originals if isinstance(op, CallOp)]
    callers: dict[Operation, CallOp] = {}
    while pending:
        if len(originals) > _MOST_COPIED_OPS:
            raise UndecidedError(function, f"its calls add up to more than {_MOST_COPIED_OPS} ops")
        if not (callee := calls.callee(call := pending.pop())).is_declaration:
            if nests_too_deep(callee, call):
                raise UndecidedError(function, f"with its calls, regions nest more than {MAX_NESTING} deep")
            copied = _inline(call, callee)
            originals |= copied
            callers |= dict.fromkeys(copied, call)
            pending += [op for op in copied if isinstance(op, CallOp)]
    return Kernel(copy, originals, callers)


def _inline(call: CallOp, callee: FuncOp) -> dict[Operation, Operation]:
    copies, results = copied_body(callee, call)
    originals: dict[Operation, Operation] = {}
    for copy, op in zip(copies, callee.body.block.ops, strict=False):
        originals.update(zip(copy.walk(), op.walk(), strict=True))
    if (kind := kernel_kind(callee)) and kind is not kernel_kind(call):
        # The other kind of core skips the body and gets other results, so nothing may be known of those.
        hidden = UnrealizedConversionCastOp.get(results, call.result_types)
        copies, results = [section_of(kind, copies), hidden], list(hidden.results)
    Rewriter.replace_op(call, copies, results)
    return originals
