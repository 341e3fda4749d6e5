"""Imports xDSL in two thirds of the usual time.

This changes xDSL's classes for the whole process, so it is for the command, and not for the Python API.
"""

import sys
from abc import ABCMeta
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any


def import_xdsl() -> None:
    """Does nothing in a process that has xDSL already, and so is someone else's."""
    if "xdsl" in sys.modules:
        return
    _compile_each_dataclass_method_once()
    from xdsl import ir

    from ptoas.dialects.metaclass import NoVirtualSubclasses

    for root in (ir.Attribute, ir.core.IRWithUses, ir.core.IRWithName, ir.core._IRNode):
        _set_metaclass(root, NoVirtualSubclasses)
    with _formats_compiled_on_first_use():
        import xdsl.dialects.arith
        import xdsl.dialects.func
        import xdsl.dialects.scf  # noqa: F401


def _compile_each_dataclass_method_once() -> None:
    """`dataclasses` gives `exec` the text of each method, and xDSL's 240 classes have few different ones."""
    import dataclasses

    code_of = cache(lambda text: compile(text, "<string>", "exec"))
    vars(dataclasses)["exec"] = lambda text, *scopes: exec(code_of(text), *scopes)


def _set_metaclass(root: type[object], metaclass: type) -> None:
    if type(root) is ABCMeta:
        root.__class__ = metaclass  # type: ignore[method-assign]
    for subclass in root.__subclasses__():
        _set_metaclass(subclass, metaclass)


@contextmanager
def _formats_compiled_on_first_use() -> Iterator[None]:
    from xdsl.irdl.declarative_assembly_format import FormatProgram

    from_str = FormatProgram.from_str

    class Deferred:
        def __init__(self, *arguments: Any) -> None:
            self._arguments = arguments

        @cached_property
        def _program(self) -> FormatProgram:
            return from_str(*self._arguments)

        def __getattr__(self, name: str) -> object:
            return getattr(self._program, name)

    setattr(FormatProgram, "from_str", Deferred)  # noqa: B010
    try:
        yield
    finally:
        setattr(FormatProgram, "from_str", staticmethod(from_str))  # noqa: B010
