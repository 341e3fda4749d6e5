"""Makes `linx` ops at the end of a function. Integers that are known stay Python's, and are folded."""

import operator
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, TypeVar

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, StringAttr, i64
from xdsl.ir import Block, Operation, Region, SSAValue

from ptoas.dialects.diagnostics import CompileError, op_error
from ptoas.dialects.linx import ops
from ptoas.lowering.linx.headers import Target

Int = int | SSAValue
Op = TypeVar("Op", bound=Operation)

WORD_BITS = 64
_FOLDS: dict[str, Callable[[int, int], int]] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "slli": operator.lshift,
    "srai": operator.rshift,
    "srli": lambda value, count: value % (1 << WORD_BITS) >> count,
}
_NEUTRAL = {"add": 0, "sub": 0, "or": 0, "slli": 0, "srai": 0, "srli": 0, "mul": 1, "div": 1, "divu": 1}
_COMMUTING = ("add", "mul", "and", "or")


def signed(value: int, bits: int = WORD_BITS) -> int:
    half = 1 << bits - 1
    return (value + half) % (2 * half) - half


class Condition(NamedTuple):
    relation: str
    """What follows `setc.`."""
    lhs: Int
    rhs: Int

    @property
    def known(self) -> bool | None:
        if not (isinstance(self.lhs, int) and isinstance(self.rhs, int)):
            return None
        sides = [side % (1 << WORD_BITS) if self.relation.endswith("u") else side for side in (self.lhs, self.rhs)]
        return bool(getattr(operator, self.relation[:2])(*sides))


class Builder:
    def __init__(self, function: Operation, parameters: int, target: Target) -> None:
        self.target, self.origin = target, function
        """`origin` is the op that is being lowered."""
        self.block = Block(arg_types=[i64] * parameters)
        self.body = Region(self.block)
        self.origins: dict[Operation, Operation] = {}

    def error(self, message: str) -> CompileError:
        return op_error(self.origin, message)

    def add(self, op: Op) -> Op:
        self.origins[op] = self.origin
        self.block.add_op(op)
        return op

    def start(self, block: Block) -> None:
        self.body.add_block(block)
        self.block = block

    @contextmanager
    def at_end_of(self, block: Block) -> Iterator[None]:
        self.block, outer = block, self.block
        yield
        self.block = outer

    @contextmanager
    def blaming(self, op: Operation) -> Iterator[None]:
        self.origin, outer = op, self.origin
        yield
        self.origin = outer

    def values(self, numbers: Sequence[Int]) -> list[SSAValue]:
        return [self._constant(each) if isinstance(each, int) else each for each in numbers]

    def _constant(self, number: int) -> SSAValue:
        value = IntegerAttr(signed(number), i64)
        return self.add(ops.ConstantOp.create(result_types=[i64], properties={"value": value})).results[0]

    def alu(self, mnemonic: str, lhs: Int, rhs: Int) -> Int:
        if isinstance(lhs, int) and isinstance(rhs, int) and mnemonic in _FOLDS:
            return signed(_FOLDS[mnemonic](lhs, rhs))
        if isinstance(lhs, int) and mnemonic in _COMMUTING:
            lhs, rhs = rhs, lhs
        if isinstance(rhs, int):
            if rhs == _NEUTRAL.get(mnemonic):
                return lhs
            if mnemonic == "mul" and rhs >= 0 and rhs.bit_count() <= 1:
                return rhs and self.alu("slli", lhs, rhs.bit_length() - 1)
        properties = {"mnemonic": StringAttr(mnemonic)}
        made = ops.AluOp.create(operands=self.values((lhs, rhs)), result_types=[i64], properties=properties)
        return self.add(made).results[0]

    def pe_index(self) -> SSAValue:
        return self.add(ops.PeIndexOp.create(result_types=[i64])).results[0]

    def jump(self, target: Block, arguments: Sequence[Int] = ()) -> None:
        self.add(ops.BranchOp(target, self.values(arguments)))

    def branch(self, condition: Condition) -> tuple[Block, Block]:
        """Gives the blocks for true and for false, neither of which has been started."""
        arms, properties = (Block(), Block()), {"relation": StringAttr(condition.relation)}
        operands = self.values((condition.lhs, condition.rhs))
        self.add(ops.ConditionalBranchOp.create(operands=operands, successors=arms, properties=properties))
        return arms

    def select(self, condition: Condition, if_true: Int, if_false: Int) -> Int:
        if condition.known is not None:
            return if_true if condition.known else if_false
        join = Block(arg_types=[i64])
        for arm, value in zip(self.branch(condition), (if_true, if_false), strict=True):
            self.start(arm)
            self.jump(join, [value])
        self.start(join)
        return join.args[0]

    def tile_block(
        self,
        header: Sequence[str],
        tiles: Sequence[SSAValue],
        dimensions: Sequence[Int],
        registers: Sequence[Int] = (),
        result: ops.Form | None = None,
        shape: Sequence[Int] = (),
    ) -> Sequence[SSAValue]:
        made = ops.TileBlockOp.build(
            operands=[tiles, *map(self.values, (dimensions, registers, shape))],
            result_types=[[ops.TileType(result)] if result else []],
            properties={"header": ArrayAttr(map(StringAttr, header))},
        )
        return self.add(made).results

    def remove_unused(self) -> None:
        """Keeps what stores, templates and branches need, through block arguments too."""
        branches: dict[Block, list[ops.BranchOp]] = {block: [] for block in self.body.blocks}
        for block in branches:
            if isinstance(block.last_op, ops.BranchOp):
                branches[block.last_op.target].append(block.last_op)
        every = list(self.body.walk())
        kept = {op for op in every if not op.results or isinstance(op, ops.TemplateOp)}
        waiting = [value for op in kept if not isinstance(op, ops.BranchOp) for value in op.operands]
        needed = set(self.body.blocks[0].args) | set[SSAValue]()
        while waiting:
            if (value := waiting.pop()) in needed:
                continue
            needed.add(value)
            if isinstance(value.owner, Block):
                index = value.owner.args.index(value)
                waiting += (branch.operands[index] for branch in branches[value.owner])
            else:
                kept.add(value.owner)
                waiting += value.owner.operands
        for block, incoming in branches.items():
            for branch in incoming:
                branch.operands = [it for it, arg in zip(branch.operands, block.args, strict=True) if arg in needed]
        for op in reversed(every):
            if op not in kept and op.parent:
                op.parent.erase_op(op, safe_erase=False)
        for block in branches:
            for argument in reversed(block.args):
                if argument not in needed:
                    block.erase_arg(argument)
