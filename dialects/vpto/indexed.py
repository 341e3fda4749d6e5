"""Loads and stores at the offsets in a register, which are unsigned."""

from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, result_def

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import MemoryOp
from ptoas.dialects.vpto.base import mask_operand, require_mask_for, vreg_operand
from ptoas.dialects.vpto.loads import LoadOp
from ptoas.dialects.vpto.stores import StoreOp
from ptoas.dialects.vpto.types import VRegType, vreg_of


def _require_offsets(op: MemoryOp, offsets: SSAValue, element_bytes: int) -> None:
    require(element_bytes <= 4, f"expects elements of 8, 16 or 32 bits, not {op.pointee}")
    found, wanted = vreg_of(offsets).dtype, "i32" if element_bytes == 4 else "i16"
    require(found in (wanted, f"u{wanted}"), f"expects the lanes of offsets to be u{wanted} or {wanted}, not {found}")
    require_mask_for(op, "offsets", "mask")


def _require_pointee(op: MemoryOp, register: str, wanted: str) -> None:
    found = vreg_of(getattr(op, register)).dtype
    require(
        found == wanted,
        f"expects the lanes of {register} to be {wanted} for a pointer to {op.pointee}, not {found}",
    )


class GatherOp(LoadOp):
    source = operand_def()
    offsets = vreg_operand()
    mask = mask_operand()
    result = result_def(VRegType)
    SYNTAX: ClassVar = (
        "$source `,` $offsets `,` $mask attr-dict `:` type($source) `,` type($offsets) `,` type($mask) "
        "`->` type($result)"
    )


class Vgather2Op(GatherOp):
    """Each active lane gets the element at its offset, and the others zero. Bytes are zero-extended to 16 bits."""

    name = "pto.vgather2"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        dtype = self.pointee
        require(DTYPE_BYTES[dtype] > 1 or family(dtype) == "i8", f"expects 8-bit elements to be integers, not {dtype}")
        _require_pointee(self, "result", dtype.replace("i8", "i16"))
        _require_offsets(self, self.offsets, DTYPE_BYTES[dtype])


class Vgather2BcOp(GatherOp):
    """`vgather2` with 32-bit offsets. A narrower element goes in the low bytes of a 32-bit lane."""

    name = "pto.vgather2_bc"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        _require_offsets(self, self.offsets, max(DTYPE_BYTES[self.pointee], 4))


class VgatherbOp(GatherOp):
    """Each of the first eight lanes loads the 32-byte block at its offset in bytes, or zeros if it is not active."""

    name = "pto.vgatherb"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        _require_offsets(self, self.offsets, 4)


class VscatterOp(StoreOp):
    """Stores each active lane at its offset. Of 8-bit lanes it stores only the even ones."""

    name = "pto.vscatter"
    value = vreg_operand()
    destination = operand_def()
    offsets = vreg_operand()
    mask = mask_operand()
    SYNTAX: ClassVar = (
        "$value `,` $destination `,` $offsets `,` $mask attr-dict "
        "`:` type($value) `,` type($destination) `,` type($offsets) `,` type($mask)"
    )

    def check(self, arch: Arch) -> None:
        super().check(arch)
        _require_pointee(self, "value", self.pointee)
        _require_offsets(self, self.offsets, DTYPE_BYTES[self.pointee])
