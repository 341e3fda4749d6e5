"""Tiles whose address differs from path to path: the integers that pick it, and the bytes once those are known.

This is for a slot that no loop counter gives, such as one that is toggled, selected, or next in a queue.
"""

from collections.abc import Mapping

from xdsl.dialects import arith, scf
from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, OpResult, SSAValue

from ptoas.dialects.pto.allocations import AllocOp, DeclareTileOp, MultiTileGetOp
from ptoas.dialects.pto.base import PTOOp, constant_of, parent_of
from ptoas.dialects.pto.buffers import SubViewOp
from ptoas.dialects.pto.effects import Padded, Target
from ptoas.dialects.pto.queues import InitializePipeOp, TPopOp
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.handovers import handed_to
from ptoas.lowering.analysis.linear import Linear
from ptoas.lowering.analysis.values import Values

MOST_PLACES = 8
"""For one operand."""

Picks = Mapping[SSAValue, int]
"""The number that each of some integers has. A popped tile stands for the number of its slot."""


def queue_of(op: Operation) -> InitializePipeOp | None:
    """The queue whose next slot the op fills."""
    is_pop = isinstance(op, TPopOp) and isinstance(op.tile.type, TileBufType)
    queue = op.operands[1].owner if is_pop else None
    return queue if isinstance(queue, InitializePipeOp) and queue.ring else None


def moves_unseen(op: PTOOp, footprints: Footprints) -> bool:
    """Whether the op moves a tile that control flow handed to it, and whose footprint stays put under its old name."""
    bound = [tile for name in op.BINDS if (tile := op.operand(name)) and isinstance(tile.type, TileBufType)]
    names, seen = list(bound), set(bound)
    for name in names:
        sources = handed_to(name)
        names += [source for source in sources if source not in seen]
        seen.update(sources)
    return any(place.start for name in names[len(bound) :] for place in footprints.of(name))


def _only_pop(tile: SSAValue) -> Operation | None:
    users = (use.operation for use in tile.uses) if isinstance(tile.owner, DeclareTileOp) else ()
    binders = [op for op in users if not isinstance(op, PTOOp) or op.BINDS]
    return binders[0] if len(binders) == 1 and queue_of(binders[0]) else None


def _alternatives(tile: SSAValue) -> tuple[SSAValue, SSAValue, SSAValue] | None:
    """A condition, and the tile that is meant if it holds and if not."""
    op = tile.owner
    if isinstance(op, arith.SelectOp):
        return op.cond, op.lhs, op.rhs
    if isinstance(op, scf.IfOp) and isinstance(tile, OpResult):
        first, second = (end.operands[tile.index] for region in op.regions if (end := region.block.last_op))
        return op.cond, first, second
    return None


def pickers(target: Target) -> list[SSAValue]:
    tile = target.tile if isinstance(target, Padded) else target
    if not isinstance(tile, SSAValue) or not isinstance(tile.type, TileBufType):
        return []
    if _only_pop(tile):
        return [tile]
    found: list[SSAValue] = []
    while parent := parent_of(tile):
        op = tile.owner
        found += op.offsets if isinstance(op, SubViewOp) else [op.slot] if isinstance(op, MultiTileGetOp) else []
        tile = parent
    if isinstance(tile.owner, AllocOp) and tile.owner.addr:
        found.append(tile.owner.addr)
    elif alternatives := _alternatives(tile):
        found.append(alternatives[0])
    return [each for each in found if constant_of(each) is None]


def picked_footprint(function: FuncOp, values: Values, target: Target, picks: Picks) -> Footprint | None:
    found = _Picked(function, _PickedValues(values, picks), picks).of(target)
    return found[0] if len(found) == 1 else None


class _PickedValues(Values):
    def __init__(self, values: Values, picks: Picks) -> None:
        super().__init__()
        self._values, self._picks = values, picks

    def of(self, value: SSAValue) -> Linear:
        return Linear(self._picks[value]) if value in self._picks else self._values.of(value)


class _Picked(Footprints):
    def __init__(self, function: FuncOp, values: Values, picks: Picks) -> None:
        super().__init__(function, values)
        self._picks = picks
        for tile, slot in picks.items():
            if (pop := _only_pop(tile)) and (queue := queue_of(pop)):
                space = tile_of(tile).space
                if base := queue.consumer_base(space):
                    start = values.of(base) + Linear(slot * queue.slot_size.value.data)
                    self._addresses[tile] = Footprint(space, start)

    def _root_address(self, root: SSAValue) -> Footprint | None:
        if (alternatives := _alternatives(root)) and alternatives[0] in self._picks:
            meant = alternatives[1 if self._picks[alternatives[0]] else 2]
            return self.address(meant) if isinstance(meant.owner, AllocOp) else None
        return super()._root_address(root)
