"""What a Python program can call. The package exports these names."""

import linecache
import os
import shlex
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Protocol

from xdsl.dialects.builtin import ModuleOp, UnknownLoc

from ptoas.cli.console import write_dump
from ptoas.cli.errors import Answered, FileError, UsageError
from ptoas.cli.files import read_input, universal_text
from ptoas.cli.request import options_from
from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.memos import forget_modules
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.printer import print_module
from ptoas.text.source import Source

if TYPE_CHECKING:
    from ptoas.sim.arguments import Argument

__all__ = ["Diagnostic", "KernelError", "KernelWarning", "NotDecidedError", "check", "compile", "parse", "run"]


class HasModule(Protocol):
    @property
    def xdsl(self) -> ModuleOp: ...


Kernel = str | os.PathLike[str] | ModuleOp | HasModule
"""Text, the path of a file, or a module, which is left as it is."""


class KernelError(Exception):
    """A kernel is wrong, or went wrong in a run. The text is what the command prints for the error."""

    def __init__(self, text: str, diagnostics: Sequence[Diagnostic] = ()) -> None:
        super().__init__(text)
        self.diagnostics = tuple(diagnostics)
        """The warnings so far, and then the error."""


class NotDecidedError(KernelError):
    """`check` found neither a proof nor a fault."""


class LaunchError(KernelError):
    """The fault is in the arguments of a run. This is for the DSL, which then points at the call."""


class KernelWarning(UserWarning):
    """A warning of the compiler or the simulator."""


def parse(kernel: Kernel, flags: str = "") -> ModuleOp:
    """The verified IR. Of the flags, only `--pto-arch` matters."""
    with _compiling(kernel, _options(flags)) as compilation:
        return compilation.verified()


def compile(kernel: Kernel, flags: str = "") -> str:
    """What the command would write with these flags."""
    with _compiling(kernel, _options(flags)) as compilation:
        return compilation.run()


def check(kernel: Kernel, flags: str = "") -> None:
    """Returns only if the synchronisation is proved."""
    from ptoas.lowering.proof.verdicts import Outcome, verdicts

    with _compiling(kernel, _options(flags)) as compilation:
        found = verdicts(compilation.lower(is_proved=False))
        for outcome, error in ((Outcome.FAULT, KernelError), (Outcome.UNDECIDED, NotDecidedError)):
            if reasons := [each.diagnostic for each in found if each.outcome is outcome and each.diagnostic]:
                raise _failure(error, compilation, reasons)


def run(
    kernel: Kernel,
    *arguments: "Argument",
    entry: str | None = None,
    blocks: int = 1,
    races: bool = False,
    flags: str = "",
) -> None:
    """Runs a kernel in the simulator. Its arrays are changed in place."""
    from ptoas.running import runner
    from ptoas.sim.arguments import ArgumentError
    from ptoas.sim.launch import Settings

    if blocks < 1:
        raise ValueError(f"blocks must be at least 1, not {blocks}")
    with _compiling(kernel, _options(flags)) as compilation:
        launch = runner(compilation, entry)
        try:
            launch(arguments, Settings(blocks, compilation.backend, races, sys.stdout))
        except ArgumentError as error:
            raise _failure(LaunchError, compilation, [error.diagnostic]) from None


class _OfModule(Compilation):
    """Compiles a copy that went through text, so that it meets every rule that text must."""

    def __init__(self, module: ModuleOp, options: Options) -> None:
        super().__init__(Source("<module>", print_module(module, generic=True)), options, partial(write_dump, options))
        self._original = module

    def read(self) -> ModuleOp:
        copy = super().read()
        for original, op in zip(self._original.walk(), copy.walk(), strict=True):
            if not isinstance(original.location, UnknownLoc):
                op.location = original.location
        return copy


@contextmanager
def _compiling(kernel: Kernel, options: Options) -> Iterator[Compilation]:
    try:
        compilation = _compilation(kernel, options)
        try:
            yield compilation
        except CompileError as error:
            raise _failure(KernelError, compilation, [error.diagnostic]) from None
    except FileError as error:
        raise KernelError(str(error), [Diagnostic("error", str(error))]) from None
    finally:
        forget_modules()
    for diagnostic in compilation.diagnostics:
        if diagnostic.severity == "warning":
            warnings.warn(
                _rendered(compilation.source, diagnostic).rstrip(), KernelWarning, stacklevel=_callers_level()
            )


def _callers_level() -> int:
    """The `stacklevel` of the first frame outside this package."""
    level, frame = 1, sys._getframe(1)
    while frame.f_back and str(frame.f_globals.get("__name__")).partition(".")[0] in ("ptoas", "contextlib"):
        level, frame = level + 1, frame.f_back
    return level


def _compilation(kernel: Kernel, options: Options) -> Compilation:
    if isinstance(kernel, str) and ("{" in kernel or "\n" in kernel or not kernel):
        source = Source("<text>", universal_text(kernel))
    elif isinstance(kernel, str | os.PathLike):
        source = Source(*read_input(os.fspath(kernel)))
    elif isinstance(module := getattr(kernel, "xdsl", kernel), ModuleOp):
        return _OfModule(module, options)
    else:
        raise TypeError(f"a kernel is text, a path or a module, not {type(kernel).__name__}")
    return Compilation(source, options, partial(write_dump, options))


def _failure(error: type[KernelError], compilation: Compilation, reasons: Sequence[Diagnostic]) -> KernelError:
    text = "".join(_rendered(compilation.source, reason) for reason in reasons).rstrip()
    return error(text, [*compilation.diagnostics, *reasons])


def _rendered(source: Source, diagnostic: Diagnostic) -> str:
    """A module's ops have positions in other files, such as the Python that built them."""
    shown, position = source, diagnostic.position
    if position and position.file != source.name and (lines := linecache.getlines(position.file)):
        shown = Source(position.file, "".join(lines))
    return shown.render(diagnostic._replace(notes=())) + "".join(_rendered(source, note) for note in diagnostic.notes)


def _options(flags: str) -> Options:
    if not isinstance(flags, str):
        raise TypeError(f"the flags are one string, not a {type(flags).__name__}")
    try:
        return options_from(shlex.split(flags))
    except (UsageError, Answered) as error:
        raise ValueError(str(error)) from None
