"""Proves each kernel of a module, finds its fault, or says why it can do neither."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import Diagnostic, about
from ptoas.dialects.pto.sections import RegionOp
from ptoas.lowering.analysis.calls import CallGraph
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.graphs import reached
from ptoas.lowering.analysis.values import Values
from ptoas.lowering.proof.code import Code, cores_of
from ptoas.lowering.proof.effort import BRIEF, FULL, Effort
from ptoas.lowering.proof.findings import BreachError, Finding, Hazard, UndecidedError, culprit, line_of
from ptoas.lowering.proof.flow import Flow, Precision
from ptoas.lowering.proof.kernels import kernel_of, launched
from ptoas.lowering.proof.relevance import Detail, Tests
from ptoas.lowering.proof.terms import Terms

_PRECISIONS = (
    Precision(1, Detail(Tests.NONE, 8)),
    Precision(5, Detail(Tests.NONE, 8)),
    Precision(3, Detail(Tests.AROUND_SYNC, 2)),
    Precision(2, Detail(Tests.AROUND_SYNC, 2, picks_slots=True)),
    Precision(9, Detail(Tests.AROUND_SYNC, 9)),
    Precision(9, Detail(Tests.ALL, 4)),
    Precision(2, Detail(Tests.ALL, 4, picks_slots=True)),
)
"""Any one of these gives a proof. Most kernels need only the first, and inserted sync at most the second."""


class Outcome(Enum):
    PROVED = auto()
    FAULT = auto()
    UNDECIDED = auto()


class Verdict(NamedTuple):
    function: FuncOp
    outcome: Outcome
    diagnostic: Diagnostic | None = None
    """An error for a fault, and a warning for what is not decided."""
    ops: tuple[Operation, ...] = ()
    """Those that the diagnostic is about."""
    proofs: tuple[Flow, ...] = ()
    """One for each kind of core."""


def verdicts(
    module: ModuleOp, *, trusts_library: bool = False, hurried: Collection[FuncOp] = (), enters_scopes: bool = True
) -> list[Verdict]:
    """One for each function that can be launched, which covers those that it calls.

    A kernel that runs one of the `hurried` functions gets only a brief effort. Without `enters_scopes`, the order
    inside each vector scope is taken on trust.
    """
    calls = CallGraph(module)
    in_a_hurry = set(reached(list(hurried), calls.callers))
    return [
        _verdict(each, calls, BRIEF if each in in_a_hurry else FULL, trusts_library, enters_scopes)
        for each in launched(calls)
    ]


def _verdict(function: FuncOp, calls: CallGraph, effort: Effort, trusts_library: bool, enters_scopes: bool) -> Verdict:
    try:
        kernel = kernel_of(function, calls)
        codes = [Code(kernel, core, trusts_library=trusts_library) for core in cores_of(kernel.function)]
        found = [_decide(function, code, effort) for code in codes]
    except UndecidedError as error:
        return _undecided(function, error.reason, error.op)._replace(ops=(function,))
    if enters_scopes:
        found += _doubts_in_scopes(function, kernel.function)
    for outcome in (Outcome.FAULT, Outcome.UNDECIDED):
        if verdict := next((each for each in found if each.outcome is outcome), None):
            return verdict._replace(ops=tuple(map(kernel.original, verdict.ops)))
    return Verdict(function, Outcome.PROVED, proofs=tuple(proof for each in found for proof in each.proofs))


def _doubts_in_scopes(function: FuncOp, inlined: FuncOp) -> Iterator[Verdict]:
    # Kernels of tile ops do without VPTO's imports.
    if not any(isinstance(op, RegionOp) and op.PIPE for op in inlined.walk()):
        return
    from ptoas.dialects.vpto.scopes import ScopeOp
    from ptoas.lowering.vpto.barriers import missing_barrier

    footprints = Footprints(inlined, Values())
    for op in inlined.walk():
        if isinstance(op, ScopeOp) and (missing := missing_barrier(op, footprints)):
            earlier, later, kind = missing
            reason = (
                f"'{later.name}' may share bytes with '{earlier.name}' ({line_of(earlier)}) in the same scope, and no "
                f'pto.mem_bar "{kind}" is surely between them; `ptoas run --races` tells for one run'
            )
            yield _undecided(function, reason, later, earlier)
            return


def _precisions(code: Code) -> Iterator[Precision]:
    """The last is for a ring of more slots than the others have ages."""
    yield from _PRECISIONS
    moduli = filter(None, map(Terms(code.values).modulus_of, code.kernel.function.walk()))
    if (period := max(moduli, default=0)) > max(each.horizon for each in _PRECISIONS):
        yield Precision(period + 1, Detail(Tests.AROUND_SYNC, 2))


def _decide(function: FuncOp, code: Code, effort: Effort) -> Verdict:
    doubt: BreachError | UndecidedError | None = None
    steps = effort.proof_steps + effort.proof_steps_for_an_instruction * len(code.instructions)
    for precision in _precisions(code):
        # Half of what is left, so that a precision with too many paths leaves the next one a chance.
        flow = Flow(code, precision, steps // 2)
        try:
            flow.prove()
            return Verdict(function, Outcome.PROVED, proofs=(flow,))
        except (BreachError, UndecidedError) as error:
            # A finer proof that ran out of steps says less than a coarser one that ended.
            if doubt is None or flow.steps_left >= 0:
                doubt = error
        steps -= flow.steps_allowed - flow.steps_left
    # Most compiles do without these imports.
    from ptoas.lowering.proof.reports import fault_report
    from ptoas.lowering.proof.search import find_witness

    if witness := find_witness(code, effort.rounds, doubt.finding if isinstance(doubt, BreachError) else None):
        return Verdict(function, Outcome.FAULT, fault_report(code, witness), _ops_of(witness.finding))
    assert doubt is not None
    if isinstance(doubt, UndecidedError):
        return _undecided(function, doubt.reason, doubt.op)
    return _undecided(function, _reason(doubt.finding), *_ops_of(doubt.finding))


def _ops_of(finding: Finding) -> tuple[Operation, ...]:
    return (culprit(finding), finding.earlier) if finding.earlier else (culprit(finding),)


def _reason(finding: Finding) -> str:
    for op in _ops_of(finding):
        if isinstance(op, CallOp):
            return f"{op.callee} is only declared, so a call needs a full barrier on each side, and no flag pending"
    doubt = "the bytes or the path" if isinstance(finding, Hazard) else "the path"
    return f"no run was found that shows this, but too little is known of {doubt} to rule it out: {finding}"


def _undecided(function: FuncOp, reason: str, op: Operation, *others: Operation) -> Verdict:
    notes = (about(each, "note", "the earlier op is here") for each in others)
    message = f"the synchronisation of @{function.sym_name.data} is not decided: {reason}"
    return Verdict(function, Outcome.UNDECIDED, about(op, "warning", message, *notes), (op, *others))
