"""The xDSL context of one compile."""

from collections.abc import Sequence

from xdsl.context import Context
from xdsl.dialects.arith import Arith
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func
from xdsl.ir import Attribute, Dialect, Operation, TypeAttribute

from ptoas.dialects.arith_extras import IndexCastUIOp
from ptoas.dialects.diagnostics import Diagnostic
from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.scf_extras import SCF


class PTOContext(Context):
    """Knows the dialects and the target, and collects warnings and remarks."""

    def __init__(self, arch: Arch, *, keeps_left_layout: bool = False) -> None:
        super().__init__()
        self.arch = arch
        self.left_tile_arch = None if keeps_left_layout else arch
        """The arch whose layout a parsed left tile gets. With None it stays as written."""
        self.diagnostics: list[Diagnostic] = []
        for dialect in (Builtin, Func, Arith, SCF, PTO):
            self.load_dialect(dialect)
        self.load_op(IndexCastUIOp)
        self.register_dialect("cf", _cf)
        self.has_vpto = False
        """Whether the input has named an op or a type of VPTO."""

    def get_optional_op(self, name: str, *, dialect_stack: Sequence[str] = ()) -> type[Operation] | None:
        self._load_vpto_for(name, name in self._loaded_ops)
        return super().get_optional_op(name, dialect_stack=dialect_stack)

    def get_optional_type(self, name: str) -> type[TypeAttribute] | None:
        self._load_vpto_for(name, name in self._loaded_types)
        return super().get_optional_type(name)

    def get_optional_attr(self, name: str) -> type[Attribute] | None:
        self._load_vpto_for(name, name in self._loaded_attrs)
        return super().get_optional_attr(name)

    def first_vpto_op(self, module: Operation) -> Operation | None:
        if not self.has_vpto:
            return None
        from ptoas.dialects.vpto.base import VPTOOp

        return next((op for op in module.walk() if isinstance(op, VPTOOp)), None)

    def _load_vpto_for(self, name: str, is_known: bool) -> None:
        """VPTO shares the prefix `pto`, so xDSL cannot load it on demand as a dialect of its own."""
        if is_known or self.has_vpto or not name.startswith("pto."):
            return
        from ptoas.dialects.vpto import VPTO

        self.has_vpto = True
        for op_type in VPTO.operations:
            self.load_op(op_type)
        for attribute_type in VPTO.attributes:
            self.load_attr_or_type(attribute_type)


def _cf() -> Dialect:
    from xdsl.dialects.cf import Cf

    return Cf


def report(ctx: Context, diagnostic: Diagnostic) -> None:
    """Records a warning or a remark. A plain xDSL context has nowhere to keep one."""
    if isinstance(ctx, PTOContext):
        ctx.diagnostics.append(diagnostic)
