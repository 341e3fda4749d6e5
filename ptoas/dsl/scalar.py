"""Functions of run-time scalars, beyond Python's operators."""

import builtins
from typing import Any

from ptoas.dsl import expressions as _expressions
from ptoas.dsl import numbers as _numbers
from ptoas.dsl import ops as _ops
from ptoas.dsl.elements import Element as _Element
from ptoas.dsl.trace import TraceError as _TraceError
from ptoas.dsl.usage import with_usage as _with_usage
from ptoas.dsl.values import DTYPES as _DTYPES
from ptoas.dsl.values import no_such as _no_such

__all__ = ["abs", "index_cast", "load", "max", "min", "select", "store"]

abs = builtins.abs


def max(a: Any, b: Any) -> Any:
    return _extreme(builtins.max, a, b)


def min(a: Any, b: Any) -> Any:
    return _extreme(builtins.min, a, b)


def _extreme(function: Any, a: Any, b: Any) -> Any:
    """Unlike Python's own, these give a run-time NaN from either side."""
    is_known = not isinstance(a, _numbers.Scalar) and not isinstance(b, _numbers.Scalar)
    return function(a, b) if is_known else _numbers.binary(function.__name__, a, b)


@_with_usage
def select(condition: object, if_true: object, if_false: object) -> Any:
    return _expressions.choose(condition, lambda: if_true, lambda: if_false)


def index_cast(*arguments: Any) -> Any:
    """`index_cast(value)` gives an index, and `index_cast(dtype, value)` that type."""
    dtype, value = arguments if len(arguments) == 2 else (_DTYPES["index"], *arguments)
    return dtype(value)


@_with_usage
def load(source: Any, offset: object = 0) -> Any:
    """An element: `load(tile[row, col])` or `load(pointer, offset)`."""
    if isinstance(source, _Element):
        return _ops.build("tgetval", source.tile, _moved(source, offset))
    return _ops.build("load_scalar", source, offset)


@_with_usage
def store(value: object, target: Any, offset: object = 0) -> None:
    if _numbers.is_number(target):
        raise _TraceError("scalar.store takes (value, ptr, offset) or (value, tile[row, col]): the value comes first")
    if isinstance(target, _Element):
        _ops.build("tsetval", target.tile, _moved(target, offset), value)
    else:
        _ops.build("store_scalar", target, offset, value)


def _moved(element: _Element, offset: Any) -> object:
    return element.offset if isinstance(offset, int) and not offset else offset + element.offset


def __getattr__(name: str) -> Any:
    raise AttributeError(_no_such("scalar has no", name, __all__))
