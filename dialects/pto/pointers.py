"""Casts between pointers and addresses."""

from typing import ClassVar

from xdsl.dialects.builtin import IntegerType, MemRefType, NoneAttr, i64
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import operand_def, result_def, traits_def
from xdsl.traits import Pure

from ptoas.dialects.pto.attributes import AddressSpaceAttr
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.scalars import LoadScalarOp, StoreScalarOp
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import Pointer, PtrType
from ptoas.dialects.pto.views import Ptr


def as_pointer(value_type: Attribute) -> Pointer | None:
    """What a pointer points to. A memref with no strides or offset of its own counts as a pointer to its start."""
    if isinstance(value_type, PtrType):
        return value_type.data
    if isinstance(value_type, MemRefType) and isinstance(value_type.layout, NoneAttr):
        dtype, space = dtype_of(value_type.element_type), value_type.memory_space
        if dtype in DTYPE_BYTES and isinstance(space, AddressSpaceAttr | NoneAttr):
            return Pointer(dtype) if isinstance(space, NoneAttr) else Pointer(dtype, space.data)
    return None


class PointerCastOp(PTOOp):
    traits = traits_def(Pure())
    custom_directives = (Ptr,)


class PtrToIntOp(PointerCastOp):
    """The address, in bytes, that a pointer holds."""

    name = "pto.ptrtoint"
    ptr = operand_def(PtrType)
    result = result_def(i64)
    SYNTAX: ClassVar = "$ptr attr-dict `:` custom<Ptr>(type($ptr)) `->` type($result)"


class IntToPtrOp(PointerCastOp):
    """A pointer to the byte at `addr`, for load_scalar and store_scalar alone."""

    name = "pto.inttoptr"
    addr = operand_def(IntegerType)
    result = result_def(PtrType)
    SYNTAX: ClassVar = "$addr attr-dict `:` type($addr) `->` custom<Ptr>(type($result))"

    def check(self, arch: Arch) -> None:
        require(dtype_of(self.addr.type).endswith("i64"), f"address operand must be i64, not {self.addr.type}")
        for use in self.result.uses:
            require(
                isinstance(use.operation, LoadScalarOp | StoreScalarOp) and use.index == 0,
                "result may only be used as the pointer operand of pto.load_scalar or pto.store_scalar,"
                f" not by '{use.operation.name}'; pto.castptr gives a pointer for any use",
            )


class CastPtrOp(PointerCastOp):
    """The same address as an integer, or as a pointer to any element type in the same memory."""

    name = "pto.castptr"
    input = operand_def()
    result = result_def()
    SYNTAX: ClassVar = "$input attr-dict `:` type($input) `->` type($result)"

    def parent_value(self) -> SSAValue | None:
        return self.input if isinstance(self.input.type, PtrType) and isinstance(self.result.type, PtrType) else None

    def check(self, arch: Arch) -> None:
        source, result = self.input.type, self.result.type
        before, after = as_pointer(source), as_pointer(result)
        require(before or _is_address(source), f"expects an integer, a pointer or a memref, not {source}")
        require(isinstance(result, PtrType) or _is_address(result), f"gives an integer or a pointer, not {result}")
        require(before or after, "cannot cast an integer to an integer; use an arith op")
        require(after or isinstance(source, PtrType), "cannot cast a memref to an integer; cast it to a pointer first")
        if before and after:
            require(
                before.space is after.space, f"must stay in one memory, not go from {before.space} to {after.space}"
            )


def _is_address(value_type: Attribute) -> bool:
    return isinstance(value_type, IntegerType) and dtype_of(value_type) in DTYPE_BYTES
