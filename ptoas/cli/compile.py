"""`ptoas` with no command, which compiles, and `ptoas opt`."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple

from ptoas.cli import flags
from ptoas.cli.console import compiling
from ptoas.cli.files import require_other_file, write_output
from ptoas.cli.syntax import Answered, Parser, refuse
from ptoas.options import Options
from ptoas.version import LANGUAGE_VERSION, VERSION

REPORTED_VERSION = "PTOAS_REPORTED_VERSION"

_DESCRIPTION = """\
Compiles a PTO kernel to C++ for the PTO-ISA library, or to VPTO, the instructions of a5.

other commands, each with a --help of its own:
  ptoas run      runs a kernel in the simulator
  ptoas check    proves a kernel's synchronisation, or finds the fault
  ptoas report   draws a kernel's pipes and memories on a web page
  ptoas opt      runs single passes
  ptoas migrate  rewrites retired ops
"""

_EPILOG = f"""\
Flags take one dash or two, and a value after '=' or as the next word. A switch also takes =true or =false.
Upstream's other flags are ignored if they cannot change the output, and refused if they ask for what is lacking.

examples:
  ptoas kernel.pto -o kernel.cpp --enable-insert-sync --pto-level=level3 --pto-arch a3
  ptoas kernel.pto --enable-insert-sync --pto-level=level3 --emit-pto-ir --remarks
  ptoas kernel.pto --enable-insert-sync --pto-arch=a5 --pto-backend=vpto --emit-vpto
  ptoas opt kernel.pto -p pto-simplify,pto-insert-sync

environment:
  {REPORTED_VERSION}  the version that --version starts with, for a front end that demands a newer one
"""


class Request(NamedTuple):
    input: str
    output: str
    options: Options
    remarks: bool


def _make_parser(is_opt: bool) -> Parser:
    if is_opt:
        usage = "ptoas opt [INPUT] -p PASSES [options]"
        parser = Parser(usage, "Runs single passes on PTO IR, and prints the IR.", _EPILOG)
    else:
        parser = Parser("ptoas [INPUT] [-o OUTPUT] [options]", _DESCRIPTION, _EPILOG)
    add = parser.add_argument
    add("input", nargs="?", default="-", metavar="INPUT", help="a .pto file (default: standard input)")
    add("-o", dest="output", default="-", metavar="OUTPUT", help="the file to write (default: standard output)")
    flags.add_target_flags(parser, "ignored here" if is_opt else "level3: the input gives all addresses")
    if is_opt:
        add("-p", "--passes", default="", help="the passes to run, separated by commas; a wrong name lists them")
    else:
        flags.add_lowering_flags(parser)
        parser.switch("emit-pto-ir", "print the final tile-level IR instead of C++")
        parser.switch("emit-vpto", "with --pto-backend=vpto: print the VPTO")
    flags.add_insight_flags(parser)
    add("--version", action="store_true", help="print the language's version and this compiler's")
    return parser


def _version_text() -> str:
    reported = os.environ.get(REPORTED_VERSION) or LANGUAGE_VERSION
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)+", reported):
        refuse(f"{REPORTED_VERSION} must look like 0.61, not {reported!r}")
    stated = f"; implements {LANGUAGE_VERSION}" * (reported != LANGUAGE_VERSION)
    return f"ptoas {reported} (Python implementation {VERSION}{stated})\n"


def _options(given: Namespace, is_opt: bool) -> Options:
    if is_opt:
        return flags.basic_options(given)._replace(passes=given.passes, emit_ir=True)
    if given.emit_pto_ir and given.emit_vpto:
        refuse("--emit-pto-ir and --emit-vpto are mutually exclusive")
    return flags.compile_options(given)._replace(
        level=given.pto_level or "level2",
        expand=not given.emit_pto_ir,
        emit_ir=given.emit_pto_ir,
        emit_vpto=given.emit_vpto,
    )


def read_command(arguments: Sequence[str]) -> Request:
    is_opt = bool(arguments) and arguments[0] == "opt"
    given = _make_parser(is_opt).read(arguments[is_opt:])
    if given.version:
        raise Answered(_version_text())
    return Request(given.input, given.output, _options(given, is_opt), given.remarks)


def options_from(words: Sequence[str]) -> Options:
    """The options that flags alone give. Without a level, the input decides it."""
    given = _make_parser(is_opt=False).read(words)
    if (given.input, given.output) != ("-", "-"):
        refuse("the flags cannot name an input or an output")
    return _options(given, is_opt=False)._replace(level=given.pto_level)


def main(arguments: Sequence[str]) -> int:
    request = read_command(arguments)
    if not request.options.emit_ir:
        require_other_file(request.input, request.output)
    with compiling(request.input, request.options, remarks=request.remarks) as compilation:
        output = compilation.run()
    write_output(request.output, output)
    return 0
