"""Tile buffers as variables, each of which holds the values that were last written to it."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.dialects.builtin import UnitAttr
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.linx import ops
from ptoas.dialects.linx.ops import Cells, Form
from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.linx.builder import Builder, Int
from ptoas.lowering.linx.matrices import Extent, Matrices, Matrix, Plan
from ptoas.lowering.linx.scalars import Scalars

_FOUR_PE_ROWS = (64, 128)


class Variable:
    def __init__(self, declaration: AllocTileOp) -> None:
        self.declaration, self.tile = declaration, declaration.tile
        self.feeds: set[Space] = set()
        """The memories to which it is moved."""
        self.overlapping: list[Variable] = []


class Clobbered(NamedTuple):
    """In place of a variable's values, after `by` has written a tile that shares its bytes."""

    by: Operation


State = dict[Variable, tuple[SSAValue, ...] | Clobbered]


class Comparison(NamedTuple):
    """What a mask holds, for as long as none of `variables` is written."""

    relation: str
    lhs: Matrix
    rhs: Matrix | Int
    variables: tuple[Variable, ...]


def is_transposed(tile: Tile) -> bool:
    """Linx tiles are row-major, so a column-major one is held as its transpose, unless it is a single column."""
    return not (tile.is_row_major or tile.is_boxed or tile.cols == 1 or tile.valid_cols == 1)


class Tiles:
    def __init__(self, function: Operation, builder: Builder, scalars: Scalars) -> None:
        self.builder, self.scalars, self.matrices = builder, scalars, Matrices(builder)
        self.state: State = {}
        self.comparisons: dict[Variable, Comparison] = {}
        self._variables: dict[SSAValue, Variable] = {}
        self._valid: dict[Variable, list[Extent]] = {}
        placed: dict[tuple[int, Tile, SSAValue | None, SSAValue | None], Variable] = {}
        for op in function.walk():
            if isinstance(op, AllocTileOp):
                variable = Variable(op)
                if op.addr:
                    if (address := constant_of(op.addr)) is None:
                        raise op_error(op, "has a dynamic address, but on Linx a tile is a register with no address")
                    variable = placed.setdefault((address, op.tile, op.valid_row, op.valid_col), variable)
                self._variables[op.result] = variable
            elif isinstance(op, TMovOp) and op.src in self._variables:
                self._variables[op.src].feeds.add(tile_of(op.dst).space)
        _link_overlaps([(key[0], variable) for key, variable in placed.items()])

    def declare(self, op: AllocTileOp) -> None:
        variable = self._variables[op.result]
        self._valid[variable] = self._valid_shape(op, lambda size: self.builder.values([self.scalars[size]])[0])
        if not op.addr:
            self.state.pop(variable, None)

    def _valid_shape(self, op: AllocTileOp, dynamic: Callable[[SSAValue], SSAValue]) -> list[Extent]:
        """A size that is known only in a peeled trip stays dynamic, so that the tile has one form in all."""
        extents, tile = [], op.tile
        for typed, given, whole in zip(tile.valid_shape, (op.valid_row, op.valid_col), tile.shape, strict=True):
            size = typed if typed is not None else whole if given is None else constant_of(given)
            if size is not None and not 0 <= size <= whole:
                raise op_error(op, f"has a valid size of {size}, which is not from 0 to {whole}")
            extents.append(Extent(dynamic(given), whole) if size is None and given else Extent.of(size or 0))
        return extents[::-1] if is_transposed(tile) else extents

    def variable(self, value: SSAValue) -> Variable:
        if value not in self._variables:
            raise self.builder.error(
                "has a tile that no pto.alloc_tile gives, which the Linx back end does not support"
            )
        return self._variables[value]

    def written_in(self, op: Operation) -> list[Variable]:
        """Those that `op`'s regions may change, and that outlive a trip."""
        inner = dict.fromkeys(op.walk())
        named = [self._variables.get(dst) for each in inner if isinstance(each, PTOOp) and (dst := each.operand("dst"))]
        changed = (other for variable in named if variable for other in (variable, *variable.overlapping))
        return [each for each in dict.fromkeys(changed) if each.declaration.addr or each.declaration not in inner]

    def plan(self, value: SSAValue) -> Plan:
        return self._plan(self.variable(value))

    def _plan(self, variable: Variable) -> Plan:
        tile, target = variable.tile, self.builder.target
        # One with an address passes joins before its declaration is reached. Only its forms are asked for there.
        rows, cols = self._valid.get(variable) or self._valid_shape(variable.declaration, lambda size: size)
        plan = Plan(tile.dtype, rows, cols)
        role = next(iter(variable.feeds)) if tile.space is Space.MAT and len(variable.feeds) == 1 else tile.space
        if tile.space is Space.VEC and tile.is_boxed:
            raise self.builder.error("has a vec tile in boxes, but Linx has no such layout")
        if target.pes > 1 and role is not Space.BIAS:
            return self._plan_for_four(plan, role)
        if role not in (Space.LEFT, Space.RIGHT, Space.ACC):
            return plan
        if target.release.old_layout:
            raise self.builder.error(
                f"needs --linx-pes=4 for a {rows}x{cols} {tile.space} tile, "
                f"as {target.release.name} has no Local matrix layouts"
            )
        return plan._replace(cells="N8" if role is Space.RIGHT else _cells_for(plan.rows.most))

    def _plan_for_four(self, plan: Plan, role: Space) -> Plan:
        if role in (Space.MAT, Space.LEFT, Space.RIGHT):
            return plan._replace(is_shared=True)
        if role is not Space.ACC:
            raise self.builder.error(f"has a {role} tile, but --linx-pes=4 splits only matrix products over the PEs")
        if plan.rows.size not in _FOUR_PE_ROWS:
            raise self.builder.error(f"needs 64 or 128 valid rows, which four PEs share evenly, not {plan.rows}")
        rows = plan.rows.most // self.builder.target.pes
        cells = "NORM" if self.builder.target.release.old_layout else _cells_for(rows)
        return plan._replace(rows=Extent.of(rows), cells=cells, height=rows)

    def forms(self, variable: Variable) -> list[Form]:
        # A join asks first, but it is the tile that may not fit.
        with self.builder.blaming(variable.declaration):
            return [strip.form for strip in self.matrices.strips(self._plan(variable))]

    def handed_on(self, variable: Variable, state: State) -> Sequence[SSAValue]:
        """Its values for a branch."""
        held = state.get(variable)
        if held is not None and not isinstance(held, Clobbered):
            return held
        made, properties = list[SSAValue](), {"clobbered": UnitAttr()} if held else {}
        for form in self.forms(variable):
            op = self.builder.add(ops.UndefinedOp.create(result_types=[ops.TileType(form)], properties=properties))
            self.builder.origins[op] = held.by if held else self.builder.origin
            made += op.results
        return made

    def read(self, value: SSAValue, rows: Extent | None = None, cols: Extent | None = None) -> Matrix:
        """The top left of a tile, by default its valid region."""
        plan, held = self.plan(value), self.state.get(self.variable(value))
        if isinstance(held, Clobbered):
            raise overlap_error(held.by)
        if held is None:
            raise self.builder.error("reads a tile that nothing has written")
        wanted = plan._replace(rows=rows or plan.rows, cols=cols or plan.cols)
        for asked, has in ((wanted.rows, plan.rows), (wanted.cols, plan.cols)):
            if isinstance(asked.size, int) and asked.size > has.most:
                sizes = (shape_text((each.rows.most, each.cols.most)) for each in (wanted, plan))
                raise self.builder.error("reads {} elements, but a Linx tile holds only its valid {}".format(*sizes))
        return self.matrices.fit(Matrix(plan, held), wanted)

    def old(self, value: SSAValue) -> Matrix | None:
        held = self.state.get(self.variable(value))
        return None if held is None or isinstance(held, Clobbered) else Matrix(self.plan(value), held)

    def write(self, value: SSAValue, matrix: Matrix) -> None:
        """`matrix` is new, and no other variable holds it. Valid elements that it does not cover stay."""
        variable, plan = self.variable(value), self.plan(value)
        pairs = ((matrix.plan.rows, plan.rows), (matrix.plan.cols, plan.cols))
        covers = all(new == old or (isinstance(new.size, int) and new.size >= old.most) for new, old in pairs)
        self.state[variable] = self.matrices.fit(matrix, plan, None if covers else self.old(value)).pieces
        self.state.update(dict.fromkeys(variable.overlapping, Clobbered(self.builder.origin)))
        changed = {variable, *variable.overlapping}
        self.comparisons = {mask: it for mask, it in self.comparisons.items() if changed.isdisjoint(it.variables)}


def overlap_error(writer: Operation) -> Exception:
    return op_error(writer, "writes bytes that are then read through another tile, but Linx tiles share no memory")


def _cells_for(rows: int) -> Cells:
    return "M16" if rows <= 16 else "M32"


def _link_overlaps(placed: list[tuple[int, Variable]]) -> None:
    unfinished: list[tuple[int, Variable]] = []
    for start, variable in sorted(placed, key=lambda each: each[0]):
        unfinished = [each for each in unfinished if each[0] > start]
        for _, other in unfinished:
            if other.tile.space is variable.tile.space:
                other.overlapping.append(variable)
                variable.overlapping.append(other)
        unfinished.append((start + variable.tile.size_bytes, variable))
