"""Relocatable ELF64 objects that carry their ISA's identity."""

import re
import struct
from typing import NamedTuple

from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.linx.fields import LABEL
from ptoas.dialects.linx.lock import NOTE_SECTION, identified_release, packaged_lock
from ptoas.dialects.linx.releases import RELEASES, IsaError, Release
from ptoas.linx.program import MAX_STATEMENT, Program

MAGIC = b"\x7fELF"

_IDENT = MAGIC + b"\x02\x01\x01"
"""64 bits, little-endian, version 1."""
_MACHINE, _RELOCATABLE = 0xE9, 1
_HEADER, _SECTION, _SYMBOL, _NOTE = map(struct.Struct, ("<16sHHIQQQIHHHHHH", "<IIQQQQIIQQ", "<IBBHQQ", "<III4s"))
_PROGBITS, _SYMTAB, _STRTAB, _RELA, _NOTE_TYPE, _REL = 1, 2, 3, 4, 7, 9
_ALLOCATED, _EXECUTABLE = 2, 4
_GLOBAL, _FUNCTION = 0x10, 2
_MOST_SYMBOLS = 20_000
_NOTE_OWNER, _IDENTITY_NOTE = b"PTO\0", 1


class _Section(NamedTuple):
    name: str
    kind: int
    data: bytes
    flags: int = 0
    alignment: int = 1
    link: int = 0
    info: int = 0
    entry_size: int = 0


def _padded(data: bytes, alignment: int) -> bytes:
    return data + bytes(-len(data) % alignment)


def _strings(names: list[str]) -> tuple[bytes, dict[str, int]]:
    table, offsets = bytearray(1), {}
    for name in names:
        offsets[name] = len(table)
        table += name.encode() + b"\0"
    return bytes(table), offsets


def write_object(program: Program) -> bytes:
    descriptor = packaged_lock()[program.release.name].descriptor()
    note = _NOTE.pack(len(_NOTE_OWNER), len(descriptor), _IDENTITY_NOTE, _NOTE_OWNER) + _padded(descriptor, 4)
    strings, offsets = _strings(list(program.functions))
    starts = sorted(set(program.functions.values()))
    ends = dict(zip(starts, [*starts[1:], len(program.code)], strict=False))
    text_index, strings_index, names_index = 1, 4, 5
    symbols = bytes(_SYMBOL.size) + b"".join(
        _SYMBOL.pack(offsets[name], _GLOBAL | _FUNCTION, 0, text_index, start, ends[start] - start)
        for name, start in program.functions.items()
    )
    sections = [
        _Section(".text", _PROGBITS, program.code, _ALLOCATED | _EXECUTABLE, 2),
        _Section(NOTE_SECTION, _NOTE_TYPE, note, _ALLOCATED, 4),
        _Section(".symtab", _SYMTAB, symbols, alignment=8, link=strings_index, info=1, entry_size=_SYMBOL.size),
        _Section(".strtab", _STRTAB, strings),
    ]
    names, offsets = _strings([*(section.name for section in sections), ".shstrtab"])
    sections.append(_Section(".shstrtab", _STRTAB, names))
    body, table = b"", bytes(_SECTION.size)
    for name, kind, data, flags, alignment, link, info, entry_size in sections:
        body = _padded(body, alignment)
        start = _HEADER.size + len(body)
        table += _SECTION.pack(offsets[name], kind, flags, 0, start, len(data), link, info, alignment, entry_size)
        body += data
    body = _padded(body, 8)
    sizes = _HEADER.size, 0, 0, _SECTION.size, len(sections) + 1, names_index
    return _HEADER.pack(_IDENT, _RELOCATABLE, _MACHINE, 1, 0, 0, _HEADER.size + len(body), 0, *sizes) + body + table


def read_object(data: bytes, release: Release | None = None) -> Program:
    """Raises `CompileError` unless its identity is the lock's, and is that of `release` if one is given."""
    try:
        sections = _sections(data)
        name = identified_release(_descriptor(sections), packaged_lock(), release.name if release else None)
        code = [index for index, each in enumerate(sections) if each.flags & _EXECUTABLE and each.data]
        if len(code) > 1 or any(each.kind in (_REL, _RELA) for each in sections):
            raise IsaError("an object with relocations, or with several sections of code, is not supported")
        if not code:
            return Program(RELEASES[name], b"", {}, {})
        return Program(RELEASES[name], sections[code[0]].data, _functions(sections, code[0]), {})
    except IsaError as error:
        raise CompileError(Diagnostic("error", str(error))) from None
    except (struct.error, IndexError, ValueError):
        raise CompileError(Diagnostic("error", "the object is damaged or cut short")) from None


def _sections(data: bytes) -> list[_Section]:
    ident, kind, machine, _, _, _, table, *_, entry_size, count, names_index = _HEADER.unpack_from(data)
    if not ident.startswith(_IDENT) or (kind, machine) != (_RELOCATABLE, _MACHINE):
        raise IsaError("this is not a relocatable little-endian ELF64 object for Linx")
    headers = list(_SECTION.iter_unpack(_span(data, table, count * entry_size)))
    # Sections that overlap could add up to far more than the file.
    if sum(header[5] for header in headers) > len(data):
        raise ValueError
    names = _span(data, *headers[names_index][4:6])
    return [
        _Section(_string(names, name), kind, _span(data, start, size), flags, alignment, link)
        for name, kind, flags, _, start, size, link, _, alignment, _ in headers
    ]


def _span(data: bytes, start: int, size: int) -> bytes:
    if start + size > len(data):
        raise ValueError
    return data[start : start + size]


def _string(table: bytes, start: int) -> str:
    return table[start : table.index(0, start, start + MAX_STATEMENT)].decode()


def _descriptor(sections: list[_Section]) -> bytes:
    notes = [each for each in sections if each.name == NOTE_SECTION and each.kind == _NOTE_TYPE]
    if len(notes) != 1:
        raise IsaError(f"missing-identity: an object has one {NOTE_SECTION} section, but this has {len(notes)}")
    owner_size, size, kind, owner = _NOTE.unpack_from(note := notes[0].data)
    descriptor = _span(note, _NOTE.size, size)
    is_alone = len(note) == _NOTE.size + len(_padded(descriptor, 4))
    if (owner_size, kind, owner) != (len(_NOTE_OWNER), _IDENTITY_NOTE, _NOTE_OWNER) or not is_alone:
        raise IsaError(f"missing-identity: {NOTE_SECTION} must hold one note, of the owner PTO and the type 1")
    return descriptor


def _functions(sections: list[_Section], code_index: int) -> dict[str, int]:
    functions, tables = {}, [each for each in sections if each.kind == _SYMTAB]
    if sum(len(table.data) for table in tables) > _MOST_SYMBOLS * _SYMBOL.size:
        raise IsaError(f"the object has more than the limit of {_MOST_SYMBOLS:,} symbols")
    for table in tables:
        for offset, info, _, section, address, _ in _SYMBOL.iter_unpack(table.data):
            if info & 0xF == _FUNCTION and section == code_index:
                if not re.fullmatch(LABEL, name := _string(sections[table.link].data, offset), re.ASCII):
                    raise IsaError(f"the function name {name!r:.40} is not a label")
                if address >= len(sections[code_index].data):
                    raise IsaError(f"the function {name!r:.40} starts past the end of the code")
                functions[name] = address
    return functions
