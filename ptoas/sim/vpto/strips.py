"""A matrix that lies in strips of columns, as the cube's operands and results do."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ptoas.sim.core import Core
from ptoas.sim.elements import Array, numpy_dtype
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Region


class Strips(NamedTuple):
    """All is in elements."""

    start: Pointer
    width: int
    between_rows: int
    between_strips: int

    def pieces(self, rows: int, cols: int) -> Iterator[tuple[Region, slice]]:
        """The whole strips and the part of one, each with its columns."""
        whole, rest = divmod(cols, self.width)
        if whole:
            strides = (self.between_rows, self.between_strips, 1)
            yield self.start.region((rows, whole, self.width), strides), slice(0, cols - rest)
        if rest:
            last = self.start.moved(whole * self.between_strips)
            yield last.region((rows, rest), (self.between_rows, 1)), slice(cols - rest, cols)

    def read(self, core: Core, rows: int, cols: int) -> Array:
        matrix = np.empty((rows, cols), numpy_dtype(self.start.dtype))
        for region, part in self.pieces(rows, cols):
            matrix[:, part] = core.load(region, self.start.dtype).reshape(rows, -1)
        return matrix

    def write(self, core: Core, matrix: Array) -> None:
        for region, part in self.pieces(*matrix.shape):
            core.store(region, matrix[:, part].reshape(region.shape))
