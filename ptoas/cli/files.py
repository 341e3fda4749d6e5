"""Reads the input, and writes an output whole or not at all."""

from __future__ import annotations

import os
import stat
import sys
from codecs import BOM_UTF8
from io import StringIO

from ptoas.bytecode import MAGIC, BytecodeError
from ptoas.cli.errors import FileError
from ptoas.cli.process import cleaning_up

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

Content = str | bytes | memoryview

MAX_INPUT_BYTES = 32 << 20


def read_input(path: str) -> tuple[str, str]:
    """The input's name in diagnostics, and its text."""
    name, data = read_bytes(path)
    return name, input_text(name, data)


def input_text(name: str, data: bytes) -> str:
    """That of bytecode has the lines that `ptobc decode` writes."""
    if not _is_bytecode(name, data):
        return universal_text(_utf8(name, data))
    from ptoas.cli.startup import import_xdsl

    import_xdsl()
    from ptoas.bytecode.convert import to_text

    try:
        return to_text(data, locations=True)
    except BytecodeError as error:
        raise FileError(f"{name}: error: {error}") from error


def _is_bytecode(name: str, data: bytes) -> bool:
    """Also true of a file that was meant as bytecode, so that its error speaks of bytes."""
    head = data[: len(MAGIC)]
    if head and MAGIC.startswith(head):
        return True
    is_near_magic = sum(found == wanted for found, wanted in zip(head, MAGIC, strict=False)) >= len(MAGIC) - 2
    return is_near_magic or name.endswith(".ptobc")


def universal_text(text: str) -> str:
    """Without a byte-order mark, and with one kind of line ending."""
    return StringIO(text.removeprefix("\ufeff"), newline=None).read()


def read_verbatim(path: str) -> tuple[str, str]:
    """The input's name, and a text that encodes back to its very bytes."""
    name, data = read_bytes(path)
    if data.startswith(MAGIC):
        raise FileError(f"{name}: error: the input is bytecode, not text; 'ptobc decode' gives its text")
    return name, _utf8(name, data)


def read_bytes(path: str) -> tuple[str, bytes]:
    name = "<stdin>" if path == "-" else path
    try:
        with open(0 if path == "-" else path, "rb", closefd=path != "-") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        hint = "; `ptoas build` compiles a folder" * isinstance(error, IsADirectoryError)
        raise FileError(f"{name}: error: cannot read the input: {error.strerror}{hint}") from error
    if len(data) > MAX_INPUT_BYTES:
        raise FileError(f"{name}: error: the input is larger than the limit of {MAX_INPUT_BYTES >> 20} MiB")
    return name, data


def _utf8(name: str, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        before = data[: error.start].removeprefix(BOM_UTF8)
        line, column = before.count(b"\n") + 1, len(before) - before.rfind(b"\n")
        raise FileError(f"{name}:{line}:{column}: error: the input is not UTF-8 text") from error


def is_same_file(first: str, second: str) -> bool:
    return "-" not in (first, second) and all(map(os.path.isfile, (first, second))) and os.path.samefile(first, second)


def is_same_path(first: str, second: str) -> bool:
    return os.path.realpath(first) == os.path.realpath(second)


def require_other_file(source: str, output: str) -> None:
    if is_same_file(source, output):
        raise FileError(f"{output}: error: the output would replace the input")


def write_output(path: str, content: Content, *, make_directory: bool = False) -> None:
    write_outputs([(path, content)], make_directory=make_directory)


def write_outputs(outputs: Iterable[tuple[str, Content]], *, make_directory: bool = False) -> None:
    """No file is replaced until all are written, so a full disk leaves no mix of old and new."""
    renames: dict[str, str] = {}

    def remove_partial_files() -> None:
        for partial in filter(os.path.exists, renames):
            os.unlink(partial)

    with cleaning_up(remove_partial_files):
        try:
            for path, content in outputs:
                data = memoryview(content.encode() if isinstance(content, str) else content)
                if make_directory:
                    os.makedirs(os.path.dirname(path), exist_ok=True)
                if path == "-" or (os.path.exists(path) and not os.path.isfile(path)):
                    _write_stream(path, data)
                else:
                    folder = os.path.dirname(os.path.realpath(path))
                    renames[partial := os.path.join(folder, f".ptoas-{os.urandom(6).hex()}.tmp")] = path
                    _write_replacement(partial, path, data)
            for partial, path in renames.items():
                os.replace(partial, os.path.realpath(path))
        except OSError as error:
            name = "<stdout>" if path == "-" else path
            raise FileError(f"{name}: error: cannot write the output: {error.strerror}") from error


def _write_stream(path: str, data: memoryview) -> None:
    """A device or a named pipe is to be written to, not replaced."""
    if path != "-":
        with open(path, "wb") as file:
            file.write(data)
        return
    if sys.stdout is None:
        raise FileError("<stdout>: error: cannot write the output: it is closed")
    while data:  # An unbuffered stream may take only a part.
        data = data[sys.stdout.buffer.write(data) :]
    sys.stdout.buffer.flush()


def _write_replacement(partial: str, path: str, data: memoryview) -> None:
    if exists := os.path.exists(path):
        # A rename would also replace a file that may not be written.
        os.close(os.open(path, os.O_WRONLY))
    with open(partial, "xb") as file:
        file.write(data)
    if exists:
        os.chmod(partial, stat.S_IMODE(os.stat(path).st_mode))
