"""The `ptoas migrate` command."""

import sys

from ptoas.cli.arguments import Migration
from ptoas.cli.files import FileError, read_verbatim, universal_text, write_output
from ptoas.text.retired import MalformedOpError, migrate


def migrate_files(request: Migration) -> int:
    """A file that fails stays as it was, and does not stop the others. Gives the exit status."""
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
