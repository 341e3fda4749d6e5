"""Looks for arguments and loaded values with which a fault really happens."""

from collections.abc import Iterator, Sequence
from random import Random

from xdsl.dialects import scf
from xdsl.ir import SSAValue

from ptoas.dialects.pto.base import constant_of
from ptoas.lowering.proof.code import Code
from ptoas.lowering.proof.inputs import Choose
from ptoas.lowering.proof.integers import is_computable
from ptoas.lowering.proof.runs import Run, Witness

_SMALL = (1, 2, 3, 0, 4, 5, 9)
_MOST_RUNS = 400
_STEPS_FOR_A_SHORT_RUN, _STEPS_FOR_A_LONG_RUN, _STEPS_IN_ALL = 4_000, 100_000, 250_000


def find_witness(code: Code) -> Witness | None:
    """Short runs come first, and then those again that were cut off. The same code always gets the same runs."""
    size = sum(1 for _ in code.kernel.function.walk())
    notable = sorted(set(_near_constants(code)))
    steps_left, unfinished = _STEPS_IN_ALL + 20 * size, []
    for seed in range(_MOST_RUNS):
        steps = _STEPS_FOR_A_SHORT_RUN + 4 * size
        run = Run(code, _chooser(notable, seed), steps)
        if witness := run.witness():
            return witness
        steps_left -= steps - run.steps_left
        unfinished += [seed] * (run.steps_left < 0)
        if steps_left < 0 or not run.inputs.chosen:
            break
    steps_left = _STEPS_IN_ALL
    for seed in unfinished:
        run = Run(code, _chooser(notable, seed), _STEPS_FOR_A_LONG_RUN)
        steps_left -= _STEPS_FOR_A_LONG_RUN
        if (witness := run.witness()) or steps_left < 0:
            return witness
    return None


def _chooser(notable: Sequence[int], seed: int) -> Choose:
    """First one small number for all inputs, and then a mix, with numbers near the kernel's own constants."""
    if seed < len(_SMALL):
        return lambda _: _SMALL[seed]
    random = Random(seed)
    pools = [_SMALL, notable or _SMALL]
    weights = random.choice([(1, 0), (3, 1), (1, 1), (1, 3)])
    is_steady, given = random.random() < 0.5, dict[SSAValue, int]()

    def choose(value: SSAValue) -> int:
        if not (is_steady and value in given):
            given[value] = random.choice(random.choices(pools, weights)[0]) if random.random() < 0.97 else -1
        return given[value]

    return choose


def _near_constants(code: Code) -> Iterator[int]:
    """Those that decide a branch or a trip count, or may."""
    for op in code.kernel.function.walk():
        for operand in op.operands if isinstance(op, scf.ForOp) or is_computable(op) else ():
            if number := constant_of(operand):
                yield from (number - 1, number, number + 1, 2 * number + 1, 3 * number)
