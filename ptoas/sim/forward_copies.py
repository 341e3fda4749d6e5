"""Copies within vec, where a copy may overwrite what it has yet to read."""

import numpy as np

from ptoas.dialects.pto.target import REPEAT_BYTES
from ptoas.sim.core import Core
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.handles import Pair, TileRef
from ptoas.sim.memory import Region


def copy_forwards(
    core: Core, src: TileRef, dst: TileRef, shape: Pair, src_at: Pair = (0, 0), dst_at: Pair = (0, 0)
) -> bool:
    """Copies a window's bits row after row, one repeat at a time. Tells whether that lost any."""
    values = first = core.read(src, shape, src_at)
    if values.size and all(tile.type.is_row_major and not tile.type.is_boxed for tile in (src, dst)):
        source, target = src.pieces(shape, src_at)[0].region, dst.pieces(shape, dst_at)[0].region
        if source.memory is target.memory and source.start < target.hull[1] and target.start < source.hull[1]:
            values = values.ravel()[_origins(source, target)].reshape(shape)
    core.write(dst, values.view(numpy_dtype(dst.type.dtype)), dst_at)
    return values is not first and values.tobytes() != first.tobytes()


def _origins(source: Region, target: Region) -> Array:
    """For each element that is written, the one of the source whose first value it gets."""
    rows, cols = np.indices(source.shape).reshape(2, -1)
    read, written = (region.start + rows * region.strides[0] + cols * region.item for region in (source, target))
    step = rows * source.shape[1] + cols * source.item // REPEAT_BYTES
    writer = np.minimum(np.searchsorted(written, read), read.size - 1)
    origins: Array = np.where((written[writer] == read) & (step[writer] < step), writer, np.arange(read.size))
    # Each round doubles how far back a chain of overwritten elements has been followed.
    while not np.array_equal(further := origins[origins], origins):
        origins = further
    return origins
