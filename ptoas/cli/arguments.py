"""The command line, in LLVM's option syntax, which upstream's callers use."""

import argparse
import os
import re
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple, NoReturn

from ptoas.options import Dumps, Options
from ptoas.version import LANGUAGE_VERSION, VERSION

REPORTED_VERSION = "PTOAS_REPORTED_VERSION"

_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}

_SYNC_SWITCHES: dict[str, tuple[Literal["flags", "bufid", "barriers"], str]] = {
    "enable-insert-sync": ("flags", "insert the flags and barriers that order the pipes"),
    "enable-graph-sync-solver": ("flags", "the same"),
    "enable-bufid_sync": ("bufid", "a5 only: order the pipes with get_buf and rls_buf"),
    "enable-inject-barrier-all-sync": ("barriers", "order the pipes with a full barrier before each op"),
}

_EPILOG = f"""\
Flags take one dash or two, and a value after '=' or as the next word. A switch also takes =true or =false.
Upstream's other flags are ignored if they cannot change the output, and refused if they ask for what is lacking.

examples:
  ptoas kernel.pto -o kernel.cpp --enable-insert-sync --pto-level=level3 --pto-arch a3
  ptoas kernel.pto --enable-insert-sync --pto-level=level3 --emit-pto-ir --remarks
  ptoas opt kernel.pto -p pto-simplify,pto-insert-sync
  ptoas migrate kernels/*.pto

environment:
  {REPORTED_VERSION}  the version that --version starts with, for a front end that demands a newer one
"""


class UsageError(Exception):
    """Its text is the whole diagnostic."""


class Request(NamedTuple):
    input: str
    output: str
    options: Options
    remarks: bool


class Migration(NamedTuple):
    inputs: list[str]
    output: str | None
    """None rewrites each input in place."""


def _refuse(message: str) -> NoReturn:
    raise UsageError(f"ptoas: error: {message}")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        _refuse(message)


def _make_parser(is_opt: bool) -> _Parser:
    parser = _Parser(
        usage="ptoas opt [INPUT] -p PASSES [options]" if is_opt else "ptoas [INPUT] [-o OUTPUT] [options]",
        description="Runs single passes on PTO IR, and prints the IR."
        if is_opt
        else "Compiles a PTO kernel to C++ for the PTO-ISA library. 'ptoas opt' runs single passes,\n"
        "and 'ptoas migrate' rewrites retired ops.",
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
    levels = ("level1", "level2", "level3")
    level_help = "ignored here" if is_opt else "level3: the input gives all addresses"
    add("--pto-level", type=str.lower, choices=levels, default="level2", help=level_help)
    if is_opt:
        add("-p", "--passes", default="", help="the passes to run, separated by commas; a wrong name lists them")
    else:
        add("--pto-backend", type=str.lower, choices=("emitc", "vpto"), help="only emitc, for C++, is supported")
        for name, (_, effect) in _SYNC_SWITCHES.items():
            switch(name, effect)
        ids_help = "with the solver's flag: the most event ids to use between two pipes"
        add("--graph-sync-solver-event-id-max", type=int, default=8, metavar="N", help=ids_help)
        planners = ("legacy", "modern", "compact")
        add("--plan-memory-impl", choices=planners, help="compact: the fewest bytes; otherwise the least waiting")
        switch("allow-fixed-addresses", "below level3, keep the addresses that the input gives and plan around them")
        switch("disable-infer-layout", "do not infer the layout of a view from its strides")
        switch("enable-op-fusion", "a5 only; the C++ back end makes the same calls with it as without")
        switch("emit-pto-ir", "print the final IR instead of C++")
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
            given, flag = value if has_value else None, f"{'-' if len(name) == 1 else '--'}{name}"
            if flag not in actions or name.startswith("no-"):
                _pass_over(word.partition("=")[0], given, words, parser)
            elif actions[flag].nargs != 0:
                yield f"{flag}={_value(flag, given, words)}"
            elif _is_on(flag, given):
                yield flag
            elif f"--no-{name}" in actions:
                yield f"--no-{name}"


def _value(flag: str, given: str | None, words: Iterator[str]) -> str:
    value = next(words, "") if given is None else given
    if value in ("", "--"):
        _refuse(f"{flag} needs a value")
    return value


def _is_on(flag: str, given: str | None) -> bool:
    if given is not None and given.lower() not in _BOOLEANS:
        _refuse(f"{flag} takes true or false, not '{given}'")
    return given is None or _BOOLEANS[given.lower()]


def _pass_over(typed: str, given: str | None, words: Iterator[str], parser: _Parser) -> None:
    """Consumes a flag that is not ours, if it is one of upstream's and changes nothing."""
    from ptoas.cli import upstream_flags as upstream

    name = typed.lstrip("-")
    flag = f"--{name}"
    if name in upstream.IGNORED_SWITCHES:
        _is_on(flag, given)
    elif name in upstream.IGNORED_VALUES:
        value, choices = _value(flag, given, words), upstream.IGNORED_VALUES[name]
        if choices and value not in choices:
            _refuse(f"{flag} takes one of {', '.join(choices)}, not '{value}'")
    elif name in upstream.REFUSED_SWITCHES:
        if _is_on(flag, given):
            _refuse(f"{flag} is not supported; {upstream.REFUSED_SWITCHES[name]}")
    elif name in upstream.REFUSED_VALUES:
        _refuse(f"{flag} is not supported; {upstream.REFUSED_VALUES[name]}")
    else:
        from difflib import get_close_matches

        own = [known.lstrip("-") for known in parser._option_string_actions if not known.startswith("--no-")]
        matches = get_close_matches(name, [*own, *upstream.NAMES], n=1, cutoff=0.75)
        _refuse(f"unknown option '{typed}'; " + (f"did you mean '--{matches[0]}'?" if matches else "see --help"))


def _version_text() -> str:
    reported = os.environ.get(REPORTED_VERSION) or LANGUAGE_VERSION
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)+", reported):
        _refuse(f"{REPORTED_VERSION} must look like 0.61, not {reported!r}")
    stated = f"; implements {LANGUAGE_VERSION}" * (reported != LANGUAGE_VERSION)
    return f"ptoas {reported} (Python implementation {VERSION}{stated})\n"


def _parse_migration(arguments: Sequence[str]) -> Migration | str:
    parser = _Parser(
        usage="ptoas migrate FILE... [-o OUTPUT]",
        description="Rewrites tfillpad_inplace, tfillpad_expand, textract_fp, tinsert_fp, tmov.fp and tstore_fp as the "
        "ops that replace them. Comments and layout stay as they are.",
        allow_abbrev=False,
        add_help=False,
    )
    add = parser.add_argument
    add("inputs", nargs="*", metavar="FILE", help="a .pto file to rewrite in place, or - for the standard streams")
    add("-o", dest="output", metavar="OUTPUT", help="write here instead, or to standard output for -")
    add("-h", "--help", action="store_true", help="print this text")
    words = list(_respelled(arguments, parser))
    # argparse wants its positional arguments together, and each flag is one word by now.
    end = words.index("--") if "--" in words else len(words)
    flags_first = sorted(words[:end], key=lambda word: word == "-" or not word.startswith("-"))
    given = parser.parse_args(flags_first + words[end:])
    if given.help:
        return parser.format_help()
    if not given.inputs:
        _refuse("migrate needs a file to rewrite, or - for standard input")
    if given.output and len(given.inputs) > 1:
        _refuse(f"-o takes the output of one file, but there are {len(given.inputs)}")
    return Migration(given.inputs, given.output)


def parse_arguments(arguments: Sequence[str]) -> Request | Migration | str:
    """What to compile or to rewrite, or the text that --help or --version asks for."""
    if arguments and arguments[0] == "migrate":
        return _parse_migration(arguments[1:])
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
        if given.pto_backend == "vpto":
            _refuse("--pto-backend=vpto is not supported; the only back end is emitc, which writes C++")
        modes = [name for name in _SYNC_SWITCHES if getattr(given, name.replace("-", "_"))]
        if len(modes) > 1:
            _refuse(f"--{modes[0]} and --{modes[1]} are mutually exclusive")
        if given.graph_sync_solver_event_id_max < 1:
            _refuse("--graph-sync-solver-event-id-max must be at least 1")
        options = options._replace(
            level=given.pto_level,
            backend=given.pto_backend,
            insert_sync=bool(modes),
            sync_form=_SYNC_SWITCHES[modes[0]][0] if modes else "flags",
            event_ids=given.graph_sync_solver_event_id_max if given.enable_graph_sync_solver else options.event_ids,
            compact_memory=given.plan_memory_impl == "compact",
            fixed_addresses=given.allow_fixed_addresses,
            infer_layout=not given.disable_infer_layout,
            op_fusion=given.enable_op_fusion,
            emit_ir=given.emit_pto_ir,
        )
    return Request(given.input, given.output, options, given.remarks)
