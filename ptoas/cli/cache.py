"""The cache of compiles in `PTOAS_CACHE_DIR`. It is read without xDSL, and without parsing the flags."""

from __future__ import annotations

import os
import sys

from ptoas.cli.errors import FileError
from ptoas.cli.identity import compiler_digest, compiler_stamp
from ptoas.cli.outcome import Outcome
from ptoas.cli.records import digest, read_record, write_record

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence
    from typing import Any


def input_key(settings: str, name: str, data: bytes) -> str:
    """Stands for one compile. Of the input's name, only the ending of bytecode matters."""
    return digest(settings, name.endswith(".ptobc"), data)


class Cache:
    def __init__(self, directory: str) -> None:
        self._directory, self._is_writable = os.path.expanduser(directory), True
        self._stamp = compiler_stamp()
        # The digest of the compiler's files is itself kept, under their stamp.
        self._compiler = self._stamp
        if (contents := self._get("compiler")) is None:
            self._put("compiler", contents := compiler_digest())
        self._compiler = contents

    def outcome(self, key: str) -> Outcome | None:
        return Outcome(*fields) if (fields := self._get(("outcome", key))) else None

    def keep_outcome(self, key: str, outcome: Outcome) -> None:
        """A failure is not kept, since a lack of memory may have caused it."""
        if outcome.output is not None:
            self._put(("outcome", key), (outcome.output, outcome.suffix, outcome.messages))

    def command(self, words: Sequence[str]) -> tuple[str, str, str] | None:
        """The input, output and settings of a command line that differs from a kept one at most in its two paths."""
        for source, output, form in _readings(words):
            if (settings := self._get(("command", form))) is not None:
                return source, output, settings
        return None

    def keep_command(self, words: Sequence[str], source: str, output: str, settings: str) -> None:
        for *paths, form in _readings(words):
            # If a path is in the form as well, the blank may not be where the parser took it from.
            is_sure = not any(
                path != "-" and isinstance(word, str) and word.endswith(path) for word in form for path in paths
            )
            if paths == [source, output] and is_sure:
                self._put(("command", form), settings)

    def _place(self, subject: object) -> tuple[str, str]:
        key = digest(self._compiler, subject)
        return os.path.join(self._directory, key[:2], key[2:]), key

    def _get(self, subject: object) -> Any:
        return read_record(*self._place(subject))

    def _put(self, subject: object, value: object) -> None:
        # Modules load late, so after an upgrade under way the value may be another compiler's.
        if not self._is_writable or compiler_stamp() != self._stamp:
            return
        try:
            write_record(*self._place(subject), value)
        except FileError as error:
            self._is_writable = False
            print(f"{self._directory}: warning: cannot write to the cache: {error.reason}", file=sys.stderr)


def _readings(words: Sequence[str]) -> Iterator[tuple[str, str, list[object]]]:
    """Each input and output that the words may name, and the form that is left when those are blanked out."""
    form: list[object] = list(words)
    output = "-"
    if "-o" in words[:-1] and _is_path(words[at := words.index("-o") + 1]):
        output, form[at] = words[at], ("output", words[at].endswith(".o"))
    yield "-", output, form
    for at, word in enumerate(form):
        if isinstance(word, str) and _is_path(word):
            yield word, output, [*form[:at], ("input",), *form[at + 1 :]]


def _is_path(word: str) -> bool:
    return word[:1] not in ("", "-")
