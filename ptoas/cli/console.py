"""A compile whose dumps and diagnostics go to the user."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

from ptoas.cli.errors import ReportedError
from ptoas.cli.files import read_input, write_output
from ptoas.cli.startup import import_xdsl
from ptoas.options import Options

if TYPE_CHECKING:
    from ptoas.pipeline import Compilation


def write_dump(options: Options, file_name: str, ir: str) -> None:
    if (directory := options.dumps.directory) is None:
        print(ir, file=sys.stderr)
    else:
        write_output(os.path.join(directory, file_name), ir, make_directory=True)


@contextmanager
def compiling(path: str, options: Options, *, remarks: bool) -> Iterator["Compilation"]:
    """Prints the compile's diagnostics at the end. A `CompileError` is printed too, and becomes `ReportedError`."""
    name, text = read_input(path)
    # xDSL takes most of a second to import, which --help, --version and a missing file do without.
    import_xdsl()
    from ptoas.dialects.diagnostics import CompileError
    from ptoas.pipeline import Compilation
    from ptoas.text.source import Source

    compilation = Compilation(Source(name, text), options, partial(write_dump, options))
    try:
        yield compilation
    except CompileError as error:
        compilation.diagnostics.append(error.diagnostic)
        raise ReportedError from error
    finally:
        sys.stderr.write(messages(compilation, remarks))


def messages(compilation: "Compilation", remarks: bool) -> str:
    shown = (each for each in compilation.diagnostics if remarks or each.severity != "remark")
    return "".join(map(compilation.source.render, shown))
