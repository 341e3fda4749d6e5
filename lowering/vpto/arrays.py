"""VPTO has no stack, so each element of a local array becomes a value of its own."""

from math import prod

from xdsl.context import Context
from xdsl.dialects import arith
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import flags, scalars
from ptoas.dialects.pto.base import functions
from ptoas.dialects.pto.types import array_of
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.variables import Variable, Variables

MOST_CHOICES = 256
"""An index that is known only at run time costs a select for each element."""

_DECLARES = (scalars.DeclareLocalArrayOp, flags.DeclareEventIdArrayOp)
_READS = (scalars.LocalArrayGetOp, flags.EventIdArrayGetOp)
_WRITES = (scalars.LocalArraySetOp, flags.EventIdArraySetOp)


class PromoteArrays(ModulePass):
    """Turn the elements of local arrays and arrays of event ids into values."""

    name = "pto-promote-arrays"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for function in functions(op):
            if arrays := [each for each in function.walk() if isinstance(each, _DECLARES)]:
                variables = Variables(builder := Builder(function))
                elements: dict[SSAValue, dict[int, Variable]] = {array.results[0]: {} for array in arrays}
                for inner in list(function.walk()):
                    if any(value in elements for value in inner.operands):
                        builder.stand_before(inner)
                        _access(builder, variables, inner, elements)
                for array in arrays:
                    builder.stand_before(array)
                    for variable in elements[array.results[0]].values():
                        variables.clear(variable)
                    Rewriter.erase_op(array)
                variables.promote()


def _shape(array: SSAValue) -> list[int]:
    if isinstance(array.type, flags.EventIdArrayType):
        return [array.type.data]
    return [size or 0 for size in array_of(array).shape]


def _access(
    builder: Builder, variables: Variables, op: Operation, elements: dict[SSAValue, dict[int, Variable]]
) -> None:
    if not isinstance(op, _READS + _WRITES):
        raise op_error(op, "hands on a local array, which the VPTO back end does not support")
    array, *indices = op.operands
    value, shape = op.results[0] if op.results else indices.pop(), _shape(array)
    place = builder.index(0)
    for index, size in zip(indices, shape, strict=True):
        place = place * size + builder.index(index)
    if place.known is None and prod(shape) > MOST_CHOICES:
        limit = f"the VPTO back end does that for at most {MOST_CHOICES}; use a vec tile"
        raise op_error(op, f"chooses among {prod(shape)} elements at run time, but {limit}")
    result, held = None, elements[array]
    for position in range(prod(shape)) if place.known is None else [place.known]:
        if position not in held:
            held[position] = variables.new(value.type)
        old = variables.get(held[position])
        if op.results:
            result = choose(builder, place, position, old, result) if result else old
        else:
            variables.put(held[position], choose(builder, place, position, value, old))
    Rewriter.replace_op(op, [], [result] * len(op.results))


def choose(builder: Builder, number: Int, wanted: Int | int, if_equal: SSAValue, otherwise: SSAValue) -> SSAValue:
    if isinstance(is_equal := number.compared("eq", wanted), bool):
        return if_equal if is_equal else otherwise
    return builder.insert(arith.SelectOp(is_equal, if_equal, otherwise))[0]
