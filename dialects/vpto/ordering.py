"""`pto.mem_bar`, and where one is needed.

Scopes run in order, so none is needed between two. Inside one, two accesses to a byte, one of them a store, need a
barrier between them that orders their kinds (`barrier_between`). They need none in these cases:

- They are runs of one instruction, or both are scalar.
- The later is a store that is computed from the earlier load (`feeding_loads`). So work in place needs none.
- Both are stores, and the later is computed from a load that a barrier puts after the earlier.
"""

from collections.abc import Sequence
from typing import Self

from xdsl.dialects import scf
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import BlockArgument, Operation, OpResult, SSAValue
from xdsl.irdl import irdl_attr_definition, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.enum_syntax import Bracketed, parse_enum
from ptoas.dialects.pto.pointers import as_pointer
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.vpto.base import RegisterOp, VPTOOp


class Transfer(StrEnum):
    """A kind of access: by the vector unit or by the scalar unit."""

    VLD = "VLD"
    VST = "VST"
    LD = "LD"
    ST = "ST"

    @classmethod
    def of(cls, op: Operation, *, is_store: bool) -> "Transfer":
        return cls("V" * isinstance(op, RegisterOp) + ("ST" if is_store else "LD"))


_UNITS = {"V": (Transfer.VLD, Transfer.VST), "S": (Transfer.LD, Transfer.ST)}


class MemBarKind(StrEnum):
    VV_ALL = "VV_ALL"
    VST_VLD = "VST_VLD"
    VLD_VST = "VLD_VST"
    VST_VST = "VST_VST"
    VS_ALL = "VS_ALL"
    VST_LD = "VST_LD"
    VLD_ST = "VLD_ST"
    VST_ST = "VST_ST"
    SV_ALL = "SV_ALL"
    ST_VLD = "ST_VLD"
    LD_VST = "LD_VST"
    ST_VST = "ST_VST"
    SS_ALL = "SS_ALL"
    ST_LD = "ST_LD"
    LD_ST = "LD_ST"
    ST_ST = "ST_ST"

    def orders(self) -> list[tuple[Transfer, Transfer]]:
        """Each pair is a kind of access before the barrier, and a kind after it that waits for those."""
        before, after = self.split("_")
        if after == "ALL":
            return [(earlier, later) for earlier in _UNITS[before[0]] for later in _UNITS[before[1]]]
        return [(Transfer(before), Transfer(after))]


@irdl_attr_definition
class MemBarAttr(Bracketed, EnumAttribute[MemBarKind]):
    name = "pto.membar"


class MemBarOp(VPTOOp):
    """In a scope, completes the earlier accesses to vec of one kind before the later ones of another."""

    name = "pto.mem_bar"
    kind = prop_def(MemBarAttr)

    @classmethod
    def of(cls, kind: MemBarKind) -> Self:
        return cls.create(properties={"kind": MemBarAttr(kind)})

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        kind = parse_enum(parser, MemBarAttr)
        return cls.make({}, attributes=parser.parse_optional_attr_dict() | {"kind": kind})

    def print(self, printer: Printer) -> None:
        printer.print_string(f' "{self.kind.data}"')
        printer.print_op_attributes(self.attributes)


def barrier_between(earlier: Transfer, later: Transfer) -> MemBarKind | None:
    """The weakest that orders two accesses to one byte, or None if such accesses never need one."""
    kinds = {earlier, later}
    if kinds <= {Transfer.VLD, Transfer.LD} or kinds <= {Transfer.LD, Transfer.ST}:
        return None
    return MemBarKind(f"{earlier}_{later}")


def passed_into(value: SSAValue) -> list[SSAValue]:
    """For a value that an `scf.for` or an `scf.if` carries or gives, the values that it may be."""
    owner = value.block.parent_op() if isinstance(value, BlockArgument) else value.owner
    if not (isinstance(owner, scf.ForOp | scf.IfOp) and isinstance(value, BlockArgument | OpResult)):
        return []
    index = value.index - isinstance(value, BlockArgument)
    groups = [tuple(block.last_op.operands) for region in owner.regions for block in region.blocks if block.last_op]
    groups += [tuple(owner.iter_args)] if isinstance(owner, scf.ForOp) else []
    return [group[index] for group in groups if 0 <= index < len(group)]


def feeding_loads(store: Operation, within: Operation | None = None) -> set[Operation]:
    """The loads from whose data a store's operands are computed, in this or an earlier iteration."""
    loads: set[Operation] = set()
    seen, open_values = set(store.operands), list(store.operands)
    while open_values:
        value = open_values.pop()
        if within and not within.is_ancestor(value.owner):
            continue
        if isinstance(value, OpResult) and _is_loaded(value):
            loads.add(value.op)
        inputs = [each for each in _inputs(value) if each not in seen]
        seen.update(inputs)
        open_values += inputs
    return loads


def _is_loaded(value: OpResult) -> bool:
    """A pointer that a load moves on does not wait for the data."""
    if isinstance(value.op, RegisterOp):
        return bool(value.op.LOADS) and as_pointer(value.type) is None
    return isinstance(value.op, PTOOp) and bool(value.op.accesses(Arch.A5))


def _inputs(value: SSAValue) -> Sequence[SSAValue]:
    return tuple(value.op.operands) if isinstance(value, OpResult) and not value.op.regions else passed_into(value)
