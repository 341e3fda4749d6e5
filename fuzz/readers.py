"""The targets that take any bytes: each has a reader, and a way to draw and to change its inputs."""

from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import NamedTuple

from fuzz.seeds import Seeds
from fuzz.words import garbled
from ptoas.bytecode import BytecodeError
from ptoas.bytecode.convert import to_text
from ptoas.bytecode.encoder import encode
from ptoas.bytecode.wire import Section, framed, listed, sections_of, sized
from ptoas.dialects.diagnostics import CompileError
from ptoas.dialects.linx.releases import RELEASES
from ptoas.linx.assembler import assemble
from ptoas.linx.disassembler import disassemble, read_words, word_listing
from ptoas.linx.elf import read_object, write_object
from ptoas.linx.program import Program
from ptoas.options import LinxOptions, Options
from ptoas.pipeline import Compilation
from ptoas.sim.launch import Settings
from ptoas.sim.linx.launch import run_program
from ptoas.text.printer import print_module
from ptoas.text.retired import MalformedOpError, migrate
from ptoas.text.source import Source

Havoc = Callable[[bytes], bytes]
"""The fuzzer's own mutation, which knows no format."""


class Reader(NamedTuple):
    read: Callable[[bytes], None]
    seed: Callable[[Seeds, Random], bytes]
    """Raises `CompileError` if the kernel that it drew has no such form."""
    mutate: Callable[[bytes, Random, Havoc], bytes]


def _read_text(data: bytes) -> None:
    source = Source("kernel.pto", data.decode(errors="replace"))
    with suppress(MalformedOpError):
        migrate(source.text)
    try:
        module = Compilation(source, Options()).verified()
    except CompileError as error:
        source.render(error.diagnostic)
    else:
        print_module(module)
        encode(module, allow_generic=True, debug_info=True)


def _text_seed(seeds: Seeds, random: Random) -> bytes:
    as_written = seeds.file("*.pto") if random.random() < 0.1 else None
    return as_written or print_module(seeds.kernel(), generic=random.random() < 0.3).encode()


def _mutate_text(data: bytes, random: Random, havoc: Havoc) -> bytes:
    return havoc(data) if random.random() < 0.2 else garbled(data.decode(errors="replace"), random).encode()


def _read_bytecode(data: bytes) -> None:
    to_text(data, locations=True, float_bits=bool(len(data) % 2))


def _bytecode_seed(seeds: Seeds, random: Random) -> bytes:
    stored = seeds.file("*.ptobc") if random.random() < 0.2 else None
    return stored or encode(seeds.kernel(), allow_generic=True, debug_info=random.random() < 0.3)


def _mutate_bytecode(data: bytes, random: Random, havoc: Havoc) -> bytes:
    """Mostly changes one section or one string, and keeps the lengths around it right."""
    with suppress(BytecodeError):
        sections = {kind: cursor.take(cursor.left) for kind, cursor in sections_of(data).items()}
        if random.random() < 0.3:
            cursor = sections_of(data)[Section.STRINGS]
            strings = [cursor.take(cursor.count()) for _ in range(cursor.count())] or [b""]
            at = random.randrange(len(strings))
            strings[at] = _mutate_text(strings[at], random, havoc)
            return framed(sections | {Section.STRINGS: listed(map(sized, strings))})
        if random.random() < 0.9:
            kind = random.choice([*sections, *[Section.MODULE] * 6])
            return framed(sections | {kind: _mutate_bytes(sections[kind], random, havoc)})
    return havoc(data)


def _mutate_bytes(data: bytes, random: Random, havoc: Havoc) -> bytes:
    if not data or random.random() < 0.4:
        return havoc(data)
    old = data[at := random.randrange(len(data))]
    new = random.choice((0, 1, old + 1, old - 1, old ^ 1 << random.randrange(8), random.choice(data)))
    return data[:at] + bytes([new % 256]) + data[at + 1 :]


def _use(program: Program) -> None:
    word_listing(program)
    again = assemble(disassemble(read_object(write_object(program))))
    assert again.code == program.code
    run_program(program, next(iter(program.functions), None), [None] * 6 + [4] * 4, Settings())


def _read_assembly(data: bytes) -> None:
    text = data.decode(errors="replace")
    with suppress(CompileError):
        disassemble(read_words(text, list(RELEASES.values())[len(text) % len(RELEASES)], "words"))
    try:
        _use(assemble(text))
    except CompileError as error:
        Source("<assembly>", text).render(error.diagnostic)


def _assembly_seed(seeds: Seeds, random: Random) -> bytes:
    linx = LinxOptions(random.choice(list(RELEASES)), random.choice((1, 1, 4)))
    options = Options(level=None, backend="linx", linx=linx)
    return Compilation(Source("kernel.pto", print_module(seeds.kernel())), options).run().encode()


def _mutate_assembly(data: bytes, random: Random, havoc: Havoc) -> bytes:
    """Also changes the words themselves, which brings in instructions that the compiler never writes."""
    if random.random() < 0.3:
        with suppress(CompileError):
            program = assemble(data.decode(errors="replace"))
            return disassemble(program._replace(code=_mutate_bytes(program.code, random, havoc))).encode()
    return _mutate_text(data, random, havoc)


def _read_object(data: bytes) -> None:
    program = read_object(data)
    with suppress(CompileError):
        disassemble(program)
    run_program(program, None, [None] * 6 + [4] * 4, Settings())


def _object_seed(seeds: Seeds, random: Random) -> bytes:
    return write_object(assemble(_assembly_seed(seeds, random).decode()))


def _mutate_object(data: bytes, random: Random, havoc: Havoc) -> bytes:
    if random.random() < 0.5:
        with suppress(CompileError):
            program = read_object(data)
            return write_object(program._replace(code=_mutate_bytes(program.code, random, havoc)))
    return _mutate_bytes(data, random, havoc)


READERS = {
    "text": Reader(_read_text, _text_seed, _mutate_text),
    "bytecode": Reader(_read_bytecode, _bytecode_seed, _mutate_bytecode),
    "assembly": Reader(_read_assembly, _assembly_seed, _mutate_assembly),
    "object": Reader(_read_object, _object_seed, _mutate_object),
}
