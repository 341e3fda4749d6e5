"""Finds ops whose tiles, at their final addresses, overlap in a way that the library does not allow."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.base import PTOOp, arch_of, as_group, functions
from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import TileBufType
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.values import Values


class CheckOverlaps(ModulePass):
    """Warn of an output or a scratch tile that surely overlaps an operand where the op does not allow it."""

    name = "pto-check-overlaps"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        arch = arch_of(op)
        for function in functions(op):
            footprints = Footprints(function, Values())
            for inner in function.walk():
                if isinstance(inner, PTOOp) and (fault := next(_faults(inner, footprints, arch), None)):
                    if inner.needs_disjoint_tiles():
                        raise op_error(inner, fault)
                    report(ctx, about(inner, "warning", f"'{inner.name}' op {fault}"))


def _faults(op: PTOOp, footprints: Footprints, arch: Arch) -> Iterator[str]:
    if len(op.operands) < 2 or sum(isinstance(value.type, TileBufType) for value in op.operands) < 2:
        return
    tiles = _tiles(op, arch)
    dst, tied = op.operand("dst"), op.operand(op.tied_input())
    if dst and tied and footprints.surely_start_apart(dst, tied):
        yield f"expects {op.tied_input()} to be at dst's address, since the library reads it there"
    for (written, value, role), (name, other, _) in permutations(tiles, 2):
        if role is not Role.READ and name != written and footprints.surely_overlap(value, other):
            may_be_in_place = name in (*op.in_place_inputs(arch), op.tied_input()) or op.bears_in_place(arch)
            is_in_place = written == "dst" and may_be_in_place and not footprints.surely_start_apart(value, other)
            if not is_in_place or op.needs_disjoint_tiles():
                yield f"expects {written} and {name} to share no byte, but they overlap"


def _tiles(op: PTOOp, arch: Arch) -> list[tuple[str, SSAValue, Role]]:
    """The tiles that the op touches, each with its operand's name. One that is read and written counts as both."""
    roles: dict[SSAValue | None, dict[Role, None]] = defaultdict(dict)
    for access in (access for phase in op.phases(arch) for access in phase.accesses):
        roles[access.value][access.role] = None
    found = []
    for name, operand in op.named_operands().items():
        usual = Role.SCRATCH if name in op.SCRATCH else Role.WRITE if name in op.WRITES else Role.READ
        for value in (each for each in as_group(operand) if isinstance(each.type, TileBufType)):
            # The accesses to a tile that stands twice do not say which operand has which.
            stands_once = sum(each is value for each in op.operands) == 1
            found += [(name, value, role) for role in roles[value] if stands_once or role is usual]
    return found
