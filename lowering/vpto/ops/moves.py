"""Picks the expansion of a copy by the memories that it goes between."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.fillpad import TFillPadOp
from ptoas.dialects.pto.fixpipe import TileMoveOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.transfers import TLoadOp, TPrefetchOp, TStoreOp
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.dispatch import registering
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expands

OpT = TypeVar("OpT", bound=PTOOp)
Move = Callable[[Builder, OpT], None]

_MOVES: dict[tuple[type, Space, Space], Move[Any]] = {}


def moves(op_type: type[OpT], source: Space, *targets: Space) -> Callable[[Move[OpT]], Move[OpT]]:
    """Registers the expansion of an op, or a family, from one memory to others. The most specific one wins."""
    return registering(_MOVES, [(op_type, source, target) for target in targets])


def _space(value: SSAValue | None) -> Space:
    return value.type.data.space if value and isinstance(value.type, TileBufType) else Space.GM


@expands(TLoadOp, TPrefetchOp, TStoreOp, TileMoveOp, TFillPadOp)
def _dispatch(builder: Builder, op: PTOOp) -> None:
    source, target = _space(op.operand("src")), _space(op.operand("dst"))
    for base in type(op).__mro__:
        if move := _MOVES.get((base, source, target)):
            return move(builder, op)
    raise op_error(op, f"has no expansion into VPTO from {source} to {target}")
