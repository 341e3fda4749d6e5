"""The scalars of a concrete run that integer arithmetic does not give: arguments, loads, floats and local arrays."""

import operator
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from xdsl.dialects import arith
from xdsl.dialects.builtin import AnyFloat, FloatAttr, IndexType, IntegerType
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto import scalars
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import GetValidShapeOp
from ptoas.dialects.pto.effects import Element
from ptoas.dialects.pto.flags import DeclareEventIdArrayOp, EventIdArrayGetOp, EventIdArraySetOp
from ptoas.dialects.pto.structs import DeclareStructOp, StructGetOp, StructSetOp
from ptoas.lowering.proof.integers import wrapped
from ptoas.lowering.proof.regions import Regions

Choose = Callable[[SSAValue], int]

_COUNTED_BY = {scalars.GetBlockIdxOp: scalars.GetBlockNumOp, scalars.GetSubBlockIdxOp: scalars.GetSubBlockNumOp}
_ORDERED = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)
_FLOAT_PREDICATES = dict(enumerate(_ORDERED, 1)) | dict(enumerate(_ORDERED, 8))
_EXACT_FLOATS = 256
"""Whole numbers up to this are exact in every float type that scalar ops take."""
_FLOAT_RULES: dict[type[Operation], Callable[..., float]] = {
    arith.AddfOp: operator.add,
    arith.SubfOp: operator.sub,
    arith.MulfOp: operator.mul,
    arith.NegfOp: operator.neg,
    **dict.fromkeys((arith.ExtFOp, arith.TruncFOp, arith.SIToFPOp, arith.FPToSIOp), float),
}


class Inputs:
    """Chooses each free value once, so that two reads of one place agree. A value that is not known has no entry."""

    def __init__(self, numbers: dict[SSAValue, int], regions: Regions, choose: Choose) -> None:
        self._numbers, self._regions, self._choose = numbers, regions, choose
        self.chosen: dict[SSAValue, int] = {}
        self._others: dict[SSAValue, Any] = {}
        """Floats, and for each array or struct a dictionary of its elements."""
        self._stored: dict[Hashable, Any] = {}

    def start(self, parameters: Sequence[SSAValue]) -> None:
        for parameter in parameters:
            self._set(parameter, self._free(parameter))

    def rename(self, pairs: Sequence[tuple[SSAValue, SSAValue]]) -> None:
        for name, content in [(name, self._get(value)) for name, value in pairs]:
            self._set(name, content)

    def compute(self, op: Operation) -> None:
        """A constant, or arithmetic on floats, which is followed as long as nothing can be rounded."""
        result, operands = op.results[0], [self._get(each) for each in op.operands]
        content: float | None = None
        if isinstance(op, arith.ConstantOp):
            number = constant_of(result)
            content = (
                op.value.value.data if isinstance(op.value, FloatAttr) else number and wrapped(number, result.type)
            )
        elif None in operands:
            pass
        elif isinstance(op, arith.CmpfOp) and (predicate := _FLOAT_PREDICATES.get(op.predicate.value.data)):
            content = -predicate(*operands) if all(each == each for each in operands) else None
        elif rule := _FLOAT_RULES.get(type(op)):
            exact = rule(*operands)
            content = int(exact) if exact.is_integer() and abs(exact) <= _EXACT_FLOATS else None
        for each in op.results:
            self._set(each, content)

    def execute(self, op: Operation) -> None:
        """Gives a `pto` op's scalar results their values."""
        if isinstance(op, DeclareEventIdArrayOp | scalars.DeclareLocalArrayOp | DeclareStructOp):
            self._others[op.results[0]] = {}
        elif isinstance(op, EventIdArraySetOp | scalars.LocalArraySetOp | StructSetOp):
            if (elements := self._get(op.operands[0])) is not None:
                key = self._key(op, op.operands[1:-1])
                elements.update({key: self._get(op.value)} if key else dict.fromkeys([*elements, None]))
        elif isinstance(op, EventIdArrayGetOp | scalars.LocalArrayGetOp | StructGetOp):
            elements = self._get(op.operands[0])
            is_zeroed = isinstance(op, EventIdArrayGetOp) and elements is not None and None not in elements
            key = self._key(op, op.operands[1:])
            self._set(op.results[0], (elements or {}).get(key, 0 if is_zeroed else None) if key else None)
        elif isinstance(op, scalars.LoadScalarOp | scalars.TGetValOp):
            place = self._element(op.operands[0], op.offset)
            if place and place not in self._stored:
                self._stored[place] = self._free(op.value)
            self._set(op.value, self._stored.get(place))
        elif isinstance(op, scalars.StoreScalarOp):
            self._stored[self._element(op.ptr, op.offset) or op] = self._get(op.value)
        elif isinstance(op, scalars.TSetValOp):
            self._stored[self._element(op.operands[0], op.offset) or op] = self._get(op.value)
        elif isinstance(op, scalars.CoreIndexOp):
            self._set(op.result, self._core_index(op))
        elif isinstance(op, GetValidShapeOp):
            for result, size in zip(op.results, self._regions.valid_shape(op.source) or (None, None), strict=True):
                self._set(result, size)
        else:
            for result in op.results:
                self._numbers.pop(result, None)

    def _key(self, op: Operation, indices: Sequence[SSAValue]) -> Hashable:
        numbers = [self._numbers.get(each) for each in indices]
        return None if None in numbers else (op.properties.get("path"), *numbers)

    def _element(self, base: SSAValue, offset: SSAValue) -> Hashable:
        return self._regions.region(Element(base, offset))

    def _core_index(self, op: scalars.CoreIndexOp) -> int:
        """An index is less than its count, whichever is asked for first."""
        kind, stored = type(op), self._stored
        if kind not in stored:
            number = max(self._choose(op.result), 0)
            if count := _COUNTED_BY.get(kind):
                stored[kind] = number % stored.get(count, 2 if count is scalars.GetSubBlockNumOp else number + 1)
            else:
                index = max((stored.get(each, 0) for each, count in _COUNTED_BY.items() if count is kind), default=0)
                stored[kind] = 2 if kind is scalars.GetSubBlockNumOp else max(number, index + 1)
            self.chosen[op.result] = stored[kind]
        return int(stored[kind])

    def _free(self, value: SSAValue) -> float | None:
        if isinstance(value.type, IntegerType | IndexType):
            number = wrapped(self._choose(value), value.type)
        elif isinstance(value.type, AnyFloat):
            number = max(-_EXACT_FLOATS, min(self._choose(value), _EXACT_FLOATS))
        else:
            return None
        self.chosen.setdefault(value, number)
        return number

    def _get(self, value: SSAValue) -> Any:
        return self._numbers.get(value, self._others.get(value))

    def _set(self, value: SSAValue, content: Any) -> None:
        self._numbers.pop(value, None)
        if not isinstance(value.type, IntegerType | IndexType):
            self._others[value] = float(content) if isinstance(content, int) else content
        elif content is not None:
            self._numbers[value] = wrapped(int(content), value.type)
