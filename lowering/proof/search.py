"""Looks for arguments and loaded values with which a fault really happens."""

from collections.abc import Iterator, Sequence
from itertools import chain
from random import Random

from xdsl.dialects import scf
from xdsl.ir import SSAValue

from ptoas.dialects.pto.base import constant_of
from ptoas.lowering.proof.code import Code
from ptoas.lowering.proof.effort import Round
from ptoas.lowering.proof.findings import Finding, Hazard
from ptoas.lowering.proof.inputs import Choose
from ptoas.lowering.proof.integers import is_computable
from ptoas.lowering.proof.leads import meeting_numbers, roomy_numbers
from ptoas.lowering.proof.runs import Run
from ptoas.lowering.proof.witnesses import Witness

_SMALL = (1, 2, 3, 0, 4, 5, 9)
_SEEDS = 400


def find_witness(code: Code, rounds: Sequence[Round], suspicion: Finding | None) -> Witness | None:
    """The same code always gets the same runs."""
    size = sum(1 for _ in code.kernel.function.walk())
    notable = sorted(set(_near_constants(code)))
    ended: set[int] = set()
    shortened: set[int] = set()
    """Those of the seeds that ended which left out some iterations."""
    for steps, steps_left, is_thorough in rounds:
        steps += 4 * size
        seeds = [seed for seed in range(_SEEDS) if seed not in ended] + (sorted(shortened) if is_thorough else [])
        leads = meeting_numbers(code, suspicion) if is_thorough else []
        choices = chain(((None, _always(each)) for each in leads), ((each, _chooser(notable, each)) for each in seeds))
        for seed, choose in choices:
            run = Run(code, choose, steps, is_thorough=seed is None or seed in shortened)
            witness = run.witness()
            steps_left -= steps - run.steps_left
            if witness:
                return _inside_views(code, witness, min(steps, steps_left)) or witness
            is_only_run = not any(value.first_use for value in run.inputs.chosen)
            if seed is not None and run.steps_left >= 0:
                ended.update(range(_SEEDS) if is_only_run else [seed])
                shortened.update([seed] * run.is_shortened)
            if steps_left < 0 or (is_only_run and seed is not None):
                break
    return None


def _inside_views(code: Code, witness: Witness, steps: int) -> Witness | None:
    """A witness that keeps the assumptions, in place of one with arguments that are too small for a partition."""
    if witness.leaves_view and isinstance(witness.finding, Hazard):
        for number in (numbers := roomy_numbers(code, witness.finding)):
            if (other := Run(code, _always(number), steps // len(numbers)).witness()) and not other.leaves_view:
                return other
    return None


def _always(number: int) -> Choose:
    return lambda _: number


def _chooser(notable: Sequence[int], seed: int) -> Choose:
    """First one small number for all inputs. Then a mix: small, near the kernel's own constants, and negative."""
    if seed < len(_SMALL):
        return _always(_SMALL[seed])
    random = Random(seed)
    pools = [_SMALL, notable or _SMALL, [-number for number in (*_SMALL, *notable[:8])]]
    weights = ((1, 0, 0), (3, 1, 0), (1, 1, 0), (1, 3, 0), (2, 1, 2))[seed % 5]
    is_steady, given = seed % 2, dict[SSAValue, int]()

    def choose(value: SSAValue) -> int:
        if not (is_steady and value in given):
            given[value] = random.choice(random.choices(pools, weights)[0])
        return given[value]

    return choose


def _near_constants(code: Code) -> Iterator[int]:
    """Those that decide a branch or a trip count, or may."""
    for op in code.kernel.function.walk():
        for operand in op.operands if isinstance(op, scf.ForOp) or is_computable(op) else ():
            if number := constant_of(operand):
                yield from (number - 1, number, number + 1, 2 * number + 1, 3 * number)
