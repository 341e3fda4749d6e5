"""Brings a folder of outputs up to date with a folder of kernels."""

import gc
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import NamedTuple

from ptoas.cli import workers
from ptoas.cli.cache import Cache, input_key
from ptoas.cli.errors import OUT_OF_MEMORY, FileError
from ptoas.cli.files import read_bytes, write_output
from ptoas.cli.identity import compiler_digest, compiler_stamp
from ptoas.cli.job import Job
from ptoas.cli.outcome import CACHE_VARIABLE, INPUT_NAME, Outcome, named
from ptoas.cli.process import cleaning_up
from ptoas.cli.progress import Bar
from ptoas.cli.records import digest, read_record, write_record
from ptoas.cli.startup import import_xdsl
from ptoas.dialects.memos import forget_modules

JOURNAL = ".ptoas-build"
"""The file among the outputs that says what each was made from."""


class Tally:
    def __init__(self) -> None:
        self.compiled = self.cached = self.unchanged = 0
        self.failed: list[str] = []


class _Task(NamedTuple):
    kernel: str
    path: str
    data: bytes
    key: str


class _Built(NamedTuple):
    key: str
    suffix: str
    output_digest: str
    messages: str


class Model:
    def __init__(self, folder: str, out: str, job: Job, bar: Bar) -> None:
        self._folder, self._out, self._job, self._bar = folder, out, job, bar
        self._cache = Cache(directory) if (directory := os.environ.get(CACHE_VARIABLE)) else None
        self._journal, self._stamp, self._compiler = os.path.join(out, JOURNAL), compiler_stamp(), compiler_digest()
        self._recorded = read_record(self._journal, self._compiler) or {}
        self._built = {kernel: _Built(*fields) for kernel, fields in self._recorded.items()}
        self._tally = Tally()
        self._inputs: set[str] = set()

    def build(self, kernels: Sequence[str], processes: int) -> Tally:
        self._inputs = {os.path.realpath(os.path.join(self._folder, kernel)) for kernel in kernels}
        # An interrupted build keeps what it has done.
        with cleaning_up(self._write_journal):
            for task, result in workers.results(partial(_compile, self._job), self._tasks(kernels), processes):
                outcome = _died(result) if isinstance(result, workers.Death) else result
                if self._cache:
                    self._cache.keep_outcome(task.key, outcome)
                self._tally.compiled += self._finish(task, outcome)
        return self._tally

    def _tasks(self, kernels: Sequence[str]) -> Iterator[_Task]:
        """Those that need a compile. The others are settled on the way."""
        owners: dict[str, str] = {}
        twins = {kernel: owners.setdefault(_stem(kernel), kernel) for kernel in kernels}
        # The largest go first, so that no core waits for one at the end.
        for kernel in sorted(kernels, key=self._size, reverse=True):
            path = os.path.join(self._folder, kernel)
            try:
                if twins[kernel] != kernel:
                    raise FileError(f"{path}: error: its output would replace that of {twins[kernel]}")
                data = _contents(path)
            except FileError as error:
                self._fail(path, f"{error}\n")
                continue
            task = _Task(kernel, path, data, input_key(repr(self._job), path, data))
            if (built := self._built.get(kernel)) and built.key == task.key and self._is_intact(kernel, built):
                self._tally.unchanged += 1
                self._bar.advance(named(built.messages, path))
            elif self._cache and (outcome := self._cache.outcome(task.key)):
                self._tally.cached += self._finish(task, outcome)
            else:
                if workers.FORKS:
                    _import_compiler()
                yield task

    def _finish(self, task: _Task, outcome: Outcome) -> bool:
        """Whether there is a new output."""
        messages = named(outcome.messages, task.path)
        if outcome.output is None:
            self._fail(task.path, messages)
            return False
        try:
            if os.path.realpath(path := self._output_path(task.kernel, outcome.suffix)) in self._inputs:
                raise FileError(f"{path}: error: the output would replace an input")
            write_output(path, outcome.output, make_directory=True)
        except FileError as error:
            self._fail(task.path, f"{messages}{error}\n")
            return False
        self._built[task.kernel] = _Built(task.key, outcome.suffix, digest(outcome.output), outcome.messages)
        self._bar.advance(messages)
        return True

    def _fail(self, path: str, messages: str) -> None:
        self._tally.failed.append(named(INPUT_NAME, path))
        self._bar.advance(messages)

    def _size(self, kernel: str) -> int:
        with suppress(OSError):
            return os.path.getsize(os.path.join(self._folder, kernel))
        return 0

    def _output_path(self, kernel: str, suffix: str) -> str:
        return os.path.join(self._out, _stem(kernel) + suffix)

    def _is_intact(self, kernel: str, built: _Built) -> bool:
        with suppress(OSError), open(self._output_path(kernel, built.suffix), "rb") as file:
            return digest(file.read()) == built.output_digest
        return False

    def _write_journal(self) -> None:
        record = {kernel: tuple(built) for kernel, built in self._built.items()}
        if record != self._recorded and compiler_stamp() == self._stamp:
            try:
                write_record(self._journal, self._compiler, record)
            except FileError as error:
                self._bar.say(f"{self._journal}: warning: the next build will repeat this one: {error.reason}\n")


def _stem(kernel: str) -> str:
    return os.path.splitext(kernel)[0]


def _contents(path: str) -> bytes:
    if os.path.isdir(path):
        raise FileError(f"{path}: error: cannot read the folder")
    if os.path.exists(path) and not os.path.isfile(path):
        raise FileError(f"{path}: error: this is not a regular file")
    return read_bytes(path)[1]


def _import_compiler() -> None:
    import_xdsl()
    import_module("ptoas.pipeline")
    gc.freeze()


def _compile(job: Job, task: _Task) -> Outcome:
    """Runs in a worker, which must let go of each kernel's IR."""
    try:
        return job.compile(task.path, task.data)
    except FileError as error:
        return Outcome(None, "", f"{error}\n")
    except MemoryError:
        return Outcome(None, "", _NO_MEMORY)
    finally:
        forget_modules()
        gc.collect()


_NO_MEMORY = f"{INPUT_NAME}: {OUT_OF_MEMORY}\n"


def _died(death: workers.Death) -> Outcome:
    code = death.exit_code or 0
    how = f"was killed by signal {-code}" if code < 0 else f"ended with status {code}"
    return Outcome(None, "", f"{INPUT_NAME}: error: the process that compiled this kernel {how}\n")
