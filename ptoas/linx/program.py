"""Encoded words, with what is known about where they came from."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from ptoas.dialects.diagnostics import CompileError, Diagnostic, Position
from ptoas.dialects.linx.forms import word_bytes
from ptoas.dialects.linx.instructions import Instruction
from ptoas.dialects.linx.releases import IsaError, Release
from ptoas.dialects.linx.words import decode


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
        while address < len(self.code):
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
