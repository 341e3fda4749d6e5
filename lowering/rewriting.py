"""Helpers for passes that make new ops."""

from collections.abc import Sequence

from xdsl.dialects import arith
from xdsl.dialects.builtin import IndexType, IntegerAttr, IntegerType
from xdsl.dialects.func import CallOp, FuncOp
from xdsl.ir import Operation, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter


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


def replace(old: Operation, new: Operation) -> None:
    new.location = old.location
    Rewriter.replace_op(old, new)
