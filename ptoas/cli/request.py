"""The command line of a compile."""

import os
import re
from argparse import Namespace
from collections.abc import Sequence
from typing import NamedTuple, NoReturn

from ptoas.cli import COMMANDS, flags
from ptoas.cli.errors import Answered
from ptoas.cli.job import Job
from ptoas.cli.outcome import CACHE_VARIABLE
from ptoas.cli.syntax import Parser, refuse
from ptoas.options import Options
from ptoas.version import LANGUAGE_VERSION, VERSION

REPORTED_VERSION = "PTOAS_REPORTED_VERSION"

_DESCRIPTION = """\
Compiles a PTO kernel to C++ for the PTO-ISA library, to VPTO, the instructions of a5, or to Linx blocks.

other commands, each with a --help of its own:
  ptoas build    compiles each kernel in a folder, on all cores
  ptoas run      runs a kernel in the simulator
  ptoas check    proves a kernel's synchronisation, or finds the fault
  ptoas report   draws a kernel's pipes and memories on a web page
  ptoas opt      runs single passes
  ptoas migrate  rewrites retired ops
  ptoas linx     assembles and disassembles Linx words and objects
"""

_EPILOG = f"""\
Flags take one dash or two, and a value after '=' or as the next word. A switch also takes =true or =false.
Upstream's other flags are ignored if they cannot change the output, and refused if they ask for what is lacking.

examples:
  ptoas kernel.pto -o kernel.cpp --enable-insert-sync --pto-level=level3 --pto-arch a3
  ptoas kernel.pto --enable-insert-sync --pto-level=level3 --emit-pto-ir --remarks
  ptoas kernel.pto --enable-insert-sync --pto-arch=a5 --pto-backend=vpto --emit-vpto

environment:
  {CACHE_VARIABLE}         a folder in which to keep compiles, so that an unchanged one is not repeated
  {REPORTED_VERSION}  the version that --version starts with, for a front end that demands a newer one
"""


class Request(NamedTuple):
    input: str
    output: str
    job: Job


def add_files(parser: Parser) -> None:
    add = parser.add_argument
    add("input", nargs="?", default="-", metavar="INPUT", help="a .pto file (default: standard input)")
    add("-o", dest="output", default="-", metavar="OUTPUT", help="the file to write (default: standard output)")


def add_job_flags(parser: Parser, level_help: str) -> None:
    flags.add_target_flags(parser, level_help)
    flags.add_lowering_flags(parser)
    parser.switch("emit-pto-ir", "print the final tile-level IR instead of C++")
    parser.switch("emit-vpto", "with --pto-backend=vpto: print the VPTO")
    parser.switch("emit-linx-object", "with --pto-backend=linx: write an ELF object, as an OUTPUT in .o does")
    flags.add_insight_flags(parser)


def job_from(given: Namespace) -> Job:
    """Without a level, the input decides it."""
    if given.emit_pto_ir and given.emit_vpto:
        refuse("--emit-pto-ir and --emit-vpto are mutually exclusive")
    options = flags.compile_options(given)._replace(
        expand=not given.emit_pto_ir, emit_ir=given.emit_pto_ir, emit_vpto=given.emit_vpto
    )
    if given.emit_linx_object and (options.backend != "linx" or options.emit_ir):
        refuse("--emit-linx-object requires --pto-backend=linx, and no other --emit flag")
    return Job(options, given.remarks, given.emit_linx_object)


def _make_parser() -> Parser:
    parser = Parser("ptoas [INPUT] [-o OUTPUT] [options]", _DESCRIPTION, _EPILOG)
    add_files(parser)
    add_job_flags(parser, "level3: the input gives all addresses")
    parser.add_argument("--version", action="store_true", help="print the language's version and this compiler's")
    return parser


def _version_text() -> str:
    reported = os.environ.get(REPORTED_VERSION) or LANGUAGE_VERSION
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)+", reported):
        refuse(f"{REPORTED_VERSION} must look like 0.61, not {reported!r}")
    stated = f"; implements {LANGUAGE_VERSION}" * (reported != LANGUAGE_VERSION)
    return f"ptoas {reported} (Python implementation {VERSION}{stated})\n"


def _refuse_command(word: str) -> NoReturn:
    from ptoas.dialects.spelling import asking, meant

    advice = asking(f"ptoas {each}" for each in meant(word, COMMANDS)) or "; `ptoas KERNEL` compiles, and see --help"
    refuse(f"'{word}' is neither a file nor a command{advice}")


def read_command(words: Sequence[str]) -> Request:
    if words and words[0].isalpha() and not os.path.exists(words[0]):
        _refuse_command(words[0])
    given = _make_parser().read(words)
    if given.version:
        raise Answered(_version_text())
    given.pto_level = given.pto_level or "level2"
    job = job_from(given)
    return Request(given.input, given.output, job._replace(prefers_object=True) if given.output.endswith(".o") else job)


def options_from(words: Sequence[str]) -> Options:
    """The options that flags alone give."""
    given = _make_parser().read(words)
    if (given.input, given.output) != ("-", "-"):
        refuse("the flags cannot name an input or an output")
    if given.emit_linx_object:
        refuse("--emit-linx-object is for the command, since a call gives text")
    return job_from(given).options
