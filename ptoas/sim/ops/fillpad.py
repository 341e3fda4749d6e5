"""Padding a tile around its valid region."""

from ptoas.dialects.pto.attributes import PadValue, TFillPadMode
from ptoas.dialects.pto.fillpad import TFillPadOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, round_up
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.forward_copies import copy_forwards
from ptoas.sim.handles import TileRef
from ptoas.sim.padding import fill_padding


@simulates(TFillPadOp)
def _fill_pad(core: Core, op: TFillPadOp) -> None:
    src, dst = core.tile(op.src), core.tile(op.dst)
    if op.is_in_mat:
        _zero_boxes(core, dst)
        return
    if core.arch is Arch.A3 and 0 in dst.valid:
        return
    rows, cols = src.valid
    if core.arch is Arch.A3 and src.type.pad is dst.type.pad:
        # The library trusts the load to have padded the rest of the last block.
        cols = min(round_up(cols, BLOCK_BYTES // src.type.element_bytes), src.type.cols)
    if op.mode is TFillPadMode.Expand and core.launch.behaviour.expands_in_place:
        core.write(dst, core.read(src, (rows, cols)).view(numpy_dtype(dst.type.dtype)))
    elif op.mode is not TFillPadMode.InPlace and copy_forwards(core, src, dst, (rows, cols)):
        core.launch.warn(op, "has a dst on src's bytes, and the library overwrites elements before it has copied them")
    fill_padding(core, dst, (0, cols), (rows, dst.type.cols), dst.type.pad)
    fill_padding(core, dst, (rows, 0), (dst.valid[0], dst.type.cols), dst.type.pad)


def _zero_boxes(core: Core, tile: TileRef) -> None:
    """The rest of the last valid box of each row is left to the load."""
    rows, cols = tile.valid[0], round_up(tile.valid[1], tile.type.box[1])
    fill_padding(core, tile, (rows, 0), tile.type.shape, PadValue.Zero)
    fill_padding(core, tile, (0, cols), (rows, tile.type.cols), PadValue.Zero)
