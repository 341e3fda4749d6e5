"""The `ptoas run` command."""

import gc
import os
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import BytesIO
from typing import TYPE_CHECKING

from ptoas.cli import flags, linx
from ptoas.cli.console import compiling
from ptoas.cli.errors import FileError
from ptoas.cli.files import read_bytes, write_outputs
from ptoas.cli.progress import progress_line
from ptoas.cli.syntax import Parser, refuse
from ptoas.options import LinxOptions, Options

if TYPE_CHECKING:
    from ptoas.sim.arguments import Argument
    from ptoas.sim.launch import Settings

_MOST_BLOCKS = 65535

_EPILOG = """\
Give one ARG for each parameter: a .npy file or a file of raw bytes for a pointer, and a number for a scalar.
DIR/argK.bin gets the final bytes of pointer K, counted from 0, and DIR/argK.npy too if its input was a .npy file.
INPUT may also be a Linx object, for which a number with a point is an f32.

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
        hint = "; arguments go by position, without their names" * ("=" in path)
        raise FileError(f"{path}: error: cannot read the argument: {error.strerror}{hint}") from error
    except Exception as error:  # NumPy evaluates the header as Python, which can fail in many ways.
        hint = "; save a narrow float as .view(np.uint8)" * ("descr" in str(error))
        raise FileError(f"{path}: error: cannot read the array: {error}{hint}") from error


def _results(directory: str, arguments: Sequence["Argument"]) -> Iterator[tuple[str, memoryview]]:
    import numpy as np

    for position, argument in enumerate(arguments):
        stem = os.path.join(directory, f"arg{position}")
        if isinstance(argument, bytearray):
            yield f"{stem}.bin", memoryview(argument)
            if os.path.exists(f"{stem}.npy"):
                print(f"{stem}.npy: warning: this is not from this run, whose input was raw bytes", file=sys.stderr)
        elif isinstance(argument, np.ndarray):
            yield f"{stem}.bin", argument.reshape(-1).view(np.uint8).data
            np.save(saved := BytesIO(), argument)
            yield f"{stem}.npy", saved.getbuffer()


def main(words: Sequence[str]) -> int:
    usage = "ptoas run INPUT [--entry F] [--blocks N] --out DIR [options] ARG..."
    parser = Parser(usage, "Runs a kernel in the simulator, as the compile flags lower it.", _EPILOG)
    add_launch_flags(parser)
    parser.add_argument("--out", required=True, metavar="DIR", help="the folder for the final buffers")
    parser.switch("races", "stop at a race between pipes or cores in this run")
    given = parser.read(words)
    if is_object := linx.is_object(given.input):
        given.pto_backend = given.pto_backend or "linx"
    elif given.input.lower().endswith(".s"):
        advice = f"assemble it first, with `ptoas linx as {given.input} -o OBJECT`, and run the object"
        raise FileError(f"{given.input}: error: this is assembly text; {advice}")
    options = flags.compile_options(given)
    if is_object and options != Options(level=None, backend="linx", linx=LinxOptions(given.linx_isa)):
        refuse("an object is compiled already, so the only compile flag that it takes is --linx-isa")
    if os.path.exists(given.out) and not os.path.isdir(given.out):
        raise FileError(f"{given.out}: error: --out takes a folder, but this is a file")
    arguments = read_arguments(given.arguments)
    if is_object:
        _run_object(given, arguments)
    else:
        _run_kernel(given, options, arguments)
    write_outputs(_results(given.out, arguments), make_directory=True)
    return 0


@contextmanager
def _running(given: Namespace, backend: str | None) -> Iterator["Settings"]:
    from ptoas.sim.launch import Settings

    # Unlike a compile, a run makes garbage for as long as it lasts.
    gc.freeze()
    gc.enable()
    with progress_line(given.blocks) as progress:
        yield Settings(given.blocks, backend, given.races, sys.stdout, progress)


def _run_kernel(given: Namespace, options: Options, arguments: Sequence["Argument"]) -> None:
    with compiling(given.input, options, remarks=given.remarks) as compilation:
        from ptoas.running import runner

        launch = runner(compilation, given.entry)
        with _running(given, compilation.backend) as settings:
            counts = launch(arguments, settings)
    if compilation.backend in ("vpto", "linx"):
        print(counts, file=sys.stderr)


def _run_object(given: Namespace, arguments: Sequence["Argument"]) -> None:
    from ptoas.linx.elf import read_object
    from ptoas.sim.linx.launch import run_program

    name, data = read_bytes(given.input)
    with linx.reporting(name), _running(given, "linx") as settings:
        program = read_object(data, flags.linx_release(given.linx_isa))
        usage = run_program(program, given.entry, arguments, settings)
    print(usage, file=sys.stderr)
