"""Folds the columns of a matrix that has rows into one row, in an order that NumPy's version and the CPU cannot change.

Narrow floats are folded in f32 and rounded once. Integers wrap.
"""

import numpy as np

from ptoas.sim.elements import Array
from ptoas.sim.lanes import Function, is_integral, narrowed, widened


def _pairwise(combine: np.ufunc) -> Function:
    """Combines neighbours, then neighbouring results, and so on. An odd one out waits for the next round."""

    def fold(matrix: Array) -> Array:
        rows = widened(matrix)
        while (count := len(rows)) > 1:
            pairs = combine(rows[: count - 1 : 2], rows[1::2])
            rows = np.concatenate((pairs, rows[-1:])) if count % 2 else pairs
        return narrowed(rows, matrix)

    return fold


def _in_order(combine: np.ufunc) -> Function:
    def fold(matrix: Array) -> Array:
        rows = widened(matrix)
        # `reduce` would choose an order of its own.
        return narrowed(combine.accumulate(rows, dtype=rows.dtype)[-1:], matrix)

    return fold


pairwise_sum = _pairwise(np.add)
pairwise_product = _pairwise(np.multiply)
running_sum = _in_order(np.add)
running_product = _in_order(np.multiply)


def _extreme(pick: Function, is_negative: Function) -> Function:
    """A NaN wins, and -0 is less than +0."""

    def fold(matrix: Array) -> Array:
        rows = widened(matrix)
        best = pick(rows, axis=0, keepdims=True)
        if not is_integral(matrix) and not best.all():
            best = np.where(is_negative(np.signbit(rows), axis=0), -np.abs(best), np.abs(best))
        return narrowed(best, matrix)

    return fold


largest = _extreme(np.max, np.all)
smallest = _extreme(np.min, np.any)


def place_of_largest(matrix: Array) -> Array:
    """The first row that has it, or that has a NaN."""
    return np.atleast_2d(widened(matrix).argmax(axis=0))


def place_of_smallest(matrix: Array) -> Array:
    return np.atleast_2d(widened(matrix).argmin(axis=0))
