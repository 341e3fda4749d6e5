"""What happens to an accumulator on its way out: a scale, a ReLU, and the rounding to another type."""

import numpy as np

from ptoas.dialects.pto.attributes import CompactMode, ReluPreMode
from ptoas.dialects.pto.dtypes import family, is_integer
from ptoas.dialects.pto.fixpipe import FixpipeOp
from ptoas.dialects.pto.scale_words import FACTOR, IS_SIGNED, OFFSET, SHIFT, Bits
from ptoas.dialects.pto.target import Space, planned_alignment, round_up
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.sim.core import Core
from ptoas.sim.elements import Array, bits_of, numpy_dtype
from ptoas.sim.handles import Pair, Pointer, TileRef
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import convert


class ProductRows(dict[int, int]):
    """For each address in acc, the rows between the strips of the last product there, as the device lays it out."""


def scale_words(core: Core, scale: TileRef | int, cols: int) -> Array:
    """A row with one word for all columns, or with one for each. Narrower elements count as plain factors."""
    if isinstance(scale, int):
        return np.array([[scale % (1 << 64)]], np.uint64)
    if scale.type.element_bytes != 8:
        core.launch.warn(core.op, f"has scales of {scale.type.dtype}, but the library wants 64-bit words")
        factors = convert(core.read(scale, (1, cols)), scale.type.dtype, "f32")
        return bits_of(factors).astype(np.uint64) | np.uint64(IS_SIGNED.unit)
    start = scale.start - scale.start % planned_alignment(Space.SCALING)
    if start != scale.start:
        core.launch.warn(core.op, f"has its scales at {scale.start}, but the fixpipe reads them from {start}")
    return core.load(Pointer(scale.memory, start, "ui64").region((1, cols), (0, 1)), "ui64")


def convert_accumulator(
    values: Array,
    source_dtype: str,
    target_dtype: str,
    words: Array | None = None,
    *,
    relu: bool = False,
    slopes: Array | None = None,
    saturate: bool | None = None,
) -> Array:
    """Scales, applies the ReLU, and rounds. Unless `saturate` says otherwise, only a scaled result saturates.

    `words` come from `scale_words`. `slopes` are words too, whose factors multiply what is negative.
    """
    if family(source_dtype) == "i32":
        values, source_dtype = values.view(np.int32), "i32"
    if words is not None and family(target_dtype) == "i16" and source_dtype == "i32":
        values = values >> (_field(words, SHIFT) + 1)
    elif words is not None:
        values, source_dtype = values.astype(np.float32) * _factors(words), "f32"
    if slopes is not None:
        values, source_dtype = np.where(values < 0, values * _factors(slopes), values).astype(np.float32), "f32"
    elif relu:
        values = np.maximum(values, 0)
    if words is not None and family(target_dtype) == "i8":
        return _as_bytes(values, words).astype(numpy_dtype(target_dtype))
    if family(source_dtype) == family(target_dtype):
        return values.view(numpy_dtype(target_dtype))
    if is_integer(target_dtype):
        signed = convert(values, source_dtype, family(target_dtype), saturate=words is not None)
        return signed.view(numpy_dtype(target_dtype))
    return convert(values, source_dtype, target_dtype, saturate=words is not None if saturate is None else saturate)


def _factors(words: Array) -> Array:
    return (_field(words, FACTOR) << FACTOR.lowest).view(np.float32)


def _as_bytes(scaled: Array, words: Array) -> Array:
    half = 1 << (OFFSET.width - 1)
    offset = (_field(words, OFFSET) ^ half) - half
    whole = np.clip(convert(scaled, "f32", "i32", saturate=True), -half, half - 1) + offset
    lowest = -128 * _field(words, IS_SIGNED)
    return np.asarray(np.clip(whole, lowest, lowest + 255))


def drain(core: Core, op: FixpipeOp, target_dtype: str, shape: Pair, at: Pair = (0, 0)) -> Array:
    """A window of the op's accumulator, as the op converts it."""
    if op.has_relu and op.reluPreMode.data is not ReluPreMode.NormalRelu:
        raise RunError(f"asks for {op.reluPreMode.data}, but the library has only normal_relu")
    source = core.tile(op.operands[0])
    words = scale_words(core, core[op.scale], shape[1]) if op.scale else None
    return convert_accumulator(core.read(source, shape, at), source.type.dtype, target_dtype, words, relu=op.has_relu)


def check_product_rows(core: Core, tile: TileRef, *, is_compact: bool = False) -> None:
    """The cube packs a product by its valid rows. A copy expects that only of a compact tile."""
    is_compact |= tile.type.compact is CompactMode.Normal
    expected = round_up(tile.valid[0], BOX_LINES) if is_compact else tile.type.rows
    packed = core.state(ProductRows).get(tile.start, expected)
    if packed != expected and tile.valid[0] and tile.valid[1] > BOX_LINES:
        message = f"takes acc to have {expected} rows, but a device packs the product there into {packed}"
        core.launch.warn(core.op, f"{message}, and gives other values; keep its valid rows, and make it compact")


def _field(words: Array, field: Bits) -> Array:
    return (words >> np.uint64(field.lowest)).astype(np.int32) & ((1 << field.width) - 1)
