"""One row of the table of encodings: a spelling, the bits that it fixes, and its fields."""

import re
from functools import cached_property
from typing import Any

from ptoas.dialects.linx.fields import Field
from ptoas.dialects.linx.instructions import Instruction
from ptoas.dialects.linx.releases import IsaError

_PLACEHOLDER = re.compile(r"\{(\w+)(\??)\}")


def word_bytes(word: int) -> int:
    """The length of the instruction whose first bits these are."""
    return {0xF: 8, 0xE: 6}.get(word & 0xF, 4 if word & 1 else 2)


class Form:
    def __init__(self, record: type[Instruction], syntax: str, base: int, **parts: Any) -> None:
        """A part is a `Field`, or the value that the form gives that member. Others have the record's default.

        In `syntax`, `{name?}` stands for a comma and the field, both left out when it has its default.
        """
        self.record, self.syntax, self.base = record, syntax, base
        self.mnemonic, _, self._operands = syntax.partition(" ")
        self.fields = {name: part for name, part in parts.items() if isinstance(part, Field)}
        given = {**record._field_defaults, **parts}
        self.fixed = {name: value for name, value in given.items() if name not in self.fields}
        self.fixed_bits = ~sum(field.place(-1) for field in self.fields.values())

    def fits(self, instruction: Instruction) -> bool:
        return all(getattr(instruction, name) == value for name, value in self.fixed.items())

    def encode(self, instruction: Instruction) -> int:
        return self.base | sum(each.place(each.code(getattr(instruction, name))) for name, each in self.fields.items())

    def decode(self, word: int) -> Instruction:
        return self.record(**self.fixed, **{name: each.value(each.extract(word)) for name, each in self.fields.items()})

    def text(self, instruction: Instruction) -> str:
        def operand(match: re.Match[str]) -> str:
            name, is_optional = match.groups()
            value = getattr(instruction, name)
            if is_optional and value == self.record._field_defaults[name]:
                return ""
            return ", " * bool(is_optional) + self.fields[name].text(value)

        return _PLACEHOLDER.sub(operand, self.syntax)

    def parse(self, text: str) -> Instruction | None:
        """None if the text has another shape. Its mnemonic is taken to be ours."""
        if not (match := self._pattern.fullmatch(text, len(self.mnemonic))):
            return None
        values = dict(self.fixed)
        for name, field in self.fields.items():
            if match[name] is not None:
                values[name] = field.parse(match[name])
                try:
                    # A label is checked once it has an address.
                    if name != "target":
                        field.code(values[name])
                except IsaError as error:
                    raise IsaError(str(error), match.start(name)) from None
        return self.record(**values)

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        pattern = r"\s*+"
        for token in re.findall(r"\{\w+\??\}|->|<<|\.?\w+|\S", self._operands):
            if placeholder := _PLACEHOLDER.fullmatch(token):
                group = f"(?P<{placeholder[1]}>{self.fields[placeholder[1]].pattern})"
                pattern += rf"(?:,\s*+{group})?" if placeholder[2] else group
            else:
                pattern += re.escape(token)
            pattern += r"\s*+"
        return re.compile(pattern, re.ASCII)
