"""Masks from patterns and counts."""

import re
from typing import ClassVar

from xdsl.dialects.builtin import StringAttr, i16, i32
from xdsl.irdl import operand_def, prop_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.base import RegisterOp
from ptoas.dialects.vpto.types import REGISTER_BYTES, MaskType

_MOST_PATTERN_LANES = 128


class GranularOp(RegisterOp):
    """Its name says the granularity of all its masks."""

    WIDTH: ClassVar[int]
    traits = traits_def(Pure())

    def check(self, arch: Arch) -> None:
        wanted = MaskType(self.WIDTH)
        for found in (*self.operand_types, *self.result_types):
            require(found == wanted or not isinstance(found, MaskType), f"expects a {wanted}, not {found}")


class PatternOp(GranularOp):
    pattern = prop_def(StringAttr)
    result = result_def(MaskType)
    SYNTAX: ClassVar = "$pattern attr-dict `:` type($result)"

    @property
    def active_lanes(self) -> slice | None:
        """None if there is no such pattern."""
        if (first := re.fullmatch(r"PAT_VL([1-9][0-9]{0,2})", self.pattern.data)) is not None:
            return slice(int(first[1])) if int(first[1]) <= _MOST_PATTERN_LANES else None
        lanes = REGISTER_BYTES // self.WIDTH
        return {
            "PAT_ALL": slice(lanes),
            "PAT_ALLF": slice(0),
            "PAT_H": slice(lanes // 2, lanes),
            "PAT_Q": slice(3 * lanes // 4, lanes),
            "PAT_M3": slice(0, lanes, 3),
            "PAT_M4": slice(0, lanes, 4),
        }.get(self.pattern.data)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        known = f"PAT_ALL, PAT_ALLF, PAT_H, PAT_Q, PAT_M3, PAT_M4 or PAT_VL1 to PAT_VL{_MOST_PATTERN_LANES}"
        require(self.active_lanes, f"expects the pattern to be {known}, not {self.pattern}")


class PltOp(GranularOp):
    scalar = operand_def(i32)
    mask = result_def(MaskType)
    scalar_out = result_def(i32)
    SYNTAX: ClassVar = "$scalar attr-dict `:` type($scalar) `->` type($mask) `,` type($scalar_out)"


class PltmOp(GranularOp):
    loop = operand_def(i16)
    bound = operand_def(i32)
    mask = result_def(MaskType)
    SYNTAX: ClassVar = "$loop `,` $bound attr-dict `:` type($loop) `,` type($bound) `->` type($mask)"


class PsetB8Op(PatternOp):
    """The mask of 8-bit lanes that a pattern names."""

    name = "pto.pset_b8"
    WIDTH: ClassVar = 1


class PsetB16Op(PatternOp):
    """The mask of 16-bit lanes that a pattern names."""

    name = "pto.pset_b16"
    WIDTH: ClassVar = 2


class PsetB32Op(PatternOp):
    """The mask of 32-bit lanes that a pattern names."""

    name = "pto.pset_b32"
    WIDTH: ClassVar = 4


class PgeB8Op(PatternOp):
    """The mask of 8-bit lanes that a pattern names, as `pset_b8` gives it."""

    name = "pto.pge_b8"
    WIDTH: ClassVar = 1


class PgeB16Op(PatternOp):
    """The mask of 16-bit lanes that a pattern names, as `pset_b16` gives it."""

    name = "pto.pge_b16"
    WIDTH: ClassVar = 2


class PgeB32Op(PatternOp):
    """The mask of 32-bit lanes that a pattern names, as `pset_b32` gives it."""

    name = "pto.pge_b32"
    WIDTH: ClassVar = 4


class PltB8Op(PltOp):
    """The mask of the first `scalar` 8-bit lanes, and the count that is left after 256 of them."""

    name = "pto.plt_b8"
    WIDTH: ClassVar = 1


class PltB16Op(PltOp):
    """The mask of the first `scalar` 16-bit lanes, and the count that is left after 128 of them."""

    name = "pto.plt_b16"
    WIDTH: ClassVar = 2


class PltB32Op(PltOp):
    """The mask of the first `scalar` 32-bit lanes, and the count that is left after 64 of them."""

    name = "pto.plt_b32"
    WIDTH: ClassVar = 4


class PltmB8Op(PltmOp):
    """The mask of the 8-bit lanes i for which `loop` * 256 + i is below `bound`."""

    name = "pto.pltm_b8"
    WIDTH: ClassVar = 1


class PltmB16Op(PltmOp):
    """The mask of the 16-bit lanes i for which `loop` * 128 + i is below `bound`."""

    name = "pto.pltm_b16"
    WIDTH: ClassVar = 2


class PltmB32Op(PltmOp):
    """The mask of the 32-bit lanes i for which `loop` * 64 + i is below `bound`."""

    name = "pto.pltm_b32"
    WIDTH: ClassVar = 4
