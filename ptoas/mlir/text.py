"""Parsing, printing and verifying, by the compiler's own rules."""

from io import StringIO

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import IRDLOperation
from xdsl.utils.exceptions import VerifyException

from ptoas import api
from ptoas.dialects.diagnostics import CompileError, op_error, reworded
from ptoas.dialects.memos import forget_modules
from ptoas.mlir.context import MLIRError
from ptoas.options import Options
from ptoas.pipeline import Compilation
from ptoas.text.printer import PTOPrinter
from ptoas.text.source import Source

IDLE_PRINT_OPTIONS = {"large_elements_limit", "pretty_debug_info", "use_local_scope", "assume_verified"}
"""MLIR's options that change only the look, and nothing here."""


def read(text: str, name: str) -> ModuleOp:
    source = Source(name, text)
    try:
        module = Compilation(source, Options()).read()
    except CompileError as error:
        raise MLIRError(source.render(error.diagnostic).rstrip(), [error.diagnostic]) from None
    verify(module)
    return module


def verify(root: Operation) -> None:
    """A module meets all of the compiler's rules. Any other op meets its own, and those of the ops in it."""
    if isinstance(root, ModuleOp) and root.parent is None:
        try:
            api.parse(root)
        except api.KernelError as error:
            raise MLIRError(str(error), error.diagnostics) from None
        return
    for op in root.walk():
        try:
            op.verify_()
        except VerifyException as error:
            diagnostic = op_error(op, reworded(str(error))).diagnostic
            raise MLIRError(Source("<module>", "").render(diagnostic).rstrip(), [diagnostic]) from None
        finally:
            forget_modules()


def _fits_its_syntax(op: Operation) -> bool:
    """An op's own printer takes its definition for granted, and that its regions are whole."""
    try:
        if isinstance(op, IRDLOperation):
            op.get_irdl_definition().verify(op)
    except VerifyException:
        return False
    return op.dialect_name() != "scf" or all(block.last_op for region in op.regions for block in region.blocks)


class _Printer(PTOPrinter):
    def print_op(self, op: Operation) -> None:
        was_generic = self.print_generic_format
        self.print_generic_format = was_generic or not _fits_its_syntax(op)
        super().print_op(op)
        self.print_generic_format = was_generic


def printed(op: Operation, *, generic: bool, locations: bool) -> str:
    stream = StringIO()
    _Printer(stream, print_generic_format=generic, print_debuginfo=locations).print_op(op)
    return stream.getvalue() + "\n" * isinstance(op, ModuleOp)


def name_of(value: SSAValue) -> str:
    """As in the text of the whole module."""
    printer = _Printer(StringIO())
    if isinstance(root := value.owner.get_toplevel_object(), Operation):
        printer.print_op(root)
    return f"%{printer.print_ssa_value(value)}"
