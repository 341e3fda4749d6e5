"""The `ptoas migrate` command."""

import sys
from collections.abc import Sequence

from ptoas.cli.errors import FileError
from ptoas.cli.files import read_verbatim, universal_text, write_output
from ptoas.cli.syntax import Parser, refuse
from ptoas.text.retired import MalformedOpError, migrate

_DESCRIPTION = """\
Rewrites tfillpad_inplace, tfillpad_expand, textract_fp, tinsert_fp, tmov.fp and tstore_fp as the ops that replace them.
Comments and layout stay as they are."""


def main(arguments: Sequence[str]) -> int:
    """A file that fails stays as it was, and does not stop the others."""
    parser = Parser("ptoas migrate FILE... [-o OUTPUT]", _DESCRIPTION)
    add = parser.add_argument
    add("inputs", nargs="*", metavar="FILE", help="a .pto file to rewrite in place, or - for the standard streams")
    add("-o", dest="output", metavar="OUTPUT", help="write here instead, or to standard output for -")
    request = parser.read(arguments)
    if not request.inputs:
        refuse("migrate needs a file to rewrite, or - for standard input")
    if request.output and len(request.inputs) > 1:
        refuse(f"-o takes the output of one file, but there are {len(request.inputs)}")
    status = 0
    for path in request.inputs:
        try:
            _migrate_file(path, request.output or path)
        except FileError as error:
            print(error, file=sys.stderr)
            status = 1
    return status


def _migrate_file(path: str, output: str) -> None:
    name, text = read_verbatim(path)
    try:
        migrated, count = migrate(text)
    except MalformedOpError as error:
        raise FileError(_rendered(name, text, error)) from error
    if count or output != path or output == "-":
        write_output(output, migrated)
    if count and output != "-":
        print(f"{name}: rewrote {count} op{'s' * (count > 1)}", file=sys.stderr)


def _rendered(name: str, text: str, error: MalformedOpError) -> str:
    # These import xDSL, which a migration that succeeds does without.
    from ptoas.dialects.diagnostics import Diagnostic
    from ptoas.text.source import Source

    source = Source(name, universal_text(text))
    position = source.position(len(universal_text(text[: error.offset])))
    return source.render(Diagnostic("error", str(error), position)).removesuffix("\n")
