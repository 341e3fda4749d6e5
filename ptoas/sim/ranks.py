"""The order in which the vector unit sorts and merges."""

import numpy as np

from ptoas.sim.elements import Array, bits_of


def sort_ranks(values: Array) -> Array:
    """Integers that rise as floats fall. A NaN lies beyond the infinity of its sign, as the library's padding needs."""
    bits, sign = bits_of(values).astype(np.int64), 1 << (8 * values.itemsize - 1)
    return np.where(bits & sign, bits - sign, -bits)


def merge_ranks(runs: Array) -> Array:
    """A merge takes no record before those ahead of it in its run. Sorting by these merges unsorted runs too."""
    return np.maximum.accumulate(sort_ranks(runs[..., 0]), axis=-1)
