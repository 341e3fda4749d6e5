"""Scripts use numbered enums, where the dialect's hold the spellings of the IR."""

from enum import Enum, IntEnum
from typing import Any

from ptoas.dialects.diagnostics import suggestion

_NUMBERS = {
    "Space": range(1, 9),
    "Pipe": (0, 1, 2, 3, 4, 5, 10, 6),
    "STPhase": (0, 2, 3),
    "AccPhase": (0, 2, 3),
    "MaskPattern": range(1, 8),
    "TInsertMode": (2, 3),
}
"""Where upstream does not count from 0."""

_numbered: dict[type[Enum], type[IntEnum]] = {}


def _names(member: Enum) -> list[str]:
    """The first is the member's name, and the others are aliases."""
    spelling: str = member.value
    camel = spelling.title().replace("_", "")
    names = [spelling, member.name] if spelling.isupper() else [member.name, camel]
    return [name for name in dict.fromkeys(names) if name.isidentifier()]


def numbered(enum: type[Enum]) -> type[IntEnum]:
    if enum not in _numbered:
        numbers = _NUMBERS.get(enum.__name__, range(len(enum)))
        members = {name: number for member, number in zip(enum, numbers, strict=True) for name in _names(member)}
        make: Any = IntEnum
        _numbered.setdefault(enum, make(enum.__name__, members))
    return _numbered[enum]


def number_of(member: Enum) -> IntEnum:
    return numbered(type(member))[_names(member)[0]]


def member_of(enum: type[Enum], given: object) -> Any:
    """The member that a script means by an enum, an attribute, a number, a name or a spelling."""
    meant = getattr(getattr(given, "xdsl", None), "data", given)
    if isinstance(meant, enum):
        return meant
    for member in enum:
        if type(meant) is str and meant in (member.value, *_names(member)):
            return member
        if type(meant) in (int, numbered(enum)) and meant == number_of(member):
            return member
    names = [each.name for each in numbered(enum)]
    hint = suggestion(given, names) if isinstance(given, str) else ""
    raise ValueError(f"expected one of {', '.join(names)}, not {given!r}{hint}")
