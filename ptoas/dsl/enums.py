"""The dialect's enums, by any of their spellings."""

from enum import Enum
from typing import TypeVar

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto.types import HARDWARE_SPACE_NAMES
from ptoas.dsl.trace import TraceError
from ptoas.dsl.values import described

E = TypeVar("E", bound=Enum)


def _key(word: str) -> str:
    return word.replace("_", "").lower()


def member(enum: type[E], word: object) -> E:
    """`RowMajor` and `row_major` are the same, and so are `UB` and `vec`."""
    if isinstance(word, enum):
        return word
    choices = "the choices are " + ", ".join(repr(each.value) for each in enum)
    if not isinstance(word, str):
        raise TraceError(f"expected a {enum.__name__}, not {described(word)}; {choices}")
    members = {_key(spelling): each for each in enum for spelling in (each.name, each.value)}
    members |= {name: space for name, space in HARDWARE_SPACE_NAMES.items() if isinstance(space, enum)}
    if _key(word) not in members:
        hint = suggestion(word, [each.value for each in enum])
        raise TraceError(f"{enum.__name__} has no '{word}'" + (hint or f"; {choices}"))
    return members[_key(word)]


class Members:
    """`pto.RoundMode`, whose attributes are the members."""

    def __init__(self, enum: type[Enum]) -> None:
        self._enum = enum

    def __getattr__(self, name: str) -> Enum:
        try:
            return member(object.__getattribute__(self, "_enum"), name)  # type: ignore[no-any-return]
        except TraceError as error:
            raise AttributeError(str(error)) from None
