"""Ops of the scalar unit: single elements of memory, arrays on the stack, and the core's own indices."""

from collections.abc import Sequence
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import IndexType, i64
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def, result_def, traits_def, var_operand_def
from xdsl.traits import Pure

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.buffers import storage_of
from ptoas.dialects.pto.dps import DpsOp, tile_operand
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, is_scalar
from ptoas.dialects.pto.effects import Access, Element, Padded, Role
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import MAX_BYTES, LocalArrayType, PtrType, array_of, pointer_of
from ptoas.dialects.pto.views import Ptr


def _check_element(op: PTOOp, container: str) -> None:
    value = op.operand("value")
    rules.require(value and is_scalar(value.type), "expects value to be an integer or a float")
    rules.same_dtype(op, container, "value")


def _check_offset(tile: SSAValue, offset: SSAValue) -> None:
    storage, index = storage_of(tile), constant_of(offset) or 0
    count = storage.size_bytes // storage.element_bytes
    rules.require(0 <= index < count, f"has the offset {index}, but the tile has {count} elements")


class LoadScalarOp(PTOOp):
    """value = ptr[offset]"""

    name = "pto.load_scalar"
    custom_directives = (Ptr,)
    ptr = operand_def(PtrType)
    offset = operand_def(IndexType)
    value = result_def()
    SYNTAX: ClassVar = "$ptr `[` $offset `]` attr-dict `:` custom<Ptr>(type($ptr)) `->` type($value)"
    PIPE: ClassVar = Pipe.S
    ONLY_YIELDS: ClassVar = True

    def check(self, arch: Arch) -> None:
        _check_element(self, "ptr")

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(Element(self.ptr, self.offset), Role.READ)]


class StoreScalarOp(PTOOp):
    """ptr[offset] = value"""

    name = "pto.store_scalar"
    custom_directives = (Ptr,)
    ptr = operand_def(PtrType)
    offset = operand_def(IndexType)
    value = operand_def()
    SYNTAX: ClassVar = "$value `,` $ptr `[` $offset `]` attr-dict `:` custom<Ptr>(type($ptr)) `,` type($value)"
    PIPE: ClassVar = Pipe.S

    def check(self, arch: Arch) -> None:
        _check_element(self, "ptr")

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(Element(self.ptr, self.offset), Role.WRITE)]

    def stores_through_cache(self, arch: Arch) -> bool:
        return pointer_of(self.ptr).space is Space.GM


class TGetValOp(PTOOp):
    """value = the element `offset` places into src"""

    name = "pto.tgetval"
    src = tile_operand()
    offset = operand_def(IndexType)
    value = result_def()
    SYNTAX: ClassVar = (
        "`ins` `(` $src `,` $offset `:` type($src) `,` type($offset) `)` `outs` `:` type($value) attr-dict"
    )
    PIPE: ClassVar = Pipe.S
    ONLY_YIELDS: ClassVar = True

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.VEC, "src")
        _check_element(self, "src")
        _check_offset(self.src, self.offset)

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(Padded(self.src), Role.READ)]


class TSetValOp(DpsOp):
    """The element `offset` places into dst = value"""

    name = "pto.tsetval"
    dst = tile_operand()
    offset = operand_def(IndexType)
    value = operand_def()
    INS: ClassVar = ("offset", "value")
    PIPE: ClassVar = Pipe.S

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.VEC, "dst")
        _check_element(self, "dst")
        _check_offset(self.dst, self.offset)

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(Padded(self.dst), Role.WRITE)]


class DeclareLocalArrayOp(PTOOp):
    """An array on the scalar unit's stack."""

    name = "pto.declare_local_array"
    array = result_def(LocalArrayType)
    SYNTAX: ClassVar = "attr-dict `->` type($array)"
    ONLY_YIELDS: ClassVar = True

    def check(self, arch: Arch) -> None:
        shape, dtype = array_of(self.array)
        rules.require(all(shape), "expects positive static sizes")
        size = prod(filter(None, shape)) * DTYPE_BYTES[dtype]
        rules.require(size <= MAX_BYTES, f"makes an array larger than the limit of {MAX_BYTES >> 20} MiB")


class _LocalArrayAccessOp(PTOOp):
    def check(self, arch: Arch) -> None:
        _check_element(self, "array")
        shape = array_of(self.operands[0]).shape
        indices = self.named_operands()["indices"]
        assert isinstance(indices, Sequence)
        rules.require(len(indices) == len(shape), f"expects {len(shape)} indices, not {len(indices)}")
        for index, size in zip(map(constant_of, indices), shape, strict=True):
            if index is not None and size is not None:
                rules.require(0 <= index < size, f"has the index {index} for a dimension of {size}")


class LocalArrayGetOp(_LocalArrayAccessOp):
    """value = array[indices]"""

    name = "pto.local_array_get"
    array = operand_def(LocalArrayType)
    indices = var_operand_def(IndexType)
    value = result_def()
    SYNTAX: ClassVar = "$array `[` $indices `]` attr-dict `:` type($array) `->` type($value)"
    ONLY_YIELDS: ClassVar = True


class LocalArraySetOp(_LocalArrayAccessOp):
    """array[indices] = value"""

    name = "pto.local_array_set"
    array = operand_def(LocalArrayType)
    indices = var_operand_def(IndexType)
    value = operand_def()
    SYNTAX: ClassVar = "$array `[` $indices `]` `,` $value attr-dict `:` type($array) `,` type($value)"


class CoreIndexOp(PTOOp):
    """A number that is fixed for one core in one launch, and never negative."""

    result = result_def(i64)
    traits = traits_def(Pure())
    SYNTAX: ClassVar[str] = "attr-dict"


class GetBlockIdxOp(CoreIndexOp):
    """Which block of the launch this core runs."""

    name = "pto.get_block_idx"


class GetBlockNumOp(CoreIndexOp):
    """How many blocks the launch has."""

    name = "pto.get_block_num"


class GetSubBlockIdxOp(CoreIndexOp):
    """Which of its block's vector cores this is."""

    name = "pto.get_subblock_idx"


class GetSubBlockNumOp(CoreIndexOp):
    """How many vector cores a block has."""

    name = "pto.get_subblock_num"
