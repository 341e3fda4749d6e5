"""How NumPy holds each element type, and how the interpreter holds a scalar."""

from functools import cache
from typing import Any

import ml_dtypes
import numpy as np
from numpy.typing import NDArray

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_integer

Array = NDArray[Any]

Scalar = Any
"""An integer is a Python `int`, signed unless its type is unsigned, so a true `i1` is -1. A float is NumPy's."""

_FLOATS: dict[str, type[np.generic]] = {
    "f16": np.float16,
    "f32": np.float32,
    "f64": np.float64,
    "bf16": ml_dtypes.bfloat16,
    "f8E4M3": ml_dtypes.float8_e4m3fn,  # The library has one type for both spellings.
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "!pto.f8E8M0": ml_dtypes.float8_e8m0fnu,
}


@cache
def numpy_dtype(dtype: str) -> np.dtype[Any]:
    """hif8 and the packed pairs, which NumPy lacks, are held as their bits."""
    if dtype in _FLOATS:
        return np.dtype(_FLOATS[dtype])
    is_signed = is_integer(dtype) and not dtype.startswith("u")
    return np.dtype(f"{'i' if is_signed else 'u'}{DTYPE_BYTES[dtype]}")


def bits_of(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def float_limits(dtype: str) -> "np.finfo[Any]":
    return ml_dtypes.finfo(numpy_dtype(dtype))  # type: ignore[no-untyped-call]


def extreme(dtype: str, *, is_max: bool, is_infinite: bool) -> Scalar:
    """The greatest or least value of a type. It is an infinity only if that is asked for and the type has one."""
    held = numpy_dtype(dtype)
    limits = np.iinfo(held) if held.kind in "iu" else float_limits(dtype)
    if is_infinite and held.kind not in "iu" and np.isinf(infinity := held.type(np.inf)):
        return infinity if is_max else -infinity
    return held.type(limits.max if is_max else limits.min)


@cache
def integer_width(dtype: str) -> int | None:
    """None for a type that is no integer."""
    return 64 if dtype == "index" else int(dtype.lstrip("sui")) if is_integer(dtype) else None


def as_scalar(number: Any, dtype: str) -> Scalar:
    """A number as a value of `dtype` holds it: wrapped if an integer, and rounded if a float."""
    if (width := integer_width(dtype)) is None:
        return numpy_dtype(dtype).type(number)
    lowest = 0 if dtype[0] == "u" else -1 << (width - 1)
    return (int(number) - lowest) % (1 << width) + lowest
