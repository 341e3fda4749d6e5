"""Tells one state of the compiler's own code from another."""

from __future__ import annotations

import marshal
import os
import sys
from importlib.machinery import PathFinder

from ptoas.cli.records import digest

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

_PACKAGE = os.path.dirname(os.path.dirname(__file__))
_NOT_COMPILER = ("dsl", "mlir", "report", "sim")
"""Folders that cannot change a compile, as the import contracts hold. Each file looked at slows a hit."""


def compiler_stamp() -> str:
    """Changes whenever a file of the compiler is written. It is quick, since it reads none."""
    stats = map(os.stat, paths := list(_sources(_PACKAGE)))
    times = [(each.st_size, each.st_mtime_ns, each.st_ctime_ns) for each in stats]
    return digest(_surroundings(), os.fsencode("\0".join(paths)), marshal.dumps(times, 2))


def compiler_digest() -> str:
    """Is the same for each install of the same compiler."""
    return digest(_surroundings(), *(part for path in _sources(_PACKAGE) for part in _name_and_bytes(path)))


def _name_and_bytes(path: str) -> tuple[str, bytes]:
    with open(path, "rb") as file:
        return path.removeprefix(_PACKAGE), file.read()


def _sources(folder: str) -> Iterator[str]:
    passed_over = ("__pycache__", *_NOT_COMPILER * (folder == _PACKAGE))
    for name in sorted(os.listdir(folder)):
        path = folder + os.sep + name
        if name.endswith((".py", ".pyc", ".json")) and not name.startswith("."):
            yield path
        elif name.isidentifier() and name not in passed_over and os.path.isdir(path):
            yield from _sources(path)


def _surroundings() -> object:
    """The versions of Python and xDSL. `importlib.metadata` would take longer than all the rest of a hit."""
    xdsl = PathFinder.find_spec("xdsl")
    beside = os.listdir(os.path.dirname(os.path.dirname(xdsl.origin))) if xdsl and xdsl.origin else []
    return sys.implementation.cache_tag, sorted(name for name in beside if name.startswith("xdsl-"))
