"""The elementwise, scalar, reduction and expand families."""

from functools import partial

import numpy as np

from ptoas.dialects.linx.operations import NO_DTYPE, per_element
from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.modes import CmpMode
from ptoas.sim import folds, lanes
from ptoas.sim.elements import Array
from ptoas.sim.linx.headers import Work
from ptoas.sim.linx.tiles import INDEX, PREDICATE, Shape, Tile, element_type, held_as, row_major_tile
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import convert


def _shift(function: lanes.Function) -> lanes.Function:
    """Only the low bits of a count matter."""
    return lambda values, counts: function(values, counts & 8 * counts.itemsize - 1)


_ON_INTEGERS: dict[str, lanes.Function] = {
    "AND": np.bitwise_and,
    "OR": np.bitwise_or,
    "XOR": np.bitwise_xor,
    "NOT": np.invert,
    "SHL": _shift(lanes.shift_left),
    "SHR": _shift(lanes.shift_right),
}
_ON_FLOATS: dict[str, lanes.Function] = {
    "EXP": lanes.exp,
    "LOG": lanes.log,
    "RECIP": lanes.reciprocal,
    "SQRT": lanes.sqrt,
    "RSQRT": lanes.reciprocal_sqrt,
    "EXPDIF": lanes.exp_of_difference,
}
_FUNCTIONS: dict[str, lanes.Function] = {
    **_ON_INTEGERS,
    **_ON_FLOATS,
    "ADD": lanes.add,
    "SUB": lanes.subtract,
    "MUL": lanes.multiply,
    "DIV": lanes.divide,
    "REM": partial(lanes.floored_remainder, is_exact=True),
    "MAX": lanes.maximum,
    "MIN": lanes.minimum,
    "ABS": np.abs,
    "NEG": np.negative,
    "RELU": lanes.relu,
    "FMA": lambda left, right, addend: lanes.multiply_add(addend, left, right),
}
_FOLDS: dict[str, lanes.Function] = {
    "SUM": folds.running_sum,
    "PROD": folds.running_product,
    "MAX": folds.largest,
    "MIN": folds.smallest,
    "ARGMAX": folds.place_of_largest,
    "ARGMIN": folds.place_of_smallest,
}
_ROUNDINGS = {
    "RNE": RoundMode.CAST_RINT,
    "RTZ": RoundMode.CAST_TRUNC,
    "RTM": RoundMode.CAST_FLOOR,
    "RTP": RoundMode.CAST_CEIL,
    "RNA": RoundMode.CAST_ROUND,
    "RTO": RoundMode.CAST_ODD,
}


def compute(work: Work) -> Tile:
    work.require_norm_layout()
    data, name = work.header.data, work.operation[1:]
    if name != "CVT" and (data.dtype not in (NO_DTYPE, work.dtype) or data.rounding != "default" or data.saturates):
        raise RunError("has a type, rounding or saturation in B.DATR, which the simulator supports for TCVT only")
    shape, columns = work.geometry()
    axis, rest = name[:3], name[3:]
    if axis not in ("ROW", "COL"):
        values, dtype = _elementwise(work, name, shape, columns)
        columns = columns * per_element(work.dtype) // per_element(dtype)
    elif rest in _FOLDS:
        source = work.local[0].read_whole(shape, columns, work.dtype)
        dtype = INDEX if rest.startswith("ARG") else work.dtype
        _require_arithmetic(work)
        values, columns = (_FOLDS[rest](source.T).T, 1) if axis == "ROW" else (_FOLDS[rest](source), columns)
    else:
        line_shape, line_columns = ((shape[0], 1), 1) if axis == "ROW" else ((1, shape[1]), columns)
        line = work.local[-1].read_whole(line_shape, line_columns, work.dtype)
        combine, dtype = rest.removeprefix("EXPAND"), work.dtype
        values = _applied(work, combine, work.local[0].read_whole(shape, columns, dtype), line) if combine else line
        values = np.broadcast_to(values, shape)
    return row_major_tile(values.astype(held_as(dtype), copy=False), columns, dtype, work.header.size, data.pad)


def _elementwise(work: Work, name: str, shape: Shape, columns: int) -> tuple[Array, str]:
    dtypes = [PREDICATE if name.startswith("SEL") else work.dtype, work.dtype, work.dtype]
    sources = [tile.read_whole(shape, columns, dtype) for tile, dtype in zip(work.local, dtypes, strict=False)]
    if name.endswith("S") and name not in _FUNCTIONS:
        name = name[:-1]
        sources.append(_scalar(work))
    if name == "EXPAND":
        return np.broadcast_to(sources[0], shape), work.dtype
    if name == "SEL":
        return np.where(sources[0], sources[1], sources[2]), work.dtype
    if name == "CVT":
        return _converted(work, sources[0]), work.second_dtype
    if name == "CMP":
        _require_arithmetic(work)
        return lanes.compare(CmpMode[work.header.data.comparison], *sources), PREDICATE
    return _applied(work, name, *sources), work.dtype


def _scalar(work: Work) -> Array:
    held, given = held_as(work.dtype), work.header.registers
    bits = work.pe.registers[given.first] if given else 0
    return np.full((1, 1), bits % (1 << 8 * held.itemsize), f"u{held.itemsize}").view(held)


def _require_arithmetic(work: Work) -> None:
    if work.dtype in ("HiF8", "E8M0"):
        raise RunError(f"cannot compute with {work.dtype}")


def _applied(work: Work, name: str, *sources: Array) -> Array:
    _require_arithmetic(work)
    if name in (_ON_FLOATS if lanes.is_integral(sources[0]) else _ON_INTEGERS):
        raise RunError(f"cannot take {work.dtype}")
    return _FUNCTIONS[name](*sources)


def _converted(work: Work, values: Array) -> Array:
    data, target = work.header.data, work.second_dtype
    rounding = data.rounding if data.rounding != "default" else "RTZ" if target[0] in "SU" else "RNE"
    if rounding not in _ROUNDINGS or data.canonicalizes:
        raise RunError("asks for RHB or canonicalize, which the simulator does not support")
    return convert(values, element_type(work.dtype), element_type(target), _ROUNDINGS[rounding], data.saturates)
