"""Loads of whole registers from vec. With `updated_base`, one reads at its pointer and then moves it on."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, StringAttr, i16
from xdsl.irdl import operand_def, opt_prop_def, opt_result_def, prop_def, result_def

from ptoas.dialects.pto.target import BLOCK_BYTES, Arch
from ptoas.dialects.vpto.addressing import Distribution, MemoryOp, distributions, require_token
from ptoas.dialects.vpto.base import mask_operand, require_one_type
from ptoas.dialects.vpto.types import VRegType

_LOADS = {
    "NORM": Distribution("NORM", 1, 256),
    **distributions("BRC", {1: 1, 2: 2, 4: 4}),
    **distributions("US", {1: 128, 2: 128}),
    **distributions("DS", {1: 512, 2: 512}),
    **distributions("UNPK", {1: 128, 2: 128, 4: 128}),
    "BRC_BLK": Distribution("BRC", BLOCK_BYTES, BLOCK_BYTES),
    **distributions("E2B", {2: 16, 4: 32}),
    "UNPK4": Distribution("UNPK", 1, 64),
    "SPLT4CHN": Distribution("SPLT", 1, 256),
    **distributions("SPLT2CHN", {1: 256, 2: 256}),
}
_DUAL_LOADS = {
    "BDINTLV": Distribution("DINTLV", BLOCK_BYTES, 512),
    **distributions("DINTLV", {1: 512, 2: 512, 4: 512}),
}


class LoadOp(MemoryOp):
    LOADS: ClassVar = ("source",)
    ONLY_YIELDS: ClassVar = True


class VldsOp(LoadOp):
    """Loads a register from `offset` elements past `source`. `dist` says how the bytes spread over the lanes."""

    name = "pto.vlds"
    source = operand_def()
    offset = operand_def(IndexType)
    dist = opt_prop_def(StringAttr)
    result = result_def(VRegType)
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$source `[` $offset `]` attr-dict `:` type($source) `->` type($result) (`,` type($updated_base)^)?"
    )

    @property
    def distribution(self) -> Distribution:
        return _LOADS[self.dist.data if self.dist else "NORM"]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.dist, "dist", _LOADS)


class Vldsx2Op(LoadOp):
    """Loads 512 bytes: the even elements or blocks into `low`, and the odd ones into `high`."""

    name = "pto.vldsx2"
    source = operand_def()
    offset = operand_def(IndexType)
    dist = prop_def(StringAttr)
    low = result_def(VRegType)
    high = result_def(VRegType)
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$source `[` $offset `]` `,` $dist attr-dict `:` type($source) `,` type($offset) "
        "`->` type($low) `,` type($high) (`,` type($updated_base)^)?"
    )

    @property
    def distribution(self) -> Distribution:
        return _DUAL_LOADS[self.dist.data]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.dist, "dist", _DUAL_LOADS)
        require_one_type(self, "low", "high")


class UvldOp(LoadOp):
    """Loads a register from an address that need not be a multiple of 32."""

    name = "pto.uvld"
    source = operand_def()
    offset = operand_def(IndexType)
    result = result_def(VRegType)
    SYNTAX: ClassVar = "$source `[` $offset `]` attr-dict `:` type($source) `->` type($result)"


class VsldbOp(LoadOp):
    """Loads eight 32-byte blocks, `block_stride` blocks apart, from `repeat_stride` blocks past `source`."""

    name = "pto.vsldb"
    source = operand_def()
    block_stride = operand_def(i16)
    repeat_stride = operand_def(i16)
    mask = mask_operand()
    result = result_def(VRegType)
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$source `,` $block_stride `,` $repeat_stride `,` $mask attr-dict `:` type($source) `,` type($block_stride) "
        "`,` type($repeat_stride) `,` type($mask) `->` type($result) (`,` type($updated_base)^)?"
    )
