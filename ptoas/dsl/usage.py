"""What a user is told of a call whose arguments do not fit its function."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from ptoas.dsl.trace import TraceError
from ptoas.dsl.values import no_such

P = ParamSpec("P")
T = TypeVar("T")


def with_usage(function: Callable[P, T]) -> Callable[P, T]:
    """Answers a wrong call with how the function is called, where Python would only count arguments."""

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return function(*arguments, **keywords)
        except TypeError:
            _check_call(function, arguments, keywords)
            raise

    return call


def _check_call(function: Callable[..., object], arguments: tuple[object, ...], keywords: dict[str, object]) -> None:
    signature, name = inspect.signature(function), function.__name__
    named = [each for each in signature.parameters.values() if each.kind is not each.VAR_KEYWORD]
    takes_others = len(named) < len(signature.parameters)
    if not takes_others and (unknown := [key for key in keywords if key not in signature.parameters]):
        raise TraceError(no_such(f"{name} has no argument", unknown[0], list(signature.parameters)))
    try:
        signature.bind(*arguments, **keywords)
    except TypeError as error:
        usage = ", ".join(each.name + "=..." * (each.default is not each.empty) for each in named)
        by_name = [each.name for each in named if each.kind is each.KEYWORD_ONLY]
        usage = usage.replace(f", {by_name[0]}=", f", *, {by_name[0]}=") if by_name else usage
        raise TraceError(f"{error}; the call is {name}({usage})") from None
