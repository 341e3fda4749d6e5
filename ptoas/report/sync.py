"""What the prover says of a kernel, and of each of its flags and barriers."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import Diagnostic
from ptoas.dialects.pto.base import function_of
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.sync import is_synchronised_by_hand
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.graphs import reached
from ptoas.lowering.proof.findings import Hazard, HazardKind
from ptoas.lowering.proof.purposes import Purpose, purposes_in
from ptoas.lowering.proof.verdicts import Outcome, verdicts
from ptoas.report.charts import Data
from ptoas.report.labels import line_of, op_label
from ptoas.report.recording import Recording
from ptoas.sim.timeline import Activity

_VERDICTS = {
    Outcome.FAULT: {"title": "Fault", "note": "found by the prover", "tone": "bad"},
    Outcome.UNDECIDED: {"title": "Not decided", "note": "the prover cannot tell", "tone": "doubt"},
    Outcome.PROVED: {"title": "Proved", "note": "for all trips and branches", "tone": "good"},
}
"""The worst comes first."""

_NO_SYNC = (
    "This kernel has no flags, so its pipes run ahead of one another and these times are too short. "
    "Add --enable-insert-sync to see it as it will be compiled."
)

_ORDERS = {
    HazardKind.RAW: "Read after write: {later} reads what {earlier} writes",
    HazardKind.WAR: "Write after read: {later} overwrites what {earlier} reads",
    HazardKind.WAW: "Write after write: {later} overwrites what {earlier} writes",
    HazardKind.ACC_READS: "Two reads of an accumulator: {later} follows {earlier}",
    HazardKind.STORE: "Store in flight: {later} waits for {earlier}",
}


class Judgement(NamedTuple):
    outcome: Outcome
    findings: Sequence[Diagnostic]
    purposes: Mapping[Operation, Purpose]
    hint: str

    @property
    def verdict(self) -> Data:
        return _VERDICTS[self.outcome]


class SyncRow(NamedTuple):
    ops: Sequence[Operation]
    """A wait or a barrier, and then the ops that it waited for."""
    data: Data


def judge(module: ModuleOp, recording: Recording) -> Judgement:
    """About the functions that took part in the run."""
    ops = {step.op for step in recording.timeline.steps}
    ran = {recording.entry, *filter(None, map(function_of, ops))}
    callees = CallGraph(module).callees
    everyone = verdicts(module)
    found = [each for each in everyone if ran & {*reached([each.function], callees)}]
    outcome = next((each for each in _VERDICTS if any(it.outcome is each for it in found)), Outcome.UNDECIDED)
    purposes = {op: purpose for op, purpose in purposes_in(module, everyone).items() if function_of(op) in ran}
    hint = _NO_SYNC if outcome is Outcome.FAULT and not any(map(is_synchronised_by_hand, ran)) else ""
    return Judgement(outcome, [each.diagnostic for each in found if each.diagnostic], purposes, hint)


def sync_rows(recording: Recording, judgement: Judgement) -> list[SyncRow]:
    """Each op that waits, the longest stalls first."""
    times, stalled = Counter[Operation](), Counter[Operation]()
    posters: dict[Operation, dict[Operation, None]] = defaultdict(dict)
    for step in recording.timeline.steps:
        if step.activity in (Activity.WAIT, Activity.BARRIER) and not (step.post and step.post.op is step.op):
            times[step.op] += 1
            stalled[step.op] += step.end - step.start
            if step.post:
                posters[step.op][step.post.op] = None
    rows = []
    for op in sorted(dict.fromkeys([*times, *judgement.purposes]), key=lambda op: -stalled[op]):
        purpose = judgement.purposes.get(op)
        hazard = purpose.hazard if purpose else None
        data = {
            "times": times[op],
            "stalled": stalled[op],
            "needless": purpose is not None and not purpose.is_needed,
            "purpose": _explained(purpose) if purpose else _unexplained(op, list(posters[op]), judgement),
            "lines": [line_of(hazard.earlier), line_of(hazard.later)] if hazard else [],
        }
        rows.append(SyncRow([op, *posters[op]], data))
    return rows


def _at(op: Operation) -> str:
    return f"{op_label(op)} at line {line_of(op)}"


def _listed(ops: Sequence[Operation], most: int = 4) -> str:
    return ", ".join(map(_at, ops[:most])) + f" and {len(ops) - most} more" * (len(ops) > most)


def _explained(purpose: Purpose) -> str:
    if purpose.hazard:
        return _hazard_text(purpose.hazard)
    if purpose.is_needed:
        return "Brings all pipes to rest before the return."
    return "Not needed" + f"; take it out with {_listed(purpose.partners)}" * bool(purpose.partners) + "."


def _hazard_text(hazard: Hazard) -> str:
    order = _ORDERS[hazard.kind].format(later=_at(hazard.later), earlier=_at(hazard.earlier))
    return f"{order}{' in an earlier iteration' * hazard.is_carried} ({hazard.place})."


def _unexplained(op: Operation, posters: Sequence[Operation], judgement: Judgement) -> str:
    waits = f"Waits for {_listed(posters)}. " * bool(posters)
    if posters and not isinstance(op, AnyFlagOp):
        return waits.strip()
    reason = (
        "the kernel is not proved" if judgement.outcome is not Outcome.PROVED else "the prover did not try without it"
    )
    return f"{waits}Its hazard is not known, since {reason}."
