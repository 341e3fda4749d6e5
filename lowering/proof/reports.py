"""Words a fault: what happens, when, and what would mend it."""

from collections.abc import Iterator

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.lowering.proof.code import Code
from ptoas.lowering.proof.findings import culprit, line_of, name_of
from ptoas.lowering.proof.remedies import causes, remedy
from ptoas.lowering.proof.witnesses import Path, Witness

_MOST_LISTED = 6


def fault_report(code: Code, witness: Witness) -> Diagnostic:
    finding = witness.finding
    notes = _calls(code, culprit(finding), "this op")
    if finding.earlier:
        where = ", ".join(_inside(witness.earlier_path))
        notes.append(about(finding.earlier, "note", "the earlier op is here" + f", {where}" * bool(where)))
        notes += _calls(code, finding.earlier, "the earlier op")
    if circumstances := "; ".join(_circumstances(code, witness)):
        notes.append(Diagnostic("note", f"this happens {circumstances}"))
    notes += [Diagnostic("note", cause) for cause in causes(witness)]
    notes.append(Diagnostic("note", f"to mend it, {remedy(code, witness)}"))
    return about(culprit(finding), "error", str(finding), *notes)


def _calls(code: Code, op: Operation, subject: str) -> list[Diagnostic]:
    kernel = code.kernel
    return [
        about(kernel.original(call), "note", f"{subject} runs in this call of {call.callee}")
        for call in kernel.calls_to(op)
    ]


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
