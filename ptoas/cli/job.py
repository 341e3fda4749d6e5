"""All that decides a compile's outcome, besides its input."""

from functools import partial
from typing import NamedTuple

from ptoas.cli.console import messages, write_dump
from ptoas.cli.files import input_text
from ptoas.cli.outcome import INPUT_NAME, Outcome
from ptoas.cli.startup import import_xdsl
from ptoas.options import Options


class Job(NamedTuple):
    """Its `repr` is part of a cached outcome's key."""

    options: Options
    remarks: bool = False
    prefers_object: bool = False

    @property
    def has_dumps(self) -> bool:
        """Those are written as the compile goes, and are no part of its outcome."""
        return bool(self.options.dumps.before or self.options.dumps.after or self.options.linx.draws_liveness)

    def compile(self, name: str, data: bytes) -> Outcome:
        """Raises `FileError` if the bytes are neither text nor bytecode."""
        text = input_text(name, data)
        import_xdsl()
        from ptoas.dialects.diagnostics import CompileError
        from ptoas.pipeline import Compilation
        from ptoas.text.source import Source

        compilation = Compilation(Source(INPUT_NAME, text), self.options, partial(write_dump, self.options))
        try:
            content, suffix = compilation.output(prefers_object=self.prefers_object)
        except CompileError as error:
            compilation.diagnostics.append(error.diagnostic)
            return Outcome(None, "", messages(compilation, self.remarks))
        output = content.encode() if isinstance(content, str) else content
        return Outcome(output, suffix, messages(compilation, self.remarks))
