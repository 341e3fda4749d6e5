"""`ptoas opt`, which runs single passes."""

from collections.abc import Sequence

from ptoas.cli import flags
from ptoas.cli.compile import compile_afresh
from ptoas.cli.job import Job
from ptoas.cli.request import Request, add_files
from ptoas.cli.syntax import Parser

_EPILOG = """\
example:
  ptoas opt kernel.pto -p pto-simplify,pto-insert-sync
"""


def main(words: Sequence[str]) -> int:
    parser = Parser(
        "ptoas opt [INPUT] -p PASSES [options]", "Runs single passes on PTO IR, and prints the IR.", _EPILOG
    )
    add_files(parser)
    flags.add_target_flags(parser, "ignored here")
    passes_help = "the passes to run, separated by commas; a wrong name lists them"
    parser.add_argument("-p", "--passes", default="", help=passes_help)
    flags.add_insight_flags(parser)
    given = parser.read(words)
    options = flags.basic_options(given)._replace(passes=given.passes, emit_ir=True)
    return compile_afresh(Request(given.input, given.output, Job(options, given.remarks)))
