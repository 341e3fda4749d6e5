"""`ptoas check`, which proves a kernel's synchronisation or finds the fault."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from ptoas.cli import flags
from ptoas.cli.console import compiling
from ptoas.cli.files import write_output
from ptoas.cli.syntax import Parser

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ptoas.dialects.diagnostics import Diagnostic
    from ptoas.lowering.proof.verdicts import Verdict

_DESCRIPTION = """\
Proves that a kernel has no race, no deadlock and no misused flag, for all trip counts and branch outcomes, and lists
the flags and barriers that it does not need. With no flags, the sync and the addresses count as they are written.
"""

_EPILOG = """\
exit status:
  0  proved
  1  a fault, or an error in the input
  3  not decided

examples:
  ptoas check kernel.pto
  ptoas check kernel.pto --enable-insert-sync --pto-arch a5
"""


def main(arguments: Sequence[str]) -> int:
    parser = Parser("ptoas check [INPUT] [options]", _DESCRIPTION, _EPILOG)
    parser.add_argument("input", nargs="?", default="-", metavar="INPUT", help="a .pto file (default: standard input)")
    parser.switch("trust-library", "pass over races that only a library call's hidden scratch or scalar tail makes")
    flags.add_compile_flags(parser)
    given = parser.read(arguments)
    with compiling(given.input, flags.compile_options(given), remarks=given.remarks) as compilation:
        from ptoas.lowering.proof.verdicts import Outcome, verdicts

        module = compilation.lower(is_proved=False)
        found = verdicts(module, trusts_library=given.trust_library)
        compilation.diagnostics += [each.diagnostic for each in found if each.diagnostic]
        compilation.diagnostics += _unsynchronised(found)
        compilation.diagnostics += _needless(module, found)
    words = {Outcome.PROVED: "proved", Outcome.FAULT: "fault", Outcome.UNDECIDED: "not decided"}
    write_output("-", "".join(f"@{each.function.sym_name.data}: {words[each.outcome]}\n" for each in found))
    outcomes = {each.outcome for each in found}
    return 1 if Outcome.FAULT in outcomes else 3 if Outcome.UNDECIDED in outcomes else 0


def _unsynchronised(found: Sequence["Verdict"]) -> Iterator["Diagnostic"]:
    from ptoas.dialects.diagnostics import Diagnostic
    from ptoas.dialects.pto.sync import is_synchronised_by_hand
    from ptoas.lowering.proof.verdicts import Outcome

    if any(each.outcome is Outcome.FAULT and not is_synchronised_by_hand(each.function) for each in found):
        yield Diagnostic("note", "the kernel has no flags; --enable-insert-sync adds them, here as in a compile")


def _needless(module: "ModuleOp", found: Sequence["Verdict"]) -> Iterator["Diagnostic"]:
    from ptoas.dialects.diagnostics import about
    from ptoas.lowering.proof.findings import line_of
    from ptoas.lowering.proof.purposes import purposes_in

    purposes = purposes_in(module, found)
    listed: set[object] = set()
    for op in module.walk():
        if (purpose := purposes.get(op)) and not purpose.is_needed and op not in listed:
            listed.update(purpose.partners)
            partners = ", ".join(f"'{each.name}' ({line_of(each)})" for each in purpose.partners)
            yield about(op, "note", f"'{op.name}' is not needed" + f"; take it out with {partners}" * bool(partners))
