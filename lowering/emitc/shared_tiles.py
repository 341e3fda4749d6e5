"""Finds the tiles that a loop, a branch or a select must hand on by pointer.

In the IR a tile is a handle: after `pto.set_validshape` or `pto.tpop`, each of its names sees the change.
In C++ it is an object, so a copy serves only while nobody can tell it from the original.
"""

from collections import defaultdict
from collections.abc import Iterator

from xdsl.dialects import func, scf
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp, is_parameter
from ptoas.dialects.pto.buffers import SetValidShapeOp
from ptoas.dialects.pto.types import is_tile, tile_of
from ptoas.lowering.analysis.handovers import Handover, blocks_around, handovers

_REGION_ENDS = (scf.YieldOp, scf.ConditionOp)


def tiles_held_by_pointer(function: func.FuncOp) -> set[SSAValue]:
    position = {op: number for number, op in enumerate(function.walk())}
    pointed: set[SSAValue] = set()
    for group in _groups([each for op in position for each in handovers(op) if is_tile(each.source)]):
        names = dict.fromkeys(value for each in group for value in (each.source, each.target))
        changes = [use.operation for value in names for use in value.uses if _changes(use.operation, value)]
        if not changes or all(_is_last_use(each, position) for each in group):
            continue
        targets = {each.target for each in group}
        yields = {each.user.parent: each.user for each in group if isinstance(each.user, _REGION_ENDS)}
        for block in (block for tile in names if tile not in targets for block in blocks_around(tile.owner)):
            if block in yields:
                # The pointer could outlive the tile.
                raise op_error(
                    yields[block],
                    "cannot hand on a tile that may change under another name; declare all the tiles before the region",
                    about(min(changes, key=position.__getitem__), "note", "the tile may change here"),
                )
        pointed |= targets
    return pointed


def _changes(op: Operation, tile: SSAValue) -> bool:
    if isinstance(op, PTOOp):
        return isinstance(op, SetValidShapeOp) or op.binds(tile)
    return isinstance(op, func.CallOp) and tile_of(tile).valid_shape == (None, None)


def _groups(found: list[Handover]) -> Iterator[list[Handover]]:
    """The handovers, split by the tiles that may be one and the same."""
    touching: dict[SSAValue, list[Handover]] = defaultdict(list)
    for each in found:
        touching[each.source].append(each)
        touching[each.target].append(each)
    for first in found:
        group: dict[Handover, None] = {}
        pending = [first.source]
        while pending:
            for each in touching.pop(pending.pop(), ()):
                group[each] = None
                pending += each.source, each.target
        if group:
            yield list(group)


def _is_last_use(handover: Handover, position: dict[Operation, int]) -> bool:
    user, source, target = handover
    if isinstance(user, scf.ForOp) and target.owner is user:
        return True  # A loop's result is its variable.
    home, block = next(blocks_around(source.owner)), user.parent
    while block is not None and block is not home and isinstance(block.parent_op(), scf.IfOp):
        block = block.parent_block()
    later = sum(position[use.operation] >= position[user] for use in source.uses)
    return block is home and later == 1 and not is_parameter(source)
