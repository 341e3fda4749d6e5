"""From a view to a pointer."""

from ptoas.dialects.vpto.addresses import TensorViewAddrOp
from ptoas.sim.core import Core, simulates
from ptoas.sim.handles import Pointer


@simulates(TensorViewAddrOp)
def _pointer(core: Core, op: TensorViewAddrOp) -> Pointer:
    return core.view(op.src).pointer
