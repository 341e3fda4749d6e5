"""Which bytes of vec may still be read after an op, whatever tiles name them. For code that has its addresses.

A set of bytes is an integer with a bit for each 32-byte block. All bits are set in -1.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import reduce
from itertools import product
from operator import or_
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.base import PTOOp, constant_of, is_parameter
from ptoas.dialects.pto.effects import Kind, Role
from ptoas.dialects.pto.extents import known_valid_shape
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.pto.views import PartitionViewOp
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.handovers import is_loop

_ALL = -1
_BEYOND_VEC = 1 << 20


class Extent(NamedTuple):
    may: int
    """The blocks that it may touch."""
    must: int = 0
    """Those that it surely covers."""
    name: Hashable = None
    """Within one run of a block of ops, extents of one name are the same bytes."""


class Effects(NamedTuple):
    reads: Sequence[Extent]
    fills: Sequence[Extent] = ()


def extent_of(place: Footprint, *, is_exact: bool = False, name: Hashable = None) -> Extent:
    """`is_exact` says that it has every byte of the footprint."""
    low, high = place.hull
    if place.memory is not Space.VEC:
        return Extent(0)
    if low < 0 or high >= _BEYOND_VEC:
        return Extent(_ALL, 0, name)
    if place.start is None or place.start.terms:
        return Extent(_blocks(low // BLOCK_BYTES, high // BLOCK_BYTES + 1), 0, name)
    may = must = 0
    for steps in product(*([number * pitch for number in range(count)] for count, pitch in place.repeats)):
        start = place.start.constant + sum(steps)
        may |= _blocks(start // BLOCK_BYTES, -(-(start + place.length) // BLOCK_BYTES))
        must |= _blocks(-(-start // BLOCK_BYTES), (start + place.length) // BLOCK_BYTES)
    return Extent(may, must if is_exact else 0, name)


def _blocks(first: int, end: int) -> int:
    return (1 << end) - (1 << first) if first < end else 0


def declared_reads(op: PTOOp, footprints: Footprints, *, is_planned: bool) -> Iterator[Extent]:
    """A planned function's own tiles lie apart from its arguments, so reads of those do not count."""
    for access in (access for phase in op.phases(Arch.A5) for access in phase.accesses):
        is_apart = is_planned and access.value is not None and is_parameter(access.value)
        if access.role is Role.READ and not is_apart:
            yield from map(extent_of, footprints.of(access.target))


class _Summary(NamedTuple):
    read_first: int
    overwritten: int


class LiveBytes:
    def __init__(
        self,
        function: func.FuncOp,
        footprints: Footprints,
        known: Callable[[Operation], Effects | None],
        *,
        is_called: bool,
        is_planned: bool = False,
    ) -> None:
        """`known` gives the effects of the ops that will be asked about, and None for the others.

        Unless the function `is_planned`, a caller may know its addresses.
        """
        self._footprints, self._known, self._is_planned = footprints, known, is_planned
        self._summaries: dict[Block, _Summary] = {}
        self._effects: dict[Operation, Effects] = {}
        self.after: dict[Operation, int] = {}
        ops = (op for op in function.walk() if isinstance(op, PTOOp))
        held = (value for op in ops for value in filter(None, map(op.operand, op.HOLDS)))
        self._held = reduce(or_, map(self.blocks_of, held), 0)
        shares_vec = any(isinstance(each.type, TileBufType) or _points_into_vec(each) for each in function.args)
        has_caller = is_called or function.sym_visibility is not None or shares_vec
        is_read_later = function.function_type.outputs or (has_caller and not is_planned)
        self._walk(function.body.block, _ALL if is_read_later else 0, records=True)

    def blocks_of(self, value: SSAValue) -> int:
        return reduce(or_, (extent_of(place).may for place in self._footprints.of(value)), 0)

    def _walk(self, block: Block, live: int, *, records: bool) -> _Summary:
        """Backwards. What is read under a name is kept apart, since a fill of that name ends its life."""
        named: dict[Hashable, int] = {}
        overwritten = 0
        for op in reversed(block.ops):
            reads, fills = self._effects_of(op)
            if records:
                self._record(op, reduce(or_, named.values(), live))
            for _, must, name in fills:
                live, overwritten = live & ~must, overwritten | must
                named = {key: left for key, blocks in named.items() if key != name and (left := blocks & ~must)}
            for may, must, name in reads:
                if name is None or may == must:
                    live |= may
                else:
                    named[name] = may
        return _Summary(reduce(or_, named.values(), live), overwritten)

    def _record(self, op: Operation, live: int) -> None:
        if self._known(op) is not None:
            self.after[op] = live | self._held
        if is_loop(op):
            live = reduce(or_, (each.may for each in self._effects_of(op).reads), live)
        for block in _blocks_in(op):
            self._walk(block, live, records=True)

    def _effects_of(self, op: Operation) -> Effects:
        if op not in self._effects:
            self._effects[op] = self._known(op) or Effects(list(self._reads(op)), list(self._fills(op)))
        return self._effects[op]

    def _summary(self, block: Block) -> _Summary:
        if block not in self._summaries:
            self._summaries[block] = self._walk(block, 0, records=False)
        return self._summaries[block]

    def _reads(self, op: Operation) -> Iterator[Extent]:
        yield from (Extent(self._summary(block).read_first) for block in _blocks_in(op))
        if isinstance(op, PTOOp):
            yield from declared_reads(op, self._footprints, is_planned=self._is_planned)
        elif isinstance(op, func.CallOp) or any(map(_points_into_vec, op.operands)):
            yield Extent(_ALL)

    def _fills(self, op: Operation) -> Iterator[Extent]:
        if isinstance(op, scf.ForOp) and self._footprints.values.trips(op).iterations.low > 0:
            yield Extent(_ALL, self._summary(op.body.block).overwritten)
        elif (tile := _loaded_whole(op)) and (place := self._footprints.exact(tile)):
            yield extent_of(place, is_exact=True)


def _blocks_in(op: Operation) -> Iterator[Block]:
    return (block for region in op.regions for block in region.blocks)


def _points_into_vec(value: SSAValue) -> bool:
    pointer = as_pointer(value.type)
    return pointer is not None and pointer.space is Space.VEC


def _loaded_whole(op: Operation) -> SSAValue | None:
    """The tile whose valid region the op fills. A load brings only as many lines as its view has."""
    if not isinstance(op, PTOOp) or op.KIND is not Kind.LOAD or not op.fills(Arch.A5):
        return None
    view, tile = op.operand("src"), op.operand("dst")
    if not (view and tile and isinstance(view.owner, PartitionViewOp)):
        return None
    *outer, rows, cols = (1, *map(constant_of, view.owner.sizes))
    return tile if (rows, cols) == known_valid_shape(tile) and all(size == 1 for size in outer) else None
