"""Scalars. An integer is held sign-extended to 64 bits, an i1 as 0 or 1, and a float as its bits."""

import math
import struct
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import FloatAttr, IntegerAttr, IntegerType
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of, is_integer
from ptoas.lowering.linx.builder import WORD_BITS, Builder, Condition, Int, signed

_PLAIN = {
    arith.AddiOp: "add",
    arith.SubiOp: "sub",
    arith.MuliOp: "mul",
    arith.AndIOp: "and",
    arith.OrIOp: "or",
    arith.DivSIOp: "div",
    arith.RemSIOp: "rem",
    arith.DivUIOp: "divu",
    arith.RemUIOp: "remu",
}
_SHIFTS = {arith.ShLIOp: "slli", arith.ShRSIOp: "srai", arith.ShRUIOp: "srli"}
_FIRST_IF = {arith.MinSIOp: "slt", arith.MaxSIOp: "sgt", arith.MinUIOp: "ult", arith.MaxUIOp: "ugt"}
_RELATIONS = {"lt": ("lt", False), "ge": ("ge", False), "gt": ("lt", True), "le": ("ge", True)}
"""The relation that `setc` has, and whether the sides change places."""
_FORMATS = {"f16": "<e", "f32": "<f", "f64": "<d"}


class Known(NamedTuple):
    """A float constant, which can still be rounded to any type."""

    number: float
    bits: int


def width_of(value: SSAValue) -> int:
    return value.type.width.data if isinstance(value.type, IntegerType) else WORD_BITS


def bits_of(number: float, dtype: str) -> int | None:
    """`number` as an element, or None if we cannot make one of that type."""
    if is_integer(dtype):
        return int(number) % (1 << 8 * DTYPE_BYTES[dtype]) if math.isfinite(number) else None
    if dtype == "bf16":
        single = bits_of(number, "f32") or 0
        return single >> 16 if math.isnan(number) else (single + 0x7FFF + (single >> 16 & 1)) >> 16
    if dtype not in _FORMATS:
        return None
    try:
        return int.from_bytes(struct.pack(_FORMATS[dtype], number), "little")
    except OverflowError:
        return bits_of(math.copysign(math.inf, number), dtype)


class Scalars:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self.values: dict[SSAValue, Int | Condition | Known] = {}

    def __getitem__(self, value: SSAValue) -> Int:
        if isinstance(found := self.values[value], Condition):
            return self._builder.select(found, 1, 0)
        return signed(found.bits) if isinstance(found, Known) else found

    def condition(self, value: SSAValue) -> Condition:
        found = self.values[value]
        return found if isinstance(found, Condition) else Condition("ne", self[value], 0)

    def wrapped(self, number: Int, width: int) -> Int:
        alu, spare = self._builder.alu, WORD_BITS - width
        return alu("and", number, 1) if width == 1 else alu("srai", alu("slli", number, spare), spare)

    def unsigned(self, value: SSAValue) -> Int:
        alu, spare = self._builder.alu, WORD_BITS - width_of(value)
        return alu("srli", alu("slli", self[value], spare), spare)

    def _signed(self, value: SSAValue) -> Int:
        return self._builder.alu("sub", 0, self[value]) if width_of(value) == 1 else self[value]

    def lower(self, op: Operation) -> None:
        result = op.results[0]
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, FloatAttr):
            if (bits := bits_of(number := op.value.value.data, dtype_of(result.type))) is None:
                raise self._builder.error(f"is not supported on {result.type} by the Linx back end")
            self.values[result] = Known(number, bits)
        elif isinstance(op, arith.CmpiOp):
            self.values[result] = self._compare(arith.CMPI_COMPARISON_OPERATIONS[op.predicate.value.data], op)
        else:
            self.values[result] = self.wrapped(self._integer(op), width_of(result))

    def _compare(self, predicate: str, op: Operation) -> Condition:
        """Sign extension keeps the unsigned order too."""
        lhs, rhs = map(self._signed, op.operands)
        if predicate in ("eq", "ne"):
            return Condition(predicate, lhs, rhs)
        relation, swaps = _RELATIONS[predicate[1:]]
        return Condition(relation + "u" * (predicate[0] == "u"), *((rhs, lhs) if swaps else (lhs, rhs)))

    def _integer(self, op: Operation) -> Int:
        builder, kind = self._builder, type(op)
        if isinstance(op, arith.ConstantOp) and isinstance(op.value, IntegerAttr):
            return signed(op.value.value.data)
        if kind in _PLAIN:
            return builder.alu(
                _PLAIN[kind], *map(self.unsigned if _PLAIN[kind][-1] == "u" else self._signed, op.operands)
            )
        if kind in _SHIFTS:
            return self._shift(_SHIFTS[kind], *op.operands)
        if kind in _FIRST_IF:
            return builder.select(self._compare(_FIRST_IF[kind], op), self[op.operands[0]], self[op.operands[1]])
        if isinstance(op, arith.XOrIOp):
            lhs, rhs = self[op.lhs], self[op.rhs]
            return builder.alu("sub", builder.alu("or", lhs, rhs), builder.alu("and", lhs, rhs))
        if isinstance(op, arith.CeilDivSIOp | arith.FloorDivSIOp):
            return self._rounded_quotient(self[op.lhs], self[op.rhs], is_up=isinstance(op, arith.CeilDivSIOp))
        if isinstance(op, arith.CeilDivUIOp):
            lhs, rhs = self.unsigned(op.lhs), self.unsigned(op.rhs)
            has_rest = builder.select(Condition("ne", builder.alu("remu", lhs, rhs), 0), 1, 0)
            return builder.alu("add", builder.alu("divu", lhs, rhs), has_rest)
        if isinstance(op, arith.SelectOp) and op.lhs in self.values:
            return builder.select(self.condition(op.cond), self[op.lhs], self[op.rhs])
        if isinstance(op, arith.IndexCastOp | arith.ExtSIOp | arith.TruncIOp | arith.BitcastOp):
            return self._signed(op.operands[0])
        if isinstance(op, arith.ExtUIOp | IndexCastUIOp):
            return self.unsigned(op.operands[0])
        raise builder.error("is not supported by the Linx back end, whose scalars are integers and addresses")

    def _shift(self, mnemonic: str, value: SSAValue, count: SSAValue) -> Int:
        """Only a shift by a constant is an instruction. Another is made of one for each bit of its count."""
        builder, by = self._builder, self[count]
        shifted = self.unsigned(value) if mnemonic == "srli" else self._signed(value)
        if isinstance(by, int):
            return builder.alu(mnemonic, shifted, by % WORD_BITS)
        for bit in (1, 2, 4, 8, 16, 32):
            is_set = Condition("ne", builder.alu("and", by, bit), 0)
            shifted = builder.select(is_set, builder.alu(mnemonic, shifted, bit), shifted)
        return shifted

    def _rounded_quotient(self, lhs: Int, rhs: Int, *, is_up: bool) -> Int:
        alu, select = self._builder.alu, self._builder.select
        rest, quotient = alu("rem", lhs, rhs), alu("div", lhs, rhs)
        # The part that was cut off is positive if the remainder has the divisor's sign.
        part = select(Condition("lt", rhs, 0), alu("sub", 0, rest), rest)
        if is_up:
            return select(Condition("lt", 0, part), alu("add", quotient, 1), quotient)
        return select(Condition("lt", part, 0), alu("sub", quotient, 1), quotient)
