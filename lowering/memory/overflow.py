"""The message for a memory that is too small."""

from collections.abc import Mapping
from typing import NamedTuple

from xdsl.dialects.func import CallOp
from xdsl.ir import Operation

from ptoas.dialects.diagnostics import CompileError, Diagnostic, Severity, about
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.target import Arch, Space, plannable_bytes
from ptoas.lowering.analysis.linear import Range

_MOST_NOTES = 24


class Overflow(CompileError):
    pass


class Peak(NamedTuple):
    """What is live where the most bytes are, with the bytes of each."""

    size: int
    tiles: Mapping[Operation, int]


def overflow(
    severity: Severity, space: Space, arch: Arch, needed: int, peak: Peak, obstacles: Mapping[Operation, Range]
) -> Diagnostic:
    """Points at the last tile of the peak. Lists the largest, and what they had to keep clear of."""
    message = f"{space} overflow: {needed} bytes are needed, but {plannable_bytes(arch, space)} are available on {arch}"
    message += f"; at the peak, {peak.size} are live in {len(peak.tiles)} buffer{'s' * (len(peak.tiles) > 1)}"
    notes = [_live(op, size) for op, size in sorted(peak.tiles.items(), key=lambda each: -each[1])[:_MOST_NOTES]]
    if unlisted := len(peak.tiles) - len(notes):
        notes.append(Diagnostic("note", f"and {unlisted} more, none of them larger"))
    by_place = {place: op for op, place in reversed(list(obstacles.items()))}
    for place in sorted(by_place, key=lambda place: place.low - place.high)[:_MOST_NOTES]:
        user = "the callee's tiles" if isinstance(by_place[place], CallOp) else "this"
        notes.append(about(by_place[place], "note", f"bytes {place.low} to {place.high + 1} are kept for {user}"))
    return about(list(peak.tiles)[-1], severity, message, *notes)


def _live(op: Operation, size: int) -> Diagnostic:
    hint = op.results[0].name_hint
    label = f"%{hint}" if hint else "this buffer"
    if op.next_op and op.next_op.location is op.location:
        label = "the scratch tile that the compiler adds for want of a tmp"
    is_carried = isinstance(op, AllocOp) and size >= 2 * op.size_bytes
    reason = ", since a loop carries older ones" * is_carried
    return about(op, "note", f"{label} is live at the peak, with {size} bytes{reason}")
