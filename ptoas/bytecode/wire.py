"""The numbers of the format, and the frame around its sections."""

import struct
from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import TypeVar

from ptoas.bytecode import MAGIC, BytecodeError

T = TypeVar("T")

VERSION = 0
INDEX_BITS = 64
AS_TEXT = b"\0\1"
"""The tag and flags of a type or attribute that is stored as its spelling."""
IMPORTED = 1
"""The flag of a function that has no region in the file."""
_LONGEST_NUMBER = 10


class Section(IntEnum):
    STRINGS = 1
    TYPES = 2
    ATTRIBUTES = 3
    CONSTANTS = 4
    SCHEMAS = 5
    MODULE = 6
    DEBUG = 7
    EXTRA = 0x7F


_REQUIRED = (Section.STRINGS, Section.TYPES, Section.ATTRIBUTES, Section.CONSTANTS, Section.MODULE)


class ConstantTag(IntEnum):
    INTEGER = 1
    FLOAT_BITS = 2
    INTEGER_BITS = 4


def unsigned(*numbers: int) -> bytes:
    """LEB128."""
    data = bytearray()
    for number in numbers:
        while number > 0x7F:
            data.append(number & 0x7F | 0x80)
            number >>= 7
        data.append(number)
    return bytes(data)


def signed(number: int) -> bytes:
    data = bytearray()
    while not -0x40 <= number < 0x40:
        data.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*data, number & 0x7F])


def sized(data: bytes) -> bytes:
    return unsigned(len(data)) + data


def listed(entries: Iterable[bytes]) -> bytes:
    parts = list(entries)
    return unsigned(len(parts)) + b"".join(parts)


def framed(sections: Mapping[Section, bytes]) -> bytes:
    payload = b"".join(struct.pack("<BI", kind, len(data)) + data for kind, data in sorted(sections.items()))
    return MAGIC + struct.pack("<HHI", VERSION, 0, len(payload)) + payload


class Cursor:
    """Reads one stretch of a file. No length or count is believed beyond the bytes that are left."""

    def __init__(self, data: bytes, name: str, start: int, end: int) -> None:
        self._data, self._name, self.offset, self._end = data, name, start, end

    @property
    def left(self) -> int:
        return self._end - self.offset

    def take(self, size: int) -> bytes:
        if size > self.left:
            raise BytecodeError(self._end, f"the {self._name} ends too soon")
        self.offset += size
        return self._data[self.offset - size : self.offset]

    def fixed(self, size: int = 1) -> int:
        return int.from_bytes(self.take(size), "little")

    def number(self) -> int:
        start, number = self.offset, 0
        for place in range(_LONGEST_NUMBER):
            byte = self.take(1)[0]
            number |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                return number
        raise BytecodeError(start, f"a number is longer than {_LONGEST_NUMBER} bytes")

    def signed(self) -> int:
        start, number = self.offset, self.number()
        bits = 7 * (self.offset - start)
        return number - (number >> bits - 1 << bits)

    def count(self) -> int:
        """A number of things that follow, each a byte long at least."""
        start, count = self.offset, self.number()
        if count > self.left:
            raise BytecodeError(start, f"a count of {count} exceeds the {self.left} bytes left in the {self._name}")
        return count

    def pick(self, table: list[T], what: str, first: int = 0) -> T:
        """The entry whose number comes next, in a table that is numbered from `first`."""
        start, number = self.offset, self.number()
        if not 0 <= number - first < len(table):
            raise BytecodeError(start, f"there is no {what} {number}; the file has {len(table)}")
        return table[number - first]

    def below(self, limit: int, what: str) -> int:
        if (byte := self.fixed()) >= limit:
            raise BytecodeError(self.offset - 1, f"unknown or unsupported {what} {byte}")
        return byte

    def part(self, name: str) -> "Cursor":
        """The stretch whose 32-bit length comes next."""
        start, size = self.offset, self.fixed(4)
        if size > self.left:
            raise BytecodeError(start, f"the {name} has a length of {size} bytes, but only {self.left} follow")
        self.offset += size
        return Cursor(self._data, name, self.offset - size, self.offset)

    def finish(self) -> None:
        if self.left:
            raise BytecodeError(self.offset, f"the {self._name} has {self.left} bytes left over")


def sections_of(data: bytes) -> dict[Section, Cursor]:
    file = Cursor(data, "file", 0, len(data))
    if not MAGIC.startswith(data[: len(MAGIC)]):
        first_wrong = next(offset for offset, byte in enumerate(MAGIC) if data[offset] != byte)
        raise BytecodeError(first_wrong, "the file is not PTO-BC: it does not start with 'PTOBC' and a zero byte")
    file.take(len(MAGIC))
    for field, wanted in (("version", VERSION), ("flags", 0)):
        if (found := file.fixed(2)) != wanted:
            raise BytecodeError(file.offset - 2, f"the header has {field} {found}, but only {wanted} is supported")
    payload = file.part("payload")
    file.finish()
    sections: dict[Section, Cursor] = {}
    while payload.left and Section.EXTRA not in sections:
        start, number = payload.offset, payload.fixed()
        if number not in list(Section) or number <= max(sections, default=0):
            raise BytecodeError(start, f"section {number} is unknown or out of order")
        sections[Section(number)] = payload.part(f"{Section(number).name.lower()} section")
    if missing := [kind for kind in _REQUIRED if kind not in sections]:
        raise BytecodeError(len(data), f"the file has no {missing[0].name.lower()} section")
    return sections
