"""The accesses of an op, and the rules that say when two of them need an order."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from xdsl.ir import SSAValue

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.effects import Access, Kind, Role
from ptoas.dialects.pto.extents import known_valid_shape
from ptoas.dialects.pto.target import STORING_PIPES, STREAMING_BYTES, Arch, Pipe, Space, runs_in_order
from ptoas.dialects.pto.types import tile_of
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.proof.boxes import Box
from ptoas.lowering.proof.code import Code, Work
from ptoas.lowering.proof.findings import Hazard, HazardKind


class Touch(NamedTuple):
    work: Work
    footprint: Footprint
    role: Role
    run: Footprint | None
    """The valid bytes, if they are one run of constant length."""
    box: Box | None = None

    @property
    def pipe(self) -> Pipe:
        return self.work.phase.pipe

    @property
    def writes(self) -> bool:
        return self.role is not Role.READ

    @property
    def is_store(self) -> bool:
        return self.pipe in STORING_PIPES and self.work.phase.kind is not Kind.SIGNAL


def reach(code: Code, work: Work, access: Access) -> list[Footprint]:
    """The bytes that an access may touch. An elementwise op reads no more of an input than `dst`'s valid shape."""
    op, (target, role) = work.op, access
    if role is Role.READ and work.phase.pipe is Pipe.V and isinstance(op, PTOOp) and isinstance(target, SSAValue):
        dst, inputs = op.operand("dst"), map(op.operand, op.in_place_inputs(code.arch))
        is_partly_read = (
            dst and target in inputs and known_valid_shape(dst) == known_valid_shape(target) != tile_of(target).shape
        )
        if is_partly_read and (part := code.footprints.valid_part(target)):
            return [part]
    return code.footprints.of(target)


class Groups:
    """Sets of touches as bit masks, by all that the rules ask about a touch but its bytes."""

    def __init__(self, arch: Arch) -> None:
        self._arch = arch
        self.on_pipe = dict.fromkeys(Pipe, 0)
        self._of_kind = dict.fromkeys(Kind, 0)
        self.writers = self.stores = 0

    def add(self, touch: Touch, bits: int) -> None:
        self.on_pipe[touch.pipe] |= bits
        self._of_kind[touch.work.phase.kind] |= bits
        if touch.writes:
            self.writers |= bits
        if touch.is_store:
            self.stores |= bits

    def rivals(self, touch: Touch) -> int:
        """The touches that must be complete before this one, if they share a byte with it."""
        own_pipe, kind = self.on_pipe[touch.pipe], touch.work.phase.kind
        if touch.writes:
            found = -1
        else:
            found = self.writers | ~own_pipe if touch.footprint.memory is Space.ACC else self.writers
        if runs_in_order(self._arch, touch.pipe) or kind is Kind.SIGNAL:
            return found & ~own_pipe
        in_order = self._of_kind[Kind.SIGNAL] | (self._of_kind[Kind.LOAD] if kind is Kind.LOAD else 0)
        return found & ~(own_pipe & in_order)


def streams(earlier: Sequence[Touch], later: Sequence[Touch], meet: Callable[[Footprint, Footprint], bool]) -> bool:
    """a3's exemption on V: the later op reads, in order, the one long run of bytes that the earlier one wrote."""
    for touch in (*earlier, *later):
        if touch.pipe is not Pipe.V or touch.work.phase.kind is not Kind.STREAM or touch.role is Role.SCRATCH:
            return False
    written = [touch.run for touch in earlier if touch.writes]
    if len(written) != 1 or (run := written[0]) is None or run.length < STREAMING_BYTES:
        return False
    if not any(touch.run == run and not touch.writes for touch in later):
        return False
    pairs = ((old, new) for old in earlier for new in later if old.writes or new.writes)
    return all(old.run == run == new.run or not meet(old.footprint, new.footprint) for old, new in pairs)


def race(earlier: Touch, later: Touch, shared: Range | None, is_carried: bool) -> Hazard:
    if earlier.writes:
        kind = HazardKind.WAW if later.writes else HazardKind.RAW
    else:
        kind = HazardKind.WAR if later.writes else HazardKind.ACC_READS
    memory = earlier.footprint.memory if later.footprint.memory is Space.GM else later.footprint.memory
    return Hazard(kind, earlier.work.op, later.work.op, earlier.pipe, later.pipe, memory, shared, is_carried)
