"""The values with which tiles are padded."""

import numpy as np

from ptoas.dialects.pto.attributes import PadValue
from ptoas.sim.core import Core
from ptoas.sim.elements import extreme, numpy_dtype
from ptoas.sim.handles import Pair, TileRef


def fill_padding(core: Core, tile: TileRef, start: Pair, end: Pair, pad: PadValue) -> None:
    """Pads from one row and column up to another. No pad value counts as zero."""
    shape, dtype = (end[0] - start[0], end[1] - start[1]), tile.type.dtype
    if min(shape) <= 0:
        return
    padding = np.zeros(shape, numpy_dtype(dtype))
    if pad in (PadValue.Max, PadValue.Min):
        padding[...] = extreme(dtype, is_max=pad is PadValue.Max, is_infinite=core.launch.behaviour.pads_with_infinity)
    core.write(tile, padding, start)
