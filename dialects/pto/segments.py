"""Reads an op's operands by name when it has several optional or variadic ones.

xDSL's own accessors unpack the sizes at each read, which took a sixth of the passes' time.
"""

from functools import cache
from itertools import accumulate, pairwise
from struct import iter_unpack
from typing import cast

from xdsl.dialects.builtin import DenseArrayBase
from xdsl.ir import Operation
from xdsl.irdl import AttrSizedOperandSegments, OperandDef, OptOperandDef, VarOperandDef

_SIZES = AttrSizedOperandSegments.attribute_name


def segment_accessor(index: int, definition: OperandDef) -> property:
    is_optional, is_group = isinstance(definition, OptOperandDef), isinstance(definition, VarOperandDef)

    def read(op: Operation) -> object:
        start, end = _bounds(cast(DenseArrayBase, op.properties[_SIZES]).data.data)[index]
        if is_optional and start == end:
            return None
        return op.operands[start:end] if is_group and not is_optional else op.operands[start]

    return property(read)


@cache
def _bounds(packed_sizes: bytes) -> list[tuple[int, int]]:
    return list(pairwise(accumulate((size for (size,) in iter_unpack("<i", packed_sizes)), initial=0)))
