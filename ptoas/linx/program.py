"""Encoded words, with what is known about where they came from."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

from ptoas.dialects.diagnostics import CompileError, Diagnostic, Position
from ptoas.dialects.linx.forms import word_bytes
from ptoas.dialects.linx.instructions import Instruction
from ptoas.dialects.linx.releases import IsaError, Release
from ptoas.dialects.linx.words import decode

MAX_WORDS = 500_000
MAX_STATEMENT = 4096
"""In characters. So it also bounds a name."""
TOO_MANY_WORDS = f"the program has more than the limit of {MAX_WORDS:,} words"


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not empty, without a list of them all."""
    number, last = 1, 0
    for line in re.finditer(".+", text):
        number, last = number + text.count("\n", last, line.start()), line.end()
        yield number, line[0]


class Word(NamedTuple):
    address: int
    bits: int
    instruction: Instruction

    @property
    def end(self) -> int:
        return self.address + word_bytes(self.bits)


class Program(NamedTuple):
    release: Release
    code: bytes
    functions: Mapping[str, int]
    """The address of each. It lasts until the next one."""
    positions: Mapping[int, Position]
    """The place in the assembly text of the word at each address. An object has none."""

    def error(self, address: int, message: str, *notes: Diagnostic) -> CompileError:
        return CompileError(self.diagnostic(address, message)._replace(notes=notes))

    def diagnostic(self, address: int, message: str) -> Diagnostic:
        position = self.positions.get(address)
        return Diagnostic("error", message if position else f"at 0x{address:x}: {message}", position)

    def words(self) -> Iterator[Word]:
        address, decoded = 0, dict[int, Instruction]()
        for number in count():
            if address == len(self.code):
                return
            if number == MAX_WORDS:
                raise self.error(address, TOO_MANY_WORDS)
            end = address + word_bytes(self.code[address])
            if end > len(self.code):
                raise self.error(address, "the code ends inside an instruction")
            bits = int.from_bytes(self.code[address:end], "little")
            if bits not in decoded:
                try:
                    decoded[bits] = decode(bits, self.release)
                except IsaError as error:
                    raise self.error(address, str(error)) from None
            yield Word(address, bits, decoded[bits])
            address = end
