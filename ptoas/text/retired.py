"""Rewrites the retired ops as the unified ones.

It works on the text, so that all else stays as it was, and needs nothing of xDSL.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn


class Successor(NamedTuple):
    name: str
    inputs: int
    """How many operands the old op has in `ins(...)`. If there are several, the second is the fp tile."""
    before_fp: str = ""
    """What now stands between the last type and the fp tile."""


RETIRED = {
    "pto.tfillpad_inplace": Successor("pto.tfillpad", 1),
    "pto.tfillpad_expand": Successor("pto.tfillpad", 1),
    "pto.textract_fp": Successor("pto.textract", 4, " fp"),
    "pto.tinsert_fp": Successor("pto.tinsert", 4, " fp"),
    "pto.tstore_fp": Successor("pto.tstore", 2, " fp"),
    "pto.tmov.fp": Successor("pto.tmov", 2, ","),
}

_SEGMENT_SIZES = "operandSegmentSizes"
_TOKEN = re.compile(
    r'(?P<comment>//[^\r\n]*)|"(?:[^"\\\r\n]++|\\.)*+"?|[%!#@^][\w$.-]+(?:#\d+)?|[\w$.]+|->|\S', re.ASCII
)
_CLOSERS = {"(": ")", "[": "]", "{": "}", "<": ">"}
_SPACES = re.compile(r"[ \t]*")
_LINE_END = re.compile(r"\r\n?|\n")


class MalformedOpError(Exception):
    """A retired op is not in its old form either."""

    def __init__(self, message: str, offset: int) -> None:
        super().__init__(message)
        self.offset = offset


class _Span(NamedTuple):
    start: int
    end: int


class _Edit(NamedTuple):
    start: int
    end: int
    text: str = ""


class _List(NamedTuple):
    items: list[_Span]
    commas: list[_Span]


def _tokens(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text, start) if not token["comment"])


class _Rewrite:
    """The edits to the one op whose name starts at `start`."""

    def __init__(self, text: str, start: int) -> None:
        self._text, self._tokens = text, _tokens(text, start)
        self._word, self._next, self.end = "", _Span(start, start), start
        self._advance()
        is_generic, self._name = self._word.startswith('"'), self._word.strip('"')
        self._successor = RETIRED[self._name]
        self.edits = [_Edit(*self._next, self._word.replace(self._name, self._successor.name))]
        self._advance()
        if is_generic:
            self._generic_form()
        else:
            self._custom_form()

    def _custom_form(self) -> None:
        self._take("ins", "(")
        values, types = self._list(":", self._successor.inputs), self._list(")", self._successor.inputs)
        if lead := self._successor.before_fp:
            clause = f"{self._slice(values.items[1])} : "
            self._remove(values, 1)
            if len(types.items) == 2:
                (comma,), fp = types.commas, types.items[1]
                if lead != ",":
                    self.edits.append(_Edit(*comma, " " * (comma.end == fp.start)))
                    clause = f"{lead.strip()} {clause}"
                self.edits.append(_Edit(fp.start, fp.start, clause))
            else:
                self._move_fp_last(types, f"{lead} {clause}")
        self._take("outs", "(")
        self._list(")")
        self._attributes()

    def _generic_form(self) -> None:
        count = self._successor.inputs + 1
        has_fp = count > 2
        self._take("(")
        values = self._list(")", count)
        sizes = f"{_SEGMENT_SIZES} = array<i32: {'1, ' * count}0>" * has_fp
        if self._word == "<":
            self._advance()
            self._attributes(sizes, in_angles=True)
            self._take(">")
        elif sizes:
            self.edits.append(_Edit(self.end, self.end, f" <{{{sizes}}}>"))
        self._attributes()
        self._take(":", "(")
        types = self._list(")", count)
        self._take("->", "(", ")")
        if has_fp:
            self._move_fp_last(values, ", ")
            self._move_fp_last(types, ", ")

    def _attributes(self, added: str = "", *, in_angles: bool = False) -> None:
        """Keeps all but those that told of the old op's kind or operands."""
        if self._word != "{" and not in_angles:
            return
        before = self.end
        self._take("{")
        inside = self.end
        entries = self._list("}")
        stale = (_SEGMENT_SIZES, "operand_segment_sizes", *["mode"] * (self._successor.inputs == 1))
        keys = [self._slice(entry).partition("=")[0].strip().strip('"') for entry in entries.items]
        kept = [index for index, key in enumerate(keys) if key not in stale]
        if keys and not kept and not added and not in_angles and "//" not in self._text[before : self.end]:
            self.edits.append(_Edit(before, self.end))
            return
        if added:
            self.edits.append(_Edit(inside, inside, added + ", " * bool(kept)))
        for index, key in enumerate(keys):
            if key in stale:
                self._remove(entries, index, ends_list=not kept or index > kept[-1])

    def _move_fp_last(self, listed: _List, lead: str) -> None:
        self._remove(listed, 1)
        end = listed.items[-1].end
        self.edits.append(_Edit(end, end, lead + self._slice(listed.items[1])))

    def _remove(self, listed: _List, index: int, *, ends_list: bool = False) -> None:
        """An item goes with the comma after it or, at the end of the list, with the one before."""
        item = listed.items[index]
        if ends_list or index == len(listed.commas):
            spans = [*listed.commas[index - 1 : index], item]
        else:
            spans = [item, listed.commas[index]]
        if not self._text[spans[0].end : spans[-1].start].strip(" \t"):
            spans = [_Span(spans[0].start, spans[-1].end)]
        self.edits += map(self._erasure, spans)

    def _erasure(self, span: _Span) -> _Edit:
        """Leaves no doubled space, no trailing space and no empty line."""
        text, start = self._text, span.start
        while text[start - 1] in " \t":
            start -= 1
        spaces = _SPACES.match(text, span.end)
        end = spaces.end() if spaces else span.end
        if line_end := _LINE_END.match(text, end):
            return _Edit(start, line_end.end() if text[start - 1] in "\r\n" else end)
        return _Edit(span.start, span.end if text[span.start] == "," else end)

    def _list(self, closer: str, count: int | None = None) -> _List:
        """Reads the items up to `closer`, and that too."""
        listed, pending, first = _List([], []), list[str](), self._next.start
        starts_item = True
        while pending or self._word != closer:
            if not self._word or (self._word in _CLOSERS.values() and [self._word] != pending[-1:]):
                self._refuse(f"'{pending[-1] if pending else closer}'")
            if self._word == "," and not pending and not starts_item:
                listed.commas.append(self._next)
                starts_item = True
            else:
                listed.items.append(_Span((self._next if starts_item else listed.items.pop()).start, self._next.end))
                starts_item = False
                if self._word in _CLOSERS:
                    pending.append(_CLOSERS[self._word])
                elif self._word in _CLOSERS.values():
                    pending.pop()
            self._advance()
        if starts_item and listed.items:
            self._refuse("another item after the comma")
        if count not in (None, len(listed.items)):
            self._refuse(f"a list of {count}", first, f"of {len(listed.items)}")
        self._advance()
        return listed

    def _take(self, *words: str) -> None:
        for word in words:
            if self._word != word:
                self._refuse(f"'{word}'")
            self._advance()

    def _advance(self) -> None:
        self.end = self._next.end
        token = next(self._tokens, None)
        self._word, self._next = (token[0], _Span(*token.span())) if token else ("", _Span(self.end, self.end))

    def _refuse(self, expected: str, offset: int | None = None, found: str = "") -> NoReturn:
        found = found or (f"'{self._word[:40]}'" if self._word else "the end of the file")
        raise MalformedOpError(
            f"'{self._name}' op is retired in favour of '{self._successor.name}', "
            f"and cannot be rewritten: expected {expected}, not {found}",
            self._next.start if offset is None else offset,
        )

    def _slice(self, span: _Span) -> str:
        return self._text[span.start : span.end]


def _edited(text: str, edits: list[_Edit], start: int, end: int) -> str:
    parts: list[str] = []
    for edit in sorted(edits):
        parts += text[start : edit.start], edit.text
        start = max(start, edit.end)
    return "".join([*parts, text[start:end]])


def rewritten_op(text: str, start: int) -> str:
    """The retired op whose name starts at `start` as its successor, on one line. Raises `MalformedOpError`."""
    rewrite = _Rewrite(text, start)
    edited = _edited(text, rewrite.edits, start, rewrite.end)
    code = _TOKEN.sub(lambda token: "" if token["comment"] else token[0], edited)
    return " ".join(filter(None, (line.strip() for line in _LINE_END.split(code))))


def migrate(text: str) -> tuple[str, int]:
    """The text with each retired op rewritten, and how many there were. Raises `MalformedOpError`."""
    edits: list[_Edit] = []
    count = done = 0
    for token in _tokens(text):
        if token[0].strip('"') in RETIRED and token.start() >= done and _starts_op(text, token):
            rewrite = _Rewrite(text, token.start())
            edits += rewrite.edits
            count, done = count + 1, rewrite.end
    return _edited(text, edits, 0, len(text)), count


def _starts_op(text: str, name: re.Match[str]) -> bool:
    """The same letters may be an attribute's name or value, or name a location."""
    following = _tokens(text, name.end())
    first, second = (token[0] if (token := next(following, None)) else "" for _ in range(2))
    if name[0].startswith('"'):
        return first == "(" and (second.startswith("%") or second == ")")
    return first not in ("=", ",", "}")
