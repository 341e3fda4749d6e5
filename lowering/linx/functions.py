"""Lowers a function to the `linx` dialect: regions become blocks, and the states of a tile become values."""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import StringAttr, UnrealizedConversionCastOp, i64
from xdsl.dialects.func import FuncOp, ReturnOp
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.linx import ops
from ptoas.dialects.linx.inline_asm import AsmOp
from ptoas.dialects.pto import barriers, masks, scalars, views
from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.buffer_ids import BufferIdOp
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.matmul import MatmulOp
from ptoas.dialects.pto.movement import TMovOp
from ptoas.dialects.pto.reduce import ColArgReduceOp, ColReduceOp, RowReduceOp, TColSumOp
from ptoas.dialects.pto.sections import SectionOp
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.transfers import TLoadOp, TStoreOp
from ptoas.dialects.pto.types import PtrType, TileBufType
from ptoas.lowering.dispatch import most_specific
from ptoas.lowering.layouts import Place
from ptoas.lowering.linx.builder import Builder, Condition, Int
from ptoas.lowering.linx.headers import Target
from ptoas.lowering.linx.masks import compare, select
from ptoas.lowering.linx.matrices import Matrix
from ptoas.lowering.linx.scalars import Scalars, width_of
from ptoas.lowering.linx.tiles import State, Tiles, Variable, overlap_error
from ptoas.lowering.linx.transfers import Transfers
from ptoas.lowering.linx.vector import Computation, handler_of

_ORDERING = (AnyFlagOp, BufferIdOp, barriers.BarrierOp, barriers.BarrierSyncOp)
"""Blocks commit in program order, so these have nothing to do."""
_VIEWS = (views.AddPtrOp, views.MakeTensorViewOp, views.PartitionViewOp, views.ViewQueryOp)
_BLOCK_QUERIES = (scalars.GetBlockIdxOp, scalars.GetBlockNumOp)
_SIZED_BY_SOURCE = (TStoreOp, masks.CompareOp, RowReduceOp, ColReduceOp, TColSumOp, ColArgReduceOp)
_TILE_OPS: dict[type, Callable[[Transfers, Any], None]] = {
    TLoadOp: Transfers.load,
    TStoreOp: Transfers.store,
    TMovOp: Transfers.move,
    MatmulOp: Transfers.multiply,
    masks.CompareOp: lambda transfers, op: compare(transfers.tiles, op),
    masks.SelectOp: lambda transfers, op: select(transfers.tiles, op),
}

Arm = Callable[[], Sequence[Int]]


def lowering_of(kind: type[DpsOp]) -> Callable[[Transfers, Any], None] | None:
    """None for a tile op that the back end refuses."""
    if "lhs_scale" in kind.INS:
        return None
    if found := most_specific(_TILE_OPS, kind):
        return found
    if handler := handler_of(kind):
        return lambda it, op: it.tiles.write(op.outputs()[0], handler(Computation(it.tiles, op)))
    return None


def lower_function(function: FuncOp, target: Target, layouts: dict[Place, Layout]) -> Builder:
    asks_for_block = any(isinstance(op, _BLOCK_QUERIES) for op in function.walk())
    builder = Builder(function, len(function.args) + len(_BLOCK_QUERIES) * asks_for_block, target)
    _Function(function, builder, layouts).lower()
    builder.remove_unused()
    for op in builder.body.walk():
        if isinstance(op, ops.UndefinedOp) and op.clobbered is not None:
            raise overlap_error(builder.origins[op])
    return builder


class _Function:
    def __init__(self, function: FuncOp, builder: Builder, layouts: dict[Place, Layout]) -> None:
        self._function, self._builder, self._scalars = function, builder, Scalars(builder)
        self._tiles = Tiles(function, builder, self._scalars)
        self._transfers = Transfers(self._tiles, layouts)
        self._later_trips: set[tuple[SSAValue, SSAValue]] = set()
        """The counter and the start of each loop whose first trip is behind us."""

    def lower(self) -> None:
        function, builder = self._function, self._builder
        self._require_scalars(function.args, "takes")
        if function.function_type.outputs.data:
            raise builder.error("returns a value, but the Linx back end compiles only kernels")
        if len({type(op) for op in function.walk() if isinstance(op, SectionOp)}) > 1:
            raise builder.error("has sections for two kinds of core, but Linx has one")
        for argument, register in zip(function.args, builder.block.args, strict=False):
            self._scalars.values[argument] = self._scalars.wrapped(register, width_of(argument))
        self._inline(function.body.block)
        builder.add(ops.ReturnOp.create())

    def _require_scalars(self, values: Sequence[SSAValue], verb: str) -> None:
        for value in values:
            if not (is_scalar(value.type) or (isinstance(value.type, PtrType) and value.type.data.space is Space.GM)):
                raise self._builder.error(f"{verb} a {value.type}, but on Linx only scalars and pointers are passed")

    def _inline(self, block: Block, arguments: Sequence[Int] = ()) -> list[Int]:
        """Gives the operands of the block's terminator."""
        outer, given = self._builder.origin, list[Int]()
        self._scalars.values.update(zip(block.args, arguments, strict=False))
        for op in block.ops:
            self._builder.origin = op
            if isinstance(op, scf.YieldOp):
                given = [self._scalars[value] for value in op.operands]
            elif not isinstance(op, ReturnOp | scf.ConditionOp):
                self._op(op)
        self._builder.origin = outer
        return given

    def _op(self, op: Operation) -> None:
        if isinstance(op, scf.ForOp | scf.IfOp | scf.WhileOp):
            self._require_scalars([*op.results, *op.operands], "hands on")
            results = (
                self._for(op)
                if isinstance(op, scf.ForOp)
                else self._if(op)
                if isinstance(op, scf.IfOp)
                else self._while(op)
            )
            self._scalars.values.update(zip(op.results, results, strict=True))
        elif isinstance(op, arith.CmpiOp) and op.predicate.value.data < 2 and self._is_first_trip_test(op):
            self._scalars.values[op.result] = op.predicate.value.data
        elif op.dialect_name() == "arith":
            self._scalars.lower(op)
        elif isinstance(op, UnrealizedConversionCastOp) and op.operands[0] in self._scalars.values:
            self._scalars.values[op.results[0]] = self._scalars.values[op.operands[0]]
        elif isinstance(op, _VIEWS):
            self._transfers.describe(op)
        elif isinstance(op, _BLOCK_QUERIES):
            position = len(self._function.args) + _BLOCK_QUERIES.index(type(op))
            self._scalars.values[op.result] = self._builder.body.blocks[0].args[position]
        elif isinstance(op, AllocTileOp):
            self._tiles.declare(op)
        elif isinstance(op, SectionOp):
            self._inline(op.body.block)
        elif isinstance(op, AsmOp):
            self._template(op)
        elif isinstance(op, DpsOp) and (lowering := lowering_of(type(op))):
            self._unless_empty(op, partial(lowering, self._transfers, op))
        elif not isinstance(op, _ORDERING):
            raise self._builder.error("is not supported by the Linx back end")

    def _unless_empty(self, op: DpsOp, work: Callable[[], None]) -> None:
        """A block with a dimension of zero is illegal, where the PTO op does nothing."""
        sizing = [*op.inputs()[:1] * isinstance(op, _SIZED_BY_SOURCE), *op.outputs()]
        sizing += op.inputs() if isinstance(op, MatmulOp) else []
        plans = [self._tiles.plan(value) for value in sizing if isinstance(value.type, TileBufType)]
        sizes = dict.fromkeys(extent.size for plan in plans for extent in (plan.rows, plan.cols))
        if isinstance(op, TLoadOp | TStoreOp):
            sizes[self._transfers.lines(op)] = None
        elements: Int = int(0 not in sizes)
        for size in sizes:
            elements = elements if isinstance(size, int) else self._builder.alu("mul", elements, size)

        def arm() -> Sequence[Int]:
            work()
            return ()

        self._either(Condition("ne", elements, 0), arm, tuple)

    def _template(self, op: AsmOp) -> None:
        tiles, builder = self._tiles, self._builder

        def only(found: Sequence[object]) -> None:
            if len(found) != 1:
                raise builder.error("has a tile that is not held in exactly one Linx register")

        inputs: list[Int] = []
        for value in op.sources:
            held = tiles.read(value).pieces if isinstance(value.type, TileBufType) else [self._scalars[value]]
            only(held)
            inputs += held
        forms = tiles.forms(tiles.variable(op.dst)) if op.dst else []
        if op.dst:
            only(forms)
            if forms[0].is_dynamic:
                raise builder.error("needs a static valid shape for its output")
        types, properties = [ops.TileType(form) for form in forms], {"template": StringAttr(op.template.data)}
        made = ops.TemplateOp.create(operands=builder.values(inputs), result_types=types, properties=properties)
        builder.add(made)
        if op.dst:
            tiles.write(op.dst, Matrix(tiles.plan(op.dst), tuple(made.results)))

    def _join(self, scalar_count: int, variables: Sequence[Variable]) -> Block:
        forms = (form for variable in variables for form in self._tiles.forms(variable))
        return Block(arg_types=[*[i64] * scalar_count, *map(ops.TileType, forms)])

    def _jump(self, join: Block, given: Sequence[Int], variables: Sequence[Variable], state: State) -> None:
        self._builder.jump(join, [*given, *(it for each in variables for it in self._tiles.handed_on(each, state))])

    def _enter(self, join: Block, scalar_count: int, variables: Sequence[Variable]) -> Sequence[Int]:
        self._builder.start(join)
        rest = iter(join.args[scalar_count:])
        self._tiles.state.update({each: tuple(islice(rest, len(self._tiles.forms(each)))) for each in variables})
        self._tiles.comparisons = {}
        return join.args[:scalar_count]

    def _either(self, condition: Condition, if_true: Arm, if_false: Arm) -> Sequence[Int]:
        if condition.known is not None:
            return if_true() if condition.known else if_false()
        builder, tiles, before = self._builder, self._tiles, self._tiles.state
        ends = []
        for block, arm in zip(builder.branch(condition), (if_true, if_false), strict=True):
            builder.start(block)
            tiles.state, tiles.comparisons = dict(before), {}
            ends.append((arm(), builder.block, tiles.state))
        (given, _, one), (_, _, other) = ends
        changed = [each for each in one | other if one.get(each) is not other.get(each)]
        join = self._join(len(given), changed)
        for given, block, state in ends:
            with builder.at_end_of(block):
                self._jump(join, given, changed, state)
        return self._enter(join, len(given), changed)

    def _if(self, op: scf.IfOp) -> Sequence[Int]:
        if_true, if_false = (partial(self._inline, each.block) if each.blocks else tuple for each in op.regions)
        return self._either(self._scalars.condition(op.cond), if_true, if_false)

    def _is_first_trip_test(self, op: Operation) -> bool:
        return (op.operands[0], op.operands[1]) in self._later_trips

    def _for(self, op: scf.ForOp) -> Sequence[Int]:
        start, end, step = (self._scalars[each] for each in (op.lb, op.ub, op.step))
        carried, body = [self._scalars[each] for each in op.iter_args], op.body.block
        if not (isinstance(start, int) and isinstance(end, int) and isinstance(step, int)):
            loop = partial(self._loop, op, start, end, step, carried)
            return self._either(Condition("lt", start, end), loop, lambda: carried)
        if step <= 0:
            raise self._builder.error(f"needs a positive step, not {step}")
        # A first trip that differs, as a product's does, is peeled: then no path has an accumulator with no value.
        is_peeled = start < end and _tests_first_trip(op)
        if is_peeled:
            carried, start = self._inline(body, [start, *carried]), start + step
        if start + step >= end:
            return self._inline(body, [start, *carried]) if start < end else carried
        self._later_trips |= {(body.args[0], op.lb)} if is_peeled else set()
        results = self._loop(op, start, end, step, carried)
        self._later_trips.discard((body.args[0], op.lb))
        return results

    def _loop(self, op: scf.ForOp, start: Int, end: Int, step: Int, carried: Sequence[Int]) -> Sequence[Int]:
        """For at least one trip."""
        builder, variables = self._builder, self._tiles.written_in(op)
        head = self._join(1 + len(carried), variables)
        self._jump(head, [start, *carried], variables, self._tiles.state)
        arguments = self._enter(head, 1 + len(carried), variables)
        results = self._inline(op.body.block, arguments)
        counter = builder.alu("add", arguments[0], step)
        again, done = builder.branch(Condition("lt", counter, end))
        builder.start(again)
        self._jump(head, [counter, *results], variables, self._tiles.state)
        builder.start(done)
        return results

    def _while(self, op: scf.WhileOp) -> Sequence[Int]:
        builder, tiles, variables = self._builder, self._tiles, self._tiles.written_in(op)
        head = self._join(len(op.operands), variables)
        self._jump(head, [self._scalars[each] for each in op.operands], variables, tiles.state)
        self._inline(op.before_region.block, self._enter(head, len(op.operands), variables))
        test = op.before_region.block.last_op
        assert test
        results, at_exit = [self._scalars[each] for each in test.operands[1:]], dict(tiles.state)
        again, done = builder.branch(self._scalars.condition(test.operands[0]))
        builder.start(again)
        self._jump(head, self._inline(op.after_region.block, results), variables, tiles.state)
        builder.start(done)
        tiles.state, tiles.comparisons = at_exit, {}
        return results


def _tests_first_trip(loop: scf.ForOp) -> bool:
    """Only an innermost loop counts, so that peeling at most doubles the code."""
    inner = list(loop.body.walk())
    return not any(isinstance(op, scf.ForOp | scf.WhileOp) for op in inner) and any(
        isinstance(op, arith.CmpiOp) and tuple(op.operands) == (loop.body.block.args[0], loop.lb) for op in inner
    )
