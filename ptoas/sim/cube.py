"""The arithmetic of the cube unit, which tile ops and VPTO's instructions share."""

import numpy as np

from ptoas.dialects.pto.dtypes import is_integer
from ptoas.dialects.pto.tile import MX_GROUP
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.numbers import decode

_EXPONENT = "!pto.f8E8M0"


def with_scales(values: Array, codes: Array, axis: int) -> Array:
    """Each 32 values along the axis share an exponent."""
    factors = decode(bits_of(codes).view(numpy_dtype(_EXPONENT)), _EXPONENT)
    rows, cols = values.shape
    scaled: Array = values * factors.repeat(MX_GROUP, axis)[:rows, :cols]
    return scaled


def accumulated(total: Array, dtype: str) -> Array:
    """Sums are made in f64, which is exact for integers, and rounded or wrapped once."""
    return (total.astype(np.int64) if is_integer(dtype) else total).astype(numpy_dtype(dtype))
