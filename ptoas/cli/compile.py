"""`ptoas` with no command, which compiles one kernel."""

from __future__ import annotations

import os
import sys

from ptoas.cli.files import is_same_file, read_bytes, require_other_file, write_output
from ptoas.cli.outcome import CACHE_VARIABLE, named

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence

    from ptoas.cli.outcome import Outcome
    from ptoas.cli.request import Request


def main(words: Sequence[str]) -> int:
    if directory := os.environ.get(CACHE_VARIABLE):
        return _compile_with_cache(words, directory)
    return compile_afresh(_request(words))


def compile_afresh(request: Request) -> int:
    if not request.job.options.emit_ir:
        require_other_file(request.input, request.output)
    name, data = read_bytes(request.input)
    return _deliver(request.job.compile(name, data), name, request.output)


def _compile_with_cache(words: Sequence[str], directory: str) -> int:
    from ptoas.cli.cache import Cache, input_key

    cache, request = Cache(directory), None
    if (command := cache.command(words)) is None or is_same_file(*command[:2]):
        request = _request(words)
        if request.job.has_dumps or is_same_file(request.input, request.output):
            return compile_afresh(request)
        command = request.input, request.output, repr(request.job)
        cache.keep_command(words, *command)
    source, output, settings = command
    name, data = read_bytes(source)
    if (outcome := cache.outcome(key := input_key(settings, name, data))) is None:
        outcome = (request or _request(words)).job.compile(name, data)
        cache.keep_outcome(key, outcome)
    return _deliver(outcome, name, output)


def _request(words: Sequence[str]) -> Request:
    from ptoas.cli.request import read_command

    return read_command(words)


def _deliver(outcome: Outcome, name: str, output: str) -> int:
    sys.stderr.write(named(outcome.messages, name))
    if outcome.output is None:
        return 1
    write_output(output, outcome.output)
    return 0
