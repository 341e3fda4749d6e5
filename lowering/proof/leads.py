"""Arguments worth a run, worked out from the addresses of a suspected race."""

from collections.abc import Iterator
from itertools import product

from xdsl.dialects import scf
from xdsl.ir import Operation

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.effects import Target
from ptoas.dialects.pto.views import PartitionViewOp
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.proof.code import Code, Work
from ptoas.lowering.proof.findings import Finding, Hazard

_MOST_LEADS = 4
_LONGEST_LOOP = 4096
"""A longer one is beyond any run."""


def meeting_numbers(code: Code, suspicion: Finding | None) -> list[int]:
    """Each brings the two accesses together, as an argument in an address or as the bound of a loop."""
    if not isinstance(suspicion, Hazard):
        return []
    first, second = (
        [place for target in _targets(code, op) for place in code.footprints.of(target)]
        for op in (suspicion.earlier, suspicion.later)
    )
    numbers = (number for pair in product(first, second) for number in _solutions(code, *pair))
    return list(dict.fromkeys(numbers))[:_MOST_LEADS]


def roomy_numbers(code: Code, hazard: Hazard) -> list[int]:
    """Sizes for a view that has room for the partitions of both ops."""
    owners = [each.owner for op in (hazard.earlier, hazard.later) for each in op.operands]
    sizes = [constant_of(size) or 1 for each in owners if isinstance(each, PartitionViewOp) for size in each.sizes]
    return [max(sizes, default=1) * factor for factor in (1, 2, 4)]


def _targets(code: Code, op: Operation) -> Iterator[Target]:
    for work in code.actions.get(op, ()):
        if isinstance(work, Work):
            yield from (target for target, _ in work.phase.accesses)


def _solutions(code: Code, first: Footprint, second: Footprint) -> Iterator[int]:
    """Solves for one unknown at a time, with the others at 0."""
    if first.memory is not second.memory or first.start is None or second.start is None:
        return
    gap = second.start - first.start
    loops = {code.addresses.counter(loop.op): loop.op for loop in code.loops}
    for unknown, coefficient in gap.terms.items():
        number = round(-gap.constant / coefficient)
        if (loop := loops.get(unknown)) is None:
            yield number
        elif 0 <= number <= _LONGEST_LOOP:
            start, step = map(constant_of, (loop.lb, loop.step)) if isinstance(loop, scf.ForOp) else (0, 1)
            yield (start or 0) + (number + 1) * (step or 1)
