"""Which ops of a block must keep their order."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue
from xdsl.traits import NoMemoryEffect

from ptoas.dialects.arith_extras import is_arithmetic
from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import PTOOp, derived_values, parent_of
from ptoas.dialects.pto.buffers import SetValidShapeOp
from ptoas.dialects.pto.dps import DpsOp
from ptoas.dialects.pto.effects import Element, Role
from ptoas.dialects.pto.extents import may_move
from ptoas.dialects.pto.queues import DeclareGlobalOp, HandleOp
from ptoas.dialects.pto.scalars import LocalArraySetOp, StoreScalarOp
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import LocalArrayType, TileBufType
from ptoas.lowering.analysis.byte_sets import Footprint, Memory, is_global, may_share
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Range

_ALL_GLOBAL = Footprint(Space.GM)


class Effects(NamedTuple):
    """What an op, with all that is nested in it, depends on and changes. Each entry says whether it is changed."""

    memory: dict[Footprint, bool]
    state: dict[SSAValue | None, bool]
    """A tile's valid shape or, under None, that of tiles with several names, and the local arrays."""


class Dependences:
    def __init__(self, arch: Arch, footprints: Footprints) -> None:
        self._arch, self._footprints = arch, footprints
        self._effects: dict[Operation, Effects | None] = {}
        self._holders: dict[SSAValue, SSAValue | None] = {}
        self._hulls: dict[Footprint, Range] = {}

    def is_fence(self, op: Operation) -> bool:
        """Whether nothing may pass the op. That holds for any op whose effects are not all known here."""
        return self.effects(op) is None

    def effects(self, op: Operation) -> Effects | None:
        if op not in self._effects:
            self._effects[op] = self._nested_effects(op) if op.regions else self._own_effects(op)
        return self._effects[op]

    def among(self, ops: Sequence[Operation]) -> list[set[int]]:
        """For each of a run of ops with no fence, the earlier ones that it must follow directly."""
        numbers = {op: number for number, op in enumerate(ops)}
        states: dict[SSAValue | None, _History] = defaultdict(_History)
        memories: dict[Memory, dict[Footprint, _History]] = defaultdict(dict)
        written: dict[Memory, dict[Footprint, _History]] = defaultdict(dict)
        graph = []
        for number, op in enumerate(ops):
            effects = self.effects(op)
            assert effects
            owners = (operand.owner for inner in op.walk() for operand in inner.operands)
            earlier = {numbers[owner] for owner in owners if isinstance(owner, Operation) and owner in numbers}
            for holder, writes in effects.state.items():
                earlier.update(states[holder].conflicts(writes))
                states[holder].add(number, writes)
            for footprint, writes in effects.memory.items():
                for history in self._overlapping(footprint, memories if writes else written):
                    earlier.update(history.conflicts(writes))
            for footprint, writes in effects.memory.items():
                history = memories[footprint.memory].setdefault(footprint, _History())
                history.add(number, writes)
                if writes:
                    written[footprint.memory][footprint] = history
            graph.append(earlier)
        return graph

    def _overlapping(self, new: Footprint, seen: dict[Memory, dict[Footprint, "_History"]]) -> Iterator["_History"]:
        low, high = self._hull(new)
        for memory, histories in seen.items():
            if memory is new.memory:
                for old, history in histories.items():
                    hull = self._hull(old)
                    if hull.low <= high and low <= hull.high and (old == new or old.may_overlap(new)):
                        yield history
            elif may_share(memory, new.memory):
                yield from histories.values()

    def _hull(self, footprint: Footprint) -> Range:
        if (hull := self._hulls.get(footprint)) is None:
            hull = self._hulls[footprint] = footprint.hull
        return hull

    def _nested_effects(self, op: Operation) -> Effects | None:
        if not isinstance(op, scf.ForOp | scf.IfOp):
            return None
        whole = Effects({}, self._state_read_by(op))
        for inner in (inner for region in op.regions for block in region.blocks for inner in block.ops):
            part = Effects({}, self._state_read_by(inner)) if isinstance(inner, scf.YieldOp) else self.effects(inner)
            if part is None:
                return None
            whole.memory.update({key: writes or whole.memory.get(key, False) for key, writes in part.memory.items()})
            whole.state.update({key: writes or whole.state.get(key, False) for key, writes in part.state.items()})
        return whole

    def _own_effects(self, op: Operation) -> Effects | None:
        if not isinstance(op, PTOOp):
            return Effects({}, self._state_read_by(op)) if is_arithmetic(op) else None
        memory: dict[Footprint, bool] = {}
        state = self._state_read_by(op)
        if isinstance(op, SetValidShapeOp | LocalArraySetOp):
            return Effects(memory, dict.fromkeys(state, True))
        if isinstance(op, HandleOp):
            # The other core may act on global memory once it gets an entry. A pop also moves its tile.
            memory[_ALL_GLOBAL] = state[None] = True
        elif (
            op.BINDS
            or op.HOLDS
            or not (isinstance(op, DpsOp | StoreScalarOp) or op.ONLY_YIELDS or op.has_trait(NoMemoryEffect))
        ):
            return None
        for target, role in (access for phase in op.phases(self._arch) for access in phase.accesses):
            for footprint in self._footprints.of(target):
                if isinstance(target, Element) and is_global(footprint.memory):
                    footprint = Footprint(footprint.memory)  # The scalar unit's cache moves whole lines.
                memory[footprint] = role is not Role.READ or memory.get(footprint, False)
        return Effects(memory, state)

    def _state_read_by(self, op: Operation) -> dict[SSAValue | None, bool]:
        return {self._holder(each): False for each in op.operands if _has_state(each)}

    def _holder(self, value: SSAValue) -> SSAValue | None:
        """The allocation behind a tile, if it is only ever reached by deriving from that."""
        if value not in self._holders:
            if parent := parent_of(value):
                self._holders[value] = self._holder(parent)
            else:
                is_private = isinstance(value.owner, AllocOp) and not any(map(may_move, derived_values(value)))
                self._holders[value] = value if is_private else None
        return self._holders[value]


class _History:
    """The last op that changed something, and those that have read it since."""

    def __init__(self) -> None:
        self._writer: list[int] = []
        self._readers: list[int] = []

    def conflicts(self, writes: bool) -> list[int]:
        return self._writer + self._readers if writes else self._writer

    def add(self, number: int, writes: bool) -> None:
        if writes:
            self._writer, self._readers = [number], []
        else:
            self._readers.append(number)


def _has_state(value: SSAValue) -> bool:
    return isinstance(value.type, TileBufType | LocalArrayType) or isinstance(value.owner, DeclareGlobalOp)
