"""Chooses buffer ids, so that any two ops on different pipes that may share on-chip bytes share an id.

Two ranges of bytes that meet both hold the last byte of one of them. So it is enough to give an id to each such
byte that several pipes use, and to each op the ids of those in its ranges.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.target import Pipe, Space
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.sync.program import QUEUED_PIPES, Node, Program

Uses = list[tuple[Range, Node]]


def assign_buffer_ids(program: Program, usable: Sequence[int]) -> dict[Node, list[int]]:
    """The ids that each op holds while it runs. If there are too few, neighbouring bytes share one."""
    uses = _on_chip_uses(program)
    shared = {space: list(_shared_bytes(in_space)) for space, in_space in uses.items()}
    wanted = sum(map(len, shared.values()))
    count, skipped = min(wanted, len(usable)), 0
    held: dict[Node, set[int]] = defaultdict(set)
    for space, places in shared.items():
        for hull, node in uses[space]:
            first, end = skipped + bisect_left(places, hull.low), skipped + bisect_right(places, hull.high)
            if first < end and count:
                held[node].update(usable[first * count // wanted : (end - 1) * count // wanted + 1])
        skipped += len(places)
    return {node: sorted(ids) for node, ids in held.items()}


def _can_hold_ids(program: Program, node: Node) -> bool:
    """An id is held by one queue of one core, around work that the queue itself does."""
    if len(node.steps) != 1 or (program.is_one_of_two and kernel_kind(node.op) is None):
        return False
    return node.steps[0].pipe in QUEUED_PIPES and node.steps[0].kind is not Kind.SIGNAL


def _on_chip_uses(program: Program) -> dict[Space, Uses]:
    uses: dict[Space, Uses] = defaultdict(list)
    for node in program.nodes:
        for touch in node.steps[0].touches if _can_hold_ids(program, node) else ():
            if isinstance(space := touch.footprint.memory, Space) and space is not Space.GM:
                uses[space].append((touch.footprint.hull, node))
    return uses


def _shared_bytes(uses: Uses) -> Iterator[int]:
    """In rising order, one byte for each largest set of ranges that all meet, if they are of several pipes."""
    starts = [(hull.low, False, node.steps[0].pipe) for hull, node in uses]
    ends = [(hull.high, True, node.steps[0].pipe) for hull, node in uses]
    covering: Counter[Pipe] = Counter()
    has_grown = False
    for byte, is_end, pipe in sorted(starts + ends):
        if is_end and has_grown and len(+covering) > 1:
            yield byte
        covering[pipe] += -1 if is_end else 1
        has_grown = not is_end
