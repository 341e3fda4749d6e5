"""Words a fault: what happens, when, and what would mend it."""

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.target import Pipe, usable_event_ids
from ptoas.lowering.proof.code import Code, Flag, LibraryCall
from ptoas.lowering.proof.findings import Hazard, HazardKind, culprit, line_of, name_of, spelt
from ptoas.lowering.proof.runs import Path, Witness

_MOST_LISTED = 6


def fault_report(code: Code, witness: Witness) -> Diagnostic:
    finding, notes = witness.finding, []
    if finding.earlier:
        where = ", ".join(_inside(witness.earlier_path))
        notes.append(about(finding.earlier, "note", "the earlier op is here" + f", {where}" * bool(where)))
    if circumstances := "; ".join(_circumstances(code, witness)):
        notes.append(Diagnostic("note", f"this happens {circumstances}"))
    mend = _mend(code, finding) if isinstance(finding, Hazard) else finding.mend
    notes.append(Diagnostic("note", f"to mend it, {mend}"))
    return about(culprit(finding), "error", str(finding), *notes)


def _circumstances(code: Code, witness: Witness) -> Iterator[str]:
    if code.core:
        yield f"on the {code.core} core"
    if witness.path:
        yield ", ".join(_inside(witness.path))
    around = {op for op, _ in (*witness.path, *witness.earlier_path)}
    if passed := [_outcome(op, turn) for op, turn in dict(witness.passed).items() if op not in around]:
        yield f"after {', '.join(passed[-_MOST_LISTED:])}"
    if inputs := [_input(value, number) for value, number in witness.inputs.items() if value.first_use]:
        yield f"for example with {', '.join(inputs[:_MOST_LISTED])}{', ...' * (len(inputs) > _MOST_LISTED)}"


def _input(value: SSAValue, number: int) -> str:
    op = value.owner
    return f"{number} from {line_of(op)}" if isinstance(op, Operation) else f"{name_of(value)} = {number}"


def _inside(path: Path) -> Iterator[str]:
    for op, turn in path:
        if isinstance(op, scf.IfOp):
            yield f"in the {'then' if turn else 'else'} arm of {line_of(op)}"
        else:
            yield f"in iteration {turn} of the loop of {line_of(op)}"


def _outcome(op: Operation, turn: int) -> str:
    if isinstance(op, scf.IfOp):
        return f"the condition of {line_of(op)} was {'true' if turn else 'false'}"
    return f"the loop of {line_of(op)} ran {'once' if turn == 1 else f'{turn} times'}"


def _mend(code: Code, hazard: Hazard) -> str:
    before = f"before {line_of(hazard.later)}"
    event = _unused_event(code, hazard.source, hazard.target)
    if hazard.source is hazard.target:
        return f"write `pto.barrier <{hazard.source}>` {before}"
    if hazard.kind is HazardKind.STORE or event is None:
        return f"write `pto.barrier <{Pipe.ALL}>` {before}"
    flag = FlagId(hazard.source, hazard.target, event)
    original = code.kernel.original
    if not hazard.is_carried and original(hazard.earlier).parent is original(hazard.later).parent:
        return f"write {spelt('set', flag)} after {line_of(hazard.earlier)}, and {spelt('wait', flag)} {before}"
    # Side by side, the two run equally often on every path.
    return f"write {spelt('set', flag)} and then {spelt('wait', flag)} {before}"


def _unused_event(code: Code, source: Pipe, target: Pipe) -> int | None:
    used: set[FlagId] = set()
    for each in code.instructions:
        if isinstance(each, Flag | LibraryCall):
            used |= each.op.possible_flags if isinstance(each, Flag) else each.flags
    return next(
        (event for event in usable_event_ids(source, target) if FlagId(source, target, event) not in used), None
    )
