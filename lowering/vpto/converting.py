"""Converts the elements in a register. Each stays in the low bytes of its lane, which is as wide as any step needs."""

from collections.abc import Sequence
from itertools import pairwise

from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family, is_integer
from ptoas.dialects.vpto.conversions import conversion_modes, conversion_parts
from ptoas.dialects.vpto.types import VRegType
from ptoas.lowering.vpto.lanewise import Lanes

_WORD = 4


def _has_vcvt(source: str, target: str) -> bool:
    return conversion_modes(source, target) is not None


def _limits(dtype: str) -> tuple[int, int]:
    values = 1 << 8 * DTYPE_BYTES[dtype]
    return (0, values - 1) if dtype.startswith("u") else (-values // 2, values // 2 - 1)


def route(source: str, target: str, *, saturate: bool) -> Sequence[str] | None:
    """The types from source to target, with one rounding at most. None if there is no such way."""
    sizes = DTYPE_BYTES[source], DTYPE_BYTES[target]
    # NOSAT does not promise the low bits of a float that is out of range, so those come from an i32.
    wraps_float = not (saturate or is_integer(source)) and is_integer(target) and sizes[1] < _WORD
    if (_has_vcvt(source, target) and not wraps_float) or source == target == "f32":
        return source, target
    if max(sizes) > _WORD:
        return (source, target) if is_integer(source) and is_integer(target) and sizes[0] == _WORD else None
    if is_integer(target):
        return (source, target) if is_integer(source) else (source, "i32", target) if sizes[1] < _WORD else None
    # An i32 that f32 does not hold exactly is beyond f16 anyway.
    if source == target or source == "ui32" or (sizes[0] == _WORD and target != "f16"):
        return None
    steps = [source, "i32", "f32"] if is_integer(source) and not _has_vcvt(source, "f32") else [source, "f32"]
    return steps if target == "f32" else [*steps, target]


def widest(steps: Sequence[str]) -> str:
    return max(steps, key=DTYPE_BYTES.__getitem__)


def converted(lanes: Lanes, register: SSAValue, steps: Sequence[str], rounding: str, *, saturate: bool) -> SSAValue:
    """The rest of each lane must be 0, as an unpacking load leaves it. That of a narrower result may be anything."""
    for source, target in pairwise(steps):
        if source == target == "f32":
            register = lanes.builder.value("vtrc", register, lanes.mask, round_mode=rounding)
        elif is_integer(source) and is_integer(target):
            register = _between_integers(lanes, lanes.viewed(register, source), source, target, saturate=saturate)
        else:
            register = vcvt(lanes, register, source, target, rounding, saturate=saturate)
    return lanes.viewed(register, steps[-1])


def vcvt(
    lanes: Lanes, register: SSAValue, source: str, target: str, rounding: str = "R", *, saturate: bool = False
) -> SSAValue:
    modes = conversion_modes(source, target) or ()
    source, target = ("si8" if dtype == "i8" else dtype for dtype in (source, target))
    return lanes.builder.value(
        "vcvt",
        lanes.viewed(register, source),
        lanes.viewed(lanes.mask, source),
        result=VRegType.of(target),
        rnd=rounding if "rnd" in modes else None,
        sat=("SAT" if saturate else "NOSAT") if "sat" in modes else None,
        part=next(iter(conversion_parts(source, target)), None),
    )


def _between_integers(lanes: Lanes, register: SSAValue, source: str, target: str, *, saturate: bool) -> SSAValue:
    """Wrapping and extending by zeros need no instruction: the store and the load do them."""
    (least, most), (lowest, highest) = _limits(source), _limits(target)
    if saturate and "sat" in (conversion_modes(source, target) or ()):
        return vcvt(lanes, register, source, target, saturate=True)
    if saturate:
        narrow = lanes.under(lanes.viewed(lanes.mask, source))
        register = narrow.apply("vmaxs", register, lowest) if least < lowest else register
        register = narrow.apply("vmins", register, highest) if most > highest else register
    return vcvt(lanes, register, source, family(target)) if lowest < least < 0 else register
