"""Ops that compute each register of dst from the same place in their inputs. They share one loop, and can be fused."""

from collections.abc import Callable
from typing import Any, TypeVar

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.vpto.types import lanes_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.operands import tile_operand

OpT = TypeVar("OpT", bound=PTOOp)


class Lanes:
    """One register's worth of one row of dst. A formula reaches memory only through this."""

    def __init__(self, builder: Builder, row: Int, col: Int, mask: SSAValue) -> None:
        self.builder, self.row, self.col, self.mask = builder, row, col, mask

    def of(self, value: SSAValue) -> SSAValue:
        """The tile's elements at this place."""
        tile = tile_operand(self.builder, value)
        return registers.load(self.builder, tile.pointer(), self.row * tile.pitch + self.col)

    def of_first_row(self, value: SSAValue) -> SSAValue:
        """The elements of these columns in the tile's first row."""
        return registers.load(self.builder, tile_operand(self.builder, value).pointer(), self.col)

    def of_first_column(self, value: SSAValue) -> SSAValue:
        """The first element of this row of the tile, in every lane."""
        tile = tile_operand(self.builder, value)
        offset = self.row * (tile.pitch if tile.type.is_row_major else 1)
        return registers.load(self.builder, tile.pointer(), offset, f"BRC_B{8 * tile.type.element_bytes}")

    def apply(self, name: str, *operands: SSAValue) -> SSAValue:
        """An instruction that takes the mask last, and gives a register like its first operand."""
        return self.builder.value(name, *operands, self.mask)


Formula = Callable[[Lanes, OpT], SSAValue]
"""Gives the register to store in dst."""

FORMULAS: dict[type[Operation], Formula[Any]] = {}


def lanewise(*op_types: type[OpT]) -> Callable[[Formula[OpT]], Formula[OpT]]:
    def register(formula: Formula[OpT]) -> Formula[OpT]:
        FORMULAS.update(dict.fromkeys(op_types, formula))
        expands(*op_types)(lambda builder, op: expand_lanewise(builder, op, formula))
        return formula

    return register


def expand_lanewise(builder: Builder, op: OpT, formula: Formula[OpT]) -> None:
    dst = tile_operand(builder, op.operand("dst") or op.operands[-1])
    with builder.vector_scope(), builder.loop(dst.rows) as rows, builder.loop(dst.cols, lanes_of(dst.dtype)) as cols:
        mask = registers.first_lanes(builder, dst.cols - cols.counter, dst.dtype)
        result = formula(Lanes(builder, rows.counter, cols.counter, mask), op)
        registers.store(builder, result, dst.pointer(), rows.counter * dst.pitch + cols.counter, mask)
