"""How much work one core's verdict may take. It is counted in steps, so that no verdict depends on the machine."""

from typing import NamedTuple

MOST_ITERATIONS = 1 << 48
"""More would take days. So `i + 2` does not wrap, though the loop's bound may be any number."""


class Round(NamedTuple):
    """Of concrete runs."""

    steps_of_a_run: int
    """On top of a few for each op."""
    steps_of_all: int
    """After so many, no more runs start."""
    is_thorough: bool = False
    """Whether loops run whole where the steps allow, and the suspicion's addresses suggest arguments."""


class Effort(NamedTuple):
    proof_steps: int
    """For the proofs of all precisions together."""
    proof_steps_for_an_instruction: int
    rounds: tuple[Round, ...]


FULL = Effort(
    40_000, 200, (Round(1_000, 10_000), Round(30_000, 1), Round(2_000, 60_000), Round(60_000, 20_000, is_thorough=True))
)
BRIEF = Effort(3_000, 40, (Round(1_000, 8_000),))
"""For what is paid on every build, and cannot stop it."""
