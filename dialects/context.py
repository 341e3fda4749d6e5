"""The xDSL context of one compile."""

from xdsl.context import Context
from xdsl.dialects.arith import Arith
from xdsl.dialects.builtin import Builtin
from xdsl.dialects.func import Func
from xdsl.ir import Dialect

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


def _cf() -> Dialect:
    from xdsl.dialects.cf import Cf

    return Cf


def report(ctx: Context, diagnostic: Diagnostic) -> None:
    """Records a warning or a remark. A plain xDSL context has nowhere to keep one."""
    if isinstance(ctx, PTOContext):
        ctx.diagnostics.append(diagnostic)
