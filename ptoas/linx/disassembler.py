"""Words to text that assembles to the same words."""

import re
from collections import defaultdict

from ptoas.dialects.diagnostics import CompileError, Diagnostic, Position
from ptoas.dialects.linx.forms import word_bytes
from ptoas.dialects.linx.instructions import ScalarStart
from ptoas.dialects.linx.releases import Release
from ptoas.dialects.linx.words import text_of, word_text
from ptoas.linx.blocks import checked_words
from ptoas.linx.program import MAX_WORDS, TOO_MANY_WORDS, Program, numbered_lines


def disassemble(program: Program) -> str:
    """Raises `CompileError` for an illegal word or block."""
    words = checked_words(program)
    labels: dict[int, list[str]] = defaultdict(list)
    for name, address in program.functions.items():
        labels[address] += [f".globl {name}", f"{name}:"]
    addresses, targets = {word.address for word in words}, dict[int, str]()
    lines = []
    for address, bits, instruction in words:
        if isinstance(instruction, ScalarStart) and isinstance(instruction.target, int):
            to = address + instruction.target
            if to in addresses:
                instruction = instruction._replace(target=targets.setdefault(to, _label(to, program)))
        lines.append(f"  {text_of(instruction, program.release):<56} # {address:04x}: {word_text(bits)}")
    for address, label in targets.items():
        labels[address].append(f"{label}:")
    body = (each for word, line in zip(words, lines, strict=True) for each in (*labels.get(word.address, ()), line))
    return "\n".join((f".isa {program.release.name}", *body, ""))


def _label(address: int, program: Program) -> str:
    label = f".L{address:x}"
    while label in program.functions:
        label += "_"
    return label


def word_listing(program: Program) -> str:
    """A word on each line, with its text as a comment."""
    words = program.words()
    return "".join(f"{word_text(bits):<10} # {text_of(each, program.release)}\n" for _, bits, each in words)


def read_words(text: str, release: Release, name: str) -> Program:
    """From hexadecimal words between spaces or commas."""
    code, positions = bytearray(), {}
    for number, line in numbered_lines(text):
        for match in re.finditer(r"[^\s,]+", line.partition("#")[0]):
            positions[len(code)] = position = Position(name, number, match.start() + 1)
            if len(positions) > MAX_WORDS:
                raise CompileError(Diagnostic("error", TOO_MANY_WORDS, position))
            if not re.fullmatch("(0[xX])?[0-9a-fA-F]{1,16}", match[0]):
                raise CompileError(Diagnostic("error", "expected a word in hexadecimal", position))
            word = int(match[0], 16)
            if word >> 8 * (size := word_bytes(word)):
                message = f"the low bits of this word make it {8 * size} bits long, but it has more"
                raise CompileError(Diagnostic("error", message, position))
            code += word.to_bytes(size, "little")
    return Program(release, bytes(code), {}, positions)
