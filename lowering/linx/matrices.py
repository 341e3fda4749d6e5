"""Arithmetic on whole tiles, which may be too large for one register, or of another shape than an op wants."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import SSAValue

from ptoas.dialects.linx import ops
from ptoas.dialects.linx.instructions import DataAttributes
from ptoas.dialects.linx.operations import per_element
from ptoas.dialects.linx.ops import Cells, Form, power_of_two
from ptoas.dialects.linx.releases import IsaError
from ptoas.dialects.linx.sizes import CELL_ROWS, Kind, bytes_in_cells, capacity_for, legal_sizes
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.lowering.linx import headers
from ptoas.lowering.linx.builder import Builder, Int

_DTYPES = {
    **{f"{sign}i{bits}": f"{'U' if sign == 'u' else 'S'}{bits}" for sign in ("", "s", "u") for bits in (8, 16, 32, 64)},
    **{f"f{bits}": f"FP{bits}" for bits in (16, 32, 64)},
    "bf16": "BF16",
    "f8E4M3FN": "E4M3",
    "f8E5M2": "E5M2",
    "!pto.hif8": "HiF8",
    "!pto.f8E8M0": "E8M0",
    "!pto.f4E2M1x2": "E2M1X2",
    "!pto.f4E1M2x2": "E1M2X2",
}
_LONGEST_SIDE = 1 << 15
"""The largest power of two that a dimension's 16 bits hold."""


class Extent(NamedTuple):
    size: Int
    most: int

    @staticmethod
    def of(size: int) -> "Extent":
        return Extent(size, size)

    def __str__(self) -> str:
        return str(self.size) if isinstance(self.size, int) else "?"


ONE = Extent.of(1)


class Plan(NamedTuple):
    """How a tile is held: as strips of `height` rows, a register each. A height of 0 is the most that fits."""

    dtype: str
    rows: Extent
    cols: Extent
    cells: Cells = "NORM"
    is_shared: bool = False
    height: int = 0

    @property
    def row_bytes(self) -> int:
        return self.cols.most * DTYPE_BYTES[self.dtype]


class Strip(NamedTuple):
    first_row: int
    form: Form
    shape: tuple[Int, Int]


class Matrix(NamedTuple):
    plan: Plan
    pieces: tuple[SSAValue, ...]


class Matrices:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._release = builder, builder.target.release

    def dtype(self, dtype: str) -> str:
        if dtype not in _DTYPES:
            raise self._builder.error(f"has elements of {dtype}, which the Linx back end does not support")
        return _DTYPES[dtype]

    def per_element(self, dtype: str) -> int:
        return per_element(self.dtype(dtype))

    def height(self, plan: Plan) -> int:
        if plan.height or plan.cells in CELL_ROWS:
            return plan.height or CELL_ROWS[plan.cells]
        if plan.is_shared or plan.cells == "N8":
            return plan.rows.most
        fitting = legal_sizes("Local", self._release)[-1] // power_of_two(plan.row_bytes)
        return min(max(fitting, 1), _LONGEST_SIDE)

    def strips(self, plan: Plan) -> list[Strip]:
        height, total = self.height(plan), plan.rows.most
        if total <= height:
            return (
                [Strip(0, self._form(plan, total), (plan.rows.size, plan.cols.size))] if total * plan.cols.most else []
            )
        if not isinstance(plan.rows.size, int):
            raise self._builder.error(
                f"has up to {total} rows that are counted at run time, but one Linx register holds only {height}"
            )
        counts = {first: min(height, total - first) for first in range(0, total, height)}
        return [Strip(first, self._form(plan, rows), (rows, plan.cols.size)) for first, rows in counts.items()]

    def _form(self, plan: Plan, rows: int) -> Form:
        cols, element = plan.cols.most, DTYPE_BYTES[plan.dtype]
        is_dynamic = not (isinstance(plan.rows.size, int) and isinstance(plan.cols.size, int))
        count = self.per_element(plan.dtype)
        if count > 1 and (is_dynamic or plan.cells != "NORM" or plan.is_shared or self._release.old_layout):
            raise self._builder.error(
                "has 4-bit floats, which the Linx back end holds only in vec tiles of a static shape, from 0.58.5 on"
            )
        if max(rows, count * cols) > _LONGEST_SIDE:
            raise self._builder.error(
                f"has a {rows}x{count * cols} tile, but a side is at most {_LONGEST_SIDE} on Linx"
            )
        if plan.cells == "N8" or plan.cells in CELL_ROWS:
            size = bytes_in_cells(plan.cells, CELL_ROWS.get(plan.cells, rows), cols, element)
        else:
            elements = power_of_two(rows) * power_of_two(cols)
            size = elements // 8 if plan.cells == "BITS" else elements * element
        kind: Kind = "Shared" if plan.is_shared else "Local"
        try:
            size = capacity_for(power_of_two(size), kind, self._release)
        except IsaError as error:
            raise self._builder.error(f"has a {rows}x{cols}x{plan.dtype} tile that Linx cannot hold: {error}") from None
        return Form(self.dtype(plan.dtype), rows, cols, element, size, plan.cells, plan.is_shared, is_dynamic)

    def load(self, plan: Plan, address: Int, stride: Int) -> Matrix:
        """`stride` is in elements."""
        return Matrix(plan, tuple(self._transfer(each, (), address, stride)[0] for each in self.strips(plan)))

    def store(self, matrix: Matrix, address: Int, stride: Int) -> None:
        for strip, piece in zip(self.strips(matrix.plan), matrix.pieces, strict=True):
            self._transfer(strip, [piece], address, stride)

    def _transfer(self, strip: Strip, stored: Sequence[SSAValue], address: Int, stride: Int) -> Sequence[SSAValue]:
        builder, form = self._builder, strip.form
        start = builder.alu("add", address, builder.alu("mul", stride, strip.first_row * form.element_bytes))
        registers = start, builder.alu("mul", stride, form.element_bytes // builder.target.stride_unit(form))
        header, sizes = headers.transfer(form, stores=bool(stored)), headers.dimensions(form, strip.shape)
        return builder.tile_block(header, stored, sizes, registers, None if stored else form, strip.shape)

    def fit(self, matrix: Matrix, plan: Plan, under: Matrix | None = None) -> Matrix:
        """The top left of `matrix`, held as `plan` says. Where it is too small, `under` shows."""
        if self.strips(matrix.plan) == self.strips(plan):
            return Matrix(plan, matrix.pieces)
        layers = [each for each in (under, matrix) if each]
        stride = max(plan.row_bytes, *(each.plan.row_bytes for each in layers))
        return self.restage([(each, stride) for each in layers], plan, stride)

    def restage(self, layers: Sequence[tuple[Matrix, int]], plan: Plan, stride: int) -> Matrix:
        """Reads `plan` from memory on which the layers were written in turn. Each has its row stride in bytes."""
        if plan.is_shared or any(matrix.plan.is_shared for matrix, _ in layers):
            raise self._builder.error("needs a Shared tile in another shape than it was loaded in")
        stored = [
            (piece, strip, strip.first_row * step, step)
            for matrix, step in layers
            for piece, strip in zip(matrix.pieces, self.strips(matrix.plan), strict=True)
        ]
        return Matrix(plan, tuple(self._restaged(stored, strip, stride) for strip in self.strips(plan)))

    def _restaged(self, stored: list[tuple[SSAValue, Strip, int, int]], wanted: Strip, stride: int) -> SSAValue:
        start = wanted.first_row * stride
        end = start + wanted.form.span(stride)
        near = [(it, strip, at, step) for it, strip, at, step in stored if start - strip.form.span(step) < at < end]
        parts = [*(each[1:] for each in near), (wanted, start, stride)]
        lowest = min(at for _, at, _ in parts)
        places = [number for _, at, step in parts for number in (at - lowest, step)]
        shapes = self._builder.values([size for strip, _, _ in parts for size in strip.shape])
        made = ops.RestageOp.build(
            operands=[[each[0] for each in near], shapes],
            result_types=[ops.TileType(wanted.form)],
            properties={"places": DenseArrayBase.from_list(i64, places)},
        )
        return self._builder.add(made).result

    def copy(self, matrix: Matrix) -> Matrix:
        def copies() -> Iterator[SSAValue]:
            for piece, strip in zip(matrix.pieces, self.strips(matrix.plan), strict=True):
                operands = [piece, *self._builder.values(strip.shape)]
                yield self._builder.add(ops.CopyOp.create(operands=operands, result_types=[piece.type])).results[0]

        return Matrix(matrix.plan, tuple(copies()))

    def apply(
        self,
        operation: str,
        result: Plan,
        *sources: Matrix | Int,
        attributes: DataAttributes | None = None,
        over: Plan | None = None,
    ) -> Matrix:
        """One block for each strip. The block's type and dimensions are those of `over`, by default the result."""
        over = over or result
        if operation != "TCVT" and self.per_element(over.dtype) > 1:
            raise self._builder.error("computes with 4-bit floats, which the Linx back end only moves and converts")
        tiles = [each for each in sources if isinstance(each, Matrix)]
        scalars = [each for each in sources if not isinstance(each, Matrix)]
        height = min(self.height(plan) for plan in (result, over, *(each.plan for each in tiles)))
        result, over = result._replace(height=height), over._replace(height=height)
        tiles = [self.fit(each, each.plan._replace(height=height)) for each in tiles]
        header, pieces = headers.compute(operation, self.dtype(over.dtype), attributes), list[SSAValue]()
        for number, (strip, made) in enumerate(zip(self.strips(over), self.strips(result), strict=False)):
            # A single row that is spread over the columns serves every strip.
            operands = [each.pieces[min(number, len(each.pieces) - 1)] for each in tiles]
            sizes = headers.dimensions(strip.form, strip.shape)
            pieces += self._builder.tile_block(header, operands, sizes, scalars, made.form, made.shape)
        return Matrix(result, tuple(pieces))

    def parts(self, matrix: Matrix) -> list[Matrix]:
        """Each strip as a matrix."""
        if len(matrix.pieces) == 1:
            return [matrix]
        return [
            Matrix(matrix.plan._replace(rows=Extent.of(strip.form.rows)), (piece,))
            for piece, strip in zip(matrix.pieces, self.strips(matrix.plan), strict=True)
        ]

    def choose(self, relation: str, lhs: Matrix, rhs: Matrix | Int, if_true: Matrix, if_false: Matrix | Int) -> Matrix:
        """A predicate cannot be stored or copied, so each is made for the one block that reads it."""
        height = min(self.height(each.plan) for each in (lhs, rhs, if_true, if_false) if isinstance(each, Matrix))
        bits, attributes = lhs.plan._replace(cells="BITS", height=height), DataAttributes(comparison=relation)
        predicate = self.apply(with_suffix("TCMP", rhs), bits, lhs, rhs, attributes=attributes, over=lhs.plan)
        return self.apply(with_suffix("TSEL", if_false), if_true.plan, predicate, if_true, if_false)


def with_suffix(operation: str, last: Matrix | Int) -> str:
    return operation if isinstance(last, Matrix) else f"{operation}S"
