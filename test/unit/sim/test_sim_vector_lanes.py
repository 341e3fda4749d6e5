"""The functions of arrays behind the vector ops, against Python's own arithmetic."""

import itertools
import math

import numpy as np
import pytest
from ml_dtypes import bfloat16

from ptoas.sim import folds, lanes

INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32]
FLOATS = [np.float16, bfloat16, np.float32]


@pytest.fixture(autouse=True)
def _quiet():
    with np.errstate(all="ignore"):
        yield


def _power(a, b, width):
    return pow(a, b, 1 << width) if b >= 0 else a ** (b % 2) if abs(a) == 1 else 0


ON_INTEGERS = {
    "add": lambda a, b, _: a + b,
    "subtract": lambda a, b, _: a - b,
    "multiply": lambda a, b, _: a * b,
    "divide": lambda a, b, _: b and math.trunc(a / b),
    "truncated_remainder": lambda a, b, _: b and int(math.fmod(a, b)),
    "floored_remainder": lambda a, b, _: b and a % b,
    "maximum": lambda a, b, _: max(a, b),
    "minimum": lambda a, b, _: min(a, b),
    "power": _power,
    "shift_left": lambda a, b, width: a << b if 0 <= b < width else 0,
    "shift_right": lambda a, b, width: a >> (b if 0 <= b < width else width),
}


@pytest.mark.parametrize("name", ON_INTEGERS)
def test_integers_at_their_edges(name):
    for dtype in INTEGERS:
        low, high, width = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max), np.iinfo(dtype).bits
        edges = [n for n in (low, low + 1, -7, -2, -1, 0, 1, 2, 3, width - 1, width, high - 1, high) if n >= low]
        pairs = list(itertools.product(edges, edges))
        found = getattr(lanes, name)(*np.array(pairs, dtype).T)
        assert found.dtype == dtype
        assert found.tolist() == [(ON_INTEGERS[name](a, b, width) - low) % (1 << width) + low for a, b in pairs]


def spelt(values):
    """Tells -0 from 0, and a NaN's sign."""
    return [f"{'-' * bool(np.signbit(x))}{abs(float(x)):g}" for x in values.astype(np.float32).ravel()]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_nan_wins_and_zeros_are_ordered(dtype):
    rows = np.array([[np.nan, 1, 0.0, -0.0, -0.0, -2, 0.0], [1, np.nan, -0.0, 0.0, -0.0, -0.0, 3]], dtype)
    assert spelt(lanes.maximum(*rows)) == spelt(folds.largest(rows)) == ["nan", "nan", "0", "0", "-0", "-0", "3"]
    assert spelt(lanes.minimum(*rows)) == spelt(folds.smallest(rows)) == ["nan", "nan", "-0", "-0", "-0", "-2", "0"]
    assert folds.place_of_largest(rows).tolist() == [[0, 1, 0, 0, 0, 1, 1]]


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_new_nan_is_positive(dtype):
    values = np.array([-1, 0, np.inf], dtype)
    assert spelt(lanes.sqrt(values)) == ["nan", "0", "inf"]
    assert spelt(lanes.log(values)) == ["nan", "-inf", "inf"]
    assert spelt(lanes.divide(values, values)) == ["1", "nan", "nan"]


def test_exp_and_log_are_rounded_from_double_precision():
    values = np.linspace(0.01, 80, 2000, dtype=np.float32)
    assert lanes.exp(values).tolist() == [float(np.float32(math.exp(x))) for x in values]
    assert lanes.log(values).tolist() == [float(np.float32(math.log(x))) for x in values]


def test_a_half_remainder_is_cut_so_that_it_stays_below_the_divisor():
    assert lanes.floored_remainder(np.float16([-0.001]), np.float16([1000])).tolist() == [999.5]


def test_sums_have_a_fixed_order():
    column = np.float32([[2**24], [1], [1], [1], [2]])
    assert folds.running_sum(column).tolist() == [[2**24 + 2]]
    assert folds.pairwise_sum(column).tolist() == [[2**24 + 4]]


@pytest.mark.parametrize("fold", [folds.running_sum, folds.pairwise_sum])
def test_narrow_sums_are_rounded_once_and_integer_ones_wrap(fold):
    assert fold(np.float16([[2048], [1], [1]])).tolist() == [[2050]]
    assert fold(np.array([[256], [1], [1]], bfloat16)).astype(int).tolist() == [[258]]
    assert fold(np.int16([[30000], [30000]])).tolist() == [[60000 - 65536]]
