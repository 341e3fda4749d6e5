"""A fault, and what is known of the run that shows it."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.effects import FlagId
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.proof.findings import Finding

Path = tuple[tuple[Operation, int], ...]
"""From the outside in, each loop with its iteration and each branch with its outcome."""


class Witness(NamedTuple):
    finding: Finding
    inputs: dict[SSAValue, int]
    """The arguments, and what the ops that read a value gave first."""
    path: Path
    earlier_path: Path
    passed: Path
    """The loops with their trip counts, and the branches with their outcomes, that lie between the two ops."""
    numbers: dict[SSAValue, int]
    pending: dict[FlagId, Operation]
    """The flags that are set at the fault, each with its set."""
    ever_set: set[FlagId]
    covering: Sequence[FlagId] = ()
    """Of a race: the pending flags whose wait would complete the earlier access."""
    hulls: Sequence[Range] = ()
    """Of a race: the first and last byte of each access."""
    leaves_view: bool = False
    """Of a race: whether one of the accesses goes against the assumption that it stays inside its view."""
