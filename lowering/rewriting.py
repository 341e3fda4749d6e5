"""Helpers for passes that make new ops."""

from collections.abc import Sequence
from typing import TypeVar

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

Op = TypeVar("Op", bound=Operation)


def insert_before(anchor: Operation, new: Operation) -> Sequence[SSAValue]:
    """Inserts `new` with `anchor`'s location, so that later errors point at the user's line. Gives its results."""
    new.location = anchor.location
    Rewriter.insert_op(new, InsertPoint.before(anchor))
    return new.results


def constant_before(anchor: Operation, value: int, value_type: IntegerType | IndexType) -> SSAValue:
    return insert_before(anchor, arith.ConstantOp(IntegerAttr(value, value_type)))[0]


def copied_body(callee: FuncOp, call: CallOp) -> tuple[list[Operation], list[SSAValue]]:
    """Copies of the callee's ops that take the call's arguments, and the values that they return."""
    names: dict[SSAValue, SSAValue] = dict(zip(callee.args, call.arguments, strict=True))
    *body, end = callee.body.block.ops
    return [op.clone(names) for op in body], [names[value] for value in end.operands]


def structured_clone(op: Op, names: dict[SSAValue, SSAValue]) -> Op:
    """`op.clone(names)` in one walk and not two, for code in which each value is defined before its uses."""
    copy = op.create(
        operands=[names.get(each, each) for each in op.operands],
        result_types=[each.type for each in op.results],
        properties=op.properties,
        attributes=op.attributes,
        location=op.location,
        regions=[Region() for _ in op.regions],
    )
    _pair(op.results, copy.results, names)
    for region, new_region in zip(op.regions, copy.regions, strict=True):
        for block in region.blocks:
            new_region.add_block(new_block := Block())
            for argument in block.args:
                new_block.insert_arg(argument.type, argument.index, argument.location)
            _pair(block.args, new_block.args, names)
            new_block.add_ops(structured_clone(inner, names) for inner in block.ops)
    return copy


def _pair(values: Sequence[SSAValue], copies: Sequence[SSAValue], names: dict[SSAValue, SSAValue]) -> None:
    for value, copy in zip(values, copies, strict=True):
        names[value], copy.name_hint = copy, value.name_hint


def replace(old: Operation, new: Operation) -> None:
    new.location = old.location
    Rewriter.replace_op(old, new)
