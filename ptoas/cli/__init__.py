"""The `ptoas` command.

What a cached compile runs imports next to nothing, not even `typing` or `argparse`. A test holds that.
"""

from __future__ import annotations

import sys
from importlib import import_module

from ptoas.cli.errors import OUT_OF_MEMORY, Answered, CommandError, ReportedError
from ptoas.cli.files import write_output
from ptoas.cli.process import run_process

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import NoReturn

COMMANDS = {"run": "simulate"} | {name: name for name in ("build", "check", "report", "opt", "migrate", "linx")}
"""The module of this package that has each command's `main`."""

_NO_MEMORY = f"ptoas: {OUT_OF_MEMORY}\n"


def main(arguments: Sequence[str]) -> int:
    """Runs one command, and gives its exit status."""
    try:
        return _dispatch(arguments)
    except CommandError as error:
        message = f"{error}\n"
    except MemoryError:
        # It is printed only once the frames that hold the memory are gone.
        message = _NO_MEMORY
    except OSError as error:
        # The surroundings have failed, as when the working folder is gone or no process can be started.
        message = f"ptoas: error: {error.strerror}{f': {error.filename}' * bool(error.filename)}\n"
    except ReportedError:
        message = ""
    sys.stderr.write(message)
    return 1


def _dispatch(arguments: Sequence[str]) -> int:
    module = COMMANDS.get(arguments[0]) if arguments else None
    try:
        status: int = import_module(f"{__name__}.{module or 'compile'}").main(arguments[bool(module) :])
    except Answered as answer:
        write_output("-", str(answer))
        return 0
    return status


def run() -> NoReturn:
    run_process(main)
