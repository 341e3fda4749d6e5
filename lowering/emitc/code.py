"""Lines of C++, from which the declarations that nothing reads are left out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

_IDENTIFIER = re.compile(r"(?<![\w.:])[A-Za-z_]\w*")


class _Line(NamedTuple):
    depth: int
    text: str
    serves: str | None


class Code:
    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._depth = 1

    def add(self, text: str, *, serves: str | None = None) -> None:
        """A line that `serves` a name has no effect but on that name, and goes if no kept line mentions it."""
        self._lines.append(_Line(self._depth, text, serves))

    def prepend(self, lines: "Code") -> None:
        self._lines[:0] = lines._lines

    @contextmanager
    def indented(self) -> Iterator[None]:
        self._depth += 1
        yield
        self._depth -= 1

    def render(self) -> list[str]:
        serving = defaultdict(list)
        for line in self._lines:
            serving[line.serves].append(line.text)
        read: set[str | None] = {None}
        pending = list(serving[None])
        while pending:
            for name in _IDENTIFIER.findall(pending.pop()):
                if name not in read:
                    read.add(name)
                    pending += serving.get(name, ())
        return ["  " * line.depth + line.text for line in self._lines if line.serves in read]
