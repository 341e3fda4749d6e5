"""`tcvt`: which rounding and saturation each pair of types really gets."""

import numpy as np

from ptoas.dialects.pto.attributes import RoundMode, SaturationMode
from ptoas.dialects.pto.convert import TCvtOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family, is_integer
from ptoas.dialects.pto.target import Arch
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.numbers import convert, decode, round_to_whole

_WRAP_EVERYWHERE = frozenset(
    {("f16", "i8"), ("f16", "ui8"), ("f16", "i16"), ("f32", "i16"), ("i32", "i16"), ("i64", "i32")}
)
"""The pairs that wrap around under `satmode` OFF on every arch and back end."""

_ONLY_ROUNDING = {"f8": RoundMode.CAST_RINT, "hif8": RoundMode.CAST_ROUND}


@simulates(TCvtOp)
def _convert_tile(core: Core, op: TCvtOp) -> None:
    src, dst = core.tile(op.src), core.tile(op.dst)
    source, target = src.type.dtype, dst.type.dtype
    # A pair is two neighbours in memory, so it lies down a column of a column-major tile.
    pairs_rows = any(family(tile.dtype) == "f4" and not tile.is_row_major for tile in (src.type, dst.type))
    shape, axis = list(dst.valid), 0 if pairs_rows else 1
    if family(target) == "f4":
        shape[axis] *= 2
    elif family(source) == "f4":
        shape[axis] = -(-shape[axis] // 2)
    values = core.read(src, (shape[0], shape[1]))
    result = _converted(core, op, values.T if pairs_rows else values, source, target)
    core.write(dst, (result.T if pairs_rows else result)[: dst.valid[0], : dst.valid[1]])


def _converted(core: Core, op: TCvtOp, values: Array, source: str, target: str) -> Array:
    asked, wants_saturation = op.rmode.data, op.sat_mode.data is SaturationMode.ON
    rounding, saturate = _rounding(asked, source, target, core.arch), _saturates(core, op, source, target)
    result = _apply(values, source, target, rounding, saturate, core.arch)

    def differs(rounding: RoundMode, saturate: bool) -> bool:
        return _apply(values, source, target, rounding, saturate, core.arch).tobytes() != result.tobytes()

    # RINT is also what an op with no `rmode` has.
    if asked not in (rounding, RoundMode.CAST_NONE, RoundMode.CAST_RINT) and differs(asked, saturate):
        core.launch.warn(op, f"rounds by {rounding}, as the library has no {asked} from {source} to {target}")
    elif wants_saturation and not saturate and differs(rounding, True):
        core.launch.warn(op, f"does not saturate, as the library for {core.arch} cannot from {source} to {target}")
    return result


def _rounding(asked: RoundMode, source: str, target: str, arch: Arch) -> RoundMode:
    pair = family(source), family(target)
    if pair[1] in _ONLY_ROUNDING:
        return _ONLY_ROUNDING[pair[1]]
    if pair == ("i32", "f16") and arch is Arch.A3:  # It is a dequantisation by 1, which takes no mode.
        return RoundMode.CAST_RINT
    if asked is RoundMode.CAST_NONE or (asked is RoundMode.CAST_ODD and pair != ("f32", "f16")):
        return RoundMode.CAST_TRUNC if is_integer(target) else RoundMode.CAST_RINT
    return asked


def _saturates(core: Core, op: TCvtOp, source: str, target: str) -> bool:
    if not is_integer(target) and (target == "f32" or core.arch is Arch.A3):
        return False
    if op.sat_mode.data is SaturationMode.ON:
        return True
    widens = is_integer(source) and is_integer(target) and DTYPE_BYTES[target] > DTYPE_BYTES[source]
    if widens or family(target) == "f8":  # The library sets no mode for these, and VPTO saturates them.
        return True
    if core.arch is Arch.A5 and core.launch.behaviour.any_conversion_wraps:
        return False
    return family(target) != "hif8" and (source.removeprefix("s"), target.removeprefix("s")) not in _WRAP_EVERYWHERE


def _apply(values: Array, source: str, target: str, rounding: RoundMode, saturate: bool, arch: Arch) -> Array:
    if source == target == "f32":
        return round_to_whole(values, rounding)
    if is_integer(source) or not (saturate or is_integer(target)):
        return convert(values, source, target, rounding, saturate)
    numbers = decode(values, source)
    if saturate:  # Saturation makes a NaN zero, even for a float.
        return convert(np.where(np.isnan(numbers), np.float32(0), numbers), "f32", target, rounding, saturate)
    # A narrow integer is the low bits of an i32. On the way there a3 clamps all values, and a5 only infinities.
    wide = target if DTYPE_BYTES[target] >= 4 else "i32"
    whole = convert(numbers, "f32", wide, rounding, saturate=arch is Arch.A3)
    infinite = np.isinf(numbers)
    whole[infinite] = convert(numbers[infinite], "f32", wide, saturate=True)
    return convert(whole, wide, target)
