"""Streams of unaligned loads and stores, each a chain of `!pto.align` values, and the register AR that some use."""

from collections.abc import Iterator
from itertools import combinations
from typing import ClassVar

from xdsl.dialects import scf
from xdsl.dialects.builtin import IndexType, StringAttr, i32
from xdsl.ir import Operation, SSAValue
from xdsl.irdl import operand_def, opt_operand_def, opt_result_def, prop_def, result_def

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.addressing import MemoryOp, require_token
from ptoas.dialects.vpto.base import RegisterOp, mask_operand, vreg_operand
from ptoas.dialects.vpto.loads import LoadOp
from ptoas.dialects.vpto.ordering import passed_into
from ptoas.dialects.vpto.stores import StoreOp
from ptoas.dialects.vpto.types import AlignType, VRegType, lane_bytes


def _makers(align: SSAValue) -> Iterator[RegisterOp]:
    """The instructions whose result the value may be."""
    seen, open_values = {align}, [align]
    while open_values:
        value = open_values.pop()
        if isinstance(value.owner, RegisterOp):
            yield value.owner
        passed = [each for each in passed_into(value) if each not in seen]
        seen.update(passed)
        open_values += passed


def _exclude_each_other(first: Operation, second: Operation) -> bool:
    """Whether they are in the two branches of one `scf.if`."""
    at: Operation | None = first
    while at is not None and (parent := at.parent_op()) is not None:
        if parent.is_ancestor(second):
            region = at.parent_region()
            return isinstance(parent, scf.IfOp) and region is not None and not region.is_ancestor(second)
        at = parent
    return False


def _require_chain(align: SSAValue, *, is_load: bool) -> None:
    stream, start = ("loads", "pto.vldas") if is_load else ("stores", "pto.init_align")
    for maker in _makers(align):
        require(
            bool(maker.LOADS) == is_load,
            f"expects the state of a stream of {stream}, which starts at {start}, not one from {maker.name}",
        )
    users = [use.operation for use in align.uses]
    require(
        all(_exclude_each_other(*pair) for pair in combinations(users, 2)),
        "takes a !pto.align that another op takes too; each step of a stream must take that of the step before",
    )


class VldasOp(LoadOp):
    """Starts a stream of unaligned loads at `source`."""

    name = "pto.vldas"
    source = operand_def()
    result = result_def(AlignType)
    SYNTAX: ClassVar = "$source attr-dict `:` type($source) `->` type($result)"


class VldusOp(LoadOp):
    """Loads a register from `source`, where its stream stands. `updated_base` is `increment` elements further."""

    name = "pto.vldus"
    source = operand_def()
    align = operand_def(AlignType)
    increment = opt_operand_def(IndexType)
    result = result_def(VRegType)
    updated_align = result_def(AlignType)
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$source `,` $align (`,` $increment^)? attr-dict `:` type($source) `,` type($align) (`,` type($increment)^)? "
        "`->` type($result) `,` type($updated_align) (`,` type($updated_base)^)?"
    )

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require((self.increment is None) == (self.updated_base is None), "expects increment and updated_base together")
        _require_chain(self.align, is_load=True)


class InitAlignOp(RegisterOp):
    """Starts a stream of unaligned stores."""

    name = "pto.init_align"
    result = result_def(AlignType)
    ONLY_YIELDS: ClassVar = True
    SYNTAX: ClassVar = "attr-dict `:` type($result)"


class StreamStoreOp(MemoryOp):
    """It writes up to the last multiple of 32 that it reaches. The bytes after that wait in `align_out`."""

    STORES: ClassVar = ("base",)
    POST_UPDATES: ClassVar = "base_out"

    def check(self, arch: Arch) -> None:
        super().check(arch)
        _require_chain(self.operands[0], is_load=False)


class VstusOp(StreamStoreOp):
    """Adds the first `offset` elements of a register to a stream that stands at `base`."""

    name = "pto.vstus"
    align_in = operand_def(AlignType)
    offset = operand_def(i32)
    value = vreg_operand()
    base = operand_def()
    align_out = result_def(AlignType)
    base_out = opt_result_def()
    SYNTAX: ClassVar = (
        "$align_in `,` $offset `,` $value `,` $base attr-dict `:` type($align_in) `,` type($offset) `,` type($value) "
        "`,` type($base) `->` type($align_out) (`,` type($base_out)^)?"
    )


class VsturOp(StreamStoreOp):
    """Adds the bytes that the last `vsqz` kept to a stream that stands AR bytes past `base`. POST_UPDATE moves AR."""

    name = "pto.vstur"
    align_in = operand_def(AlignType)
    value = vreg_operand()
    base = operand_def()
    align_out = result_def(AlignType)
    mode = prop_def(StringAttr)
    SYNTAX: ClassVar = (
        "$align_in `,` $value `,` $base `,` $mode attr-dict `:` type($align_in) `,` type($value) `,` type($base) "
        "`->` type($align_out)"
    )

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.mode, "mode", ("POST_UPDATE", "NO_POST_UPDATE"))


class PstuOp(StreamStoreOp):
    """Adds one bit for each lane of a mask to a stream that stands at `base`."""

    name = "pto.pstu"
    align_in = operand_def(AlignType)
    value = mask_operand()
    base = operand_def()
    align_out = result_def(AlignType)
    base_out = result_def()
    SYNTAX: ClassVar = (
        "$align_in `,` $value `,` $base attr-dict `:` type($align_in) `,` type($value) `,` type($base) "
        "`->` type($align_out) `,` type($base_out)"
    )

    def check(self, arch: Arch) -> None:
        super().check(arch)
        bits = 8 * lane_bytes(self.value)
        require(bits > 8, "expects a mask of b16 or b32")
        require(self.pointee in (f"ui{bits}", f"i{bits}"), f"expects base to point to ui{bits}, not {self.pointee}")


class FlushOp(StoreOp):
    def check(self, arch: Arch) -> None:
        super().check(arch)
        _require_chain(self.operands[0], is_load=False)


class VstasOp(FlushOp):
    """Writes the bytes that wait in a stream, which ends `offset` elements past `destination`."""

    name = "pto.vstas"
    value = operand_def(AlignType)
    destination = operand_def()
    offset = operand_def(i32)
    updated_base = opt_result_def()
    SYNTAX: ClassVar = (
        "$value `,` $destination `,` $offset attr-dict `:` type($value) `,` type($destination) `,` type($offset) "
        "(`->` type($updated_base)^)?"
    )


class VstarOp(FlushOp):
    """Writes the bytes that wait in a stream, which ends AR bytes past `destination`."""

    name = "pto.vstar"
    value = operand_def(AlignType)
    destination = operand_def()
    SYNTAX: ClassVar = "$value `,` $destination attr-dict `:` type($value) `,` type($destination)"


class SprclrOp(RegisterOp):
    """Sets AR to zero."""

    name = "pto.sprclr"
    spr = prop_def(StringAttr)
    SYNTAX: ClassVar = "$spr attr-dict"

    def check(self, arch: Arch) -> None:
        require_token(self.spr, "the register", ("AR",))


class SprStoreOp(StoreOp):
    spr = prop_def(StringAttr)
    destination = operand_def()
    offset = operand_def(i32)
    updated_base = opt_result_def()
    OFFSET_UNIT: ClassVar[int]
    SYNTAX: ClassVar = (
        "$spr `,` $destination `[` $offset `]` attr-dict `:` type($destination) `,` type($offset) "
        "(`->` type($updated_base)^)?"
    )

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require_token(self.spr, "the register", ("AR",))
        require(self.pointee in ("ui32", "i32"), f"expects destination to point to ui32, not {self.pointee}")


class SprstsOp(SprStoreOp):
    """Stores AR at `offset` bytes past `destination`."""

    name = "pto.sprsts"
    OFFSET_UNIT: ClassVar = 1


class SprstiOp(SprStoreOp):
    """Stores AR at a constant `offset` of words past `destination`."""

    name = "pto.sprsti"
    OFFSET_UNIT: ClassVar = 4

    def check(self, arch: Arch) -> None:
        super().check(arch)
        offset = constant_of(self.offset)
        require(offset is not None and -128 <= offset <= 127, "expects a constant offset from -128 to 127")
