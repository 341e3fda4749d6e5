"""The `ptoas report` command."""

import gc
from collections.abc import Sequence

from ptoas.cli import flags
from ptoas.cli.console import compiling
from ptoas.cli.errors import FileError
from ptoas.cli.files import is_same_file, is_same_path, require_other_file, write_outputs
from ptoas.cli.progress import progress_line
from ptoas.cli.simulate import add_launch_flags, read_arguments
from ptoas.cli.syntax import Parser, refuse

_DEFAULT = "_"

_DESCRIPTION = """\
Simulates a kernel, and writes a web page: its pipes in estimated cycles, its critical path, its memories and its flags.
"""

_EPILOG = f"""\
With no ARG, pointers point to zeros and scalars get defaults, which the page lists. To choose, give either a number
for each scalar, or one ARG for each parameter as for `ptoas run`, where {_DEFAULT} keeps the default.

example:
  ptoas report samples/matmul.pto --enable-insert-sync -o matmul.html --trace matmul.json
"""


def _require_separate_files(inputs: Sequence[str], page: str, trace: str | None) -> None:
    for output in filter(None, (page, trace)):
        for each in inputs:
            require_other_file(each, output)
    if trace and (is_same_path(page, trace) or is_same_file(page, trace)):
        raise FileError(f"{trace}: error: the trace would replace the page")


def main(words: Sequence[str]) -> int:
    parser = Parser("ptoas report INPUT -o PAGE [--trace FILE] [options] [ARG...]", _DESCRIPTION, _EPILOG)
    add_launch_flags(parser)
    parser.add_argument("-o", dest="page", metavar="PAGE", help="the HTML file to write")
    parser.add_argument("--trace", metavar="FILE", help="write the timeline as JSON, for Perfetto")
    given = parser.read(words)
    if not (given.page or given.trace):
        refuse("say where the page goes, as in -o kernel.html")
    options = flags.compile_options(given)
    _require_separate_files([given.input, *given.arguments], given.page or "", given.trace)
    arguments = [None if word == _DEFAULT else read_arguments([word])[0] for word in given.arguments]
    with compiling(given.input, options, remarks=given.remarks) as compilation:
        from ptoas.dialects.diagnostics import about
        from ptoas.report.page import page_text
        from ptoas.report.recording import record
        from ptoas.report.sync import judge
        from ptoas.report.trace import trace_text
        from ptoas.sim.arguments import find_entry
        from ptoas.sim.launch import Settings

        module = compilation.lower(is_proved=False)
        entry = find_entry(module, given.entry)
        # Unlike a compile, a run makes garbage for as long as it lasts.
        gc.freeze()
        gc.enable()
        with progress_line(given.blocks) as progress:
            settings = Settings(given.blocks, compilation.backend, progress=progress)
            recording = record(compilation.source, entry, arguments, settings)
        judgement = judge(module, recording)
        page = page_text(recording, judgement, compilation.diagnostics) if given.page else ""
        doubts = [each._replace(severity="warning") for each in judgement.findings]
        if judgement.hint:
            doubts = [about(entry, "warning", "the kernel has no flags to order its pipes; add --enable-insert-sync")]
        compilation.diagnostics += [*doubts, *recording.warnings, *filter(None, [recording.fault])]
    trace = trace_text(recording.timeline) if given.trace else ""
    write_outputs((path, text) for path, text in ((given.page, page), (given.trace, trace)) if path)
    return 1 if recording.fault else 0
