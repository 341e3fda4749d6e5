"""Quantisation to the microscaling formats."""

import math

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.quantise_mx import QuantScaleAlg, TQuantMxOp, VecStoreMode
from ptoas.dialects.pto.tile import BOX_LINES, MX_GROUP, shape_text
from ptoas.sim.copies import SCALE_PAIR
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import convert, decode, largest_finite

_E8M0 = "!pto.f8E8M0"
_ZZ_BOX = (BOX_LINES, SCALE_PAIR)


@simulates(TQuantMxOp)
def _quantise(core: Core, op: TQuantMxOp) -> None:
    src = core.tile(op.src)
    (rows, cols), source = src.valid, src.type.dtype
    target = core.tile(op.dst).type.dtype if op.is_fp4 else "f8E4M3FN"
    is_ocp = op.quantScaleAlg.data is QuantScaleAlg.OCP
    # The middle axis runs along a group.
    shape = (rows // MX_GROUP, MX_GROUP, cols) if op.groups_rows else (rows * cols // MX_GROUP, MX_GROUP, 1)
    groups = decode(core.read(src), source).reshape(shape)
    maxima = np.abs(groups).max(axis=1)
    exponents = (_ocp_exponents if is_ocp else _nv_exponents)(maxima, largest_finite(target))
    scales = 1 / decode(exponents, _E8M0)
    scaled = (groups * scales[:, None]).reshape(rows, cols)
    if op.is_fp4:  # It has no NaN, and the library gives the largest value instead.
        scaled = np.pad(np.where(np.isnan(scaled), np.float32(np.inf), scaled), ((0, 0), (0, cols % 2)))

    if op.overwritten_inputs(core.arch):
        core.write(src, np.zeros((rows, src.type.cols - cols)), at=(0, cols))
    # In the tiles of an f16 source, the scales are held as bf16, and so are the maxima under the OCP rule.
    held = "f32" if source == "f32" else "bf16"
    _write_bits(core, op.dst, convert(scaled, "f32", target, saturate=True))
    _write_bits(core, op.max, convert(maxima, "f32", held if is_ocp else source, RoundMode.CAST_TRUNC))
    _write_bits(core, op.scaling, convert(scales, "f32", held))
    if op.interleaves:
        exponents = exponents.reshape(len(exponents) // 2, 2, cols).swapaxes(1, 2)
    _write_bits(core, op.exp, exponents)
    if op.exp_zz:
        _write_in_boxes(core, op, op.exp_zz, exponents.reshape(rows, cols // MX_GROUP))


def _ocp_exponents(maxima: Array, largest: float) -> Array:
    """The maximum's power of two over that of the target's largest value. An infinity counts as 2^128."""
    ratios = np.minimum(maxima.astype(np.float64), 2.0**128) / 2 ** math.floor(math.log2(largest))
    return convert(ratios, "f64", _E8M0, RoundMode.CAST_FLOOR)


def _nv_exponents(maxima: Array, largest: float) -> Array:
    """The least power of two that brings the maximum within the target's range."""
    return convert(maxima * np.float32(1 / largest), "f32", _E8M0, RoundMode.CAST_CEIL, saturate=True)


def _write_bits(core: Core, value: SSAValue, results: Array) -> None:
    tile = core.tile(value)
    core.write(tile, results.reshape(tile.valid).view(numpy_dtype(tile.type.dtype)))


def _write_in_boxes(core: Core, op: TQuantMxOp, value: SSAValue, exponents: Array) -> None:
    tile, (rows, cols), (height, width) = core.tile(value), exponents.shape, _ZZ_BOX
    if op.storeMode is None or op.storeMode.data is not VecStoreMode.NZ:
        raise RunError("has an exp_zz, which the library defines only for storeMode nz")
    if rows % height or cols % width:
        raise RunError(f"has {rows}x{cols} exponents, which do not fill exp_zz's boxes of {shape_text(_ZZ_BOX)}")
    if exponents.size > tile.type.rows * tile.type.cols:
        raise RunError(f"goes out of bounds: {exponents.size} exponents in a {shape_text(tile.type.shape)} exp_zz")
    boxes = exponents.reshape(rows // height, height, cols // width, width).swapaxes(1, 2)
    core.store(tile.pointer.region((boxes.size,), (1,)), bits_of(boxes.ravel()))
