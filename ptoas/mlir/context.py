"""Contexts and locations, and the `with` blocks that make them current."""

import linecache
import sys
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import cache
from types import FrameType
from typing import Any, ClassVar, Generic, Self, TypeVar

from xdsl.dialects import builtin
from xdsl.utils.exceptions import DiagnosticException, ParseError

from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import Diagnostic, reworded
from ptoas.dialects.pto.target import Arch
from ptoas.text.parser import PTOParser
from ptoas.text.source import Source

T = TypeVar("T")

_entered: ContextVar[tuple["Scope", ...]] = ContextVar("entered", default=())


class MLIRError(Exception):
    """Text does not parse, or IR does not verify."""

    def __init__(self, message: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.error_diagnostics = list(diagnostics)


class Handle(Generic[T]):
    """Two handles are equal if they hold equal xDSL objects."""

    xdsl: T

    @classmethod
    def _of(cls, held: T) -> Self:
        handle = object.__new__(cls)
        handle.xdsl = held
        return handle

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Handle) and bool(self.xdsl == other.xdsl)

    def __hash__(self) -> int:
        return hash(self.xdsl)

    def __str__(self) -> str:
        return str(self.xdsl)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self})"

    def dump(self) -> None:
        print(self, file=sys.stderr)

    @property
    def context(self) -> "Context":
        return Context.innermost() or Context()


class _Current:
    def __get__(self, instance: object, owner: type[T]) -> T:
        assert issubclass(owner, Scope)
        if (scope := owner.innermost()) is None:
            raise ValueError(f"there is no current {owner.__name__}: enter one with a 'with' statement")
        return scope


class Scope:
    """Is current inside its `with` block, for that thread or task alone."""

    current: ClassVar[_Current] = _Current()

    @classmethod
    def innermost(cls) -> Self | None:
        return next((scope for scope in reversed(_entered.get()) if isinstance(scope, cls)), None)

    def __enter__(self) -> Self:
        _entered.set((*_entered.get(), self))
        return self

    def __exit__(self, *exception: object) -> None:
        """Also leaves what a generator, such as `scf.for_`, entered since and has not left."""
        entered = _entered.get()
        if places := [index for index, scope in enumerate(entered) if scope is self]:
            _entered.set(entered[: places[-1]])


class Context(Scope):
    """Holds no IR: types and attributes are plain values, and every dialect is always loaded."""

    def __init__(self) -> None:
        self.allow_unregistered_dialects = False

    def load_all_available_dialects(self) -> None:
        """They are loaded already."""

    def enable_multithreading(self, enable: bool) -> None:
        """No work is done in threads."""

    def is_registered_operation(self, operation_name: str) -> bool:
        return definitions().get_optional_op(operation_name) is not None


@cache
def definitions() -> PTOContext:
    """Only for looking up ops, types and attributes, which are the same on each arch."""
    return PTOContext(Arch.A3)


def parsed(text: str, parse: Callable[[PTOParser], T]) -> T:
    expect(text, str, "the text")
    try:
        parser = PTOParser(definitions(), Source("<text>", text))
        result = parse(parser)
        if parser.pos < len(text.rstrip()):
            parser.raise_error("expected the end of the text")
    except (ParseError, DiagnosticException, ValueError) as error:
        reason = error.msg if isinstance(error, ParseError) else str(error)
        raise MLIRError(f"cannot parse {text!r}: {reworded(reason)}") from None
    return result


def expect(value: object, kind: type[T], role: str) -> T:
    if not isinstance(value, kind):
        raise TypeError(f"expected {role} to be of class {kind.__name__}, not {type(value).__name__}")
    return value


def _file_location(name: str, line: int, column: int) -> builtin.FileLineColLoc:
    return builtin.FileLineColLoc(builtin.StringAttr(name), builtin.IntAttr(line), builtin.IntAttr(column))


class Location(Handle[Any], Scope):
    @classmethod
    def unknown(cls, context: Context | None = None) -> Self:
        return cls._of(builtin.UnknownLoc())

    @classmethod
    def file(cls, filename: str, line: int, col: int, context: Context | None = None) -> Self:
        return cls._of(_file_location(filename, line, col))

    @classmethod
    def name(cls, name: str, childLoc: "Location | None" = None, context: Context | None = None) -> Self:
        return cls._of(builtin.NameLoc(builtin.StringAttr(name), childLoc.xdsl if childLoc else builtin.NoneAttr()))

    @classmethod
    def fused(cls, locations: Sequence["Location"], metadata: Any = None, context: Context | None = None) -> Self:
        parts = builtin.ArrayAttr(location.xdsl for location in locations)
        return cls._of(builtin.FusedLoc(parts, builtin.NoneAttr() if metadata is None else metadata.xdsl))

    @classmethod
    def callsite(cls, callee: "Location", frames: Sequence["Location"], context: Context | None = None) -> Self:
        if not frames:
            raise ValueError("a call site needs at least one frame")
        caller = cls.callsite(frames[0], frames[1:]) if len(frames) > 1 else frames[0]
        return cls._of(builtin.CallSiteLoc(callee.xdsl, caller.xdsl))


def location_of_new_op(given: Location | None) -> builtin.LocationAttr:
    """An unknown location becomes the line of Python that builds the op, so that errors can show it."""
    location = Location.innermost() if given is None else expect(given, Location, "loc")
    if location is not None and not isinstance(location.xdsl, builtin.UnknownLoc):
        known: builtin.LocationAttr = location.xdsl
        return known
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame = frame.f_back
    line = linecache.getline(frame.f_code.co_filename, frame.f_lineno)
    return _file_location(frame.f_code.co_filename, frame.f_lineno, len(line) - len(line.lstrip()) + 1)
