"""Scalar arithmetic."""

from collections.abc import Sequence
from enum import IntEnum
from typing import Any

from xdsl import ir as _xdsl
from xdsl.dialects import arith as _arith
from xdsl.dialects import builtin as _builtin

from ptoas.mlir.attributes import Attribute, DenseElementsAttr, FloatAttr, IntegerAttr
from ptoas.mlir.builders import Ip, OpView, Parts, dialect_getattr
from ptoas.mlir.context import Location
from ptoas.mlir.dialects.builtin import builder_or_ir_name
from ptoas.mlir.types import FloatType, IndexType, ShapedType, Type, xdsl_type

_FLOAT_PREDICATES = ["AlwaysFalse", *map(str.upper, _arith.CMPF_COMPARISON_OPERATIONS[1:-1]), "AlwaysTrue"]
CmpIPredicate: Any = IntEnum("CmpIPredicate", _arith.CMPI_COMPARISON_OPERATIONS, start=0)  # type: ignore[misc]
CmpFPredicate: Any = IntEnum("CmpFPredicate", _FLOAT_PREDICATES, start=0)  # type: ignore[misc]


def _literal(type: Type, value: Any) -> Attribute:
    if isinstance(value, Attribute):
        return value
    if ShapedType.isinstance(type) and isinstance(value, Sequence):
        return Attribute.wrap(DenseElementsAttr.XDSL.from_list(type.xdsl, list(value)))  # type: ignore[no-any-return]
    if not hasattr(value, "__float__"):
        raise TypeError(f"a constant is a number or an attribute, not {value!r}")
    return FloatAttr.get(type, value) if FloatType.isinstance(type) else IntegerAttr.get(type, value)


class ConstantOp(OpView):
    OPERATION_NAME = "arith.constant"

    def __init__(self, result: Any, value: Any = None, *, loc: Location | None = None, ip: Ip = None) -> None:
        if isinstance(result, Attribute) and value is None:
            result, value = result.type, result
        elif result is None and isinstance(value, Attribute):
            result = value.type
        xdsl_type(result, "a constant's first argument")
        super().__init__(result, _literal(result, value), loc=loc, ip=ip)

    @classmethod
    def create_index(cls, value: int, *, loc: Location | None = None, ip: Ip = None) -> "ConstantOp":
        return cls(IndexType.get(), value, loc=loc, ip=ip)

    @property
    def type(self) -> Any:
        return self.result.type

    @property
    def literal_value(self) -> Any:
        return self.attributes["value"].value


class _Comparison(OpView):
    def __init__(self, predicate: Any, lhs: object, rhs: object, **named: Any) -> None:
        if isinstance(predicate, int):
            predicate = Attribute.wrap(_builtin.IntegerAttr(int(predicate), _builtin.i64))
        super().__init__(Type.wrap(_builtin.i1), predicate, lhs, rhs, **named)


class CmpIOp(_Comparison):
    OPERATION_NAME = "arith.cmpi"


class CmpFOp(_Comparison):
    OPERATION_NAME = "arith.cmpf"


class _LikeLastOperand(OpView):
    @classmethod
    def _inferred_types(cls, parts: Parts) -> list[_xdsl.Attribute]:
        return [parts[cls._definition.operands[-1][0]][0].type]


class SelectOp(_LikeLastOperand):
    OPERATION_NAME = "arith.select"


class NegFOp(_LikeLastOperand):
    OPERATION_NAME = "arith.negf"


__getattr__ = dialect_getattr(globals(), builder_or_ir_name)
