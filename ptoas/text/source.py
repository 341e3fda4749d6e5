"""An input file, and diagnostics drawn against its lines."""

import re
from array import array
from bisect import bisect_right
from unicodedata import east_asian_width

from ptoas.dialects.diagnostics import Diagnostic, Position

_WIDEST_EXCERPT = 160
_LONGEST_MESSAGE = 4000


class Source:
    def __init__(self, name: str, text: str) -> None:
        self.name = name
        self.text = text
        # A list would take 40 bytes for each line, however short.
        self._line_starts = array("I", [0])
        self._line_starts.extend(map(re.Match.end, re.finditer("\n", text)))

    def position(self, offset: int) -> Position:
        line = bisect_right(self._line_starts, offset)
        return Position(self.name, line, offset - self._line_starts[line - 1] + 1)

    def line(self, number: int) -> str:
        start = self._line_starts[number - 1]
        end = self.text.find("\n", start)
        return self.text[start : end if end >= 0 else None].rstrip("\r")

    def render(self, diagnostic: Diagnostic) -> str:
        """`file:line:col: error: message`, then the line and a caret.

        The front end's position is on the first line, since PyPTO shows its users that line alone.
        """
        position = diagnostic.position
        origin = f" (from {diagnostic.origin})" if diagnostic.origin else ""
        message = _shortened(diagnostic.message + origin)
        text = _printable(f"{position or self.name}: {diagnostic.severity}: {message}") + "\n"
        if position and position.file == self.name and position.line <= len(self._line_starts):
            text += _excerpt(self.line(position.line), position.column - 1)
        return text + "".join(map(self.render, diagnostic.notes))


def _shortened(message: str) -> str:
    """A message may quote a name or a type of any length."""
    half = _LONGEST_MESSAGE // 2
    return message if len(message) <= _LONGEST_MESSAGE else f"{message[:half]} ... {message[-half:]}"


def _printable(text: str) -> str:
    return "".join(character if character.isprintable() else " " for character in text)


def _excerpt(line: str, column: int) -> str:
    start = 0 if column < _WIDEST_EXCERPT - 20 else column - _WIDEST_EXCERPT // 2
    end = start + _WIDEST_EXCERPT
    before = ("... " if start else "") + _printable(line[start:column])
    after = _printable(line[column:end]) + (" ..." if len(line) > end else "")
    indent = sum(2 if east_asian_width(character) in "WF" else 1 for character in before)
    return f"{before}{after}\n{' ' * indent}^\n"
