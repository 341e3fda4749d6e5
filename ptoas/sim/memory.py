"""Memories as arrays of bytes, and the strided regions of them that ops touch."""

from types import EllipsisType
from typing import Any, NamedTuple

import numpy as np

from ptoas.dialects.pto.target import Space
from ptoas.sim.elements import Array

_MOST_GROWN_BYTES = 1 << 36
_CHUNK_BYTES = 1 << 20

Picked = Array | EllipsisType
"""The indices of some of a region's elements, or all of them."""


class RunError(Exception):
    """The op that is running cannot go on. The text follows its name, as in "reads past the end of %a"."""


class Memory:
    """One buffer of global memory, or one core's on-chip memory."""

    def __init__(self, name: str, space: Space, data: Array) -> None:
        self.name, self.space, self.data = name, space, data

    def fetch(self, region: "Region", dtype: np.dtype[Any]) -> Array:
        self._require(region, "reads")
        return region.within(self.data, dtype).copy()

    def pick(self, region: "Region", dtype: np.dtype[Any], picked: Array) -> Array:
        """Some elements of a region, by their indices. The others are not copied."""
        self._require(region, "reads")
        return region.within(self.data, dtype)[picked]

    def put(self, region: "Region", values: Array, picked: Picked = ...) -> None:
        self._require(region, "writes")
        region.within(self.data, values.dtype)[picked] = values

    def _require(self, region: "Region", verb: str) -> None:
        first, end = region.hull
        if first < 0 or end > self.data.size:
            size = self.data.size
            raise RunError(f"{verb} out of bounds: bytes {first} to {end - 1} of {self.name}, which has {size} bytes")


class OnChipMemory(Memory):
    """Knows which of its bytes hold nothing that the kernel put there. Those have the value `junk`."""

    def __init__(self, space: Space, size: int, junk: int) -> None:
        super().__init__(str(space), space, np.full(size, junk, np.uint8))
        self._unwritten = np.full(size, 0xFF, np.uint8)
        self._junk = junk

    def put(self, region: "Region", values: Array, picked: Picked = ...) -> None:
        super().put(region, values, picked)
        region.within(self._unwritten)[picked] = 0

    def holds_junk(self, region: "Region", picked: Picked = ...) -> bool:
        return bool(region.within(self._unwritten)[picked].any())

    def spoil(self, region: "Region") -> None:
        """What a library call leaves in its scratch bytes is not specified."""
        self._require(region, "uses scratch")
        as_bytes = Region(self, region.start, 1, (*region.shape, region.item), (*region.strides, 1))
        as_bytes.within(self.data)[...] = self._junk
        as_bytes.within(self._unwritten)[...] = 0xFF


class Buffer(Memory):
    """What one pointer argument points to."""

    def __init__(self, name: str, data: Array | None) -> None:
        """With no data, it is as many zeros as the kernel turns out to need."""
        super().__init__(name, Space.GM, np.zeros(0, np.uint8) if data is None else data)
        self._grows, self._is_borrowed = data is None, False
        self.initial: Array | None = None
        """The bytes from before the first write, once there has been one."""

    def as_at_start(self) -> "Buffer":
        """A buffer for another run, whose writes leave this one alone."""
        twin = Buffer(self.name, self.data if self.initial is None else self.initial)
        twin._is_borrowed = True
        return twin

    def put(self, region: "Region", values: Array, picked: Picked = ...) -> None:
        if self.initial is None and self._is_borrowed:
            self.initial, self.data = self.data, self.data.copy()
        elif self.initial is None:
            if not self.data.flags.writeable:
                raise RunError(f"writes {self.name}, but its array is read-only")
            self.initial = np.zeros(0, np.uint8) if self._grows else self.data.copy()
        super().put(region, values, picked)

    def _require(self, region: "Region", verb: str) -> None:
        if self._grows and self.data.size < (end := region.hull[1]) <= _MOST_GROWN_BYTES:
            # Pages that are never touched cost nothing, so only the chunks that hold something are copied.
            old, self.data = self.data, np.zeros(max(end, 2 * self.data.size), np.uint8)
            for at in range(0, 0 if self.initial is None else old.size, _CHUNK_BYTES):
                if (chunk := old[at : at + _CHUNK_BYTES]).any():
                    self.data[at : at + chunk.size] = chunk
        super()._require(region, verb)


class Region(NamedTuple):
    """Elements of `item` bytes. The first is at `start`, and `strides` are in bytes."""

    memory: Memory
    start: int
    item: int
    shape: tuple[int, ...] = ()
    strides: tuple[int, ...] = ()

    @property
    def is_empty(self) -> bool:
        return 0 in self.shape

    @property
    def hull(self) -> tuple[int, int]:
        """The first byte, and the one after the last."""
        first = last = self.start
        for count, stride in zip(self.shape, self.strides, strict=True):
            if stride < 0:
                first += (count - 1) * stride
            else:
                last += (count - 1) * stride
        return first, last + self.item

    def within(self, data: Array, dtype: np.dtype[Any] | None = None) -> Array:
        """The region as a view of the memory's bytes, or of another array of their size."""
        try:
            return np.ndarray(self.shape, dtype or f"u{self.item}", data, self.start, self.strides)
        except ValueError:  # A region can be within bounds all the same, by a stride of 0 or a size of 1.
            raise RunError("has a size or a stride whose bytes do not fit in 64 bits") from None
