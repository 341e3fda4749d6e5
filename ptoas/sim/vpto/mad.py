"""Matrix products of left and right into acc."""

from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_integer
from ptoas.dialects.pto.mx_matmul import MX_K_UNIT
from ptoas.dialects.pto.target import BLOCK_BYTES, ceil_div, round_up
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.vpto import cube_words as words
from ptoas.dialects.vpto.cube_base import FRACTAL_BYTES, strip_width
from ptoas.dialects.vpto.mad import MadOp, MadSatMode, ProductOp, RawMadOp, Tf32Mode
from ptoas.sim.copies import SCALE_PAIR
from ptoas.sim.core import Core, simulates
from ptoas.sim.cube import accumulated, with_scales
from ptoas.sim.elements import Array, bits_of
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import decode, largest_finite
from ptoas.sim.vpto.control import control
from ptoas.sim.vpto.cube_operands import Operands, operands, start_of
from ptoas.sim.vpto.feeding import scales_of
from ptoas.sim.vpto.strips import Strips

_TF32_DROPPED_BITS = 13


class _Product(NamedTuple):
    m: int
    n: int
    k: int
    accumulates: bool
    allows_gemv: bool
    saturates: bool
    tf32: Tf32Mode | None


@simulates(MadOp)
def _mad(core: Core, op: MadOp) -> None:
    """`unit_flag` and `n_dir` change no value. Without a clause, it keeps infinities, as a tile op does."""
    given, saturates = operands(core, op), bool(op.sat_mode and op.sat_mode.data is MadSatMode.Sat)
    modes = op.ACCUMULATES, not op.disable_gemv, saturates, op.tf32_mode.data if op.tf32_mode else None
    _multiply(core, op, given, _Product(given["m"], given["n"], given["k"], *modes))


@simulates(RawMadOp)
def _mad_raw(core: Core, op: RawMadOp) -> None:
    given, ctrl = operands(core, op), control(core).ctrl
    xt, tf32 = given["xt"], None
    if words.STARTS_FROM_BIAS.of(xt) != ("bias" in given):
        raise RunError(f"needs bit {words.STARTS_FROM_BIAS.lowest} of xt to be set with a bias, and only then")
    if words.STARTS_FROM_ZERO.of(xt):
        given.pop("bias", None)
    if words.IS_TF32.of(ctrl) and given["lhs"].dtype == "f32":
        tf32 = Tf32Mode.RoundAway if words.TF32_ROUNDS_AWAY.of(ctrl) else Tf32Mode.RoundEven
    m, n, k = (field.of(xt) for field in (words.MAD_M, words.MAD_N, words.MAD_K))
    accumulates = not (words.STARTS_FROM_BIAS.of(xt) or words.STARTS_FROM_ZERO.of(xt))
    if m and n and k:
        modes = not words.DISABLES_GEMV.of(xt), not words.KEEPS_INFINITIES.of(ctrl), tf32
        _multiply(core, op, given, _Product(m, n, k, accumulates, *modes))


def _multiply(core: Core, op: ProductOp, given: Operands, product: _Product) -> None:
    m, n, dst = product.m, product.n, given["dst"]
    for name in ("lhs", "rhs", "dst"):
        start_of(given[name], name, FRACTAL_BYTES)
    left = _factor(core, given["lhs"], m, product, is_scaled=op.IS_MX, in_order=m == 1 and product.allows_gemv)
    total = left @ _factor(core, given["rhs"], n, product, is_scaled=op.IS_MX, in_order=False).T
    result = Strips(dst, BOX_LINES, BOX_LINES, round_up(m, BOX_LINES) * BOX_LINES)
    if bias := given.get("bias"):
        total += core.load(bias.region((n,), (1,)), bias.dtype)
    if product.accumulates:
        total += result.read(core, m, n)
    if product.saturates and not is_integer(dst.dtype):
        total = _finite(total, dst.dtype)
    result.write(core, accumulated(total, dst.dtype))


def _factor(core: Core, matrix: Pointer, lines: int, product: _Product, *, is_scaled: bool, in_order: bool) -> Array:
    """Each line runs along k."""
    k, dtype, held = product.k, matrix.dtype, BLOCK_BYTES // DTYPE_BYTES[matrix.dtype]
    strips = Strips(matrix, held, held, held * (1 if in_order else round_up(lines, BOX_LINES)))
    values = decode(strips.read(core, lines, ceil_div(k * held, strip_width(dtype))), dtype)[:, :k]
    if product.saturates and not is_integer(dtype):
        values = _finite(values, dtype)
    if product.tf32:
        values = _as_tf32(values, product.tf32)
    values = values.astype(np.float64)
    if not is_scaled:
        return values
    scales, pairs = scales_of(core, matrix), ceil_div(k, MX_K_UNIT)
    if in_order:
        return with_scales(values, core.load(scales.region((1, pairs * SCALE_PAIR), (0, 1)), "ui8"), axis=1)
    shape, strides = (
        (ceil_div(lines, BOX_LINES), BOX_LINES, pairs, SCALE_PAIR),
        (pairs * BLOCK_BYTES, SCALE_PAIR, BLOCK_BYTES, 1),
    )
    return with_scales(values, core.load(scales.region(shape, strides), "ui8").reshape(-1, pairs * SCALE_PAIR), axis=1)


def _finite(values: Array, dtype: str) -> Array:
    largest = largest_finite(dtype)
    return np.asarray(np.clip(np.where(np.isnan(values), 0, values), -largest, largest))


def _as_tf32(values: Array, mode: Tf32Mode) -> Array:
    bits, half = bits_of(values), 1 << _TF32_DROPPED_BITS - 1
    nudge = half if mode is Tf32Mode.RoundAway else half - 1 + (bits >> _TF32_DROPPED_BITS & 1)
    rounded = np.asarray((bits + nudge) // (2 * half) * (2 * half)).view(np.float32)
    return np.where(np.isfinite(values), rounded, values)
