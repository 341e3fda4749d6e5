"""The names that a kernel is written with. Element types, enums and ops come from the dialect."""

from collections.abc import Sequence as _Sequence
from typing import Any

from ptoas.dialects.pto import attributes as _attributes
from ptoas.dialects.pto.dtypes import DTYPE_BYTES as _DTYPE_BYTES
from ptoas.dsl import numbers as _numbers
from ptoas.dsl import ops as _ops
from ptoas.dsl import tile
from ptoas.dsl import values as _values
from ptoas.dsl.enums import Members as _Members
from ptoas.dsl.explicit import for_, if_
from ptoas.dsl.kernel import const_expr, func, jit, merge_jit_modules
from ptoas.dsl.memory import Pointer, Tile, View, alloc_tile, make_tensor_view, partition_view, ptr
from ptoas.dsl.trace import dialects as _dialects
from ptoas.dsl.usage import with_usage as _with_usage

__all__ = [
    "PartitionTensorView",
    "TensorView",
    "Tile",
    "addptr",
    "alloc_tile",
    "bytewidth",
    "castptr",
    "const",
    "const_expr",
    "for_",
    "func",
    "if_",
    "jit",
    "make_tensor_view",
    "merge_jit_modules",
    "partition_view",
    "ptr",
    "set_validshape",
    "static_range",
    "tile",
]

TensorView = PartitionTensorView = View
static_range = range
_NEVER_NEGATIVE = ("get_block_idx", "get_block_num", "get_subblock_idx", "get_subblock_num")


@_with_usage
def const(value: object, dtype: _values.DType | None = None) -> Any:
    """A run-time scalar with a known value. An integer is an `index` unless told otherwise."""
    return _numbers.convert(value, _numbers.dtype_for(value) if dtype is None else _values.dtype_name(dtype))


def bytewidth(dtype: _values.DType) -> int:
    return _DTYPE_BYTES[_values.dtype_name(dtype)]


@_with_usage
def addptr(ptr: Pointer, offset: object) -> Any:
    return ptr + offset


@_with_usage
def castptr(address: object, ptr_type: object) -> Any:
    source = _numbers.convert(address, "i64") if _numbers.is_number(address) else address
    return _ops.build("castptr", source, result_type=ptr_type)


def set_validshape(source: Tile, *sizes: _Sequence[Any]) -> None:
    source.valid_shape = sizes


def _enums() -> dict[str, Any]:
    found = _ops.enums(_dialects())
    of_tiles = (_attributes.BLayout, _attributes.SLayout, _attributes.CompactMode)
    return found | {enum.__name__: enum for enum in of_tiles} | {"MemorySpace": found["Space"]}


def __dir__() -> list[str]:
    return sorted({*__all__, *_values.DTYPES, *_enums(), *_ops.ALIASES, *_ops.op_names(_dialects())})


def __getattr__(name: str) -> Any:
    if name in _values.DTYPES:
        return _values.DTYPES[name]
    if name in _NEVER_NEGATIVE:
        return lambda: _numbers.Scalar(_ops.build(name).ssa, is_natural=True)
    if name[:1].isupper() and (enum := _enums().get(name)):
        return globals().setdefault(name, _Members(enum))
    if not name.startswith("_") and (found := _ops.ALIASES.get(name) or _ops.find(name)):
        return globals().setdefault(name, _ops.function(found, _dialects()))
    if name in dir(tile):
        raise AttributeError(f"pto has no '{name}'; did you mean 'pto.tile.{name}'?")
    raise AttributeError(_values.no_such("pto has no", name, __dir__()))
