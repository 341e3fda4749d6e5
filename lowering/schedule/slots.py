"""Where webs go, and the rewriting of a function to match."""

from math import prod
from typing import NamedTuple

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, UnitAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.base import parent_of
from ptoas.dialects.pto.target import alignment, round_up
from ptoas.lowering.analysis.values import WIDE_DIVIDEND, Values, range_of_type
from ptoas.lowering.rewriting import insert_before
from ptoas.lowering.schedule.outline import Loop, Outline
from ptoas.lowering.schedule.webs import Web

Rotation = tuple[tuple[Loop, int], ...]
"""Loops, outermost first, and among how many slots each picks."""


class Place(NamedTuple):
    start: int
    rotation: Rotation = ()


Layout = dict[Web, Place]


def slot_count(rotation: Rotation) -> int:
    return prod(count for _, count in rotation)


def slot_pitch(web: Web) -> int:
    return round_up(web.size, alignment(web.space))


def extent(web: Web, rotation: Rotation) -> int:
    return (slot_count(rotation) - 1) * slot_pitch(web) + web.size


def possible_counts(loop: Loop, values: Values) -> tuple[int, ...]:
    """The numbers of slots for which sync can tell, from the arithmetic, that neighbouring iterations differ."""
    op = loop.op
    if not isinstance(op, scf.ForOp) or loop.trips.counter is None or (step := values.of(op.step).constant) <= 0:
        return ()
    is_exact = _has_signed_span(loop, step) or (step % 2 == 0 and isinstance(op.lb.type, IndexType))
    counts = (2, 3, 4, 8) if is_exact else (2, 4, 8) if step % 2 else ()
    return tuple(count for count in counts if count <= loop.trips.iterations.high)


def _has_signed_span(loop: Loop, step: int) -> bool:
    assert isinstance(loop.op, scf.ForOp)
    return (loop.trips.iterations.high - 1) * step <= range_of_type(loop.op.lb.type).high


class Mover:
    """Gives each use of a tile its web's place. A tile whose uses go to several places is declared once for each."""

    def __init__(self, function: FuncOp, outline: Outline) -> None:
        self._entry, self._outline = function.body.block, outline
        self._constants: dict[tuple[int, Attribute], SSAValue] = {}
        self._computed: dict[tuple[object, ...], SSAValue] = {}
        self._marks: dict[Loop, Operation] = {}
        self._copies: dict[tuple[SSAValue, Place, int, Block | None], SSAValue] = {}

    def move(self, layout: Layout) -> None:
        homes, places = self._outline.homes, {}
        for web, (start, rotation) in layout.items():
            for touch in web.touches:
                places[touch] = (
                    Place(start + homes[touch.root].low - web.start, rotation),
                    slot_pitch(web) * bool(rotation),
                )
        for loop in {loop for place in layout.values() for loop, _ in place.rotation}:
            self._marks[loop] = _mark_start(loop)
        settled: dict[AllocTileOp, tuple[Place, int]] = {}
        stale: dict[SSAValue, None] = {}
        for touch in self._outline.touches:
            root, (place, pitch) = touch.root, places[touch]
            if root not in settled and all(loop.op.is_ancestor(root) for loop, _ in place.rotation):
                settled[root] = place, pitch
                if place != Place(homes[root].low):
                    root.place(self._address(place, pitch))
            if settled.get(root) != (place, pitch) and touch.tile in touch.op.operands:
                copy = self._copy(touch.tile, place, pitch, touch.op)
                touch.op.operands = [copy if each is touch.tile else each for each in touch.op.operands]
                stale[touch.tile] = None
        for tile in stale:
            _erase_if_unused(tile)
        for mark in self._marks.values():
            Rewriter.erase_op(mark)

    def _copy(self, tile: SSAValue, place: Place, pitch: int, user: Operation) -> SSAValue:
        if (key := (tile, place, pitch, user.parent)) not in self._copies:
            assert isinstance(tile.owner, Operation)
            parent = parent_of(tile)
            copy = tile.owner.clone({parent: self._copy(parent, place, pitch, user)} if parent else {})
            if isinstance(copy, AllocTileOp):
                copy.place(self._address(place, pitch))
            Rewriter.insert_op(copy, InsertPoint.before(user))
            copy.location, copy.results[0].name_hint = tile.owner.location, tile.name_hint
            self._copies[key] = copy.results[0]
        return self._copies[key]

    def _address(self, place: Place, pitch: int) -> SSAValue:
        if not place.rotation:
            return self._constant(place.start, i64)
        total = None
        for loop, count in place.rotation:
            offset = self._compute(loop, arith.MuliOp, self._slot(loop, count), pitch)
            total = self._compute(loop, arith.AddiOp, total, offset) if total else offset
            pitch *= count
        assert total
        return self._compute(loop, arith.AddiOp, total, place.start) if place.start else total

    def _slot(self, loop: Loop, count: int) -> SSAValue:
        op, values = loop.op, self._outline.values
        assert isinstance(op, scf.ForOp)
        number: SSAValue = op.body.block.args[0]
        step = values.of(op.step).constant
        # With an odd step, the low bits of the counter itself take each value in turn.
        if count == 3 or step % 2 == 0:
            if values.of(op.lb).value != 0:
                number = self._compute(loop, arith.SubiOp, number, op.lb)
            if step != 1:
                number = self._compute(loop, arith.DivUIOp, number, step)
                if not _has_signed_span(loop, step):
                    assert isinstance(number.owner, Operation)
                    number.owner.attributes[WIDE_DIVIDEND] = UnitAttr()
        if count == 3:
            slot = self._compute(loop, arith.RemUIOp, number, count)
        else:
            slot = self._compute(loop, arith.AndIOp, number, count - 1)
        slot.name_hint = "slot"
        if slot.type != i64 and (slot,) not in self._computed:
            cast = arith.IndexCastOp(slot, i64) if isinstance(slot.type, IndexType) else arith.ExtSIOp(slot, i64)
            (self._computed[slot,],) = insert_before(self._marks[loop], cast)
        return self._computed.get((slot,), slot)

    def _compute(
        self, loop: Loop, kind: type[arith.SignlessIntegerBinaryOperation], lhs: SSAValue, rhs: SSAValue | int
    ) -> SSAValue:
        """At the start of the loop's body, and once."""
        if (key := (kind, lhs, rhs)) not in self._computed:
            operand = self._constant(rhs, lhs.type) if isinstance(rhs, int) else rhs
            (self._computed[key],) = insert_before(self._marks[loop], kind(lhs, operand))
        return self._computed[key]

    def _constant(self, number: int, value_type: Attribute) -> SSAValue:
        if (number, value_type) not in self._constants:
            assert isinstance(value_type, IntegerType | IndexType) and self._entry.first_op
            constant = arith.ConstantOp(IntegerAttr(number, value_type))
            (self._constants[number, value_type],) = insert_before(self._entry.first_op, constant)
        return self._constants[number, value_type]


def _mark_start(loop: Loop) -> Operation:
    """A passing op that parts the slots' arithmetic from all that uses it."""
    mark = arith.ConstantOp(IntegerAttr(0, i64))
    mark.location = loop.op.location
    Rewriter.insert_op(mark, InsertPoint.at_start(loop.op.regions[0].block))
    return mark


def _erase_if_unused(tile: SSAValue | None) -> None:
    while tile and tile.first_use is None and isinstance(op := tile.owner, Operation) and op.parent:
        tile = parent_of(tile)
        Rewriter.erase_op(op)
