"""Copies between global memory and tiles."""

import numpy as np

from ptoas.dialects.pto import transfers
from ptoas.dialects.pto.attributes import AtomicType
from ptoas.dialects.pto.target import Space
from ptoas.sim.copies import load_tile, store_tile
from ptoas.sim.core import Core, simulates
from ptoas.sim.fixpipe import check_product_rows, drain


@simulates(transfers.TLoadOp)
def _load(core: Core, op: transfers.TLoadOp) -> None:
    """The library has no use for the op's clauses about padding, and the compiler has said so."""
    load_tile(core, core.view(op.src), core.tile(op.dst))


@simulates(transfers.TPrefetchOp)
def _prefetch(core: Core, op: transfers.TPrefetchOp) -> None:
    view, tile = core.view(op.src), core.tile(op.dst)
    core.load(view.region, view.pointer.dtype)
    # The write is for those who watch the run: what dst holds afterwards is not specified.
    core.write(tile, np.zeros(tile.type.shape, np.uint8))
    tile.spoil(tile.type.shape)


@simulates(transfers.TStoreOp)
def _store(core: Core, op: transfers.TStoreOp) -> None:
    tile, view, values = core.tile(op.src), core.view(op.dst), None
    if op.source is Space.ACC:
        check_product_rows(core, tile)
        values = drain(core, op, view.pointer.dtype, tile.valid)
    store_tile(core, tile, view, adds=op.atomicType.data is AtomicType.AtomicAdd, values=values)
