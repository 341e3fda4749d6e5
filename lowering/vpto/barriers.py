"""Puts `pto.mem_bar`s in the scopes of an expansion, by the rule in dialects/vpto/ordering.py.

Addresses alone would ask for too many, since a register at the end of a row reaches into the next row or tile. So this
also uses what holds for each expansion: it stays inside its op's tiles, and never loads from an input what it stored.
"""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import product
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.pto.effects import Access, Role
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.dialects.vpto.ordering import MemBarKind, MemBarOp, Transfer, barrier_between, feeding_loads
from ptoas.dialects.vpto.types import AlignType
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.handovers import blocks_around
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.vpto.traffic import Touch, touches


class _Operand(NamedTuple):
    place: Footprint
    is_input: bool


class _Hazard(NamedTuple):
    earlier: Touch
    later: Touch
    block: Block
    """The innermost that holds both or, if they are in different iterations, the body of that loop."""
    is_carried: bool


def place_barriers(scope: Operation, accesses: Sequence[Access], footprints: Footprints) -> None:
    """`accesses` are those of the tile op whose work the scope does."""
    _Scope(scope, accesses, footprints).place_barriers()


def place_barriers_in_chain(scope: Operation, footprints: Footprints) -> None:
    """For a scope in which accesses share bytes only if one loads a register's place and a later one stores there."""
    _ChainScope(scope, (), footprints).place_barriers()


class MissingBarrier(NamedTuple):
    earlier: Operation
    later: Operation
    kind: MemBarKind


def missing_barrier(scope: Operation, footprints: Footprints) -> MissingBarrier | None:
    """The first that a scope may need and lacks. Nothing is assumed of the scope."""
    return _WrittenScope(scope, (), footprints).missing_barrier()


class _Scope:
    def __init__(self, scope: Operation, accesses: Sequence[Access], footprints: Footprints) -> None:
        self._scope, self._values, self._feeding = scope, footprints.values, cache(partial(feeding_loads, within=scope))
        self._operands = [
            _Operand(address._replace(length=tile_of(tile).size_bytes), access.role is Role.READ)
            for access in accesses
            if (tile := access.value) and isinstance(tile.type, TileBufType)
            if (address := footprints.address(tile)) and address.memory is Space.VEC
        ]
        self._operands_of = {
            each: self._tiles_at(each.base) for op in scope.walk() for each in self._touches(op, footprints)
        }
        self._numbers = {each.op: number for number, each in enumerate(self._operands_of)}

    def place_barriers(self) -> None:
        """Those before loads come first, since they may order stores too. Of the others, the innermost do."""
        hazards = [each for pair in product(self._operands_of, repeat=2) for each in self._hazards(*pair)]
        hazards.sort(key=lambda it: (it.later.is_store, -_depth(it.block), it.is_carried, self._numbers[it.later.op]))
        for hazard in hazards:
            if kind := self._lacking(hazard):
                waiting = _ancestor_in(hazard.block, hazard.later.op)
                Rewriter.insert_op(barrier := MemBarOp.of(kind), InsertPoint.before(waiting))
                barrier.location = waiting.location

    def _lacking(self, hazard: _Hazard) -> MemBarKind | None:
        kind = barrier_between(hazard.earlier.kind, hazard.later.kind)
        is_ordered = not kind or _has_barrier(hazard, hazard.later.op, kind) or self._follows_a_load(hazard)
        return None if is_ordered else kind

    def _touches(self, op: Operation, footprints: Footprints) -> Iterator[Touch]:
        return touches(op, footprints.values)

    def _tiles_at(self, base: Linear | None) -> list[_Operand]:
        """Those that a pointer may have been made for. None are known if it lies in no tile."""
        gaps = [(each, base - each.place.start) for each in self._operands if base and each.place.start]
        inside = [(each, gap) for each, gap in gaps if gap.may_lie_in(Range(0, each.place.length - 1))]
        return [each for each, gap in inside if gap.value is not None] or [each for each, _ in inside]

    def _hazards(self, earlier: Touch, later: Touch) -> Iterator[_Hazard]:
        if earlier.op is later.op or not barrier_between(earlier.kind, later.kind) or self._is_exempt(earlier, later):
            return
        block = next(each for each in blocks_around(earlier.op) if each.is_ancestor(later.op))
        if self._numbers[earlier.op] < self._numbers[later.op] and earlier.place.may_overlap(later.place):
            yield _Hazard(earlier, later, block, False)
        loops = [op for op in _ops_around(block, self._scope) if isinstance(op, scf.ForOp)]
        if self._is_one_sweep(earlier, later, loops):
            return
        for loop in loops:
            trips = self._values.trips(loop)
            distance = Linear.unknown(Range(1, max(trips.iterations.high - 1, 1)), 0)
            if trips.iterations.high > 1 and earlier.place.earlier(trips, distance).may_overlap(later.place):
                yield _Hazard(earlier, later, loop.body.block, True)

    def _is_exempt(self, earlier: Touch, later: Touch) -> bool:
        first, second = self._operands_of[earlier], self._operands_of[later]
        if first and second and not any(one.place.may_overlap(other.place) for one, other in product(first, second)):
            return True
        if not later.is_store:
            return bool(second) and all(each.is_input for each in second)
        if earlier.is_store:
            return _shares_stream(earlier.op, later.op)
        return earlier.op in self._feeding(later.op)

    def _is_one_sweep(self, earlier: Touch, later: Touch, loops: Sequence[scf.ForOp]) -> bool:
        """Whether the two go over a tile side by side, so that other iterations have other elements."""
        is_in_place = not later.is_store and any(each.is_input for each in self._operands_of[later])
        is_in_place = is_in_place and later.op in self._feeding(earlier.op)
        if (start := later.place.start) is None:
            return is_in_place and _is_streamed(later.op)
        trips = (self._values.trips(loop) for loop in loops)
        moves = all(each.iterations.high <= 1 or each.counter in start.terms for each in trips)
        return moves and (is_in_place or (start == earlier.place.start and earlier.op.parent is later.op.parent))

    def _follows_a_load(self, hazard: _Hazard) -> bool:
        """Whether, of two stores, the later is computed from a load that a barrier puts after the earlier."""
        if not hazard.earlier.kind is hazard.later.kind is Transfer.VST:
            return False
        store = hazard.later.op
        loads = (each for each in self._feeding(store) if each.parent is store.parent)
        return any(
            self._numbers[load] < self._numbers[store]
            and (hazard.is_carried or self._numbers[hazard.earlier.op] < self._numbers[load])
            and _has_barrier(hazard, load, MemBarKind.VST_VLD)
            for load in loads
        )


class _ChainScope(_Scope):
    def _hazards(self, earlier: Touch, later: Touch) -> Iterator[_Hazard]:
        first, second = (each.place._replace(length=1) for each in (earlier, later))
        if later.is_store and not earlier.is_store and first.may_overlap(second):
            yield from (each for each in super()._hazards(earlier, later) if not each.is_carried)


class _WrittenScope(_Scope):
    def missing_barrier(self) -> MissingBarrier | None:
        for later, earlier in product(self._operands_of, repeat=2):
            for hazard in self._hazards(earlier, later):
                if kind := self._lacking(hazard):
                    return MissingBarrier(earlier.op, later.op, kind)
        return None

    def _touches(self, op: Operation, footprints: Footprints) -> Iterator[Touch]:
        """Nothing relates the addresses in two rounds of an `scf.while`."""
        is_in_while = bool(op.parent and self._whiles_around(op.parent))
        for each in touches(op, footprints.values, footprints):
            yield each._replace(place=Footprint(Space.VEC)) if is_in_while else each

    def _hazards(self, earlier: Touch, later: Touch) -> Iterator[_Hazard]:
        yield from super()._hazards(earlier, later)
        if earlier.op is not later.op and earlier.op.parent and not self._is_exempt(earlier, later):
            for loop in self._whiles_around(earlier.op.parent):
                if loop.is_ancestor(later.op):
                    yield _Hazard(earlier, later, _block_of(loop, earlier.op), True)

    def _lacking(self, hazard: _Hazard) -> MemBarKind | None:
        if not hazard.block.is_ancestor(hazard.later.op):  # They are in the two regions of an `scf.while`.
            return barrier_between(hazard.earlier.kind, hazard.later.kind)
        return super()._lacking(hazard)

    def _whiles_around(self, block: Block) -> list[Operation]:
        return [op for op in _ops_around(block, self._scope) if isinstance(op, scf.WhileOp)]

    def _is_one_sweep(self, earlier: Touch, later: Touch, loops: Sequence[scf.ForOp]) -> bool:
        return False


def _block_of(holder: Operation, op: Operation) -> Block:
    return next(block for block in blocks_around(op) if block.parent_op() is holder)


def _is_align(value: SSAValue) -> bool:
    return isinstance(value.type, AlignType)


def _is_streamed(op: Operation) -> bool:
    return any(map(_is_align, (*op.operands, *op.results)))


def _stream_start(op: Operation) -> Operation | Block:
    """The op that opened the unaligned stream of which this one is a part."""
    at: Operation | Block = op
    value = next(filter(_is_align, op.operands), None)
    while value is not None:
        at = value.owner
        holder = at.parent_op() if isinstance(at, Block) else at
        carried = [each for each in holder.operands if _is_align(each)] if holder else []
        value = carried[0] if len(carried) == 1 else None
    return at


def _shares_stream(first: Operation, second: Operation) -> bool:
    """A stream writes each byte once."""
    return _stream_start(first) is _stream_start(second)


def _ops_around(block: Block, scope: Operation) -> Iterator[Operation]:
    op = block.parent_op()
    while op is not None and op is not scope:
        yield op
        op = op.parent_op()


def _depth(block: Block) -> int:
    return 1 + _depth(outer) if (outer := block.parent_block()) else 0


def _ancestor_in(block: Block, op: Operation) -> Operation:
    ancestor = block.find_ancestor_op_in_block(op)
    assert ancestor is not None
    return ancestor


def _has_barrier(hazard: _Hazard, later: Operation, kind: MemBarKind) -> bool:
    """Whether each way from the hazard's earlier access to `later` passes a barrier of this kind."""
    first, last = (_ancestor_in(hazard.block, op) for op in (hazard.earlier.op, later))
    passed = [
        *_beside(hazard.earlier.op, hazard.block, None if hazard.is_carried else last, forward=True),
        *_beside(later, hazard.block, None if hazard.is_carried else first, forward=False),
    ]
    return any(isinstance(op, MemBarOp) and kind.orders()[0] in op.kind.data.orders() for op in passed)


def _beside(op: Operation, top: Block, end: Operation | None, *, forward: bool) -> Iterator[Operation]:
    """The ops that surely run after one, or before it, up to `end` or the edge of `top`."""
    at: Operation | None = op
    while at is not None and at is not end:
        sibling = at.next_op if forward else at.prev_op
        if sibling is not None:
            yield sibling
        at = sibling or (None if at.parent is top else at.parent_op())
