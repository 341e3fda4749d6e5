"""What would mend a fault, as far as the run that shows it can tell."""

from collections.abc import Iterator

from xdsl.dialects import arith
from xdsl.ir import Operation

from ptoas.dialects.pto.effects import FlagId
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.target import Pipe, usable_event_ids
from ptoas.lowering.analysis.byte_sets import is_global
from ptoas.lowering.proof.code import Code, Flag, LibraryCall, Loop
from ptoas.lowering.proof.findings import Hazard, HazardKind, Misuse, has_computed_id, line_of, spelt
from ptoas.lowering.proof.integers import is_computable
from ptoas.lowering.proof.witnesses import Witness

_SLIVER = 4
"""Tiles that share less than this part of each were probably meant to lie apart."""


def remedy(code: Code, witness: Witness) -> str:
    finding = witness.finding
    return _order(code, finding, witness) if isinstance(finding, Hazard) else _use(code, finding, witness)


def causes(witness: Witness) -> Iterator[str]:
    """What may lie behind a race, other than missing sync."""
    hazard = witness.finding
    if witness.leaves_view:
        yield "in this run one of the two partitions reaches outside its view"
    if isinstance(hazard, Hazard) and hazard.bytes and witness.hulls and not is_global(hazard.memory):
        (first, second), shared = sorted(witness.hulls), hazard.bytes.high - hazard.bytes.low + 1
        if shared * _SLIVER < min(each.high - each.low + 1 for each in witness.hulls):
            yield (
                f"the two tiles, at bytes {first.low} to {first.high} and {second.low} to {second.high}, overlap by "
                f"only {shared} bytes; if they are meant to lie apart, mend their addresses and not the sync"
            )


def _use(code: Code, misuse: Misuse, witness: Witness) -> str:
    if remainder := _negative_remainder(misuse, witness):
        return f"use `arith.remui` in {line_of(remainder)}: `arith.remsi` of a negative value is negative"
    if (flag := misuse.awaited) is None:
        return misuse.mend
    if flag not in witness.ever_set and (loop := _loop_to_prime(code, flag, misuse.op)):
        return f"write {spelt('set', flag)} before the loop of {line_of(loop.op)}, which waits before it sets"
    for other, setter in reversed(witness.pending.items()):
        if other[:2] == flag[:2]:
            return (
                f"give the wait the id of its set: flag {other.event} of the same pipes is set in {line_of(setter)} "
                f"and still pending; or {misuse.mend}"
            )
    return misuse.mend


def _negative_remainder(misuse: Misuse, witness: Witness) -> Operation | None:
    """The one from which a negative id comes."""
    values = list(misuse.op.operands) if has_computed_id(misuse.op) else []
    for value in values:
        if witness.numbers.get(value, 0) < 0 and isinstance(op := value.owner, Operation) and is_computable(op):
            if isinstance(op, arith.RemSIOp):
                return op
            values += [each for each in op.operands if each not in values]
    return None


def _loop_to_prime(code: Code, flag: FlagId, wait: Operation) -> Loop | None:
    """The first loop, around the wait or before it, of which each iteration awaits the flag and then sets it."""
    uses = [(position, each.op) for position, each in enumerate(code.instructions) if isinstance(each, Flag)]
    uses = [(position, op) for position, op in uses if flag in _flags(code, op)]
    reached = next((position for position, op in uses if op is wait), -1)
    for loop in code.loops:
        inside = [op for position, op in uses if loop.head.position < position < loop.end.position]
        waits_first = any(op.SETS for op in inside) and not inside[0].SETS and inside[0].parent_op() is loop.op
        if waits_first and loop.head.position < reached:
            return loop
    return None


def _order(code: Code, hazard: Hazard, witness: Witness) -> str:
    before = f"before {line_of(hazard.later)}"
    if hazard.source is hazard.target:
        return f"write `pto.barrier <{hazard.source}>` {before}"
    if wait := _late_wait(code, hazard, witness):
        with_id = ", with what computes its id," * has_computed_id(wait)
        return f"move the wait of {line_of(wait)}{with_id} {before}: it stands too late"
    event = _unused_event(code, hazard.source, hazard.target)
    if hazard.kind is HazardKind.STORE or event is None:
        return f"write `pto.barrier <{Pipe.ALL}>` {before}"
    flag = FlagId(hazard.source, hazard.target, event)
    original = code.kernel.original
    if not hazard.is_carried and original(hazard.earlier).parent is original(hazard.later).parent:
        return f"write {spelt('set', flag)} after {line_of(hazard.earlier)}, and {spelt('wait', flag)} {before}"
    # Side by side, the two run equally often on every path.
    return f"write {spelt('set', flag)} and then {spelt('wait', flag)} {before}"


def _late_wait(code: Code, hazard: Hazard, witness: Witness) -> Operation | None:
    """The next use of the two pipes' flags in the later op's block, if it awaits one that would give the order."""
    op, original = hazard.later.next_op, code.kernel.original
    while op and not (isinstance(op, AnyFlagOp) and op.route == (hazard.source, hazard.target)):
        op = op.next_op
    if not isinstance(op, AnyFlagOp) or op.SETS or original(op).parent is not original(hazard.later).parent:
        return None
    return None if _flags(code, op).isdisjoint(witness.covering) else op


def _flags(code: Code, op: AnyFlagOp) -> frozenset[FlagId]:
    if not op.operands:
        return op.possible_flags
    low, high = code.addresses.range(op.operands[0])
    return frozenset(flag for flag in op.possible_flags if low <= flag.event <= high)


def _unused_event(code: Code, source: Pipe, target: Pipe) -> int | None:
    used: set[FlagId] = set()
    for each in code.instructions:
        if isinstance(each, Flag | LibraryCall):
            used |= _flags(code, each.op) if isinstance(each, Flag) else each.flags
    return next(
        (event for event in usable_event_ids(source, target) if FlagId(source, target, event) not in used), None
    )
