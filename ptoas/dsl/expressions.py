"""The expressions that Python gives no hook for: what those of a rewritten function call."""

import builtins
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from ptoas.dsl.control import If
from ptoas.dsl.numbers import BOOL, FLOATS, INDEX, Scalar, binary, common_dtype, convert, dtype_for, is_number, truth
from ptoas.dsl.trace import TraceError


def choose(condition: object, then: Callable[[], object], otherwise: Callable[[], object]) -> Any:
    """`then() if condition else otherwise()`"""
    if not isinstance(condition, Scalar):
        return then() if condition else otherwise()
    branch = If(condition, then, otherwise)
    return branch.end([value() for arm, value in ((True, then), (False, otherwise)) if branch.enters(arm)])


def both(left: object, right: Callable[[], object]) -> Any:
    return choose(left, right, lambda: left)


def either(left: object, right: Callable[[], object]) -> Any:
    return choose(left, lambda: left, right)


def tested(value: object) -> Any:
    return truth(value) if isinstance(value, Scalar) else bool(value)


def negation(value: object) -> Any:
    return truth(value) ^ True if isinstance(value, Scalar) else not value


def is_in(item: object, container: Any) -> Any:
    is_listed = isinstance(container, tuple | list | set | frozenset | dict)
    if is_listed and is_number(item) and any(isinstance(each, Scalar) for each in (item, *container)):
        return reduce(operator.or_, (tested(item == each) for each in container if is_number(each)), False)
    return item in container


def _known(name: str, value: object) -> object:
    if isinstance(value, Scalar):
        word = "or" if name == "any" else "and"
        raise TraceError(f"{name}() cannot test run-time values; join them with '{word}', in a loop if they are many")
    return value


def _extreme(name: str, first: Any, second: Any) -> Any:
    """Python keeps the first of two floats that have no order, where `arith` gives the NaN."""
    if common_dtype(first, second) not in FLOATS:
        return binary(name, first, second)
    return choose(second < first if name == "min" else second > first, lambda: second, lambda: first)


def call(function: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> Any:
    """A call of a built-in function that has no hook for run-time values."""
    if (function is any or function is all) and len(arguments) == 1:
        return function((_known(function.__name__, each) for each in arguments[0]), **keywords)
    if function is range and any(isinstance(each, Scalar) for each in arguments):
        raise TraceError(
            "a run-time range can only stand directly in a for statement; "
            "for reversed, write range(n - 1, -1, -1), and for enumerate, count in a variable"
        )
    is_extreme = function is builtins.min or function is builtins.max
    if is_extreme and len(arguments) == 1 and not keywords:
        arguments = (values := tuple(arguments[0]),)
    else:
        values = arguments
    if keywords or not any(isinstance(value, Scalar) for value in values):
        return function(*arguments, **keywords)
    if is_extreme:
        return reduce(partial(_extreme, function.__name__), values)
    if len(values) == 1 and function in (int, float, bool):
        wide = "f64" if dtype_for(values[0]) == "f64" else "f32"
        return convert(values[0], {"int": INDEX, "float": wide, "bool": BOOL}[function.__name__], may_truncate=True)
    return function(*arguments)
