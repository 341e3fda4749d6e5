"""The `ptobc` command. Its arguments, variables and exit statuses are upstream's."""

import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ptoas.bytecode import BytecodeError
from ptoas.cli.errors import OUT_OF_MEMORY, FileError
from ptoas.cli.files import read_bytes, read_verbatim, require_other_file, universal_text, write_output
from ptoas.cli.process import run_process
from ptoas.cli.startup import import_xdsl

_USAGE = """\
usage: ptobc encode INPUT.pto -o OUTPUT.ptobc
       ptobc decode INPUT.ptobc -o OUTPUT.pto

Converts between PTO text and PTO-BC v0 bytecode. A file named - is a standard stream.

Variables, each on when it is set to anything:
  PTOBC_ALLOW_GENERIC   encode ops that have no opcode
  PTOBC_EMIT_DEBUGINFO  encode the names of values and the positions of ops
  PTOBC_PRINT_LOC       decode with those positions, as loc(...)
  PTOBC_PRINT_GENERIC   decode to MLIR's generic form
  PTOBC_PRINT_PRETTY    decode floats as decimals, not as their bits
"""


def main(arguments: Sequence[str]) -> int:
    try:
        match arguments:
            case [*_] if not {"-h", "--help"}.isdisjoint(arguments):
                write_output("-", _USAGE)
            case ["encode" | "decode" as verb, path, "-o", output] | ["encode" | "decode" as verb, "-o", output, path]:
                require_other_file(path, output)
                write_output(output, _encoded(path) if verb == "encode" else _decoded(path))
            case _:
                sys.stderr.write(f"ptobc: error: {_mistake(arguments)}\n{_USAGE}" if arguments else _USAGE)
                return 2
    except FileError as error:
        print(f"ERROR: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print(f"ERROR: ptobc: {OUT_OF_MEMORY}", file=sys.stderr)
        return 1
    return 0


def _mistake(arguments: Sequence[str]) -> str:
    verb, *words = arguments
    if verb not in ("encode", "decode"):
        return f"the command is 'encode' or 'decode', not {verb!r}"
    inputs, outputs, rest = [], [], iter(words)
    for word in rest:
        if word == "-o":
            outputs.append(next(rest, None))
        elif word.startswith("-") and word != "-":
            return f"unknown option {word!r}"
        else:
            inputs.append(word)
    if len(inputs) != 1:
        return f"{verb} takes one input, not {len(inputs)}"
    return "-o is given more than once" if outputs[1:] else f"{verb} needs -o OUTPUT; '-o -' writes to standard output"


def _is_on(switch: str) -> bool:
    return f"PTOBC_{switch}" in os.environ


def _encoded(path: str) -> bytes:
    name, text = read_verbatim(path)
    # These import xDSL, which --help and a missing file do without.
    import_xdsl()
    from ptoas.bytecode.convert import to_bytecode
    from ptoas.dialects.diagnostics import CompileError
    from ptoas.text.source import Source

    source = Source(name, universal_text(text))
    try:
        return to_bytecode(source, allow_generic=_is_on("ALLOW_GENERIC"), debug_info=_is_on("EMIT_DEBUGINFO"))
    except CompileError as error:
        raise FileError(source.render(error.diagnostic).removesuffix("\n")) from error


def _decoded(path: str) -> str:
    name, data = read_bytes(path)
    import_xdsl()
    from ptoas.bytecode.convert import to_text

    try:
        return to_text(
            data, generic=_is_on("PRINT_GENERIC"), locations=_is_on("PRINT_LOC"), float_bits=not _is_on("PRINT_PRETTY")
        )
    except BytecodeError as error:
        raise FileError(f"{name}: error: {error}") from error


def run() -> NoReturn:
    run_process(main)


if __name__ == "__main__":
    run()
