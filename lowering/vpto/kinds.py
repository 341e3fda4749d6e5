"""Gives each kind of core its own straight copy of a function, in which it can keep track of tiles and queues."""

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import CallOp, FuncOp, ReturnOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.nesting import MAX_NESTING, nests_too_deep
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import is_entry, kernel_kind
from ptoas.dialects.pto.flags import EventIdArrayType
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.dialects.pto.sections import SectionOp, section_of
from ptoas.dialects.pto.tileops import TILEOP_HELPER
from ptoas.dialects.pto.types import LocalArrayType, MultiTileBufType, TileBufType, ViewType
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.rewriting import copied_body, insert_before

_HANDLES = (TileBufType, MultiTileBufType, ViewType, LocalArrayType, EventIdArrayType)
_MOST_COPIED_OPS = 100_000
"""Functions that each call the next twice double in size at each level."""


class _Inliner(ModulePass):
    def is_inlined(self, function: FuncOp) -> bool:
        raise NotImplementedError

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        calls = CallGraph(op)
        inlined = set(filter(self.is_inlined, calls.called))
        sizes: dict[FuncOp, int] = {}
        copied = 0
        for function in calls.callees_first:
            for call in [each for each in function.walk() if isinstance(each, CallOp)]:
                if (callee := calls.callee(call)) in inlined:
                    sizes[callee] = sizes.get(callee) or sum(1 for _ in callee.walk())
                    if (copied := copied + sizes[callee]) > _MOST_COPIED_OPS:
                        raise op_error(call, f"must be inlined, but such calls add up to over {_MOST_COPIED_OPS:,} ops")
                    if nests_too_deep(callee, call):
                        raise op_error(call, f"must be inlined, but regions would then nest over {MAX_NESTING} deep")
                    _inline(call, callee)
        for function in inlined:
            if not is_entry(function) and function.attributes.get("pto.visibility") != StringAttr("external"):
                Rewriter.erase_op(function)


class InlineHelpers(_Inliner):
    """Inline each pto.tileop.helper, so that flags order its instructions, and not the barriers around a call."""

    name = "pto-inline-helpers"

    def is_inlined(self, function: FuncOp) -> bool:
        return TILEOP_HELPER in function.attributes and not function.is_declaration


class InlineHandles(_Inliner):
    """Inline the functions that take or give tiles, views or arrays, which VPTO cannot pass."""

    name = "pto-inline-handles"

    def is_inlined(self, function: FuncOp) -> bool:
        """Only the caller can say which end of a queue a function of no kind is."""
        signature = function.function_type
        return any(isinstance(each, _HANDLES) for each in (*signature.inputs, *signature.outputs)) or any(
            isinstance(op, InitializePipeOp) and kernel_kind(op) is None for op in function.walk()
        )


def _inline(call: CallOp, callee: FuncOp) -> None:
    note = about(callee, "note", "the function is here")
    if callee.is_declaration:
        raise op_error(call, "passes a tile, a view or an array to another file, but VPTO passes only pointers", note)
    copies, results = copied_body(callee, call)
    if (kind := kernel_kind(callee)) and kind is not kernel_kind(call):
        if call.results:
            raise op_error(call, f"takes results from a {kind} function, so it must be in a pto.section.{kind}", note)
        insert_before(call, section_of(kind, copies))
    else:
        Rewriter.insert_op(copies, InsertPoint.before(call))
    Rewriter.replace_op(call, [], results)


class GatherSections(ModulePass):
    """Leave a function that has sections with one for each kind of core, which holds all that the core runs."""

    name = "pto-gather-sections"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        calls, kinds = CallGraph(op), dict[FuncOp, set[KernelKind]]()
        for function in calls.callees_first:
            sections = [each for each in function.walk() if isinstance(each, SectionOp)]
            if kind := kernel_kind(function):
                kinds[function] = {kind}
                keep_only(function, kind)
                continue
            kinds[function] = {each.CORE for each in sections if each.CORE}
            kinds[function].update(*(kinds[callee] for callee in calls.callees[function]))
            # A helper runs on whichever cores call it.
            if sections and not function.function_type.outputs:
                _gather(function, [each for each in KernelKind if each in kinds[function] or function in calls.called])


def _gather(function: FuncOp, kinds: list[KernelKind]) -> None:
    block = function.body.block
    body = [block.detach_op(op) for op in list(block.ops) if not isinstance(op, ReturnOp)]
    assert block.last_op
    for kind in kinds:
        names: dict[SSAValue, SSAValue] = {}
        insert_before(block.last_op, section := section_of(kind, [op.clone(names) for op in body]))
        keep_only(section, kind)
    Region(Block(body)).drop_all_references()


def keep_only(scope: Operation, kind: KernelKind) -> None:
    """Opens the sections of one kind inside `scope`, and drops the others."""
    for section in [op for op in scope.walk(region_first=True) if isinstance(op, SectionOp) and op is not scope]:
        if section.CORE is kind:
            Rewriter.inline_block(section.body.block, InsertPoint.before(section))
        Rewriter.erase_op(section)
