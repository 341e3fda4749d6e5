"""Looks for arguments and loaded values with which a fault really happens."""

from collections.abc import Iterator, Sequence
from random import Random

from xdsl.dialects import scf
from xdsl.ir import SSAValue

from ptoas.dialects.pto.base import constant_of
from ptoas.lowering.proof.code import Code
from ptoas.lowering.proof.effort import Round
from ptoas.lowering.proof.inputs import Choose
from ptoas.lowering.proof.integers import is_computable
from ptoas.lowering.proof.runs import Run, Witness

_SMALL = (1, 2, 3, 0, 4, 5, 9)
_SEEDS = 400


def find_witness(code: Code, rounds: Sequence[Round]) -> Witness | None:
    """The same code always gets the same runs."""
    size = sum(1 for _ in code.kernel.function.walk())
    notable = sorted(set(_near_constants(code)))
    ended: set[int] = set()
    for steps, steps_left in rounds:
        steps += 4 * size
        for seed in range(_SEEDS):
            if seed in ended:
                continue
            run = Run(code, _chooser(notable, seed), steps)
            if witness := run.witness():
                return witness
            if run.steps_left >= 0:
                ended.update([seed] if run.inputs.chosen else range(_SEEDS))
            steps_left -= steps - run.steps_left
            if steps_left < 0 or not run.inputs.chosen:
                break
    return None


def _chooser(notable: Sequence[int], seed: int) -> Choose:
    """First one small number for all inputs. Then a mix: small, near the kernel's own constants, and negative."""
    if seed < len(_SMALL):
        return lambda _: _SMALL[seed]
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
