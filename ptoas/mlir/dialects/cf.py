"""Branches between the blocks of a function."""

from typing import Any

from ptoas.mlir.builders import OpView, dialect_getattr
from ptoas.mlir.context import expect
from ptoas.mlir.operations import Block


class BranchOp(OpView):
    OPERATION_NAME = "cf.br"

    def __init__(self, destOperands: object, dest: Block, **place: Any) -> None:
        target = expect(dest, Block, "dest").xdsl
        super().__init__(destOperands, **place)
        self.xdsl.successors = [target]


class CondBranchOp(OpView):
    OPERATION_NAME = "cf.cond_br"

    def __init__(
        self,
        condition: object,
        trueDestOperands: object,
        falseDestOperands: object,
        trueDest: Block,
        falseDest: Block,
        **place: Any,
    ) -> None:
        targets = [expect(block, Block, "each destination").xdsl for block in (trueDest, falseDest)]
        super().__init__(condition, trueDestOperands, falseDestOperands, **place)
        self.xdsl.successors = targets


__getattr__ = dialect_getattr(globals())
