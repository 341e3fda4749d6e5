"""Attributes that select nothing. MLIR lets any op carry any attribute, so a misspelt one would pass in silence."""

from collections.abc import Iterator

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.dialects.func import FuncOp

from ptoas.dialects.diagnostics import Diagnostic, about, op_error, suggestion
from ptoas.dialects.pto.base import TARGET_ARCH, PTOOp
from ptoas.dialects.pto.target import Arch

_VISIBILITY = "pto.visibility"
_OF_SYMBOLS = """
    hacc.entry pto.aicore pto.auto_sync_tail_hint pto.backend pto.device-spec pto.entry pto.kernel pto.kernel_kind
    pto.mode pto.ptodsl.callable_kind pto.ptodsl.logical_name pto.runs_ahead pto.simt_entry pto.simt_max_regs
    pto.simt_max_threads pto.softlib.instance pto.target_arch pto.tilelang.inline_proc pto.tilelang.instance
    pto.tileop.helper pto.visibility
"""
"""What front ends, upstream and our own passes write on functions and modules."""
_ARCH_NAMES = ("a2", "a3", "a2a3", "a5")


def stray_op_attributes(op: PTOOp) -> Iterator[Diagnostic]:
    """Only a plain misspelling is an error, since upstream passes over any attribute."""
    for name in op.attributes:
        if name in op.UNSUPPORTED_ATTRIBUTES:
            raise op_error(op, f"has the attribute '{name}', which is not supported")
        own = list(op.get_irdl_definition().properties)
        if name in op.RESTATING_ATTRIBUTES or ("." in name and name.removeprefix("pto.") not in own):
            continue
        from ptoas.dialects.spelling import asking, is_slip_for, near

        if "." not in name and (similar := [each for each in near(name, own) if is_slip_for(name, each)]):
            raise op_error(op, f"has no attribute '{name}'{asking(similar)}")
        listed = f"; it has {', '.join(own)}" if own else ""
        yield about(op, "warning", f"'{op.name}' op ignores the attribute '{name}'{listed}")


def stray_symbol_attributes(op: FuncOp | ModuleOp) -> Iterator[Diagnostic]:
    """Only what resembles a known attribute draws a warning, since tools leave marks of their own here."""
    known = _OF_SYMBOLS.split()
    for name in op.attributes:
        if name not in known and (hint := suggestion(name, known)):
            yield about(op, "warning", f"'{op.name}' op ignores the attribute '{name}'{hint}")
    if (visibility := op.attributes.get(_VISIBILITY)) not in (None, StringAttr("external")):
        yield about(op, "warning", f"'{op.name}' op ignores the {_VISIBILITY} {visibility}; it can be \"external\"")


def stray_arch(module: ModuleOp, arch: Arch) -> Iterator[Diagnostic]:
    """For a module as it is written, before the arch that was settled on replaces its own."""
    written = module.attributes.get(TARGET_ARCH)
    if written is not None and not (isinstance(written, StringAttr) and written.data.lower() in _ARCH_NAMES):
        choices = ", ".join(_ARCH_NAMES)
        yield about(module, "warning", f"the {TARGET_ARCH} {written} is none of {choices}; the target is {arch}")
