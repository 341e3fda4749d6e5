"""The `ptoas linx` commands."""

import os
import re
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from ptoas.cli.errors import Answered, FileError, ReportedError
from ptoas.cli.files import read_bytes, read_input, require_other_file, universal_text, write_output
from ptoas.cli.flags import linx_release
from ptoas.cli.syntax import Parser, did_you_mean, refuse

_HELP = """\
usage: ptoas linx COMMAND ...

  as    assemble text to words, or to an ELF object
  dis   disassemble an object, or words
  lock  check a lock, and print its identities

Each takes --help.
"""


def main(arguments: Sequence[str]) -> int:
    commands = {"as": _assemble, "dis": _disassemble, "lock": _check_lock}
    if arguments and arguments[0] in ("-h", "--help", "-help"):
        raise Answered(_HELP)
    if not arguments or arguments[0] not in commands:
        hint = did_you_mean(arguments[0], commands) if arguments else ""
        refuse(f"linx takes one of the commands {', '.join(commands)}{hint}")
    commands[arguments[0]](arguments[1:])
    return 0


def is_object(path: str) -> bool:
    """A stream is not looked at, since that would take bytes from it."""
    try:
        if path == "-" or not os.path.isfile(path):
            return False
        with open(path, "rb") as file:
            return file.read(4) == b"\x7fELF"
    except OSError:
        return False


@contextmanager
def reporting(name: str, text: str = "") -> Iterator[None]:
    from ptoas.dialects.diagnostics import CompileError
    from ptoas.text.source import Source

    try:
        yield
    except CompileError as error:
        sys.stderr.write(Source(name, text).render(error.diagnostic))
        raise ReportedError from error


def _read(parser: Parser, arguments: Sequence[str], output_help: str, default_release: str) -> Namespace:
    parser.add_argument("-o", dest="output", metavar="OUTPUT", help=output_help)
    parser.add_argument("--linx-isa", metavar="RELEASE", help=f"the ISA release (default: {default_release})")
    return parser.read(arguments)


def _assemble(arguments: Sequence[str]) -> None:
    parser = Parser("ptoas linx as INPUT [-o OBJECT] [--linx-isa RELEASE]", "Assembles single words or whole blocks.")
    parser.add_argument("input", metavar="INPUT", help="assembly text, or - for standard input")
    given = _read(
        parser, arguments, "write an ELF object, instead of printing the words", "that of .isa, or the newest"
    )
    require_other_file(given.input, given.output or "-")
    release, (name, text) = linx_release(given.linx_isa), read_input(given.input)
    from ptoas.linx.assembler import assemble
    from ptoas.linx.disassembler import word_listing
    from ptoas.linx.elf import write_object

    with reporting(name, text):
        program = assemble(text, release, name)
    write_output(given.output or "-", write_object(program) if given.output else word_listing(program))


def _disassemble(arguments: Sequence[str]) -> None:
    usage = "ptoas linx dis (INPUT | WORD...) [-o OUTPUT] [--linx-isa RELEASE]"
    parser = Parser(usage, "Disassembles an object, or words. Words do not say their release, so they need --linx-isa.")
    inputs_help = "an object, a file of hexadecimal words, - for standard input, or words such as 0x04005e13"
    parser.add_argument("inputs", nargs="+", metavar="INPUT", help=inputs_help)
    given = _read(parser, arguments, "write here, not to standard output", "that of the object's note")
    release = linx_release(given.linx_isa)
    if all(re.fullmatch(r"0[xX]\w+", each) for each in given.inputs):
        name, data = "<words>", " ".join(given.inputs).encode()
    elif len(given.inputs) == 1:
        require_other_file(given.inputs[0], given.output or "-")
        name, data = read_bytes(given.inputs[0])
    else:
        refuse("dis takes one file, or words that each start with 0x")
    from ptoas.linx.disassembler import disassemble, read_words
    from ptoas.linx.elf import MAGIC, read_object

    if data.startswith(MAGIC):
        with reporting(name):
            output = disassemble(read_object(data, release))
    elif release is None:
        refuse(f"{name} is no object, and one word means different things in different releases; give --linx-isa")
    else:
        with reporting(name, text := universal_text(data.decode(errors="replace"))):
            output = disassemble(read_words(text, release, name))
    write_output(given.output or "-", output)


def _check_lock(arguments: Sequence[str]) -> None:
    from ptoas.dialects.linx.lock import LOCK_PATH, read_lock
    from ptoas.dialects.linx.releases import IsaError

    parser = Parser("ptoas linx lock [FILE]", "Checks a lock, and prints the identity of each of its releases.")
    parser.add_argument("input", nargs="?", default=str(LOCK_PATH), metavar="FILE", help="default: the package's own")
    name, text = read_input(parser.read(arguments).input)
    try:
        lock = read_lock(text)
    except IsaError as error:
        raise FileError(f"{name}: error: {error}") from error
    write_output("-", b"".join(identity.descriptor() + b"\n" for identity in lock.values()))
