"""Writes VPTO and the scalar code around it. Integers that are known are folded on the way."""

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from typing import Any

from xdsl.dialects import arith, scf
from xdsl.dialects.builtin import FloatAttr, IndexType, IntegerAttr, IntegerType, LocationAttr, StringAttr, i64
from xdsl.dialects.func import FuncOp
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue
from xdsl.rewriter import InsertPoint, Rewriter

from ptoas.dialects.diagnostics import expansion_location
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.base import Operands, PTOOp, constant_of
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.types import Pointer, PtrType
from ptoas.dialects.vpto import VPTO
from ptoas.dialects.vpto.scopes import ScopeOp

INDEX = IndexType()
_RELATIONS = {"eq": operator.eq, "ne": operator.ne, "slt": operator.lt, "sle": operator.le}


class Int:
    """An `index`. Arithmetic on it writes ops where the builder stands, unless the result is `known`."""

    __slots__ = ("_builder", "_value", "known")

    def __init__(self, builder: "Builder", value: int | SSAValue) -> None:
        self._builder, self._value = builder, value
        self.known = value if isinstance(value, int) else constant_of(value)

    def to(self, integer_type: IntegerType | IndexType = INDEX) -> SSAValue:
        if self.known is not None:
            return self._builder.constant(self.known, integer_type)
        assert isinstance(self._value, SSAValue)
        if self._value.type == integer_type:
            return self._value
        source = self._value if INDEX in (self._value.type, integer_type) else self.to(INDEX)
        return self._builder.pure(arith.IndexCastOp, [source], integer_type)

    def _with(self, other: "Int | int", op_type: type[Operation], fold: Callable[[int, int], int]) -> "Int":
        other = self._builder.index(other)
        if self.known is not None and other.known is not None:
            return Int(self._builder, fold(self.known, other.known))
        return Int(self._builder, self._builder.pure(op_type, [self.to(), other.to()], INDEX))

    def __add__(self, other: "Int | int") -> "Int":
        other = self._builder.index(other)
        return self if other.known == 0 else other if self.known == 0 else self._with(other, arith.AddiOp, operator.add)

    def __sub__(self, other: "Int | int") -> "Int":
        return self if self._builder.index(other).known == 0 else self._with(other, arith.SubiOp, operator.sub)

    def __mul__(self, other: "Int | int") -> "Int":
        other = self._builder.index(other)
        if self.known == 0 or other.known == 1:
            return self
        return other if self.known == 1 or other.known == 0 else self._with(other, arith.MuliOp, operator.mul)

    def __floordiv__(self, other: "Int | int") -> "Int":
        """This and `%` are for numbers that are not negative."""
        return self if self._builder.index(other).known == 1 else self._with(other, arith.DivUIOp, operator.floordiv)

    def __mod__(self, other: "Int | int") -> "Int":
        return self._with(other, arith.RemUIOp, operator.mod)

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: int) -> "Int":
        return self._builder.index(other) - self

    def in_units_of(self, unit: int) -> "Int":
        """Rounded up."""
        return (self + (unit - 1)) // unit

    def at_most(self, other: "Int | int") -> "Int":
        return self._with(other, arith.MinSIOp, min)

    def at_least(self, other: "Int | int") -> "Int":
        return self._with(other, arith.MaxSIOp, max)

    def compared(self, predicate: str, other: "Int | int") -> bool | SSAValue:
        """The predicate is eq, ne, slt or sle."""
        other = self._builder.index(other)
        if self.known is not None and other.known is not None:
            return bool(_RELATIONS[predicate](self.known, other.known))
        return self._builder.insert(arith.CmpiOp(self.to(), other.to(), predicate))[0]

    def is_surely(self, other: "Int | int") -> bool:
        other = self._builder.index(other)
        return self._value is other._value if self.known is None else self.known == other.known


class Loop:
    """Inside, `carried` is this iteration's values, to be set to the next one's. Afterwards it is the results."""

    def __init__(self, counter: Int, carried: Sequence[SSAValue]) -> None:
        self.counter, self.carried = counter, list(carried)


@cache
def _op_types() -> dict[str, type[Operation]]:
    return {op_type.name: op_type for dialect in (PTO, VPTO) for op_type in dialect.operations}


class Builder:
    def __init__(self, function: FuncOp) -> None:
        self.function = function
        self.origin: Operation = function
        """The op that is being expanded, whose position the new ops get."""
        self.scopes: list[ScopeOp] = []
        """Those that it has written."""
        self.product_rows: Mapping[Operation, int | SSAValue] = {}
        """For a copy out of acc, the rows of the product that it reads."""
        self._located: tuple[Operation, LocationAttr] = function, function.location
        self._point = InsertPoint.at_start(function.body.block)
        self._constants: dict[Attribute, SSAValue] = {}
        self._pure: dict[tuple[object, ...], SSAValue] = {}

    def stand_before(self, op: Operation) -> None:
        self.origin, self._point = op, InsertPoint.before(op)

    def insert(self, op: Operation) -> Sequence[SSAValue]:
        op.location = self._location()
        Rewriter.insert_op(op, self._point)
        if isinstance(op, ScopeOp):
            self.scopes.append(op)
        return op.results

    def _location(self) -> LocationAttr:
        if self._located[0] is not self.origin:
            self._located = self.origin, expansion_location(self.origin)
        return self._located[1]

    def index(self, value: "Int | int | SSAValue") -> Int:
        return value if isinstance(value, Int) else Int(self, value)

    def constant(self, number: float, scalar_type: Any) -> SSAValue:
        """An integer or a float, made once at the function's start."""
        is_integer = isinstance(scalar_type, IntegerType | IndexType)
        value = (
            IntegerAttr(round(number), scalar_type, truncate_bits=True)
            if is_integer
            else FloatAttr(number, scalar_type)
        )
        if value not in self._constants:
            Rewriter.insert_op(op := arith.ConstantOp(value), InsertPoint.at_start(self.function.body.block))
            self._constants[value] = op.result
        return self._constants[value]

    def pure(self, op_type: type[Operation], operands: Sequence[SSAValue], result_type: Attribute) -> SSAValue:
        """A scalar op, or the same one from earlier in this block. So a block must be written from start to end."""
        key = (op_type, result_type, self._point.block, *operands)
        if key not in self._pure:
            self._pure[key] = self.insert(op_type.create(operands=operands, result_types=[result_type]))[0]
        return self._pure[key]

    def emit(
        self,
        name: str,
        *operands: SSAValue | Sequence[SSAValue] | None,
        results: Sequence[Attribute] = (),
        **attributes: Attribute | str | None,
    ) -> Sequence[SSAValue]:
        """A `pto` op. Its operands are in the order of its definition, with None for an optional one."""
        op_type = _op_types()[f"pto.{name}"]
        assert issubclass(op_type, PTOOp)
        names = [operand for operand, _ in op_type.get_irdl_definition().operands]
        given = {k: StringAttr(v) if isinstance(v, str) else v for k, v in attributes.items() if v is not None}
        return self.insert(op_type.make(dict(zip(names, operands, strict=False)), results, given))

    def emit_named(self, name: str, operands: Operands, attributes: Mapping[str, Attribute] = {}) -> Operation:
        """A `pto` op with no result, by the names of its operands."""
        op_type = _op_types()[f"pto.{name}"]
        assert issubclass(op_type, PTOOp)
        self.insert(op := op_type.make(operands, attributes=attributes))
        return op

    def value(
        self,
        name: str,
        *operands: SSAValue | None,
        result: Attribute | None = None,
        **attributes: Attribute | str | None,
    ) -> SSAValue:
        """The result of an op that has one, by default of its first operand's type."""
        result = result or next(operand.type for operand in operands if operand)
        return self.emit(name, *operands, results=[result], **attributes)[0]

    def pointer(self, address: "Int | int", dtype: str, space: Space) -> SSAValue:
        """To a byte of an on-chip memory."""
        return self.pure(_op_types()["pto.castptr"], [self.index(address).to(i64)], PtrType(Pointer(dtype, space)))

    def moved(self, pointer: SSAValue, elements: "Int | int") -> SSAValue:
        offset = self.index(elements)
        return pointer if offset.known == 0 else self.value("addptr", pointer, offset.to())

    @contextmanager
    def at(self, point: InsertPoint) -> Iterator[None]:
        outer, self._point = self._point, point
        yield
        self._point = outer

    def inside(self, block: Block) -> AbstractContextManager[None]:
        return self.at(InsertPoint.at_end(block))

    @contextmanager
    def loop(
        self, stop: "Int | int", step: int = 1, start: "Int | int" = 0, carried: Sequence[SSAValue] = ()
    ) -> Iterator[Loop]:
        """One that is known to run once is just its body."""
        first, end = self.index(start), self.index(stop)
        if first.known is not None and end.known is not None and 0 < end.known - first.known <= step:
            yield Loop(first, carried)
            return
        block = Block(arg_types=[INDEX, *(value.type for value in carried)])
        results = self.insert(scf.ForOp(first.to(), end.to(), self.constant(step, INDEX), carried, Region(block)))
        loop = Loop(Int(self, block.args[0]), block.args[1:])
        with self.inside(block):
            yield loop
            self.insert(scf.YieldOp(*loop.carried))
        loop.carried = list(results)

    def when(self, condition: bool | SSAValue, write: Callable[[], object]) -> None:
        if isinstance(condition, SSAValue):
            self.insert(scf.IfOp(condition, [], Region(block := Block())))
            with self.inside(block):
                write()
                self.insert(scf.YieldOp())
        elif condition:
            write()

    @contextmanager
    def vector_scope(self) -> Iterator[None]:
        self.insert(_op_types()["pto.vecscope"].create(regions=[Region(block := Block())]))
        with self.inside(block):
            yield
