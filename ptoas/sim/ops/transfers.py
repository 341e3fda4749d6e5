"""Copies between global memory and tiles."""

from ptoas.dialects.pto import transfers
from ptoas.sim.core import Core, simulates


@simulates(transfers.TLoadOp)
def _load(core: Core, op: transfers.TLoadOp) -> None:
    view, tile = core.view(op.src), core.tile(op.dst)
    core.write(tile, core.load(view.region, tile.type.dtype).reshape(-1, view.shape[-1]))


@simulates(transfers.TStoreOp)
def _store(core: Core, op: transfers.TStoreOp) -> None:
    view = core.view(op.dst)
    core.store(view.region, core.read(op.src).reshape(view.shape))
