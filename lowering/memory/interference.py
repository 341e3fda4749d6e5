"""Turns one function's liveness into pieces to pack: which allocations must keep apart, and which go together."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from heapq import heappop, heappush

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import kernel_kind
from ptoas.dialects.pto.buffers import AllocOp, slot_stride
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.liveness import Liveness, Reuse
from ptoas.lowering.memory.overflow import Peak
from ptoas.lowering.memory.packing import Piece


class Interference:
    """Of the `planned` allocations, all in one memory, each with the number of copies that it needs."""

    def __init__(self, liveness: Liveness, planned: dict[AllocOp, int]) -> None:
        self._liveness, self._copies = liveness, planned
        self._roots = {name: roots for name in liveness.live if (roots := self._planned_roots(name))}
        self.live = {name: liveness.live[name] for name in self._roots}
        for name in (*liveness.held, *(use.name for use in liveness.uses if _is_remote(use.op, use.value))):
            if name in self.live:
                self.live[name] = [liveness.body.span]
        spans: dict[AllocOp, list[int]] = defaultdict(list)
        for name, roots in self._roots.items():
            for root in roots:
                spans[root] += self.live[name][0].low, self.live[name][-1].high
        self.piece_of = {op: Piece(self._size(op), min(points), max(points)) for op, points in spans.items()}
        """Allocations that nothing reads or writes have none, and those that must share an address have one."""
        self._members: dict[Piece, list[AllocOp]] = {}

    @property
    def pieces(self) -> list[Piece]:
        return list(dict.fromkeys(self.piece_of.values()))

    def pieces_behind(self, name: SSAValue) -> list[Piece]:
        return [self.piece_of[root] for root in self._roots.get(name, ())]

    def _planned_roots(self, name: SSAValue) -> list[AllocOp]:
        return [root for root in self._liveness.roots(name) if root in self._copies]

    def _size(self, op: AllocOp) -> int:
        return (self._copies[op] - 1) * slot_stride(op.tile) + op.size_bytes

    def _sweep(self) -> Iterator[tuple[SSAValue, dict[SSAValue, None]]]:
        """Each name where it becomes live, with the others that are live there."""
        starts = sorted(((span, name) for name, spans in self.live.items() for span in spans), key=lambda each: each[0])
        ending: list[tuple[int, int]] = []
        active: dict[SSAValue, None] = {}
        for number, (span, name) in enumerate(starts):
            while ending and ending[0][0] < span.low:
                del active[starts[heappop(ending)[1]][1]]
            yield name, active
            active[name] = None
            heappush(ending, (span.high, number))

    def peak(self, enough: int) -> Peak:
        """The most bytes that are live at once, or the first such figure above `enough`."""
        best = Peak(0, [])
        for name, active in self._sweep():
            # A name that stands for one of several tiles counts once, unless one of those is counted already.
            tiles: dict[AllocOp, None] = {}
            for roots in sorted((self._roots[each] for each in (*active, name)), key=len):
                if tiles.keys().isdisjoint(roots):
                    tiles[roots[0]] = None
            if (size := sum(self.piece_of[tile].size for tile in tiles)) > best.size:
                best = Peak(size, sorted(tiles, key=lambda tile: self.piece_of[tile].first))
                if size > enough:
                    break
        return best

    def connect(self) -> None:
        for name, active in self._sweep():
            for other in active:
                self._separate(name, other)
        liveness = self._liveness
        outputs = defaultdict(list)
        for use in liveness.uses:
            if use.writes:
                outputs[use.op].append(use)
        for reuse in liveness.reuses:
            source, target = liveness.name_of(reuse.source), liveness.name_of(reuse.target)
            for use in outputs[reuse.op]:
                if use.value is not reuse.target:
                    self._separate(source, use.name)
            if not self._starts_its_pieces(source) or not self._starts_its_pieces(target):
                self._separate(source, target)
            for first, second in self._pairs(source, target):
                first.partners.add(second)
                second.partners.add(first)
        for reuse in liveness.reuses:
            if reuse.is_required:
                self._tie(reuse)

    def _starts_its_pieces(self, name: SSAValue) -> bool:
        size = tile_of(name).size_bytes
        return self._liveness.is_whole_of_roots(name) and all(piece.size == size for piece in self.pieces_behind(name))

    def _pairs(self, first: SSAValue, second: SSAValue) -> Iterator[tuple[Piece, Piece]]:
        return ((a, b) for a in self.pieces_behind(first) for b in self.pieces_behind(second) if a is not b)

    def _separate(self, first: SSAValue, second: SSAValue) -> None:
        for a, b in self._pairs(first, second):
            a.conflicts.add(b)
            b.conflicts.add(a)

    def _tie(self, reuse: Reuse) -> None:
        names = map(self._liveness.name_of, (reuse.target, reuse.source))
        roots = [root for name in names for root in self._roots.get(name, ())]
        for root in roots[1:]:
            kept, absorbed = self.piece_of[roots[0]], self.piece_of[root]
            if kept is not absorbed and absorbed not in kept.conflicts and kept.size == absorbed.size:
                kept.absorb(absorbed)
                for member in self._members.pop(absorbed, [root]):
                    self.piece_of[member] = kept
                    self._members.setdefault(kept, [roots[0]]).append(member)

    def live_across(self, points: list[int]) -> Iterator[tuple[Piece, int]]:
        """Each piece with each of the sorted points at which it is live."""
        for name, spans in self.live.items():
            for low, high in spans:
                for point in points[bisect_left(points, low) : bisect_right(points, high)]:
                    yield from ((piece, point) for piece in self.pieces_behind(name))


def _is_remote(op: Operation, tile: SSAValue) -> bool:
    """Whether one kind of core uses the other's memory, at a time that the order of the text says nothing about."""
    kind = kernel_kind(op)
    return kind is not None and (kind is KernelKind.Vector) != (tile_of(tile).space is Space.VEC)
