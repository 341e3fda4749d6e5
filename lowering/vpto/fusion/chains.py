"""Finds the ops that may run as one loop, at the place of the last, and the results that it must store."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import combinations, product
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation
from xdsl.traits import IsTerminator, NoMemoryEffect

from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.effects import Kind, Role
from ptoas.dialects.pto.flags import AnyFlagOp
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.vpto.fusion.steps import Part, Step

_MOST_STEPS = 32
"""This keeps the work linear, since the steps of a chain are compared in pairs."""


class Order(Enum):
    """In which the loops may go over the registers."""

    ANY = auto()
    RISING = auto()
    """By address."""


class End(NamedTuple):
    """What keeps a chain from going on."""

    op: Operation
    reason: str


class Chain(NamedTuple):
    steps: list[Step]
    late_flags: list[AnyFlagOp]
    """Those that V sets among the steps. They must follow the loop."""
    end: End | None

    def first(self, count: int, reason: str) -> "Chain":
        """Fewer steps than it has."""
        last = self.steps[count - 1].op
        flags = [flag for flag in self.late_flags if flag.is_before_in_block(last)]
        return Chain(self.steps[:count], flags, End(self.steps[count].op, reason))


def longest_chain(first: Step, steps: Mapping[Operation, Step], footprints: Footprints) -> Chain:
    """From one step on, for as long as each gets its inputs from registers or from memory that the chain leaves alone.

    The steps move down past the ops among them. Such an op shares no bytes with them and does not wait for them.
    """
    found, flags, kept, end = [first], list[AnyFlagOp](), 0, None
    for op in _after(first.op):
        step = steps.get(op)
        if reason := _why_not_joined(step, found) if step else _why_not_passed(op, found, flags, footprints):
            end = End(op, reason)
            break
        if step:
            found.append(step)
            kept = len(flags)
        elif isinstance(op, AnyFlagOp) and op.SETS and op.route[0] is Pipe.V:
            flags.append(op)
    return Chain(found, flags[:kept], end)


def _after(op: Operation) -> Iterator[Operation]:
    at = op.next_op
    while at is not None and not at.has_trait(IsTerminator):
        yield at
        at = at.next_op


def producer(read: Part, earlier: Sequence[Step]) -> Step | None:
    """The last step that may have written some of it."""
    return next((step for step in reversed(earlier) if step.write.may_overlap(read)), None)


def _why_not_joined(step: Step, chain: Sequence[Step]) -> str | None:
    if step.shape != chain[0].shape:
        return "has another valid shape, layout or width of lanes"
    if step.is_packed != chain[0].is_packed:
        return "would leave most lanes idle, with a register for each short row"
    if len(chain) == _MOST_STEPS:
        return f"would make the chain longer than {_MOST_STEPS} ops"
    for read in step.reads:
        if (source := producer(read, chain)) and source.write.name != read.name:
            return "may read other elements than the chain has just computed"
        if source and source.fold and not source.can_hold_row:
            return "needs the reduction of a row that is too long for the registers"
    return None


def _why_not_passed(
    op: Operation, chain: Sequence[Step], late_flags: Sequence[AnyFlagOp], footprints: Footprints
) -> str | None:
    if op.regions:
        return "is control flow" if op.dialect_name() == scf.Scf.name else "has a region"
    if isinstance(op, AnyFlagOp):
        is_late = any(op.possible_flags & flag.possible_flags for flag in late_flags)
        return "needs a flag that is set after an op of the chain" if is_late else None
    if isinstance(op, AllocOp) or op.has_trait(NoMemoryEffect) or op.dialect_name() == "arith":
        return None
    phases = op.phases(Arch.A5) if isinstance(op, PTOOp) else ()
    if isinstance(op, DpsOp) and any(phase.pipe is Pipe.V for phase in phases):
        return "cannot be fused, by its kind or by how its tiles lie"
    is_plain = all(each.kind not in (Kind.SIGNAL, Kind.BARRIER) and not each.awaited_by for each in phases)
    if not (isinstance(op, PTOOp) and phases and is_plain and all(each.accesses for each in phases)):
        return "may depend on the order of the ops"
    for target, role in (access for phase in phases for access in phase.accesses):
        parts = (part for step in chain for part in (step.write, *(() if role is Role.READ else step.reads)))
        if any(place.may_overlap(part.place) for part, place in product(parts, footprints.of(target))):
            return "uses the chain's bytes"
    return None


def stored_steps(steps: Sequence[Step], live: int) -> list[Step]:
    """Those whose results may be read after the chain, when the `live` bytes may."""
    stored, overwritten = [], set()
    for step in reversed(steps):
        if step.write.extent.may & live and step.write.name not in overwritten:
            stored.append(step)
        live &= ~step.write.extent.must
        overwritten.add(step.write.name)
    return stored


def _loads_behind(steps: Sequence[Step]) -> dict[Operation, dict[Hashable, Part]]:
    """For each step, what its result is computed from in memory, by name."""
    found: dict[Operation, dict[Hashable, Part]] = {}
    for at, step in enumerate(steps):
        found[step.op] = {}
        for read in step.reads:
            source = producer(read, steps[:at])
            found[step.op] |= found[source.op] if source else {read.name: read}
    return found


def order_for(steps: Sequence[Step], stored: Sequence[Step]) -> Order | None:
    """None if in any order a store may touch memory that another iteration has yet to use."""
    if any(one.write.clashes_with(other.write) for one, other in combinations(stored, 2)):
        return None
    behind, order = _loads_behind(steps), Order.ANY
    loads = {name: load for each in behind.values() for name, load in each.items()}
    for step, load in product(stored, loads.values()):
        if step.write.clashes_with(load):
            # A store needs no barrier after the one load that it is computed from.
            if not step.write.trails(load) or load.name not in behind[step.op] or any(each.fold for each in steps):
                return None
            order = Order.RISING
    return order
