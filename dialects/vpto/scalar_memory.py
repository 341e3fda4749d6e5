"""The scalar unit's loads and stores, its barrier, and its data cache."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import IndexType
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import irdl_attr_definition, operand_def, opt_prop_def, prop_def, result_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.effects import Access, Element, Role
from ptoas.dialects.pto.enum_syntax import Bracketed, parse_enum
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import Pointer, PtrType, pointer_of
from ptoas.dialects.vpto.base import VPTOOp
from ptoas.dialects.vpto.bursts import buffer_of

_STORE = "$value `,` $ptr `[` $offset `]` attr-dict `:` type($ptr) `,` type($value)"


class ElementOp(VPTOOp):
    """Touches the one element that lies `offset` elements past `ptr`."""

    PIPE: ClassVar = Pipe.S
    ROLE: ClassVar[Role]
    BYPASSES_CACHE: ClassVar[bool] = False

    @property
    def element(self) -> Element:
        pointer, offset = self.operand("ptr"), self.operand("offset")
        assert pointer and offset
        return Element(pointer, offset)

    @property
    def scalar(self) -> SSAValue:
        value = self.operand("value")
        assert value is not None
        return value

    @property
    def buffer(self) -> Pointer:
        buffer = buffer_of(found := self.element.pointer.type)
        require(buffer, f"expects ptr to be a pointer or a memref, not {found}")
        assert buffer is not None
        return buffer

    def check(self, arch: Arch) -> None:
        dtype, space = self.buffer
        require(dtype_of(self.scalar.type) == dtype, f"expects value to have ptr's element type, {dtype}")
        if self.BYPASSES_CACHE:
            found = self.element.pointer.type
            require(isinstance(found, PtrType) and space is Space.GM, f"requires GM pointer, not {found}")
            require(dtype in ("i8", "i16", "i32", "i64"), f"expects i8, i16, i32 or i64, not {dtype}")
            for name in ("l1cache", "l2cache"):
                require(name not in self.attributes, f"does not accept {name}: it always bypasses the data cache")

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(self.element, self.ROLE)]

    def stores_through_cache(self, arch: Arch) -> bool:
        return self.ROLE is Role.WRITE and not self.BYPASSES_CACHE and self.buffer.space is Space.GM


class ElementLoadOp(ElementOp):
    ptr = operand_def()
    offset = operand_def(IndexType)
    value = result_def()
    SYNTAX: ClassVar = "$ptr `[` $offset `]` attr-dict `:` type($ptr) `->` type($value)"
    ROLE: ClassVar = Role.READ


class ScalarLoadOp(ElementLoadOp):
    """value = ptr[offset]"""

    name = "pto.load"
    ONLY_YIELDS: ClassVar = True


class ScalarStoreOp(ElementOp):
    """ptr[offset] = value"""

    name = "pto.store"
    ptr = operand_def()
    offset = operand_def(IndexType)
    value = operand_def()
    SYNTAX: ClassVar = _STORE
    ROLE: ClassVar = Role.WRITE


class LdDevOp(ElementLoadOp):
    """value = ptr[offset], an integer in gm, past the data cache"""

    name = "pto.ld_dev"
    BYPASSES_CACHE: ClassVar = True


class StDevOp(ElementOp):
    """ptr[offset] = value, an integer in gm, past the data cache"""

    name = "pto.st_dev"
    value = operand_def()
    ptr = operand_def(PtrType)
    offset = operand_def(IndexType)
    SYNTAX: ClassVar = _STORE
    ROLE: ClassVar = Role.WRITE
    BYPASSES_CACHE: ClassVar = True


class DsbMem(StrEnum):
    ALL = "ALL"
    DDR = "DDR"
    UB = "UB"
    SEQ = "SEQ"


class CacheLines(StrEnum):
    SINGLE = "SINGLE_CACHE_LINE"
    ENTIRE = "ENTIRE_DATA_CACHE"


class CacheDomain(StrEnum):
    ALL = "CACHELINE_ALL"
    UB = "CACHELINE_UB"
    OUT = "CACHELINE_OUT"
    ATOMIC = "CACHELINE_ATOMIC"


@irdl_attr_definition
class DsbMemAttr(Bracketed, EnumAttribute[DsbMem]):
    name = "pto.dsb_mem"


@irdl_attr_definition
class DcciCacheLineAttr(Bracketed, EnumAttribute[CacheLines]):
    name = "pto.dcci_cache_line"


@irdl_attr_definition
class DcciDstAttr(Bracketed, EnumAttribute[CacheDomain]):
    name = "pto.dcci_dst"


class DsbOp(VPTOOp):
    """Waits until the scalar unit's earlier accesses to a memory are complete. It orders no other pipe."""

    name = "pto.dsb"
    mem = prop_def(DsbMemAttr)
    PIPE: ClassVar = Pipe.S

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        mem = parse_enum(parser, DsbMemAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"mem": mem})

    def print(self, printer: Printer) -> None:
        printer.print_string(f' "{self.mem.data}"')
        self.print_attributes(printer, "mem")


class DcciOp(VPTOOp):
    """Writes back and drops the data cache's line for an address, or the whole cache."""

    name = "pto.dcci"
    ptr = operand_def(PtrType)
    cache = prop_def(DcciCacheLineAttr)
    domain = opt_prop_def(DcciDstAttr, prop_name="dst")
    PIPE: ClassVar = Pipe.S

    def check(self, arch: Arch) -> None:
        space = pointer_of(self.ptr).space
        require(space in (Space.GM, Space.VEC), f"expects a pointer to gm or ub, not to {space}")

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        name = parser.parse_unresolved_operand()
        cache = parse_enum(parser, DcciCacheLineAttr)
        dst = {"dst": parse_enum(parser, DcciDstAttr)} if parser.parse_optional_punctuation(",") else {}
        attributes = {**parser.parse_optional_attr_dict(), "cache": cache, **dst}
        parser.parse_punctuation(":")
        return cls.make({"ptr": parser.resolve_operand(name, parser.parse_type())}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_ssa_value(self.ptr)
        printer.print_string(f' "{self.cache.data}"' + (f' , "{self.domain.data}"' if self.domain else ""))
        self.print_attributes(printer, "cache", "dst")
        printer.print_string(f" : {self.ptr.type}")
