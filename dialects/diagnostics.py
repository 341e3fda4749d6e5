"""Errors, warnings and remarks, and the source positions that they point at."""

import re
from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from xdsl.dialects.builtin import ArrayAttr, CallSiteLoc, FileLineColLoc, FusedLoc, LocationAttr, NameLoc, StringAttr
from xdsl.ir import Attribute, Operation

Severity = Literal["error", "warning", "remark", "note"]


class Position(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Diagnostic(NamedTuple):
    severity: Severity
    message: str
    position: Position | None = None
    origin: Position | None = None
    """The front end's own line, from a `loc(...)` annotation."""
    notes: tuple["Diagnostic", ...] = ()


class CompileError(Exception):
    """The input is wrong, or asks for something that is not supported."""

    def __init__(self, diagnostic: Diagnostic) -> None:
        super().__init__(diagnostic.message)
        self.diagnostic = diagnostic


def positions(location: Attribute) -> Iterator[Position]:
    """The file positions in a location. The parser puts the op's place in the input first."""
    if isinstance(location, FileLineColLoc):
        yield Position(location.filename.data, location.line.data, location.column.data)
    elif isinstance(location, FusedLoc) and isinstance(location.locations, ArrayAttr):
        for part in location.locations.data:
            yield from positions(part)
    elif isinstance(location, NameLoc):
        yield from positions(location.location)
    elif isinstance(location, CallSiteLoc):
        yield from positions(location.callee)


def expansion_location(origin: Operation) -> LocationAttr:
    """For the ops that replace `origin`. The parser never puts a name outermost, so this is told from a user's."""
    return (
        origin.location if isinstance(origin.location, NameLoc) else NameLoc(StringAttr(origin.name), origin.location)
    )


def expanded_from(op: Operation) -> str | None:
    """The name of the op in the input whose work this one does, if that is another."""
    return op.location.desc.data if isinstance(op.location, NameLoc) and op.location.desc.data != op.name else None


def about(op: Operation, severity: Severity, message: str, *notes: Diagnostic) -> Diagnostic:
    """A diagnostic at `op`, or at the nearest enclosing op that has a position."""
    located: Operation | None = op
    while located is not None:
        found = positions(located.location)
        if position := next(found, None):
            return Diagnostic(severity, message, position, next(found, None), notes)
        located = located.parent_op()
    return Diagnostic(severity, message, notes=notes)


def op_error(op: Operation, message: str, *notes: Diagnostic) -> CompileError:
    return CompileError(about(op, "error", f"'{op.name}' op {message}", *notes))


_REWORDINGS = (
    (r" (expected )?at positions? [\d to]+ does not verify:", ":"),
    (r"^'[\w.]+' (op )?(?=must|contains|terminates|operand type)", ""),
    (r"(^|(?<=: ))([^:]*(?: : \w+)?) should be of base attribute (\S+)", r"expected \3, not \2"),
    (r"Unexpected attribute ", "cannot take "),
    (r"^attribute (.*) expected from variable '\w+', but got ", r"expects its types to agree, not \1 and "),
    (r"^('[^']*'|\w+) expected", r"expected \1"),
    (r"^('.*') is not registered", r"unknown or unsupported type or attribute \1"),
    (r"^Could not parse entire input", "expected a module or a function"),
    (r"^Exceeds the limit \(\d+ digits\).*", "the number is too large"),
    (r"^\('(Invalid .*?)', .*", r"\1"),
    (r"[.!]$", ""),
    (r"(^|(?<=: ))[A-Z](?=[a-z])", lambda match: match[0].lower()),
)


def reworded(message: str) -> str:
    """A message of xDSL's, on one line and in the style of ours."""
    message = " ".join(message.split())
    for pattern, replacement in _REWORDINGS:
        message = re.sub(pattern, replacement, message)
    return message


def suggestion(word: str, choices: Iterable[str]) -> str:
    """The tail of a message about a misspelt word, or nothing when no choice is close."""
    from ptoas.dialects.spelling import asking, meant

    return asking(meant(word, choices))
