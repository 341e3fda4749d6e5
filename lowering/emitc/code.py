"""Lines of C++, from which those that nothing depends on are left out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

_IDENTIFIER = re.compile(r"(?<![\w.:])[A-Za-z_]\w*")


def identifiers(text: str) -> list[str]:
    """The unqualified names in a piece of C++."""
    return _IDENTIFIER.findall(text)


@dataclass(eq=False)
class _Line:
    text: str
    depth: int
    scope: "_Line | None"
    """The line that opens the innermost block around this one."""
    shown_with: "_Line | None" = None
    binds: tuple[str, str] | None = None
    """The type and the name of the variable that takes the statement's value."""

    def render(self, read: set[str]) -> str:
        declared = f"{' '.join(self.binds)} = " if self.binds and self.binds[1] in read else ""
        return "  " * self.depth + declared + self.text


class Code:
    def __init__(self) -> None:
        self._top: list[_Line] = []
        self._lines: list[_Line] = []
        self._serving: dict[str | None, list[_Line]] = defaultdict(list)
        self._scope: _Line | None = None
        self._depth = 1

    def add(self, text: str, *, serves: str | None = None) -> None:
        """A line that `serves` a name has no effect but on that name, and goes if no kept line mentions it."""
        self._serving[serves].append(self._append(text))

    def add_with_result(self, text: str, cpp_type: str, name: str) -> None:
        """A statement that always runs, and whose value is stored only if it is read. The type is no alias."""
        self.add(text)
        self._lines[-1].binds = cpp_type, name

    def add_at_top(self, text: str, *, serves: str) -> None:
        self._top.append(line := _Line(text, 1, None))
        self._serving[serves].append(line)

    @contextmanager
    def block(self, head: str) -> Iterator[None]:
        """`head { ... }`, which goes if nothing inside it is kept."""
        opening = self._append(f"{head} {{")
        outer, self._scope = self._scope, opening
        self._depth += 1
        yield
        self._depth -= 1
        self._scope = outer
        self._append("}").shown_with = opening

    @contextmanager
    def only_if_defined(self, macro: str) -> Iterator[None]:
        """Lines for the preprocessor to keep or drop. They open no C++ scope, so no destructor runs at their end."""
        opening = self._append(f"#if defined({macro})")
        outer, self._scope = self._scope, opening
        yield
        self._scope = outer
        closing = self._append(f"#endif // {macro}")
        closing.shown_with = opening
        opening.depth = closing.depth = 0

    def otherwise(self) -> None:
        """Starts the `else` arm of the innermost block."""
        self._scope = self._append("} else {")
        self._scope.depth -= 1

    def _append(self, text: str) -> _Line:
        self._lines.append(line := _Line(text, self._depth, self._scope))
        return line

    def render(self) -> list[str]:
        kept: set[_Line] = set()
        read: set[str] = set()
        pending = list(self._serving[None])
        while pending:
            if (line := pending.pop()) not in kept:
                kept.add(line)
                pending += [line.scope] if line.scope else []
                for name in set(identifiers(line.text)) - read:
                    read.add(name)
                    pending += self._serving.get(name, ())
        return [line.render(read) for line in self._top + self._lines if (line.shown_with or line) in kept]
