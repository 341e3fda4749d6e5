"""Lets an expansion write each value where it is used, and still compute it only as often as it changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from xdsl.dialects import scf
from xdsl.dialects.builtin import UnrealizedConversionCastOp
from xdsl.ir import Block, Operation, Region
from xdsl.rewriter import InsertPoint, Rewriter
from xdsl.traits import NoMemoryEffect
from xdsl.transforms.common_subexpression_elimination import cse

from ptoas.dialects.vpto.base import RegisterOp
from ptoas.dialects.vpto.loads import VldsOp
from ptoas.dialects.vpto.scopes import VecScopeOp
from ptoas.lowering.vpto.builder import Builder


@contextmanager
def hoisting_scope(builder: Builder) -> Iterator[None]:
    """A vector scope. No loop in it may store where it loads in every iteration, or divide by what may be 0."""
    builder.insert(scope := VecScopeOp.create(regions=[Region(block := Block())]))
    with builder.inside(block):
        yield
    for loop in [op for op in scope.walk(region_first=True) if isinstance(op, scf.ForOp)]:
        _hoist(loop, lambda op: _is_pure(op) or isinstance(op, VldsOp))
    cse(block)
    _hoist(scope, lambda op: _is_pure(op) and not isinstance(op, RegisterOp))


def _is_pure(op: Operation) -> bool:
    # Some of xDSL's arith ops declare no effects at all.
    return op.has_trait(NoMemoryEffect) or op.dialect_name() == "arith" or isinstance(op, UnrealizedConversionCastOp)


def _hoist(parent: Operation, may_move: Callable[[Operation], bool]) -> None:
    block = parent.regions[0].block
    for op in list(block.ops):
        if op.results and may_move(op) and not any(parent.is_ancestor(value.owner) for value in op.operands):
            Rewriter.insert_op(block.detach_op(op), InsertPoint.before(parent))
