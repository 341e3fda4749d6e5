"""Adds scratch tiles to the ops that the input leaves without."""

from xdsl.dialects import func
from xdsl.dialects.builtin import i64

from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffers import GetValidShapeOp
from ptoas.dialects.pto.dps import scratch_tile
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.pto.views import INDEX
from ptoas.lowering.rewriting import constant_before, insert_before


def supply_unplaced_scratch(function: func.FuncOp, arch: Arch, *, for_hidden: bool) -> None:
    """Adds tiles for the planner to place: those that are required or, if asked, those that spare hidden scratch."""
    for user in [op for op in function.walk() if isinstance(op, PTOOp)]:
        if tile := user.missing_scratch(arch):
            add_scratch(user, tile, None)
        elif for_hidden and (hidden := user.hidden_scratch(arch)) and takes_scratch(user):
            add_scratch(user, scratch_tile(user.operands[0], hidden.size), None)


def takes_scratch(op: PTOOp) -> bool:
    return "tmp" in op.named_operands()


def add_scratch(user: PTOOp, tile: Tile, address: int | None) -> None:
    operands = {} if address is None else {"addr": constant_before(user, address, i64)}
    if None in tile.valid_shape:
        query = GetValidShapeOp.make({"source": user.operand(user.SCRATCH_VALID_LIKE)}, [INDEX, INDEX])
        sizes = zip(("valid_row", "valid_col"), insert_before(user, query), tile.valid_shape, strict=True)
        operands |= {name: size for name, size, typed in sizes if typed is None}
    (scratch,) = insert_before(user, AllocTileOp.make(operands, [TileBufType(tile)]))
    scratch.name_hint = "scratch"
    user.set_operands(user.named_operands() | {"tmp": scratch})
