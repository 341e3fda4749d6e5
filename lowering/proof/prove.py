"""The pass that proves a module's synchronisation."""

from dataclasses import dataclass

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import CompileError, Diagnostic
from ptoas.dialects.pto.base import function_of

_OUR_FAULT = Diagnostic("note", "ptoas inserted this synchronisation, so the fault is the compiler's; please report it")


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
        for verdict in verdicts(op):
            if (diagnostic := verdict.diagnostic) is None:
                continue
            functions = filter(None, map(function_of, verdict.ops))
            is_automatic = all(function.sym_name.data in automatic for function in functions)
            if verdict.outcome is Outcome.UNDECIDED:
                report(ctx, diagnostic._replace(severity="warning" if is_automatic else "remark"))
            elif is_automatic:
                raise CompileError(diagnostic._replace(notes=(*diagnostic.notes, _OUR_FAULT)))
            else:
                report(ctx, diagnostic._replace(severity="warning"))
