"""What the vector unit's loads and stores share: pointers into vec, post-update, and distributions."""

from collections.abc import Callable, Collection, Mapping
from typing import ClassVar, NamedTuple

from xdsl.dialects.builtin import IndexType, StringAttr
from xdsl.ir import SSAValue
from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.rules import one_of, require
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Space
from ptoas.dialects.vpto.base import RegisterOp


class Distribution(NamedTuple):
    """How a register's bytes lie in memory. Its name is a family and a lane width, as in `BRC_B32`."""

    family: str
    width: int
    """The bytes of a lane."""
    span: int
    """The bytes of memory, from the address on, that it may touch."""

    @property
    def alignment(self) -> int:
        return min(self.span, BLOCK_BYTES)


def distributions(family: str, spans: Mapping[int, int]) -> dict[str, Distribution]:
    """`spans` has an entry for each lane width."""
    return {f"{family}_B{8 * width}": Distribution(family, width, span) for width, span in spans.items()}


def require_token(token: StringAttr | None, name: str, allowed: Collection[str]) -> None:
    if token is not None and token.data not in allowed:
        hint = suggestion(token.data, allowed)
        raise VerifyException(f"expects {name} to be {one_of(list(allowed))}, not {token}{hint}")


def pointee(op: PTOOp, name: str) -> str:
    """The element type behind an operand, which must point into vec."""
    found = getattr(op, name).type
    pointer = as_pointer(found)
    require(pointer and pointer.space is Space.VEC, f"expects {name} to be a pointer into ub, not {found}")
    assert pointer is not None
    return pointer.dtype


class MemoryOp(RegisterOp):
    """It has one pointer."""

    POST_UPDATES: ClassVar[str] = "updated_base"
    """The optional result that is the pointer, moved on."""

    @property
    def pointer_name(self) -> str:
        return (self.LOADS or self.STORES)[0]

    @property
    def pointee(self) -> str:
        return pointee(self, self.pointer_name)

    @property
    def distribution(self) -> Distribution | None:
        """For an op that touches one run of bytes, `offset` units past its pointer."""
        return None

    @property
    def offset_unit(self) -> int:
        """In bytes."""
        return DTYPE_BYTES[self.pointee]

    def extent(self, pointer: SSAValue, most: Callable[[SSAValue], int]) -> int | None:
        offset, distribution = self.operand("offset"), self.distribution
        if not (distribution and offset and isinstance(offset.type, IndexType)) or self.operand(self.POST_UPDATES):
            return None
        return most(offset) * self.offset_unit + distribution.span

    def check(self, arch: Arch) -> None:
        pointee(self, self.pointer_name)
        if updated := self.operand(self.POST_UPDATES):
            wanted = getattr(self, self.pointer_name).type
            require(
                updated.type == wanted,
                f"expects {self.POST_UPDATES} to have the type of {self.pointer_name}, {wanted}, not {updated.type}",
            )
