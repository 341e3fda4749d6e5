"""Tables of handlers for ops or whole families, in which the most specific one wins."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar

Handler = TypeVar("Handler")


def registering(table: dict[Any, Any], keys: Iterable[object]) -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        table.update(dict.fromkeys(keys, handler))
        return handler

    return register


def most_specific(table: Mapping[Any, Handler], op_type: type) -> Handler | None:
    return next((table[base] for base in op_type.__mro__ if base in table), None)
