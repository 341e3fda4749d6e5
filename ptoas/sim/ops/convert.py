"""`tcvt`: which rounding and saturation each pair of types really gets."""

from ptoas.dialects.pto.attributes import RoundMode, SaturationMode
from ptoas.dialects.pto.conversion_modes import always_heeds_satmode, rounding_for
from ptoas.dialects.pto.convert import TCvtOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family, is_integer
from ptoas.dialects.pto.target import Arch, ceil_div
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.saturation import convert_as_hardware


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
        shape[axis] = ceil_div(shape[axis], 2)
    values = core.read(src, (shape[0], shape[1]))
    result = _converted(core, op, values.T if pairs_rows else values, source, target)
    core.write(dst, (result.T if pairs_rows else result)[: dst.valid[0], : dst.valid[1]])


def _converted(core: Core, op: TCvtOp, values: Array, source: str, target: str) -> Array:
    asked, wants_saturation = op.rmode.data, op.sat_mode.data is SaturationMode.ON
    rounding, saturate = _rounding(asked, source, target, core.arch), _saturates(core, op, source, target)
    result = convert_as_hardware(values, source, target, rounding, saturate, core.arch)

    def differs(rounding: RoundMode, saturate: bool) -> bool:
        return convert_as_hardware(values, source, target, rounding, saturate, core.arch).tobytes() != result.tobytes()

    # RINT is also what an op with no `rmode` has.
    if asked not in (rounding, RoundMode.CAST_NONE, RoundMode.CAST_RINT) and differs(asked, saturate):
        core.launch.warn(op, f"rounds by {rounding}, as the library has no {asked} from {source} to {target}")
    elif wants_saturation and not saturate and differs(rounding, True):
        core.launch.warn(op, f"does not saturate, as the library for {core.arch} cannot from {source} to {target}")
    return result


def _rounding(asked: RoundMode, source: str, target: str, arch: Arch) -> RoundMode:
    if (family(source), target) == ("i32", "f16") and arch is Arch.A3:
        return RoundMode.CAST_RINT  # It is a dequantisation by 1, which takes no mode.
    return rounding_for(asked, source, target)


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
    return not always_heeds_satmode(source, target)
