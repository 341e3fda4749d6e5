"""Ops of MLIR's `arith` dialect that xDSL lacks."""

import operator
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, IntegerType
from xdsl.ir import Operation
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import Pure
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.syntax import LazyFormatOp

RELATIONS = (operator.eq, operator.ne, *(operator.lt, operator.le, operator.gt, operator.ge) * 2)
"""What each predicate of `arith.cmpi` asks."""
FIRST_UNSIGNED_PREDICATE = 6


class IndexCastUIOp(LazyFormatOp):
    """Casts between `index` and an integer type, extending with zeros."""

    name = "arith.index_castui"
    input = operand_def()
    result = result_def()
    traits = traits_def(Pure())
    SYNTAX: ClassVar[str] = "$input attr-dict `:` type($input) `to` type($result)"

    def verify_(self) -> None:
        if {type(self.input.type), type(self.result.type)} != {IndexType, IntegerType}:
            raise VerifyException("casts between index and an integer type")


def is_arithmetic(op: Operation) -> bool:
    return op.name.startswith("arith.")
