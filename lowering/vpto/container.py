"""The form in which upstream takes VPTO on: one module inside for each kind of core."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp, StringAttr, UnitAttr
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import KernelKind, KernelKindAttr
from ptoas.dialects.pto.base import KERNEL_KIND, PTOOp, functions, is_entry, kernel_kind
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.sections import SectionOp
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.graphs import reached
from ptoas.lowering.simplify import remove_unused
from ptoas.lowering.vpto.kinds import keep_only

_KERNEL = "pto.kernel"
_PRIVATE = StringAttr("private")


def as_container(module: ModuleOp) -> ModuleOp:
    """A function that both kinds of core run is in both modules, under one name."""
    calls, has_entry = CallGraph(module), any(map(is_entry, functions(module)))
    roots = [x for x in functions(module) if not x.is_declaration and (x not in calls.called or is_entry(x))]
    kinds = {root: _kinds(reached([root], calls.callees)) for root in roots}
    children = []
    for kind in (KernelKind.Vector, KernelKind.Cube):
        starts = [each for each in functions(module) if kind in kinds.get(each, [kernel_kind(each)])]
        copies = {function: _copy_for(function, kind, calls) for function in starts}
        for copy in (pending := list(copies.values())):
            for callee in (calls.callee(op) for op in copy.walk() if isinstance(op, CallOp)):
                if callee not in copies:
                    pending.append(copies.setdefault(callee, _copy_for(callee, kind, calls)))
        for function, copy in copies.items():
            if not has_entry and function in kinds and _can_be_launched(function):
                copy.attributes[_KERNEL] = UnitAttr()
        if copies:
            in_order = [copies[each] for each in functions(module) if each in copies]
            children.append(ModuleOp(list[Operation](in_order), {KERNEL_KIND: KernelKindAttr(kind)}))
    return ModuleOp(list[Operation](children), module.attributes)


def _kinds(launched: list[FuncOp]) -> set[KernelKind]:
    """The cores that run the first function, which calls the others. If nothing names them, its ops decide."""
    if kind := kernel_kind(launched[0]):
        return {kind}
    ops = [op for function in launched for op in function.walk()]
    if named := {kind for op in ops if (kind := op.CORE if isinstance(op, SectionOp) else kernel_kind(op))}:
        return named
    needs = {kind: op for op in reversed(ops) if isinstance(op, PTOOp) for kind in _needed_by(op)}
    if len(needs) > 1:
        notes = (about(op, "note", f"this needs a {kind} core") for kind, op in needs.items())
        advice = "put the parts in pto.section.cube and pto.section.vector"
        raise op_error(launched[0], f"has work for both kinds of core; {advice}", *notes)
    return set(needs) or {KernelKind.Vector}


def _needed_by(op: PTOOp) -> Iterator[KernelKind]:
    """Upstream takes a copy from vec to mat on either kind of core."""
    pipes = set(op.pipes(Arch.A5))
    spaces = {pointer.space for each in op.operand_types if (pointer := as_pointer(each))}
    if pipes.intersection(KernelKind.Vector.lacking_pipes) or (Pipe.MTE2 in pipes and Space.MAT in spaces):
        yield KernelKind.Cube
    elif pipes.intersection(KernelKind.Cube.lacking_pipes) or (
        pipes and Space.VEC in spaces and Space.MAT not in spaces
    ):
        yield KernelKind.Vector


def _copy_for(function: FuncOp, kind: KernelKind, calls: CallGraph) -> FuncOp:
    copy = function.clone()
    copy.attributes.pop(KERNEL_KIND, None)
    keep_only(copy, kind)
    for call in [op for op in copy.walk() if isinstance(op, CallOp)]:
        if (other := kernel_kind(calls.callee(call))) not in (None, kind):
            if any(result.first_use for result in call.results):
                raise op_error(call, f"takes results from a {other} function, so it must be in a pto.section.{other}")
            Rewriter.erase_op(call)
    for op in copy.walk() if not kernel_kind(function) else ():
        if isinstance(op, PTOOp) and (needed := next(_needed_by(op), kind)) is not kind:
            raise op_error(
                op, f"needs a {needed} core, but a {kind} core would run it; put it in a pto.section.{needed}"
            )
    if not copy.is_declaration:
        remove_unused(copy.body.block)
        if function in calls.called and not kernel_kind(function) and function.function_type.outputs:
            copy.sym_visibility = _PRIVATE  # Only functions without results can share a name in two modules.
    return copy


def _can_be_launched(function: FuncOp) -> bool:
    signature = function.function_type
    from_host = (is_scalar(x) or ((to := as_pointer(x)) and to.space is Space.GM) for x in signature.inputs)
    return function.sym_visibility != _PRIVATE and not signature.outputs and all(from_host)
