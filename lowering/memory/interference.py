"""Turns one function's liveness into pieces to pack: which allocations must keep apart, and which go together.

A set of allocations is a bit mask, since a name at the end of a long chain of branches may stand for hundreds.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, reduce
from operator import or_

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.flow import contains
from ptoas.lowering.analysis.liveness import Liveness, Reuse
from ptoas.lowering.analysis.masks import members, met_by
from ptoas.lowering.memory.overflow import Peak
from ptoas.lowering.memory.packing import Piece

_MOST_ALTERNATIVES = 8
"""The allocations behind a name that has more are put together where they can be, which keeps the work linear."""


class Interference:
    """Of the `planned` allocations, all in one memory, each with its bytes."""

    def __init__(self, liveness: Liveness, planned: dict[AllocOp, int]) -> None:
        self._liveness = liveness
        self._ops = [op for op in planned if op.results[0] in liveness.live]
        self._sizes = [planned[op] for op in self._ops]
        self._roots = liveness.spread({op.results[0]: 1 << bit for bit, op in enumerate(self._ops)}, forward=True)
        self.live = {name: spans for name, spans in liveness.live.items() if name in self._roots}
        for name in (*liveness.held, *(use.name for use in liveness.uses if _is_remote(use.op, use.value))):
            if name in self.live:
                self.live[name] = [liveness.body.span]
        self.piece_of: dict[AllocOp, Piece] = {}
        """Filled by `connect`. An allocation that nothing reads or writes has none."""

    @property
    def pieces(self) -> list[Piece]:
        return list(dict.fromkeys(self.piece_of.values()))

    def behind(self, name: SSAValue) -> int:
        """The allocations that a name may stand for."""
        return self._roots.get(name, 0)

    def some_pieces_behind(self, name: SSAValue) -> list[Piece]:
        """All of them or, of very many, the last few."""
        return self._pieces_in(self.behind(name), _MOST_ALTERNATIVES)

    def live_at_any(self, points: list[int]) -> list[Piece]:
        """The points are sorted."""
        found = 0
        for name, spans in self.live.items():
            if any(bisect_left(points, low) < bisect_left(points, high + 1) for low, high in spans):
                found |= self._roots[name]
        return self._pieces_in(found)

    def peak(self, enough: int) -> Peak:
        """The most bytes that are live at once, or the first such figure above `enough`."""
        most, when = 0, -1
        for point, size in self._crowds():
            if size > most:
                most, when = size, point
                if size > enough:
                    break
        bits = self._counted(name for name, spans in self.live.items() if contains(spans, when))
        return Peak(most, {self._ops[bit]: self._sizes[bit] for bit in sorted(bits)})

    def connect(self) -> None:
        apart, beside = (self._for_allocations(of_names) for of_names in self._relations())
        for bit, op in enumerate(self._ops):
            spans = self.live[op.results[0]]
            self.piece_of[op] = piece = Piece(1 << bit, self._sizes[bit], spans[0].low, spans[-1].high)
            piece.conflicts = apart[bit]
        for reuse in self._liveness.ties:
            self._tie(reuse)
        tried = 0
        for roots in reversed(self._roots.values()):
            if roots.bit_count() > _MOST_ALTERNATIVES and roots & ~tried:
                self._join_alternatives(self._pieces_in(tried := roots))
        partners: dict[Piece, int] = defaultdict(int)
        for op, mask in zip(self._ops, beside, strict=True):
            partners[self.piece_of[op]] |= mask
        for piece in self.pieces:
            piece.conflicts &= ~piece.members
            # One conflict with a member of a joined piece rules out all of it.
            others = self._pieces_in(partners[piece] & ~piece.conflicts & ~piece.members)
            piece.partners = [other for other in others if not other.members & piece.conflicts]

    def _crowds(self) -> Iterator[tuple[int, int]]:
        """Each point after which fewer names are live, and the bytes that are live there."""
        changes = [
            (point, is_end, name)
            for name, spans in self.live.items()
            for span in spans
            for is_end, point in enumerate(span)
        ]
        own_bytes, has_grown = 0, False
        handed: dict[SSAValue, None] = {}
        for point, is_end, name in sorted(changes, key=lambda change: change[:2]):
            if is_end and has_grown:
                yield point, own_bytes + sum(self._sizes[bit] for bit in self._counted(handed))
            has_grown = not is_end
            if name not in self._liveness.targets and name not in self._liveness.sources:
                own_bytes += self._sizes[self._roots[name].bit_length() - 1] * (-1 if is_end else 1)
            elif is_end:
                del handed[name]
            else:
                handed[name] = None

    def _counted(self, names: Iterable[SSAValue]) -> Iterator[int]:
        """A name that stands for one of several allocations counts once, unless one of those is counted already."""
        counted = 0
        for roots in sorted(map(self._roots.__getitem__, names), key=int.bit_count):
            if not roots & counted:
                yield (bit := roots.bit_length() - 1)
                counted |= 1 << bit

    def _relations(self) -> tuple[dict[SSAValue, int], dict[SSAValue, int]]:
        """For each name, the allocations that it must keep apart from, and those that it may lie on exactly."""
        liveness = self._liveness
        apart: dict[SSAValue, int] = defaultdict(int)
        beside: dict[SSAValue, int] = defaultdict(int)
        lives = sorted(((span, name) for name, spans in self.live.items() for span in spans), key=lambda life: life[0])
        met = met_by([span for span, _ in lives], [self._roots[name] for _, name in lives])
        for (_, name), mask in zip(lives, met, strict=True):
            apart[name] |= mask

        def relate(relation: dict[SSAValue, int], first: SSAValue, second: SSAValue) -> None:
            if first in self._roots and second in self._roots:
                relation[first] |= self._roots[second]
                relation[second] |= self._roots[first]

        outputs = defaultdict(list)
        for use in liveness.uses:
            if use.writes:
                outputs[use.op].append(use)
        for op, *tiles in liveness.reuses:
            source, target = map(liveness.name_of, tiles)
            relate(beside if self._is_plain(source) and self._is_plain(target) else apart, source, target)
            for use in outputs[op]:
                if use.value is not tiles[1]:
                    relate(apart, source, use.name)
        return apart, beside

    def _for_allocations(self, of_names: dict[SSAValue, int]) -> list[int]:
        spread = self._liveness.spread(of_names, forward=False)
        return [spread.get(op.results[0], 0) for op in self._ops]

    @cached_property
    def _odd(self) -> dict[SSAValue, int]:
        """The names that may be something other than the whole of a piece of this memory."""
        liveness = self._liveness
        plain = {op.results[0] for op, size in zip(self._ops, self._sizes, strict=True) if size == op.tile.size_bytes}
        odd = [name for name in liveness.live if name not in plain and name not in liveness.sources]
        odd += (name for name, sources in liveness.sources.items() if not all(map(liveness.is_whole, sources)))
        return liveness.spread(dict.fromkeys(odd, 1), forward=True)

    def _is_plain(self, name: SSAValue) -> bool:
        return name not in self._odd

    def _pieces_in(self, mask: int, most: int | None = None) -> list[Piece]:
        found: list[Piece] = []
        while mask and len(found) != most:
            found.append(piece := self.piece_of[self._ops[mask.bit_length() - 1]])
            mask &= ~piece.members
        return found[::-1]

    def _join(self, kept: Piece, other: Piece) -> bool:
        if kept.size != other.size or kept.conflicts & other.members:
            return False
        kept.first, kept.last = min(kept.first, other.first), max(kept.last, other.last)
        kept.conflicts |= other.conflicts
        kept.members |= other.members
        self.piece_of.update((self._ops[bit], kept) for bit in members(other.members))
        return True

    def _join_alternatives(self, pieces: list[Piece]) -> None:
        kept: list[Piece] = []
        for piece in pieces if len(pieces) > _MOST_ALTERNATIVES else ():
            if not any(self._join(other, piece) for other in kept[:_MOST_ALTERNATIVES]):
                kept.append(piece)

    def _tie(self, reuse: Reuse) -> None:
        names = [self._liveness.name_of(tile) for tile in (reuse.source, reuse.target)]
        roots = reduce(or_, (self._roots.get(name, 0) for name in names))
        if not roots or names[0] is names[1] or names[0] in self._liveness.never_written:
            return
        first, *others = self._pieces_in(roots)
        if not all(map(self._is_plain, names)) or not all(map(self._liveness.is_whole, reuse[1:])):
            reason = "one of them may be a parameter, a part of a tile or a tile with another address"
        elif not all(self._join(first, other) for other in others):
            reason = "they differ in size, or are live at the same time"
        else:
            return
        operand = reuse.op.tied_input()
        raise op_error(reuse.op, f"needs {operand} at dst's address, but {reason}; name one tile as {operand} and dst")


def _is_remote(op: Operation, tile: SSAValue) -> bool:
    """Whether one kind of core uses the other's memory, at a time that the order of the text says nothing about."""
    kind = kernel_kind(op)
    return kind is not None and kind is not KernelKind.owning(tile_of(tile).space)
