"""Copies between a view and a tile."""

from collections.abc import Iterable
from typing import Any

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto import types
from ptoas.dsl import ops
from ptoas.dsl.memory import Sizes, Tile, View, expect, partition_view
from ptoas.dsl.trace import TraceError
from ptoas.dsl.usage import with_usage


def _window(view: View, tile: Tile, offsets: Sizes | None, sizes: Sizes | None, options: Iterable[str]) -> View:
    expect("the tile", tile, Tile)
    for key in options:
        if hint := suggestion(key, ("offsets", "sizes")):
            raise TraceError(f"there is no argument '{key}'{hint}")
    rank = len(types.array_of(expect("the array", view, View)).shape)
    if isinstance(view.type, types.PartitionTensorViewType) and offsets is None and sizes is None:
        return view
    if sizes is None:
        if rank != 2 and (rank, tile.shape[0]) != (1, 1):
            raise TraceError(f"a view of rank {rank} needs sizes=, or pto.partition_view")
        sizes = tile.valid_shape[-rank:]
    return partition_view(view, [0] * rank if offsets is None else offsets, sizes)


@with_usage
def load(src: View, dst: Tile, *, offsets: Sizes | None = None, sizes: Sizes | None = None, **options: Any) -> None:
    """Copies a window of a view into a tile. It starts at 0 and has the tile's valid shape, unless told otherwise."""
    if isinstance(src, Tile):
        raise TraceError("pto.tile.load takes (view, tile): the source comes first")
    ops.build("tload", _window(src, dst, offsets, sizes, options), dst, **options)


@with_usage
def store(src: Tile, dst: View, *, offsets: Sizes | None = None, sizes: Sizes | None = None, **options: Any) -> None:
    """The reverse of `load`."""
    if isinstance(src, View):
        raise TraceError("pto.tile.store takes (tile, view): the source comes first")
    ops.build("tstore", src, _window(dst, src, offsets, sizes, options), **options)
