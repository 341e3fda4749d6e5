"""Errors of a run, in terms of the ops that the user wrote."""

from xdsl.ir import Operation

from ptoas.dialects.diagnostics import CompileError, Diagnostic, about, expanded_from, op_error


def run_error(op: Operation, message: str, *notes: Diagnostic) -> CompileError:
    if (origin := expanded_from(op)) is None:
        return op_error(op, message, *notes)
    return CompileError(about(op, "error", f"'{origin}' op expands to '{op.name}', which {message}", *notes))
