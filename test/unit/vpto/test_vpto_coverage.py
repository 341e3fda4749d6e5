"""No op is forgotten by the back end or by the simulator."""

from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.vpto import VPTO
from ptoas.lowering.vpto import ops  # noqa: F401
from ptoas.lowering.vpto.expansions import expansion_for
from ptoas.sim.core import handler_for

REMOVED_EARLIER = {"pto.tget_scale_addr"}
ONLY_ON_A3 = {"pto.taddrelu"}


def test_each_tile_op_has_an_expansion_or_is_known_to_lack_one():
    lacking = {op.name for op in PTO.operations if issubclass(op, DpsOp) and expansion_for(op) is None}
    assert lacking == REMOVED_EARLIER | ONLY_ON_A3


def test_each_instruction_can_be_simulated():
    assert [op.name for op in VPTO.operations if handler_for(op) is None] == []
