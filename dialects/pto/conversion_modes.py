"""Which rounding and saturation `tcvt` really has, for each pair of types."""

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.dtypes import family, is_integer

_ONLY_ROUNDING = {"f8": RoundMode.CAST_RINT, "hif8": RoundMode.CAST_ROUND}
_WRAPPING = frozenset({("f16", "i8"), ("f16", "ui8"), ("f16", "i16"), ("f32", "i16"), ("i32", "i16"), ("i64", "i32")})


def rounding_for(asked: RoundMode, source: str, target: str) -> RoundMode:
    if family(target) in _ONLY_ROUNDING:
        return _ONLY_ROUNDING[family(target)]
    if asked is RoundMode.CAST_NONE or (asked is RoundMode.CAST_ODD and (source, target) != ("f32", "f16")):
        return RoundMode.CAST_TRUNC if is_integer(target) else RoundMode.CAST_RINT
    return asked


def always_heeds_satmode(source: str, target: str) -> bool:
    """Other pairs saturate under `satmode` OFF too, except in the library for a5."""
    return family(target) == "hif8" or (source.removeprefix("s"), target.removeprefix("s")) in _WRAPPING
