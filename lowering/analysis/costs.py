"""Estimates the cycles that one phase of an op takes. It is for comparing schedules, and is no forecast."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from math import ceil
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto import arithmetic, convert, expand, fillpad, matmul, movement, partial, reduce, sort, windows
from ptoas.dialects.pto.effects import Kind, Phase, Role
from ptoas.dialects.pto.target import BLOCK_BYTES, REPEAT_BYTES, Arch, Pipe, Space
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.dispatch import most_specific

_WORD_BYTES = 4
"""What the scalar unit moves in a cycle."""

ValidShape = Callable[[SSAValue], tuple[int, int]]


class Moved(NamedTuple):
    """The bytes of one operand that a phase really reads or writes."""

    space: Space
    role: Role
    size: int


class Cost(NamedTuple):
    busy: int
    """Until the pipe can start its next op."""
    latency: int = 0
    """From then until the results are complete. Only a flag or a barrier waits for it."""


class Instruction(NamedTuple):
    """A vector instruction takes `slope` cycles a repeat. Instructions in a row hide each other's head and tail."""

    head: int
    slope: int
    tail: int


class Costs(NamedTuple):
    cycles_per_microsecond: int
    issue: int
    """What the scalar unit spends on handing an op to its pipe."""
    arithmetic: int
    """What it spends on one op of its own on integers or floats."""
    sync: int
    """What a flag or a barrier adds to the drain."""
    bytes_per_cycle: Mapping[tuple[Space, Space], float]
    other_bytes_per_cycle: float
    latencies: Mapping[Pipe, int]
    instructions: Mapping[Instruction, tuple[type[Operation], ...]]
    """The ops and families that mostly run each. The most specific class wins."""
    other_instruction: Instruction


_A3 = Costs(
    cycles_per_microsecond=1850,
    issue=1,
    arithmetic=1,  # assumed
    sync=1,
    bytes_per_cycle={
        (Space.GM, Space.VEC): 58.6,
        (Space.GM, Space.MAT): 78.4,
        (Space.VEC, Space.GM): 109.4,
        (Space.VEC, Space.MAT): 109.4,  # assumed
        (Space.ACC, Space.GM): 81.2,
        (Space.ACC, Space.MAT): 74.3,
        (Space.ACC, Space.VEC): 74.3,  # assumed
        (Space.MAT, Space.LEFT): 256,
        (Space.MAT, Space.RIGHT): 128,
    },
    other_bytes_per_cycle=18.6,
    # Only M's is the library's figure. Its model has none for copies, which would make every wait for one free.
    latencies={Pipe.M: 6, Pipe.MTE1: 10, Pipe.MTE2: 214, Pipe.MTE3: 107, Pipe.FIX: 100},
    instructions={
        Instruction(10, 2, 15): (
            arithmetic.TMulOp,
            expand.TRowExpandMulOp,
            expand.TColExpandMulOp,
            partial.TPartMulOp,
        ),
        Instruction(11, 4, 19): (
            arithmetic.TDivOp,
            arithmetic.TDivSOp,
            arithmetic.TRecipOp,
            expand.TRowExpandDivOp,
            expand.TColExpandDivOp,
        ),
        Instruction(13, 2, 18): (arithmetic.TExpOp,),
        Instruction(13, 2, 20): (arithmetic.TLogOp,),
        Instruction(14, 2, 25): (arithmetic.TSqrtOp, arithmetic.TRsqrtOp),
        Instruction(14, 2, 18): (convert.TCvtOp,),
        Instruction(13, 1, 18): (arithmetic.TAddSOp, arithmetic.TSubSOp, arithmetic.TMaxSOp, arithmetic.TMinSOp),
        Instruction(11, 1, 15): (arithmetic.TMulSOp, arithmetic.TNegOp),
        Instruction(13, 1, 16): (arithmetic.TAbsOp,),
        Instruction(11, 1, 13): (
            movement.TMovOp,
            windows.WindowOp,
            fillpad.TFillPadOp,
            expand.TExpandsOp,
            expand.TRowExpandOp,
            expand.TColExpandOp,
        ),
        Instruction(14, 7, 32): (reduce.RowReduceOp,),
        Instruction(20, 78, 0): (sort.TMrgSortOp,),
    },
    other_instruction=Instruction(10, 2, 14),
)

COSTS = {Arch.A3: _A3, Arch.A5: _A3}
"""The figures are those of PTO-ISA's cost model, which has none for a5."""


def phase_cost(arch: Arch, op: Operation, phase: Phase, moved: Sequence[Moved], valid_shape: ValidShape) -> Cost:
    """The sizes may be those of a run, or static ones."""
    costs = COSTS[arch]
    if phase.kind in (Kind.BARRIER, Kind.SIGNAL):
        return Cost(costs.sync)
    moved = [each for each in moved if each.role is not Role.SCRATCH]
    largest = max((each.size for each in moved), default=0)
    if phase.pipe is Pipe.S:
        return Cost(ceil(largest / _WORD_BYTES) or 1)
    if not largest:
        return Cost(1)
    if phase.pipe is Pipe.V:
        head, slope, tail = _instruction(arch, type(op))
        return Cost(slope * ceil(largest / REPEAT_BYTES), head + tail)
    busy = _product_cycles(op, valid_shape) if isinstance(op, matmul.MatmulOp) else _copy_cycles(costs, op, moved)
    return Cost(max(busy, 1), costs.latencies[phase.pipe])


@cache
def _instruction(arch: Arch, op_type: type[Operation]) -> Instruction:
    costs = COSTS[arch]
    listed = {each: instruction for instruction, types in costs.instructions.items() for each in types}
    return most_specific(listed, op_type) or costs.other_instruction


def _total(moved: Sequence[Moved], space: Space, role: Role) -> int:
    return sum(each.size for each in moved if each.space is space and each.role is role)


def _product_cycles(op: matmul.MatmulOp, valid_shape: ValidShape) -> int:
    """One cycle for each pair of boxes, and two for f32."""
    lhs, rhs = op.operand("lhs"), op.operand("rhs")
    assert lhs and rhs
    (m, k), (_, n), tile = valid_shape(lhs), valid_shape(rhs), tile_of(lhs)
    boxes = ceil(m / BOX_LINES) * ceil(n / BOX_LINES) * ceil(k * tile.element_bytes / BLOCK_BYTES)
    return boxes * (2 if tile.dtype == "f32" else 1)


def _copy_cycles(costs: Costs, op: Operation, moved: Sequence[Moved]) -> int:
    """The largest operand on each side gives the path. A side that the op does not name is a queue's ring in gm."""
    source, target = (
        max((each for each in moved if each.role is role), key=lambda each: each.size, default=Moved(Space.GM, role, 0))
        for role in (Role.READ, Role.WRITE)
    )
    is_fill = isinstance(op, expand.TExpandsOp | fillpad.TFillPadOp)
    path = (target.space if is_fill else source.space, target.space)
    read, written = (_total(moved, each.space, each.role) for each in (source, target))
    # A gather reads a part of its table, and a padded load writes more than it fetches. The fixpipe may narrow.
    size = read if source.space is Space.ACC else min(filter(None, (read, written)))
    return ceil(size / costs.bytes_per_cycle.get(path, costs.other_bytes_per_cycle))
