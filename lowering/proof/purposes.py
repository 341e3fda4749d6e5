"""What each wait and barrier is for, or that it is not needed.

Each is left out in turn, and the proof goes on from there. It fails at the hazard that the op is for, which is mostly
a few ops later, or it settles again, and the op then stays out. So all those that are not needed can go together.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation
from xdsl.utils.disjoint_set import DisjointSet

from ptoas.dialects.pto.barriers import BarrierOp, BarrierSyncOp
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.graphs import reached
from ptoas.lowering.proof.code import Barrier, Code, Flag, Work
from ptoas.lowering.proof.findings import BreachError, Hazard, UndecidedError, line_of
from ptoas.lowering.proof.flow import Entry, Flow
from ptoas.lowering.proof.verdicts import Outcome, Verdict

_LONGEST_RUN_UP = 8
"""A state has bits for all accesses, so sync ops this close together share one."""


class Purpose(NamedTuple):
    is_needed: bool
    hazard: Hazard | None = None
    """What would be left open without the op. A closing barrier is needed even if it has none."""
    partners: tuple[Operation, ...] = ()
    """The sets and the other waits that can only be taken out together with a wait."""

    def __str__(self) -> str:
        if (hazard := self.hazard) is None:
            return "brings all pipes to rest before the return" if self.is_needed else "not needed"
        earlier = (
            f"'{hazard.earlier.name}' ({line_of(hazard.earlier)})" + " of an earlier iteration" * hazard.is_carried
        )
        return (
            f"{hazard.kind.value} on {hazard.place}: {earlier} before '{hazard.later.name}' ({line_of(hazard.later)})"
        )


def purposes_in(module: ModuleOp, found: Sequence[Verdict]) -> dict[Operation, Purpose]:
    """For each wait and barrier of the kernels that are proved, as far as the proofs' steps last."""
    unproved = [each.function for each in found if each.outcome is not Outcome.PROVED]
    doubtful = {op for function in reached(unproved, CallGraph(module).callees) for op in function.walk()}
    try:
        trials = _Trials([proof for each in found for proof in each.proofs])
    except (BreachError, UndecidedError):
        return {}
    result: dict[Operation, Purpose] = {}
    for group in trials.groups(op for op in module.walk() if op in trials.places):
        if doubtful.isdisjoint(group):
            try:
                result |= trials.purposes(group)
            except UndecidedError:
                continue
    return result


def _by_restart(code: Code) -> dict[int, list[Operation]]:
    """The sync ops, under a position shortly before them that every path to them passes."""
    found: dict[int, list[Operation]] = defaultdict(list)
    restart = None
    for position, each in enumerate(code.instructions):
        if not isinstance(each, Flag | Barrier | Work):
            restart = None
        elif isinstance(each.op, AnyFlagOp | BarrierOp | BarrierSyncOp):
            if restart is None or position - restart > _LONGEST_RUN_UP:
                restart = position
            found[restart].append(each.op)
    return found


class _Trials:
    def __init__(self, proofs: Sequence[Flow]) -> None:
        self.places: dict[Operation, dict[Flow, list[Entry]]] = defaultdict(lambda: defaultdict(list))
        """From where each proof goes on to each op of the input."""
        self._pairs: list[tuple[Operation, Operation]] = []
        self._ignored: set[Operation] = set()
        for proof in proofs:
            self._prove_again(Flow(proof.code, proof.precision, proof.steps_allowed))

    def _prove_again(self, flow: Flow) -> None:
        """This time the states are kept before the sync ops, so that the proof can go on from there."""
        original, ops = flow.code.kernel.original, _by_restart(flow.code)
        flow.kept_at.update(ops)
        flow.forgets_at.clear()
        flow.ignored = self._ignored
        pairs: dict[tuple[Operation, Operation], None] = {}
        flow.on_pairing = lambda first, second: pairs.setdefault((original(first), original(second)))
        flow.prove()
        self._pairs += [pair for pair in pairs if isinstance(pair[0], AnyFlagOp)]
        for entry in flow.states:
            for op in ops.get(entry[0], ()):
                self.places[original(op)][flow].append(entry)

    def groups(self, ops: Iterable[Operation]) -> list[list[Operation]]:
        """Each barrier alone, and each flag's sets and waits together, in the order of the text."""
        ordered = list(ops)
        together = DisjointSet(ordered)
        for first, second in self._pairs:
            together.union(first, second)
        groups: dict[Operation, list[Operation]] = defaultdict(list)
        for op in ordered:
            groups[together.find(op)].append(op)
        # A barrier holds up more than a flag does, so where either would do it is the one to go.
        return sorted(groups.values(), key=lambda group: isinstance(group[0], AnyFlagOp))

    def purposes(self, group: list[Operation]) -> dict[Operation, Purpose]:
        waits = [op for op in group if not (isinstance(op, AnyFlagOp) and op.SETS)]
        is_closing = isinstance(group[0], BarrierOp) and isinstance(group[0].next_op, ReturnOp)
        hazard = self._without(waits, is_kept=not is_closing)
        found = {}
        for op in waits:
            own = self._without([op], is_kept=False) if hazard and len(waits) > 1 else None
            partners = tuple(each for each in group if each is not op)
            found[op] = Purpose(is_closing or hazard is not None, own or hazard, partners)
        return found

    def _without(self, ops: list[Operation], *, is_kept: bool) -> Hazard | None:
        """The hazard that opens. If none does and `is_kept`, the ops stay out."""
        entries: dict[Flow, list[Entry]] = defaultdict(list)
        for op in ops:
            for flow, places in self.places[op].items():
                entries[flow] += places
        self._ignored.update(ops)
        tried, holds = [], False
        try:
            for flow, places in entries.items():
                tried.append(flow)
                flow.resume(places)
            holds = True
        except BreachError as breach:
            hazard, original = breach.finding, tried[-1].code.kernel.original
            assert isinstance(hazard, Hazard)
            return hazard._replace(earlier=original(hazard.earlier), later=original(hazard.later))
        finally:
            if not (holds and is_kept):
                self._ignored.difference_update(ops)
                for flow in tried:
                    flow.undo()
        return None
