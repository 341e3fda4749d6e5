"""Assembly text to words."""

import re
from collections.abc import Iterator
from itertools import islice

from ptoas.dialects.diagnostics import CompileError, Diagnostic, Position
from ptoas.dialects.linx.fields import COMMENT, LABEL
from ptoas.dialects.linx.forms import word_bytes
from ptoas.dialects.linx.instructions import Instruction, ScalarStart
from ptoas.dialects.linx.releases import DEFAULT_RELEASE, RELEASES, IsaError, Release
from ptoas.dialects.linx.words import encode, form_of, parse
from ptoas.linx.blocks import checked_words
from ptoas.linx.program import MAX_STATEMENT, MAX_WORDS, TOO_MANY_WORDS, Program, numbered_lines


def assemble(text: str, release: Release | None = None, name: str = "<assembly>") -> Program:
    """Without `release`, it is the one of the text's `.isa` line, or the default. Raises `CompileError`."""
    assembler, statements = _Assembler(release), list(islice(_statements(text, name), MAX_WORDS + 1))
    if len(statements) > MAX_WORDS:
        raise _error(statements[-1][0], f"{TOO_MANY_WORDS}, labels and directives")
    for position, statement in statements:
        try:
            assembler.add(position, statement)
        except IsaError as error:
            raise _error(position._replace(column=position.column + error.column), str(error)) from None
    program = assembler.finish()
    checked_words(program)
    return program


def _error(position: Position, message: str) -> CompileError:
    return CompileError(Diagnostic("error", message, position))


def _statements(text: str, name: str) -> Iterator[tuple[Position, str]]:
    """Labels, with their colons, and directives and instructions."""
    statement = re.compile(rf"{LABEL}:|\S.*", re.ASCII)
    for number, line in numbered_lines(text):
        for match in statement.finditer(re.split(COMMENT, line, maxsplit=1)[0].rstrip()):
            yield Position(name, number, match.start() + 1), match[0]


class _Assembler:
    def __init__(self, release: Release | None) -> None:
        self._release = release
        self._is_chosen = release is not None
        self._address = 0
        self._labels: dict[str, int] = {}
        self._functions: dict[str, Position] = {}
        self._instructions: dict[int, Instruction] = {}
        self._positions: dict[int, Position] = {}

    def add(self, position: Position, statement: str) -> None:
        if len(statement) > MAX_STATEMENT:
            raise IsaError(f"the statement is longer than the limit of {MAX_STATEMENT} characters")
        if re.fullmatch(f"{LABEL}:", statement, re.ASCII):
            if statement[:-1] in self._labels:
                raise IsaError(f"the label '{statement[:-1]}' is defined twice")
            self._labels[statement[:-1]] = self._address
        elif statement.startswith("."):
            self._directive(position, " ".join(statement.split()))
        else:
            self._release = self._release or DEFAULT_RELEASE
            instruction = parse(statement, self._release)
            self._instructions[self._address], self._positions[self._address] = instruction, position
            self._address += word_bytes(form_of(instruction, self._release).base)

    def _directive(self, position: Position, statement: str) -> None:
        if match := re.fullmatch(rf"\.globa?l ({LABEL})|\.type ({LABEL}) ?, ?@function", statement, re.ASCII):
            self._functions.setdefault(match[1] or match[2], position)
        elif statement.startswith(".isa "):
            if not (named := RELEASES.get(statement.removeprefix(".isa "))):
                raise IsaError(f".isa takes one of {', '.join(RELEASES)}")
            if self._release not in (None, named):
                if not self._is_chosen:
                    raise IsaError(f".isa must come first: the instructions above were read as {DEFAULT_RELEASE.name}")
                raise IsaError(f"this text is for {named.name}, but is being assembled for another release")
            self._release, self._is_chosen = named, True
        # A function's size is always the distance to the next one.
        elif not re.fullmatch(rf"\.text|\.size {LABEL} ?,.+", statement):
            raise IsaError("expected .text, .isa RELEASE, .globl NAME, .type NAME,@function or .size NAME, SIZE")

    def finish(self) -> Program:
        release, code = self._release or DEFAULT_RELEASE, bytearray()
        for address, instruction in self._instructions.items():
            if isinstance(instruction, ScalarStart) and instruction.target in self._labels:
                instruction = instruction._replace(target=self._labels[str(instruction.target)] - address)
            try:
                word = encode(instruction, release)
            except IsaError as error:
                raise _error(self._positions[address], str(error)) from None
            code += word.to_bytes(word_bytes(word), "little")
        for name, position in self._functions.items():
            if self._labels.get(name) not in self._instructions:
                raise _error(position, f"the function '{name}' needs a label, and code after it")
        functions = {name: address for name, address in self._labels.items() if name in self._functions}
        return Program(release, bytes(code), functions, self._positions)
