"""The `ptoas build` command."""

import os
import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ptoas.cli.errors import FileError
from ptoas.cli.model import Model
from ptoas.cli.progress import progress_bar
from ptoas.cli.request import add_job_flags, job_from
from ptoas.cli.syntax import Parser, refuse

_DESCRIPTION = """\
Compiles each .pto and .ptobc file under DIR to the same place under OUT. A kernel that fails does not stop the others,
and one that is unchanged since the last build is skipped.
"""

_EPILOG = """\
example:
  ptoas build model/kernels -o build --enable-insert-sync
"""


def main(words: Sequence[str]) -> int:
    parser = Parser("ptoas build DIR -o OUT [-j N] [options]", _DESCRIPTION, _EPILOG)
    add = parser.add_argument
    add("folder", metavar="DIR", help="the folder of kernels")
    add("-o", "--out", dest="out", required=True, metavar="OUT", help="the folder for the outputs")
    add("-j", "--jobs", type=int, metavar="N", help="how many kernels to compile at once (default: one for each core)")
    add_job_flags(parser, "default: level3 for each kernel that gives addresses")
    given = parser.read([f"-j={word[2:]}" if word[:2] == "-j" and word[2:].isdecimal() else word for word in words])
    if given.jobs is not None and given.jobs < 1:
        refuse(f"-j takes a number of at least 1, not {given.jobs}")
    if (job := job_from(given)).has_dumps:
        refuse("dumps are for one kernel at a time; compile it with `ptoas KERNEL`")
    if given.out == "-" or (os.path.exists(given.out) and not os.path.isdir(given.out)):
        raise FileError(f"{given.out}: error: -o takes a folder, not a file or a stream")
    if job.options.emit_ir and Path(given.out).resolve().is_relative_to(Path(given.folder).resolve()):
        raise FileError(f"{given.out}: error: the outputs are .pto files, so they must lie outside {given.folder}")
    started, kernels = time.monotonic(), list(_kernels(given.folder, set()))
    if not kernels:
        raise FileError(f"{given.folder}: error: there is no .pto or .ptobc file in this folder")
    with progress_bar(len(kernels)) as bar:
        tally = Model(given.folder, given.out, job, bar).build(kernels, given.jobs or _cores())
    for kernel in sorted(tally.failed):
        print(f"failed: {kernel}", file=sys.stderr)
    counts = f"{tally.compiled} compiled, {tally.cached} from the cache, {tally.unchanged} unchanged"
    print(f"{counts}, {len(tally.failed)} failed, in {time.monotonic() - started:.1f} s", file=sys.stderr)
    return 1 if tally.failed else 0


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _kernels(folder: str, above: set[str], inside: str = "") -> Iterator[str]:
    """Their paths in `folder`, and those of folders that cannot be read, which then fail as a kernel does."""
    path = os.path.join(folder, inside) if inside else folder
    if (real := os.path.realpath(path)) in above:
        return  # A link has led back.
    try:
        names = sorted(os.listdir(path))
    except OSError as error:
        if not inside:
            hint = "; compile one kernel with `ptoas KERNEL`" * isinstance(error, NotADirectoryError)
            raise FileError(f"{folder}: error: cannot read the folder: {error.strerror}{hint}") from error
        yield inside
        return
    for name in names:
        if name.startswith("."):
            continue
        if os.path.isdir(os.path.join(path, name)):
            yield from _kernels(folder, above | {real}, os.path.join(inside, name))
        elif name.endswith((".pto", ".ptobc")):
            yield os.path.join(inside, name)
