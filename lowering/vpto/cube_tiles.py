"""What the expansions on the cube core share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import reduce

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.operands import TileOperand, ViewOperand, tile_operand

Axis = tuple[Int, Int]
"""A size and a stride."""


def words(builder: Builder, *numbers: Int | int) -> list[SSAValue]:
    return [builder.index(number).to(i64) for number in numbers]


def unless_empty(builder: Builder, sizes: Sequence[Int], write: Callable[[], object]) -> None:
    if all(size.known != 0 for size in sizes):
        unknown = [size for size in sizes if size.known is None]
        builder.when(reduce(Int.at_most, unknown).compared("ne", 0) if unknown else True, write)


def expect(builder: Builder, condition: object, what: str) -> None:
    if not condition:
        raise op_error(builder.origin, f"has no expansion into VPTO for {what}")


def corner_of(builder: Builder, op: PTOOp) -> tuple[Int, Int]:
    """Where a window starts. A copy of a whole tile starts at the top left."""
    return builder.index(op.operand("indexRow") or 0), builder.index(op.operand("indexCol") or 0)


def tiles_of(builder: Builder, op: PTOOp) -> tuple[TileOperand, TileOperand]:
    src, dst = op.operand("src"), op.operand("dst")
    assert src and dst
    return tile_operand(builder, src), tile_operand(builder, dst)


def axes_of(builder: Builder, view: ViewOperand) -> list[Axis]:
    """Always five."""
    outer = [(builder.index(1), builder.index(0))] * (MAX_RANK - len(view.shape))
    return [*outer, *zip(view.shape, view.strides, strict=True)]


@contextmanager
def each_matrix(builder: Builder, outer: Sequence[Axis]) -> Iterator[tuple[Int, Int]]:
    """Loops over a view's outer dimensions. Gives the number of the matrix, and its offset in the view."""
    number = offset = builder.index(0)
    with ExitStack() as loops:
        for size, stride in outer:
            counter = loops.enter_context(builder.loop(size)).counter
            number, offset = number * size + counter, offset + counter * stride
        yield number, offset
