"""Instructions that convert or round each lane.

Where the widths differ, each wide lane lies over two or four narrow ones, and `part` says which of those is meant.
A pair of 4-bit floats counts as one lane, over which lie two lanes of bf16.
"""

from typing import ClassVar

from xdsl.dialects.builtin import StringAttr
from xdsl.irdl import operand_def, opt_prop_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.attributes import RoundMode
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, DTypes, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import require_token
from ptoas.dialects.vpto.arithmetic import MaskedOp, plain_syntax, require_scalar_for
from ptoas.dialects.vpto.base import (
    RegisterOp,
    mask_operand,
    require_lanes_in,
    require_mask_for,
    require_one_type,
    vreg_operand,
)
from ptoas.dialects.vpto.types import VRegType, vreg_of

ROUNDINGS = {
    "R": RoundMode.CAST_RINT,
    "A": RoundMode.CAST_ROUND,
    "F": RoundMode.CAST_FLOOR,
    "C": RoundMode.CAST_CEIL,
    "Z": RoundMode.CAST_TRUNC,
    "O": RoundMode.CAST_ODD,
}
_HALVES, _QUARTERS = ("EVEN", "ODD"), ("P0", "P1", "P2", "P3")

_FORMS = {
    "f32": {"rnd sat": "i64 i32 i16 f16 bf16 f8 hif8"},
    "f16": {"rnd sat": "i16 i8 ui8 f8 hif8", "rnd": "i32", "": "f32"},
    "bf16": {"rnd sat": "i32 f16 f8", "rnd": "f4", "": "f32"},
    "f8": {"": "f32"},
    "hif8": {"": "f32"},
    "f4": {"": "bf16"},
    "ui8": {"": "f16 ui16 ui32"},
    "i8": {"": "f16 i16 i32"},
    "ui16": {"sat": "ui8", "": "ui32"},
    "i16": {"rnd": "f16", "sat": "ui8", "": "f32 ui32 i32"},
    "ui32": {"sat": "ui8 ui16 i16"},
    "i32": {"rnd": "f32", "sat": "ui8 ui16 i16", "": "i64"},
    "i64": {"rnd": "f32", "sat": "i32"},
}
"""For each source, the targets by the modes that the conversion has."""


def _kind(dtype: str) -> str:
    return dtype if dtype.startswith("u") else family(dtype)


def conversion_modes(source: str, target: str) -> list[str] | None:
    """Which of `rnd` and `sat` a `vcvt` between the dtypes has. None if there is no such `vcvt`."""
    forms = _FORMS.get(_kind(source), {}).items()
    return next((modes.split() for modes, targets in forms if _kind(target) in targets.split()), None)


def conversion_parts(source: str, target: str) -> tuple[str, ...]:
    """The values of `part`, in the order of the narrow lanes."""
    narrow, wide = sorted((DTYPE_BYTES[source], DTYPE_BYTES[target]))
    if wide == 4 * narrow or "f4" in (family(source), family(target)):
        return _QUARTERS
    return _HALVES if wide > narrow else ()


class VCvtOp(RegisterOp):
    """result = the lanes of input in another type, rounded by `rnd` and saturated if `sat` is SAT"""

    name = "pto.vcvt"
    input = vreg_operand()
    mask = mask_operand()
    rnd = opt_prop_def(StringAttr)
    sat = opt_prop_def(StringAttr)
    part = opt_prop_def(StringAttr)
    result = result_def(VRegType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar = plain_syntax("input mask")

    def check(self, arch: Arch) -> None:
        source, target = vreg_of(self.input).dtype, vreg_of(self.result).dtype
        modes, parts = conversion_modes(source, target), conversion_parts(source, target)
        require(modes is not None, f"has no form from {source} to {target}")
        require_mask_for(self, "input", "mask")
        for name in ("rnd", "sat", "part"):
            has_it = bool(parts) if name == "part" else name in (modes or ())
            require(has_it or name not in self.properties, f"takes no {name} from {source} to {target}")
        require_token(self.rnd, "rnd", ROUNDINGS)
        require_token(self.sat, "sat", ("SAT", "NOSAT"))
        if parts:
            require_token(self.part, "part", parts)


class VTrcOp(MaskedOp):
    """result = input rounded to a whole number by `round_mode`"""

    name = "pto.vtrc"
    input = vreg_operand()
    mask = mask_operand()
    round_mode = prop_def(StringAttr)
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("input mask", word="round_mode")
    DTYPES: ClassVar = DTypes("f16 bf16 f32")
    ONE_TYPE: ClassVar = ("input", "result")

    def check_form(self) -> None:
        require_token(self.round_mode, "round_mode", list("RAFCZ"))


class VMulSCvtOp(MaskedOp):
    """result = input * scalar as f16, in the EVEN or the ODD lanes"""

    name = "pto.vmulscvt"
    input = vreg_operand()
    scalar = operand_def()
    mask = mask_operand()
    rnd = prop_def(StringAttr)
    part = prop_def(StringAttr)
    result = result_def(VRegType)
    SYNTAX: ClassVar = plain_syntax("input scalar mask", word="rnd part")
    DTYPES: ClassVar = DTypes("f32")
    ONE_TYPE: ClassVar = ("input",)

    def check_form(self) -> None:
        require_scalar_for(self, "input", "scalar")
        require_lanes_in(self, "result", DTypes("f16"))
        require_token(self.rnd, "rnd", ["A"])
        require_token(self.part, "part", _HALVES)


class FusedConversionOp(RegisterOp):
    """The specification gives only the form of these, and not which lanes of result they fill."""

    lhs = vreg_operand()
    rhs = vreg_operand()
    result = result_def(VRegType)
    traits = traits_def(Pure())
    SYNTAX: ClassVar[str] = plain_syntax("lhs rhs")

    def check(self, arch: Arch) -> None:
        require_one_type(self, "lhs", "rhs")


class VAddReluConvOp(FusedConversionOp):
    """result = max(lhs + rhs, 0) in another type"""

    name = "pto.vaddreluconv"


class VMulConvOp(FusedConversionOp):
    """result = lhs * rhs in another type"""

    name = "pto.vmulconv"
