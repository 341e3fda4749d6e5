"""The kinds of operand. Each turns its value into text and bits, and back."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.linx.instructions import TileName
from ptoas.dialects.linx.releases import HAND_DEPTH, HANDS, IsaError, Release
from ptoas.dialects.linx.sizes import Kind, size_code, size_of, size_text

COMMENT = r"//|;|(?<!\S)#"
"""What starts one. A `#` inside a word is part of a tile's name."""
LABEL = r"[A-Za-z_.$][\w.$]*"
_NUMBER = r"[-+]?(?:0[xX][0-9a-fA-F]{1,20}|\d{1,20})"
_MOST_LISTED = 12


class Field:
    pattern = r"[\w.]+"
    """Wider than what is legal, so that a mistake is reported at its operand."""

    def __init__(self, *pieces: tuple[int, int]) -> None:
        """Each piece is a top and a bottom bit of the word. The value's low bits come first."""
        self._pieces = [(bottom, top - bottom + 1) for top, bottom in pieces]
        self.width = sum(width for _, width in self._pieces)

    def place(self, code: int) -> int:
        word = 0
        for bottom, width in self._pieces:
            word |= (code & (1 << width) - 1) << bottom
            code >>= width
        return word

    def extract(self, word: int) -> int:
        code = 0
        for bottom, width in reversed(self._pieces):
            code = code << width | word >> bottom & (1 << width) - 1
        return code

    def code(self, value: Any) -> int:
        raise NotImplementedError

    def value(self, code: int) -> Any:
        raise NotImplementedError

    def parse(self, text: str) -> Any:
        return text

    def text(self, value: Any) -> str:
        return str(value)


class Choice(Field):
    def __init__(self, what: str, codes: Mapping[str, int], *pieces: tuple[int, int]) -> None:
        super().__init__(*pieces)
        self._what, self._codes = what, codes
        self._names = {code: name for name, code in codes.items()}

    def code(self, value: str) -> int:
        if value not in self._codes:
            listed = f"; there are {', '.join(self._codes)}" if len(self._codes) <= _MOST_LISTED else ""
            raise IsaError(f"'{value}' is no {self._what}{listed or suggestion(value, list(self._codes))}")
        return self._codes[value]

    def value(self, code: int) -> str:
        if code not in self._names:
            raise IsaError(f"code {code} is no {self._what}")
        return self._names[code]


class Keyword(Choice):
    """A choice that may be left out, so only its own names can stand for it."""

    def __init__(self, what: str, codes: Mapping[str, int], *pieces: tuple[int, int]) -> None:
        super().__init__(what, codes, *pieces)
        self.pattern = "|".join(codes)


class Flag(Field):
    def __init__(self, word: str, bit: int) -> None:
        super().__init__((bit, bit))
        self.pattern = word

    def code(self, value: bool) -> int:
        return int(value)

    def value(self, code: int) -> bool:
        return bool(code)

    def parse(self, text: str) -> bool:
        return True

    def text(self, value: bool) -> str:
        return self.pattern


def _number(text: str) -> int:
    return int(text, 16 if "x" in text.lower() else 10)


class Number(Field):
    pattern = _NUMBER

    def __init__(
        self, what: str, *pieces: tuple[int, int], signed: bool = False, only: Iterable[int] | None = None
    ) -> None:
        super().__init__(*pieces)
        least = -(1 << self.width - 1) if signed else 0
        self._what, self._signed = what, signed
        self._legal = range(least, least + (1 << self.width)) if only is None else list(only)

    def code(self, value: int) -> int:
        legal = self._legal
        if value not in legal:
            is_whole = len(legal) == legal[-1] - legal[0] + 1
            choices = f"from {legal[0]} to {legal[-1]}" if is_whole else f"one of {', '.join(map(str, legal))}"
            raise IsaError(f"{self._what} must be {choices}, not {value}")
        return value

    def value(self, code: int) -> int:
        return Number.code(self, code - (1 << self.width) if self._signed and code >> self.width - 1 else code)

    def parse(self, text: str) -> Any:
        return _number(text)


class UpperImmediate(Number):
    """It is sign-extended, but may also be written as its bits."""

    def parse(self, text: str) -> int:
        value = _number(text)
        return self.value(value) if 0 <= value < 1 << self.width else value


class Target(Number):
    pattern = rf"\.\s*[-+]\s*\d{{1,20}}|{LABEL}"

    def code(self, value: int | str) -> int:
        if isinstance(value, str):
            raise IsaError(f"there is no label '{value}'")
        reach = 1 << self.width
        if value % 2 or not -reach <= value < reach:
            raise IsaError(f"this branch goes an even distance from {-reach} to {reach - 2} bytes, not {value}")
        return value // 2

    def value(self, code: int) -> int:
        return 2 * super().value(code)

    def parse(self, text: str) -> int | str:
        return text if re.fullmatch(LABEL, text) else int("".join(text[1:].split()))

    def text(self, value: int | str) -> str:
        return value if isinstance(value, str) else f".{value:+}"


class Selector(Field):
    pattern = r"\w+#\d{1,20}"

    def code(self, value: TileName) -> int:
        if value.hand not in list(HANDS) or not 1 <= value.distance <= HAND_DEPTH:
            raise IsaError(f"a Local tile is t, u, m or n with #1 to #{HAND_DEPTH}, not {value}")
        return HANDS.index(value.hand) * HAND_DEPTH + value.distance - 1

    def value(self, code: int) -> TileName:
        return TileName(HANDS[code // HAND_DEPTH], code % HAND_DEPTH + 1)

    def parse(self, text: str) -> TileName:
        hand, _, distance = text.partition("#")
        return TileName(hand, int(distance))


class Size(Field):
    pattern = r"\d{1,20}(?:KB|B)?"

    def __init__(self, kind: Kind, release: Release, *pieces: tuple[int, int]) -> None:
        super().__init__(*pieces)
        self._kind: Kind = kind
        self._release = release

    def code(self, value: int) -> int:
        return size_code(value, self._kind, self._release)

    def value(self, code: int) -> int:
        return size_of(code, self._kind, self._release)

    def parse(self, text: str) -> int:
        return int(text.rstrip("KB")) << 10 * text.endswith("KB")

    def text(self, value: int) -> str:
        return size_text(value)
