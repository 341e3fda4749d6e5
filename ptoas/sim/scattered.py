"""Reads and writes of elements at indices that no strided region describes."""

from collections.abc import Iterator
from math import prod

import numpy as np

from ptoas.dialects.pto.effects import Role
from ptoas.sim.core import Core
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.events import Touch
from ptoas.sim.handles import Pointer, TileRef
from ptoas.sim.memory import OnChipMemory, Region, RunError


def as_indices(values: Array) -> Array:
    """The library takes indices as unsigned, so a negative one is very large."""
    return bits_of(values).astype(np.int64)


def require_below(indices: Array, count: int, noun: str, holder: str) -> None:
    if indices.size and (largest := indices.max()) >= count:
        raise RunError(f"goes out of bounds: {noun} {largest} of {holder}, which has {count}")


def require_inside(indices: Array, tile: TileRef, name: str) -> None:
    require_below(indices, tile.type.size_bytes // tile.type.element_bytes, "element", name)


def load_at(core: Core, base: Pointer, indices: Array) -> Array:
    """The elements that lie `indices` elements past `base`, in the shape of the indices."""
    dtype = numpy_dtype(base.dtype)
    if not indices.size:
        return np.zeros(indices.shape, dtype)
    span, picked = _span(base, indices)
    values = base.memory.pick(span, dtype, picked)
    if isinstance(base.memory, OnChipMemory) and base.memory.holds_junk(span, picked):
        core.launch.junk_reads.setdefault(core.op, span)
    if core.launch.observers:  # They are told of regions, which nothing else here needs.
        core.touches += (Touch(region, Role.READ) for region in regions_at(base, indices))
    return values


def store_at(core: Core, base: Pointer, indices: Array, values: Array) -> None:
    """Of several values for one element, the last stays."""
    if not indices.size:
        return
    places, last = np.unique(indices.ravel()[::-1], return_index=True)
    values = values.ravel()[::-1][last]
    if core.launch.observers:
        for region in regions_at(base, places):
            count = prod(region.shape)
            core.store(region, values[:count].reshape(region.shape))
            values = values[count:]
    else:
        span, picked = _span(base, places)
        base.memory.put(span, values, picked)
        core.launch.changes += 1


def has_clash(indices: Array, values: Array) -> bool:
    """Whether different values go to one element."""
    _, first, group = np.unique(indices.ravel(), return_index=True, return_inverse=True)
    bits = bits_of(values.ravel())
    return bool((bits != bits[first][group]).any())


def _span(base: Pointer, indices: Array) -> tuple[Region, Array]:
    first, last = int(indices.min()), int(indices.max())
    return base.moved(first).region((last - first + 1,), (1,)), indices - first


def regions_at(base: Pointer, indices: Array) -> Iterator[Region]:
    """Exactly the elements at some indices, in order. Runs of one length that are evenly spaced make one region."""
    places = np.unique(indices)
    heads = np.flatnonzero(np.r_[True, np.diff(places) != 1])
    starts, lengths = places[heads], np.diff(heads, append=places.size)
    gaps = np.diff(starts)
    gaps = np.r_[gaps[0] if gaps.size else 0, gaps]
    leaders = np.flatnonzero(np.r_[True, (np.diff(lengths) != 0) | (np.diff(gaps) != 0)])
    counts = np.diff(leaders, append=starts.size)
    for start, count, length, gap in np.stack([starts[leaders], counts, lengths[leaders], gaps[leaders]], 1).tolist():
        yield base.moved(start).region((count, length), (gap, 1))
