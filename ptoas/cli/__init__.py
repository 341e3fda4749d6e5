"""The `ptoas` command."""

import gc
import os
import sys
from collections.abc import Sequence
from io import StringIO
from typing import NoReturn

from ptoas.cli.arguments import Migration, Request, UsageError, parse_arguments
from ptoas.cli.files import FileError, is_same_file, read_input, write_output


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and gives its exit status."""
    try:
        request = parse_arguments(arguments)
        if isinstance(request, str):
            write_output("-", request)
            return 0
        if isinstance(request, Migration):
            from ptoas.cli.migrate import migrate_files

            return migrate_files(request)
        return _compile(request)
    except (UsageError, FileError) as error:
        print(error, file=sys.stderr)
        return 1


def _compile(request: Request) -> int:
    name, text = read_input(request.input)
    if not request.options.emit_ir and is_same_file(request.input, request.output):
        raise FileError(f"{request.output}: error: the output would replace the input")
    # xDSL takes most of a second to import, which --help, --version and a missing file do without.
    from ptoas.dialects.diagnostics import CompileError
    from ptoas.pipeline import Compilation
    from ptoas.text.source import Source

    def dump(file_name: str, ir: str) -> None:
        if (directory := request.options.dumps.directory) is None:
            print(ir, file=sys.stderr)
        else:
            write_output(os.path.join(directory, file_name), ir, make_directory=True)

    source = Source(name, text)
    compilation = Compilation(source, request.options)
    try:
        output = compilation.run(dump)
    except CompileError as error:
        compilation.diagnostics.append(error.diagnostic)
        output = None
    for diagnostic in compilation.diagnostics:
        if request.remarks or diagnostic.severity != "remark":
            sys.stderr.write(source.render(diagnostic))
    if output is not None:
        write_output(request.output, output)
    return int(output is None)


def run() -> NoReturn:
    """The process's entry point. The IR lives until the end, so collecting garbage or tidying up would be waste."""
    gc.disable()
    # Python has no object for a stream that the caller closed.
    sys.stderr = sys.stderr or StringIO()
    try:
        status = main(sys.argv[1:])
    except KeyboardInterrupt:
        status = 130
    sys.stderr.flush()
    os._exit(status)
