"""Which cores a block has, and the function that each runs."""

from collections.abc import Hashable, Iterator
from difflib import SequenceMatcher

from xdsl.dialects.builtin import IndexType, IntegerType, ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import KernelKind, SyncCoreType
from ptoas.dialects.pto.base import PTOOp, arch_of, constant_of, kernel_kind
from ptoas.dialects.pto.cross_core import ONE_BLOCK, CrossCoreOp, SyncAllOp
from ptoas.dialects.pto.queues import InitializePipeOp
from ptoas.lowering.analysis.calls import CallGraph

Group = dict[KernelKind | None, FuncOp]
"""The function of each kind of core. None is one core with every pipe, for a kernel that names no kind."""


class Groups:
    def __init__(self, module: ModuleOp) -> None:
        self.calls, self._arch = CallGraph(module), arch_of(module)
        self._known_links: dict[FuncOp, set[Hashable]] = {}

    def of(self, entry: FuncOp) -> Group:
        if kernel_kind(entry):
            members = [entry, *([peer] if (peer := self._peer(entry)) else [])]
            return {kind: each for kind in KernelKind for each in members if kernel_kind(each) is kind}
        group: Group = {kind: entry for kind in KernelKind if any(map(kernel_kind, self._ops(entry, kind)))}
        return group or {None: entry}

    def check_pipes(self, group: Group) -> None:
        """The C++ is built once for each kind of core, with all the ops that no section or kind keeps from it."""
        for kind, function in group.items():
            lacking = kind.lacking_pipes if kind else ()
            for op in self._ops(function, kind) if kind else ():
                for phase in op.phases(self._arch) if isinstance(op, PTOOp) else ():
                    if phase.accesses and phase.pipe in lacking:
                        advice = "" if kernel_kind(op) else "; every core runs what stands outside a section"
                        raise op_error(op, f"uses {phase.pipe}, which a {kind} core does not have{advice}")

    def _ops(self, function: FuncOp, kind: KernelKind) -> Iterator[Operation]:
        """All that a core of one kind may run."""
        found = [function]
        for each in found:
            for op in each.walk():
                if kernel_kind(op) in (None, kind):
                    yield op
                    if isinstance(op, CallOp) and (callee := self.calls.callee(op)) not in found:
                        found.append(callee)

    def _links(self, function: FuncOp) -> set[Hashable]:
        """What a function of the other kind also has, if the two work together."""
        if function not in self._known_links:
            kind = kernel_kind(function)
            self._known_links[function] = set(map(_link, self._ops(function, kind) if kind else ())) - {None}
        return self._known_links[function]

    def _peer(self, entry: FuncOp) -> FuncOp | None:
        """Lowering has turned each buffer's name into its address, so peers are found by the shapes of their queues.

        Of several, it is the one whose name is most like the entry's, as with `name_aic` and `name_aiv`.
        """
        if not (links := self._links(entry)):
            return None
        others = [each for each in self.calls.callees if kernel_kind(each) not in (None, kernel_kind(entry))]
        linked = [each for each in others if links & self._links(each)]
        outermost = [each for each in linked if not set(linked).intersection(self.calls.callers[each])]
        fitting = [each for each in outermost if _take_the_same_arguments(entry, each)]
        if outermost and not fitting:
            note = about(outermost[0], "note", "its peer is here")
            raise op_error(entry, "has other parameters than its peer; run a function that calls both", note)

        def likeness(other: FuncOp) -> tuple[int, float]:
            names = SequenceMatcher(a=entry.sym_name.data, b=other.sym_name.data)
            return len(links & self._links(other)), names.ratio()

        highest = max(map(likeness, fitting), default=None)
        best = [each for each in fitting if likeness(each) == highest]
        if len(best) > 1:
            notes = (about(each, "note", "this could be its peer") for each in best)
            raise op_error(entry, "has several possible peers; run a function that calls it and the right one", *notes)
        return best[0] if best else None


def _link(op: Operation) -> Hashable:
    if isinstance(op, InitializePipeOp):
        bases = tuple(map(constant_of, op.consumer_bases().values()))
        return op.number("flag_base"), op.direction, op.slot_size, op.slots, bases
    if isinstance(op, CrossCoreOp) and op.mode == ONE_BLOCK:
        return CrossCoreOp
    return SyncAllOp if isinstance(op, SyncAllOp) and op.core_type.data is SyncCoreType.Mix else None


def _take_the_same_arguments(one: FuncOp, other: FuncOp) -> bool:
    """PyPTO gives a vector function one more parameter than its cube function, for the number of the vector core."""
    cube, vector = (one, other) if kernel_kind(one) is KernelKind.Cube else (other, one)
    shared, own = list(cube.function_type.inputs), list(vector.function_type.inputs)
    return own == shared or (own[:-1] == shared and isinstance(own[-1], IntegerType | IndexType))
