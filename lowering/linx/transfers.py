"""Views of global memory, loads, stores, moves and matrix products."""

from functools import partial, reduce
from itertools import pairwise
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.linx.ops import form_of
from ptoas.dialects.pto import views
from ptoas.dialects.pto.attributes import AtomicType, Layout
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.fixpipe import FixpipeOp
from ptoas.dialects.pto.matmul import MatmulOp
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.transfers import TLoadOp, TStoreOp
from ptoas.dialects.pto.types import array_of, element_dtype, tile_of
from ptoas.lowering.layouts import Place
from ptoas.lowering.linx import headers
from ptoas.lowering.linx.builder import Condition, Int
from ptoas.lowering.linx.matrices import ONE, Extent, Matrix
from ptoas.lowering.linx.tiles import Tiles, is_transposed


class _View(NamedTuple):
    address: Int
    shape: list[Int]
    strides: list[Int]
    layout: Layout


class Transfers:
    def __init__(self, tiles: Tiles, layouts: dict[Place, Layout]) -> None:
        self.tiles, self._builder, self._scalars, self._layouts = tiles, tiles.builder, tiles.scalars, layouts
        self._views: dict[SSAValue, _View] = {}

    def describe(self, op: Operation) -> None:
        scalars, result = self._scalars, op.results[0]
        if isinstance(op, views.AddPtrOp):
            scalars.values[result] = self._moved(scalars[op.ptr], scalars[op.offset], result)
        elif isinstance(op, views.MakeTensorViewOp):
            strides = [scalars[each] for each in op.strides]
            self._views[result] = _View(scalars[op.ptr], self._sizes(result, op.shape), strides, self._layouts[result])
        elif isinstance(op, views.PartitionViewOp):
            source = self._view(op.source, len(op.offsets))
            offset: Int = 0
            for start, stride in zip(op.offsets, source.strides, strict=True):
                offset = self._builder.alu("add", offset, self._builder.alu("mul", scalars[start], stride))
            address = self._moved(source.address, offset, result)
            self._views[result] = source._replace(address=address, shape=self._sizes(result, op.sizes))
        elif isinstance(op, views.ViewQueryOp):
            view, axis = self._view(op.tensor_view, len(array_of(op.tensor_view).shape)), scalars[op.dim_index]
            if not (isinstance(axis, int) and 0 <= axis < len(view.shape)):
                raise self._builder.error("needs a constant dimension that the view has")
            scalars.values[result] = (view.shape if isinstance(op, views.GetTensorViewDimOp) else view.strides)[axis]

    def _moved(self, address: Int, elements: Int, typed: SSAValue) -> Int:
        return self._builder.alu("add", address, self._builder.alu("mul", elements, DTYPE_BYTES[element_dtype(typed)]))

    def _sizes(self, view: SSAValue, operands: tuple[SSAValue, ...]) -> list[Int]:
        """The type has the last word, if it has as many dimensions."""
        sizes, typed = [self._scalars[each] for each in operands], array_of(view).shape
        if len(typed) != len(sizes):
            return sizes
        return [size if static is None else static for static, size in zip(typed, sizes, strict=True)]

    def _view(self, value: SSAValue, rank: int) -> _View:
        """With outer dimensions of size 1 added or left out."""
        view = self._views[value]
        shape, strides = list(view.shape), list(view.strides)
        while len(shape) > rank:
            if 1 not in shape:
                raise self._builder.error(f"takes a view of {len(view.shape)} dimensions for one of {rank}")
            del strides[shape.index(1)], shape[shape.index(1)]
        while len(shape) < rank:
            shape, strides = [1, *shape], [self._builder.alu("mul", shape[0], strides[0]), *strides]
        return view._replace(shape=shape, strides=strides)

    def lines(self, op: TLoadOp | TStoreOp) -> Int:
        """How many lines the view has. If it has none, the op does nothing."""
        return self._lines(op.src, op.dst) if isinstance(op, TLoadOp) else self._lines(op.dst, op.src)

    def _lines(self, value: SSAValue, tile_value: SSAValue) -> Int:
        tile, shape = tile_of(tile_value), self._view(value, views.MAX_RANK).shape
        if tile.space is Space.ACC:  # Its valid rows are stored, whatever the view says.
            return self.tiles.plan(tile_value).rows.size
        across = 3 if tile.is_boxed or tile.is_row_major else 4
        return reduce(partial(self._builder.alu, "mul"), shape[:3], shape[across])

    def _fewer(self, lines: Int, rows: Extent) -> Extent:
        if lines == rows.size or (isinstance(lines, int) and lines >= rows.most):
            return rows
        size = self._builder.select(Condition("lt", lines, rows.size), lines, rows.size)
        return Extent.of(size) if isinstance(size, int) else Extent(size, rows.most)

    def _rows(self, value: SSAValue, tile_value: SSAValue) -> tuple[Int, Extent, Int]:
        """The address, the number of rows as the tile is held, and their stride in elements."""
        tile, rows = tile_of(tile_value), self.tiles.plan(tile_value).rows
        view = self._view(value, views.MAX_RANK)
        if tile.is_boxed and view.layout is not Layout.ND:
            raise self._builder.error(f"has a view in the {view.layout} layout, but Linx moves matrices only by rows")
        if not (tile.is_boxed or tile.is_row_major or is_transposed(tile)):
            return view.address, rows, 1
        across = 4 if is_transposed(tile) else 3
        axes = [(view.shape[axis], view.strides[axis]) for axis in (0, 1, 2, across) if view.shape[axis] != 1]
        for (_, outer), (size, inner) in pairwise(axes):
            if not (isinstance(size, int) and isinstance(inner, int) and outer == size * inner):
                raise self._builder.error(
                    "has a view whose rows are not evenly spaced, but a Linx transfer has one stride"
                )
        rows = self._fewer(self._lines(value, tile_value), rows)
        return view.address, rows, axes[-1][1] if axes else view.strides[across]

    def load(self, op: TLoadOp) -> None:
        address, rows, stride = self._rows(op.src, op.dst)
        plan = self.tiles.plan(op.dst)._replace(rows=rows)
        self.tiles.write(op.dst, self.tiles.matrices.load(plan, address, stride))

    def store(self, op: TStoreOp) -> None:
        if op.atomicType.data is not AtomicType.AtomicNone:
            raise self._builder.error("adds atomically, which the Linx back end does not support")
        self._require_plain(op, op.src, op.dst)
        address, rows, stride = self._rows(op.dst, op.src)
        if self._builder.target.pes > 1:
            if op.source is not Space.ACC:
                raise self._builder.error("stores a tile that is no product, which --linx-pes=4 does not support")
            first_row = self._builder.alu("mul", self._builder.pe_index(), rows.size)
            address = self._moved(address, self._builder.alu("mul", first_row, stride), op.dst)
        self.tiles.matrices.store(self.tiles.read(op.src, rows), address, stride)

    def _require_plain(self, op: FixpipeOp, src: SSAValue, dst: SSAValue) -> None:
        source, target = element_dtype(src), element_dtype(dst)
        converts = source != target and (op.source is Space.ACC or DTYPE_BYTES[source] != DTYPE_BYTES[target])
        if op.operand("fp") or op.scale or op.has_relu or converts:
            raise self._builder.error(
                "converts, scales or repacks on the way, which the Linx back end does not support"
            )

    def move(self, op: TMovOp) -> None:
        self._require_plain(op, op.src, op.dst)
        tiles, source, target = self.tiles, self.tiles.plan(op.src), self.tiles.plan(op.dst)
        if op.is_split or is_transposed(tile_of(op.src)) != is_transposed(tile_of(op.dst)):
            raise self._builder.error("splits or transposes a tile, which the Linx back end does not support")
        rows, cols = (
            one if isinstance(one.size, int) and one.most < other.most else other
            for one, other in ((source.rows, target.rows), (source.cols, target.cols))
        )
        if op.source is Space.ACC and self._builder.target.pes > 1:
            raise self._builder.error("moves a product, of which each PE has only a part with --linx-pes=4")
        tiles.write(op.dst, tiles.matrices.copy(tiles.read(op.src, rows, cols)))

    def multiply(self, op: MatmulOp) -> None:
        tiles, target = self.tiles, self._builder.target
        left, right, dst, acc_in, bias = map(op.operand, ("lhs", "rhs", "dst", "acc_in", "bias"))
        assert left and right and dst
        lhs = tiles.read(left, ONE, tiles.plan(right).rows) if op.ONE_ROW else tiles.read(left)
        rhs = tiles.read(right, lhs.plan.cols)
        plan = tiles.plan(dst)._replace(cols=rhs.plan.cols)
        if target.pes == 1:
            plan = plan._replace(rows=lhs.plan.rows, cells=lhs.plan.cells)
        elif lhs.plan.rows.size != plan.rows.most * target.pes:
            found = f"{lhs.plan.rows} and {plan.rows.most * target.pes}"
            raise self._builder.error(f"needs as many valid rows in lhs as in dst, not {found}")
        before = [tiles.matrices.fit(tiles.read(acc_in), plan)] if acc_in else []
        after = tiles.read(bias, ONE, plan.cols).pieces if bias else ()
        name, pieces = "TMATMUL" + ".ACC" * bool(acc_in) + ".BIAS" * bool(bias), list[SSAValue]()
        for number, strip in enumerate(tiles.matrices.strips(plan)):
            factors = lhs.pieces[number], rhs.pieces[0]
            lhs_form, rhs_form = map(form_of, factors)
            assert lhs_form and rhs_form
            # Since 0.58.4, lb0 counts the rows of all the PEs.
            rows = lhs.plan.rows.size if target.pes > 1 and not target.release.old_layout else strip.shape[0]
            sources = [*(each.pieces[number] for each in before), *factors, *after]
            header, sizes = headers.product(name, lhs_form, rhs_form, target.release), (plan.cols, lhs.plan.cols)
            dimensions = [rows, *(each.size for each in sizes)]
            pieces += self._builder.tile_block(header, sources, dimensions, (), strip.form, strip.shape)
        tiles.write(dst, Matrix(plan, tuple(pieces)))
