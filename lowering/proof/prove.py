"""The pass that proves a module's synchronisation."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.pto.base import function_of, functions

_OUR_FAULT = Diagnostic("note", "ptoas inserted this synchronisation, so the fault is the compiler's; please report it")
_ONLY_BRIEFLY = Diagnostic("note", "a compile looks only briefly at hand-written sync; `ptoas check` tries harder")


@dataclass(frozen=True)
class ProveSync(ModulePass):
    """Prove that no run has a race, a deadlock or a misused flag."""

    name = "pto-prove-sync"
    automatic: tuple[str, ...] = ()
    """The functions whose sync was inserted. A fault among these stops the compile."""

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        # A compile with no automatic sync does without the prover's imports.
        from ptoas.lowering.proof.verdicts import Outcome, verdicts

        automatic = set(self.automatic)
        by_hand = {function for function in functions(op) if function.sym_name.data not in automatic}
        for verdict in verdicts(op, hurried=by_hand, enters_scopes=False):
            if (diagnostic := verdict.diagnostic) is None:
                continue
            is_automatic, is_fault = by_hand.isdisjoint(map(function_of, verdict.ops)), verdict.outcome is Outcome.FAULT
            if is_automatic and is_fault:
                raise CompileError(diagnostic._replace(notes=(*diagnostic.notes, _OUR_FAULT)))
            if is_automatic or is_fault:
                report(ctx, diagnostic._replace(severity="warning"))
            else:
                report(ctx, diagnostic._replace(severity="remark", notes=(*diagnostic.notes, _ONLY_BRIEFLY)))
