"""The two ways to write an enum as an attribute, and the reading of one of a few words."""

from collections.abc import Collection
from typing import Any, ClassVar, NoReturn, TypeVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SpacedOpaqueSyntaxAttribute
from xdsl.parser import AttrParser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.diagnostics import suggestion

E = TypeVar("E", bound=StrEnum)


def refuse_word(parser: AttrParser, word: str | None, choices: Collection[str], position: int) -> NoReturn:
    """For a word that is none of the choices. With no word, the parser stands at something else."""
    found = "" if word is None else f", not '{word:.40}'{suggestion(word, choices)}"
    parser.raise_error(f"expected {'one of: ' * (len(choices) > 1)}{', '.join(choices)}{found}", position)


def parse_word(parser: AttrParser, choices: Collection[str]) -> str:
    position = parser.pos
    if (word := parser.parse_optional_identifier()) is None or word not in choices:
        refuse_word(parser, word, choices, position)
    return word


def parse_member(parser: AttrParser, enum: type[E]) -> E:
    position = parser.pos
    word = parser.parse_optional_identifier_or_str_literal()
    try:
        return enum(word or "")
    except ValueError:
        refuse_word(parser, word, list(enum), position)


class Bracketed:
    """Written `#pto.layout<nd>`."""

    enum_type: ClassVar[type[StrEnum]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        with parser.in_angle_brackets():
            return parse_member(parser, cls.enum_type)

    def print_parameter(self: Any, printer: Printer) -> None:
        printer.print_string(f"<{self.data}>")


class Spaced(SpacedOpaqueSyntaxAttribute):
    """Written `#pto<round_mode NONE>`."""

    enum_type: ClassVar[type[StrEnum]]

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        return parse_member(parser, cls.enum_type)


def parse_enum(parser: AttrParser, attribute: type[EnumAttribute[E]]) -> EnumAttribute[E]:
    """An enum in an op's own syntax, as `#pto.pipe<PIPE_V>`, `<PIPE_V>` or `"PIPE_V"`."""
    parser.parse_optional_characters(f"#{attribute.name}")
    if parser.parse_optional_punctuation("<") is None:
        return attribute.new(parse_member(parser, attribute.enum_type))
    member = parse_member(parser, attribute.enum_type)
    parser.parse_punctuation(">")
    return attribute.new(member)
