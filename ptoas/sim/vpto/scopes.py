"""Vector scopes."""

from ptoas.dialects.vpto.scopes import ScopeOp
from ptoas.sim.core import Core, simulates
from ptoas.sim.vpto.traffic import Traffic


@simulates(ScopeOp)
def _scope(core: Core, op: ScopeOp) -> None:
    core.run_ssacfg_region(op.body, core.get_values(op.operands))
    core.touches += core.part(Traffic).end_scope()
