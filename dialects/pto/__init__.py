"""The `pto` dialect: every op, type and attribute that the modules of this package define."""

from importlib import import_module
from pkgutil import iter_modules
from typing import TypeVar

from xdsl.ir import Attribute, Dialect, Operation

T = TypeVar("T")

_MODULES = [import_module(f"{__name__}.{module.name}") for module in iter_modules(__path__)]


def _named_classes(base: type[T]) -> list[type[T]]:
    return [
        member
        for module in _MODULES
        for member in vars(module).values()
        if isinstance(member, type)
        and member.__module__ == module.__name__
        and base in member.__mro__
        and "name" in vars(member)
    ]


PTO = Dialect("pto", _named_classes(Operation), _named_classes(Attribute))
