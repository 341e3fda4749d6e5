"""The `ptoas` command."""

import gc
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from io import StringIO
from typing import NoReturn

from ptoas.cli.console import ReportedError
from ptoas.cli.files import FileError, write_output
from ptoas.cli.syntax import Answered, UsageError

_COMMANDS = {"run": "simulate", "check": "check", "report": "report", "migrate": "migrate", "linx": "linx"}
"""The module of this package that has each command's `main`."""


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and gives its exit status."""
    try:
        return _dispatch(arguments)
    except (UsageError, FileError) as error:
        print(error, file=sys.stderr)
    except ReportedError:
        pass
    return 1


def _dispatch(arguments: Sequence[str]) -> int:
    module = _COMMANDS.get(arguments[0]) if arguments else None
    try:
        status: int = import_module(f"{__name__}.{module or 'compile'}").main(arguments[bool(module) :])
    except Answered as answer:
        write_output("-", str(answer))
        return 0
    return status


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
