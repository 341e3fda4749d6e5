"""What a Python program can call. The package exports these names."""

import os
import shlex
import sys
import warnings
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from ptoas.cli.console import write_dump
from ptoas.cli.files import FileError, read_input, universal_text
from ptoas.cli.flags import add_compile_flags, compile_options
from ptoas.cli.syntax import Answered, Parser, UsageError
from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.source import Source

if TYPE_CHECKING:
    from ptoas.sim.arguments import Argument


class KernelError(Exception):
    """A kernel is wrong, or went wrong in a run. The text is what the command prints."""

    def __init__(self, text: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(text)
        self.diagnostics = tuple(diagnostics)


class KernelWarning(UserWarning):
    """A warning of the compiler or the simulator."""


def run(
    kernel: str | os.PathLike[str],
    *arguments: "Argument",
    entry: str | None = None,
    blocks: int = 1,
    races: bool = False,
    flags: str = "",
) -> None:
    """Runs a kernel, given as text or as a path, in the simulator. Its arrays are changed in place.

    `flags` are the command's compile flags.
    """
    from ptoas.sim.arguments import find_entry
    from ptoas.sim.launch import Settings
    from ptoas.sim.run import simulate

    if blocks < 1:
        raise ValueError(f"blocks must be at least 1, not {blocks}")
    source, options = _source(kernel), _options(flags)
    compilation = Compilation(source, options, partial(write_dump, options))
    try:
        if options.backend == "linx":
            from ptoas.sim.linx.launch import run_listing

            listing = compilation.lower_to_linx()
            sys.stderr.write(listing.liveness)
            run_listing(listing, entry, arguments, Settings(blocks, "linx", races))
        else:
            function = find_entry(compilation.lower(), entry)
            settings = Settings(blocks, compilation.backend, races, sys.stdout)
            simulate(function, arguments, settings, compilation.diagnostics)
    except CompileError as error:
        raise KernelError(
            source.render(error.diagnostic).rstrip(), [*compilation.diagnostics, error.diagnostic]
        ) from None
    except FileError as error:
        raise KernelError(str(error)) from None
    for diagnostic in compilation.diagnostics:
        if diagnostic.severity == "warning":
            warnings.warn(source.render(diagnostic).rstrip(), KernelWarning, stacklevel=2)


def _source(kernel: str | os.PathLike[str]) -> Source:
    """Every kernel has a brace, and hardly any path does."""
    if isinstance(kernel, str) and "{" in kernel:
        return Source("<text>", universal_text(kernel))
    try:
        return Source(*read_input(os.fspath(kernel)))
    except FileError as error:
        raise KernelError(str(error)) from None


def _options(flags: str) -> Options:
    parser = Parser("", "")
    add_compile_flags(parser)
    try:
        return compile_options(parser.read(shlex.split(flags)))
    except (UsageError, Answered) as error:
        raise ValueError(str(error)) from None
