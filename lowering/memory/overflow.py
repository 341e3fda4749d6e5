"""The message for a memory that is too small."""

from collections.abc import Sequence
from typing import NamedTuple

from ptoas.dialects.diagnostics import Diagnostic, Severity, about
from ptoas.dialects.pto.buffers import AllocOp
from ptoas.dialects.pto.frontend_queues import ReserveBufferOp
from ptoas.dialects.pto.target import Arch, Space, plannable_bytes
from ptoas.lowering.analysis.flow import merged
from ptoas.lowering.analysis.linear import Range

_MOST_NOTES = 24


class Peak(NamedTuple):
    """What is live where the most bytes are."""

    size: int
    tiles: Sequence[AllocOp | ReserveBufferOp]


def overflow(severity: Severity, space: Space, arch: Arch, needed: int, peak: Peak, taken: list[Range]) -> Diagnostic:
    """Points at the last tile to become live, and lists the largest."""
    message = f"{space} overflow: {needed} bytes are needed, but {plannable_bytes(arch, space)} are available on {arch}"
    message += f"; at the peak, {peak.size} are live in {len(peak.tiles)} buffer{'s' * (len(peak.tiles) > 1)}"
    if others := sum(high - low + 1 for low, high in merged(taken)):
        message += f", and {others} more are reserved or fixed"
    largest = sorted(peak.tiles, key=_size, reverse=True)[:_MOST_NOTES]
    notes = [about(op, "note", f"{_label(op)} is live at the peak, with {_size(op)} bytes") for op in largest]
    if unlisted := len(peak.tiles) - len(largest):
        notes.append(Diagnostic("note", f"and {unlisted} more, none of them larger"))
    return about(peak.tiles[-1], severity, message, *notes)


def _size(op: AllocOp | ReserveBufferOp) -> int:
    return op.size_bytes if isinstance(op, AllocOp) else op.size.value.data


def _label(op: AllocOp | ReserveBufferOp) -> str:
    hint = op.results[0].name_hint
    return f"%{hint}" if hint else "this buffer"
