"""Makes a dialect of all that a package's modules define."""

from importlib import import_module
from pkgutil import iter_modules
from types import ModuleType
from typing import TypeVar

from xdsl.ir import Attribute, Dialect, Operation

T = TypeVar("T")


def collected_dialect(name: str, package: str) -> Dialect:
    modules = [import_module(f"{package}.{each.name}") for each in iter_modules(import_module(package).__path__)]
    return Dialect(name, _named_classes(modules, Operation), _named_classes(modules, Attribute))


def _named_classes(modules: list[ModuleType], base: type[T]) -> list[type[T]]:
    return [
        member
        for module in modules
        for member in vars(module).values()
        if isinstance(member, type)
        and member.__module__ == module.__name__
        and base in member.__mro__
        and "name" in vars(member)
    ]
