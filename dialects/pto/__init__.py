"""The `pto` dialect. Each module holds one family of ops."""

from types import ModuleType
from typing import TypeVar

from xdsl.ir import Attribute, Dialect, Operation

from ptoas.dialects.pto import (
    attributes,
    buffers,
    comm,
    elementwise,
    expand,
    frontend_queues,
    matmul,
    movement,
    queues,
    rearrange,
    reduce,
    scalars,
    sync,
    types,
    views,
)

T = TypeVar("T")


def _named_classes(base: type[T], *modules: ModuleType) -> list[type[T]]:
    """The concrete definitions of the modules, so that a new op needs no entry in a list."""
    return [
        member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type)
        and member.__module__ == module.__name__
        and issubclass(member, base)
        and "name" in vars(member)
    ]


FAMILIES = (
    views,
    buffers,
    movement,
    elementwise,
    reduce,
    expand,
    rearrange,
    matmul,
    scalars,
    sync,
    frontend_queues,
    queues,
    comm,
)

PTO = Dialect("pto", _named_classes(Operation, *FAMILIES), _named_classes(Attribute, types, attributes))
