"""The command line, in LLVM's option syntax, which upstream's callers use."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, NoReturn

from ptoas.options import Dumps, Options
from ptoas.version import LANGUAGE_VERSION, VERSION

REPORTED_VERSION = "PTOAS_REPORTED_VERSION"

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

_EPILOG = f"""\
Flags take one dash or two, and a value after '=' or as the next word. A switch also takes =true or =false.

examples:
  ptoas kernel.pto -o kernel.cpp --enable-insert-sync --pto-level=level3 --pto-arch a3
  ptoas kernel.pto --enable-insert-sync --pto-level=level3 --emit-pto-ir --remarks
  ptoas opt kernel.pto -p pto-simplify,pto-insert-sync

environment:
  {REPORTED_VERSION}  the version that --version starts with, for a front end that demands a newer one
"""

# Upstream's flags for what this compiler lacks. Each may be switched off; switching one on is an error.
_UNSUPPORTED_SWITCHES = (
    "enable-bufid_sync",
    "enable-inject-barrier-all-sync",
    "enable-graph-sync-solver",
    "enable-op-fusion",
    "emit-vpto",
    "emit-vpto-llvm-ir",
)


class UsageError(Exception):
    """Its text is the whole diagnostic."""


class Request(NamedTuple):
    input: str
    output: str
    options: Options
    remarks: bool


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"ptoas: error: {message}")


def _make_parser(is_opt: bool) -> _Parser:
    parser = _Parser(
        usage="ptoas opt [INPUT] -p PASSES [options]" if is_opt else "ptoas [INPUT] [-o OUTPUT] [options]",
        description="Runs single passes on PTO IR, and prints the IR."
        if is_opt
        else "Compiles a PTO kernel to C++ for the PTO-ISA library. 'ptoas opt' runs single passes.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument

    def switch(name: str, help: str) -> None:
        add(f"--{name}", action="store_true", help=help)
        add(f"--no-{name}", dest=name.replace("-", "_"), action="store_false", default=False, help=argparse.SUPPRESS)

    add("input", nargs="?", default="-", metavar="INPUT", help="a .pto file (default: standard input)")
    add("-o", dest="output", default="-", metavar="OUTPUT", help="the file to write (default: standard output)")
    add("--pto-arch", type=str.lower, choices=("a2", "a3", "a5"), help="the target (default: pto.target_arch, else a3)")
    if is_opt:
        add("-p", "--passes", default="", help="the passes to run, separated by commas; docs/cli.md lists them")
    else:
        levels = ("level1", "level2", "level3")
        add(
            "--pto-level",
            type=str.lower,
            choices=levels,
            default="level2",
            help="level3: the input gives all addresses",
        )
        add("--pto-backend", type=str.lower, choices=("emitc",), help="what to generate: C++")
        switch("enable-insert-sync", "insert the flags and barriers that order the pipes")
        switch("emit-pto-ir", "print the final IR instead of C++")
        switch("enable-tile-op-expand", "has no effect, as upstream")
        for name in _UNSUPPORTED_SWITCHES:
            switch(name, argparse.SUPPRESS)
    switch("remarks", "say what the compiler had to choose, such as a full barrier")
    for when in ("before", "after"):
        add(
            f"--mlir-print-ir-{when}", action="append", default=[], metavar="PASS", help=f"dump the IR {when} this pass"
        )
        switch(f"mlir-print-ir-{when}-all", f"dump the IR {when} each pass")
    add("--mlir-print-ir-tree-dir", metavar="DIR", help="write the dumps as files here, not to standard error")
    switch("mlir-print-ir-module-scope", "dump the whole module, which is always done")
    switch("mlir-print-op-generic", "print IR in MLIR's generic form")
    add("--version", action="store_true", help="print the language's version and this compiler's")
    add("-h", "--help", action="store_true", help="print this text")
    return parser


def _respelled(arguments: Sequence[str], parser: _Parser) -> Iterator[str]:
    """The arguments as argparse takes them."""
    actions = parser._option_string_actions
    words = iter(arguments)
    for word in words:
        if word == "--":
            yield from (word, *words)
        elif not word.startswith("-") or word == "-":
            yield word
        else:
            name, has_value, value = word.lstrip("-").partition("=")
            flag = f"{'-' if len(name) == 1 else '--'}{name}"
            if flag not in actions or name.startswith("no-"):
                parser.error(f"unknown option '{word}'{_closest(flag, actions)}")
            if actions[flag].nargs != 0:
                if not has_value and (value := next(words, "")) == "":
                    parser.error(f"{flag} needs a value")
                yield from (flag, value) if len(name) == 1 and not value.startswith("-") else (f"{flag}={value}",)
            elif has_value and value.lower() not in _BOOLEANS:
                parser.error(f"{flag} takes true or false, not '{value}'")
            elif not has_value or _BOOLEANS[value.lower()]:
                yield flag
            elif f"--no-{name}" in actions:
                yield f"--no-{name}"


def _closest(flag: str, known: dict[str, argparse.Action]) -> str:
    from difflib import get_close_matches

    matches = get_close_matches(flag, [name for name in known if not name.startswith("--no-")], n=1, cutoff=0.75)
    return f"; did you mean '{matches[0]}'?" if matches else "; see --help"


def _version_text() -> str:
    reported = os.environ.get(REPORTED_VERSION) or LANGUAGE_VERSION
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)+", reported):
        raise UsageError(f"ptoas: error: {REPORTED_VERSION} must look like 0.61, not {reported!r}")
    stated = f"; implements {LANGUAGE_VERSION}" * (reported != LANGUAGE_VERSION)
    return f"ptoas {reported} (Python implementation {VERSION}{stated})\n"


def parse_arguments(arguments: Sequence[str]) -> Request | str:
    """What to compile, or the text that --help or --version asks for."""
    is_opt = bool(arguments) and arguments[0] == "opt"
    parser = _make_parser(is_opt)
    given = parser.parse_args(list(_respelled(arguments[is_opt:], parser)))
    if given.help or given.version:
        return parser.format_help() if given.help else _version_text()

    def dumped(when: str) -> tuple[str, ...]:
        names = ",".join(getattr(given, f"mlir_print_ir_{when}")).split(",")
        return (*filter(None, names), *["all"] * getattr(given, f"mlir_print_ir_{when}_all"))

    dumps = Dumps(dumped("before"), dumped("after"), given.mlir_print_ir_tree_dir)
    options = Options(arch=given.pto_arch, generic_ir=given.mlir_print_op_generic, dumps=dumps)
    if is_opt:
        options = options._replace(passes=given.passes, emit_ir=True)
    else:
        for name in _UNSUPPORTED_SWITCHES:
            if getattr(given, name.replace("-", "_")):
                parser.error(f"--{name} is not supported")
        options = options._replace(
            level=given.pto_level, insert_sync=given.enable_insert_sync, emit_ir=given.emit_pto_ir
        )
    return Request(given.input, given.output, options, given.remarks)
