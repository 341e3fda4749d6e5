"""Folds integers and branches that are known at compile time, and removes what nothing uses."""

from xdsl.context import Context
from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType, ModuleOp, UnrealizedConversionCastOp
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import NoMemoryEffect

from ptoas.dialects.arith_extras import is_arithmetic
from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.base import PTOOp, functions
from ptoas.dialects.pto.queue_scales import SetQuantOp
from ptoas.dialects.pto.sections import SectionOp
from ptoas.lowering.analysis.values import Values


class Simplify(ModulePass):
    """Fold known integers and branches, and remove unused values."""

    name = "pto-simplify"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            if not function.is_declaration:
                folder = _Folder(Values(), function.body.blocks[0])
                for block in function.body.blocks:
                    folder.fold(block)
                for block in reversed(function.body.blocks):
                    remove_unused(block)


class _Folder:
    def __init__(self, values: Values, entry: Block) -> None:
        """New constants go to the start of `entry`."""
        self._values, self._entry = values, entry
        self._constants: dict[tuple[int, Attribute], SSAValue] = {}

    def fold(self, block: Block) -> None:
        for op in list(block.ops):
            if isinstance(op, scf.ForOp | scf.IfOp):
                self._fold_control_flow(op)
            elif isinstance(op, scf.WhileOp):
                self._fold_while(op)
            elif isinstance(op, PTOOp) and op.IS_ISOLATED:
                _Folder(self._values, op.regions[0].block).fold(op.regions[0].block)
            elif op.regions:
                self._fold_regions(op)
            elif op.operands and is_arithmetic(op) and (simpler := self._simpler(op)):
                # Not `replace_all_uses_with`, which would also hand on the name.
                for use in list(op.results[0].uses):
                    use.operation.operands[use.index] = simpler

    def _simpler(self, op: Operation) -> SSAValue | None:
        result = op.results[0]
        if not isinstance(result.type, IntegerType | IndexType):
            return None
        value = self._values.of(result)
        if value.value is None:
            return next((x for x in op.operands if x.type == result.type and self._values.of(x) == value), None)
        if (key := (value.constant, result.type)) not in self._constants:
            constant = arith.ConstantOp(IntegerAttr(value.constant, result.type))
            Rewriter.insert_op(constant, InsertPoint.at_start(self._entry))
            self._constants[key] = constant.result
        return self._constants[key]

    def _fold_control_flow(self, op: scf.ForOp | scf.IfOp) -> None:
        if isinstance(op, scf.ForOp):
            if self._values.range(op.step).high <= 0:
                raise op_error(op, "expects a positive step, but this one never is")
            if self._values.trips(op).iterations.high == 0:
                Rewriter.replace_op(op, [], list(op.iter_args))
                return
        elif (condition := self._values.of(op.cond).value) is not None and not _scopes_a_scale(op):
            yielded: list[SSAValue] = []
            for block in list((op.true_region if condition else op.false_region).blocks):
                self.fold(block)
                assert block.last_op is not None
                yielded = list(block.last_op.operands)
                Rewriter.erase_op(block.last_op)
                Rewriter.inline_block(block, InsertPoint.before(op))
            Rewriter.replace_op(op, [], yielded)
            return
        self._fold_regions(op)

    def _fold_while(self, op: scf.WhileOp) -> None:
        self._fold_regions(op)
        test = op.before_region.block.last_op
        assert isinstance(test, scf.ConditionOp)
        if self._values.of(test.condition).value == 0 and not _scopes_a_scale(op):
            Rewriter.inline_block(op.before_region.block, InsertPoint.before(op), op.arguments)
            Rewriter.replace_op(op, [], list(test.args))
            Rewriter.erase_op(test)

    def _fold_regions(self, op: Operation) -> None:
        for region in op.regions:
            for block in region.blocks:
                self.fold(block)


def _scopes_a_scale(op: Operation) -> bool:
    """A queue's scale holds to the end of its block, which inlining would move."""
    return any(isinstance(inner, SetQuantOp) for region in op.regions for block in region.blocks for inner in block.ops)


def _only_yields(op: Operation) -> bool:
    if isinstance(op, SectionOp):
        return op.body.block.is_empty
    if isinstance(op, PTOOp):
        return op.ONLY_YIELDS or op.has_trait(NoMemoryEffect)
    if isinstance(op, scf.ForOp | scf.IfOp):
        return all(block.first_op is block.last_op for region in op.regions for block in region.blocks)
    # Not by trait, since some of xDSL's arith ops declare no effects at all.
    return is_arithmetic(op) or isinstance(op, UnrealizedConversionCastOp)


def remove_unused(block: Block) -> None:
    for op in list(reversed(block.ops)):
        for region in op.regions:
            for inner in region.blocks:
                remove_unused(inner)
        if all(result.first_use is None for result in op.results) and _only_yields(op):
            Rewriter.erase_op(op)
