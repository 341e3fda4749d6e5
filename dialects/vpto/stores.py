"""Stores of whole registers to vec. With `updated_base`, one writes at its pointer and then moves it on."""

from typing import ClassVar

from xdsl.dialects.builtin import IndexType, StringAttr, i16
from xdsl.irdl import operand_def, opt_prop_def, opt_result_def, prop_def

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import Distribution, MemoryOp, distributions, require_token
from ptoas.dialects.vpto.base import mask_operand, require_one_type, vreg_operand
from ptoas.dialects.vpto.types import MaskType, lane_bytes, vreg_of

_STORES = {
    **distributions("NORM", {1: 256, 2: 256, 4: 256}),
    **distributions("1PT", {1: 1, 2: 2, 4: 4}),
    **distributions("PK", {2: 128, 4: 128, 8: 128}),
    "PK4_B32": Distribution("PK", 4, 64),
    "MRG4CHN_B8": Distribution("MRG", 4, 256),
    "MRG2CHN_B8": Distribution("MRG", 2, 256),
    "MRG2CHN_B16": Distribution("MRG", 4, 256),
}
_DUAL_STORES = distributions("INTLV", {1: 512, 2: 512, 4: 512})


class StoreOp(MemoryOp):
    STORES: ClassVar = ("destination",)


class VstsOp(StoreOp):
    """Stores the active lanes at `offset` elements past `destination`. `dist` says how they are packed."""

    name = "pto.vsts"
    value = vreg_operand()
    destination = operand_def()
    offset = operand_def(IndexType)
    mask = mask_operand()
    dist = opt_prop_def(StringAttr)
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$value `,` $destination `[` $offset `]` `,` $mask attr-dict "
        "`:` type($value) `,` type($destination) `,` type($mask) (`->` type($updated_base)^)?"
    )

    @property
    def distribution(self) -> Distribution:
        return _STORES[self.dist.data if self.dist else f"NORM_B{8 * min(DTYPE_BYTES[vreg_of(self.value).dtype], 4)}"]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.dist, "dist", _STORES)
        # Even a store that names another width takes the mask of its register's lanes, unless it packs them.
        widths = {min(self.distribution.width, 4)}
        if self.distribution.family in ("NORM", "1PT"):
            widths.add(MaskType.of(vreg_of(self.value).dtype).data)
        require(lane_bytes(self.mask) in widths, f"expects mask to be a {MaskType(max(widths))}, not {self.mask.type}")


class Vstsx2Op(StoreOp):
    """Stores 512 bytes, an element of `low` and one of `high` in turn. It ignores its mask."""

    name = "pto.vstsx2"
    low = vreg_operand()
    high = vreg_operand()
    destination = operand_def()
    offset = operand_def(IndexType)
    mask = mask_operand()
    dist = prop_def(StringAttr)
    SYNTAX: ClassVar = (
        "$low `,` $high `,` $destination `[` $offset `]` `,` $dist `,` $mask attr-dict "
        "`:` type($low) `,` type($high) `,` type($destination) `,` type($offset) `,` type($mask)"
    )

    @property
    def distribution(self) -> Distribution:
        return _DUAL_STORES[self.dist.data]

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.dist, "dist", _DUAL_STORES)
        require_one_type(self, "low", "high")


class VsstbOp(StoreOp):
    """Stores eight 32-byte blocks, `block_stride` blocks apart, from `repeat_stride` blocks past `destination`."""

    name = "pto.vsstb"
    value = vreg_operand()
    destination = operand_def()
    block_stride = operand_def(i16)
    repeat_stride = operand_def(i16)
    mask = mask_operand()
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$value `,` $destination `,` $block_stride `,` $repeat_stride `,` $mask attr-dict `:` type($value) "
        "`,` type($destination) `,` type($block_stride) `,` type($repeat_stride) `,` type($mask) "
        "(`->` type($updated_base)^)?"
    )
