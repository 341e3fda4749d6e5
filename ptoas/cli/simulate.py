"""The `ptoas run` command."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from io import BytesIO
from typing import TYPE_CHECKING

from ptoas.cli import flags
from ptoas.cli.console import compiling
from ptoas.cli.files import FileError, write_output
from ptoas.cli.progress import progress_line
from ptoas.cli.syntax import Parser, refuse

if TYPE_CHECKING:
    from ptoas.sim.arguments import Argument

_MOST_BLOCKS = 65535

_EPILOG = """\
Give one ARG for each parameter: a .npy file or a file of raw bytes for a pointer, and a number for a scalar.
DIR/argK.bin gets the final bytes of pointer K, counted from 0, and DIR/argK.npy too if its input was a .npy file.

example:
  ptoas run samples/vector_add.pto --enable-insert-sync --races --out results a.npy b.npy zeros.npy
"""


def add_launch_flags(parser: Parser) -> None:
    """The input, the compile flags, and what says how to launch the kernel."""
    add = parser.add_argument
    add("input", metavar="INPUT", help="a .pto file")
    add("arguments", nargs="*", default=[], metavar="ARG", help="a .npy or raw file, or a number")
    add("--entry", metavar="F", help="the function to run (default: the only kernel)")
    add("--blocks", type=_block_count, default=1, metavar="N", help="how many blocks to launch (default: 1)")
    flags.add_compile_flags(parser)


def _block_count(word: str) -> int:
    if not (word.isdecimal() and len(word) < 10 and 1 <= int(word) <= _MOST_BLOCKS):
        refuse(f"--blocks takes a number from 1 to {_MOST_BLOCKS}, not '{word}'")
    return int(word)


def read_arguments(words: Sequence[str]) -> list["Argument"]:
    """Each file is a buffer of its own, even if it is named twice."""
    return [_read_array(word) if (number := _number(word)) is None else number for word in words]


def _number(word: str) -> int | float | None:
    for parse in (int, lambda text: int(text, 0), float):
        with suppress(ValueError):
            return parse(word)
    return {"true": 1, "false": 0}.get(word)


def _read_array(path: str) -> "Argument":
    import numpy as np

    try:
        with open(path, "rb") as file:
            if not path.lower().endswith(".npy"):
                return bytearray(file.read())
            return np.asarray(np.lib.format.read_array(file), order="C")
    except OSError as error:
        raise FileError(f"{path}: error: cannot read the argument: {error.strerror}") from error
    except Exception as error:  # NumPy evaluates the header as Python, which can fail in many ways.
        hint = "; save a narrow float as .view(np.uint8)" * ("descr" in str(error))
        raise FileError(f"{path}: error: cannot read the array: {error}{hint}") from error


def _write_results(directory: str, arguments: Sequence["Argument"]) -> None:
    import numpy as np

    for position, argument in enumerate(arguments):
        stem = os.path.join(directory, f"arg{position}")
        if isinstance(argument, bytearray):
            write_output(f"{stem}.bin", memoryview(argument), make_directory=True)
            if os.path.exists(f"{stem}.npy"):
                print(f"{stem}.npy: warning: this is not from this run, whose input was raw bytes", file=sys.stderr)
        elif isinstance(argument, np.ndarray):
            write_output(f"{stem}.bin", argument.reshape(-1).view(np.uint8).data, make_directory=True)
            np.save(saved := BytesIO(), argument)
            write_output(f"{stem}.npy", saved.getbuffer())


def main(words: Sequence[str]) -> int:
    usage = "ptoas run INPUT [--entry F] [--blocks N] --out DIR [options] ARG..."
    parser = Parser(usage, "Runs a kernel in the simulator, as the compile flags lower it.", _EPILOG)
    add_launch_flags(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the final buffers")
    parser.switch("races", "stop at a race between pipes or cores in this run")
    given = parser.read(words)
    options = flags.compile_options(given)
    if os.path.exists(given.out) and not os.path.isdir(given.out):
        raise FileError(f"{given.out}: error: --out takes a folder, but this is a file")
    arguments = read_arguments(given.arguments)
    with compiling(given.input, options, remarks=given.remarks) as compilation:
        from ptoas.sim.arguments import find_entry
        from ptoas.sim.launch import Settings
        from ptoas.sim.run import simulate

        entry = find_entry(compilation.lower(), given.entry)
        # Unlike a compile, a run makes garbage for as long as it lasts.
        gc.freeze()
        gc.enable()
        with progress_line(given.blocks) as progress:
            settings = Settings(given.blocks, compilation.backend, given.races, sys.stdout, progress)
            counts = simulate(entry, arguments, settings, compilation.diagnostics)
    if compilation.backend == "vpto":
        print(counts, file=sys.stderr)
    _write_results(given.out, arguments)
    return 0
