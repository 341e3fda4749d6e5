"""Loads and stores of masks, as packed bits. With `updated_base`, one goes to its pointer and then moves it on."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.irdl import operand_def, opt_result_def, prop_def, result_def

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import Distribution, MemoryOp, require_token
from ptoas.dialects.vpto.base import mask_operand
from ptoas.dialects.vpto.types import MaskType


class MaskTransferOp(MemoryOp):
    dist = prop_def(StringAttr)
    SPANS: ClassVar[dict[str, int]]
    IS_IMMEDIATE: ClassVar[bool] = False

    @property
    def distribution(self) -> Distribution:
        return Distribution(self.dist.data, 1, self.SPANS[self.dist.data])

    @property
    def offset_unit(self) -> int:
        return self.distribution.alignment if self.IS_IMMEDIATE else 1

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.dist, "dist", self.SPANS)
        require(not self.IS_IMMEDIATE or constant_of(self.operand("offset")) is not None, "expects a constant offset")


class MaskLoadOp(MaskTransferOp):
    source = operand_def()
    offset = operand_def(IndexType)
    result = result_def(MaskType)
    updated_base = opt_result_def()
    LOADS: ClassVar = ("source",)
    ONLY_YIELDS: ClassVar = True
    SPANS: ClassVar = {"NORM": 32, "US": 16, "DS": 64}
    SYNTAX: ClassVar = (
        "$source `[` $offset `]` `,` $dist attr-dict `:` type($source) `,` type($offset) "
        "`->` type($result) (`,` type($updated_base)^)?"
    )


class PldsOp(MaskLoadOp):
    """Loads a mask from `offset` bytes past `source`. US doubles each bit, and DS keeps every other one."""

    name = "pto.plds"


class PldiOp(MaskLoadOp):
    """`plds` with a constant offset, in units of 32 bytes, or of 16 for US."""

    name = "pto.pldi"
    IS_IMMEDIATE: ClassVar = True


class MaskStoreOp(MaskTransferOp):
    value = mask_operand()
    destination = operand_def()
    offset = operand_def(IndexType)
    updated_base = opt_result_def()
    STORES: ClassVar = ("destination",)
    SPANS: ClassVar = {"NORM": 32, "PK": 16}
    SYNTAX: ClassVar = (
        "$value `,` $destination `[` $offset `]` `,` $dist attr-dict "
        "`:` type($value) `,` type($destination) `,` type($offset) (`->` type($updated_base)^)?"
    )


class PstsOp(MaskStoreOp):
    """Stores a mask at `offset` bytes past `destination`. PK keeps every other bit."""

    name = "pto.psts"


class PstiOp(MaskStoreOp):
    """`psts` with a constant offset, in units of 32 bytes, or of 16 for PK."""

    name = "pto.psti"
    IS_IMMEDIATE: ClassVar = True
