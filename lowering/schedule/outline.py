"""A function as placement sees it: loops and choices around the ops, and the on-chip bytes that each op uses."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import arith, func, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.allocations import AllocTileOp
from ptoas.dialects.pto.attributes import KernelKind
from ptoas.dialects.pto.base import PTOOp, derived_values, kernel_kind
from ptoas.dialects.pto.buffers import SetValidShapeOp, SubViewOp, storage_of
from ptoas.dialects.pto.effects import Access, Kind, Padded, Phase, Role
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import is_tile, tile_of
from ptoas.lowering.analysis.byte_sets import EVERYWHERE, is_global
from ptoas.lowering.analysis.flow import merged
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.values import Trips, Values

MOVABLE_SPACES = (Space.VEC, Space.MAT, Space.LEFT, Space.RIGHT, Space.ACC)
_EQUAL, _UNEQUAL = 0, 1
"""The predicates of `arith.cmpi`."""

Extents = tuple[Linear, Linear]


class Region(NamedTuple):
    """Valid elements whose number only a run gives. Equal regions are the same bytes."""

    start: Linear
    layout: tuple[object, ...]
    extents: Extents

    @property
    def depth(self) -> int:
        return max(each.depth for each in (self.start, *self.extents))


class Touch:
    """One op's use of one tile. Sets of bytes are bit masks, from `start` on."""

    def __init__(
        self, op: PTOOp, tile: SSAValue, root: AllocTileOp, role: Role, pipe: Pipe, loops: "tuple[Loop, ...]"
    ) -> None:
        self.op, self.tile, self.root, self.role, self.pipe, self.loops = op, tile, root, role, pipe, loops
        self.space = root.tile.space
        self.start = self.end = 0
        self.bytes = 0
        """Those that it may read, or that it surely overwrites."""
        self.region: Region | None = None
        """The same, more exactly."""


class Step(NamedTuple):
    op: PTOOp
    phases: list[tuple[Phase, list[Touch]]]
    touches: list[Touch]


class Loop:
    def __init__(self, op: Operation, trips: Trips) -> None:
        self.op, self.trips = op, trips
        self.body: list[Node] = []
        self.starts_differently = False
        """Whether some choice in it is known for the first iteration."""
        self.sweeps: list[tuple[Touch, int]] = []
        """Writes to a window that moves, each with the bytes that all iterations together surely overwrite."""


class Choice(NamedTuple):
    arms: "list[list[Node]]"
    loop: Loop | None = None
    first_arm: int = 0
    """The arm that the first iteration of `loop` takes."""


Node = Step | Loop | Choice


class Outline:
    def __init__(self, function: func.FuncOp, arch: Arch) -> None:
        self.arch, self.values = arch, Values()
        self._footprints = Footprints(function, self.values)
        self.homes: dict[AllocTileOp, Range] = {}
        """The bytes of each tile whose every use is in sight."""
        self.reshaped: set[AllocTileOp] = set()
        """Those among them with a valid shape that changes, which a copy of the declaration would not follow."""
        self.kept: dict[Space, list[Range]] = defaultdict(list)
        """The bytes that are used in any other way."""
        self.touches: list[Touch] = []
        self._roots: dict[SSAValue, AllocTileOp] = {}
        self._extents: dict[SSAValue, Extents | None] = {}
        self._unsteady: set[SSAValue] = set()
        """The tiles whose valid shape depends on the path taken."""
        self._core = kernel_kind(function)
        self.body = list(self._nodes(function.body.block, ()))
        self.kept.update({space: merged(ranges) for space, ranges in self.kept.items()})

    def _nodes(self, block: Block | None, loops: tuple[Loop, ...]) -> Iterator[Node]:
        for op in block.ops if block else ():
            if isinstance(op, scf.ForOp):
                loop = Loop(op, self.values.trips(op))
                loop.body += self._nodes(op.body.block, (*loops, loop))
                yield loop
            elif isinstance(op, scf.WhileOp):
                loop = Loop(op, Trips(Range(1, 1 << 64), None, len(loops) + 1))
                test, rest = (list(self._nodes(region.block, (*loops, loop))) for region in op.regions)
                loop.body += [*test, Choice([rest, []])]
                yield loop
            elif isinstance(op, scf.IfOp):
                arms = [list(self._nodes(region.first_block, loops)) for region in op.regions]
                if any(arms):
                    yield self._choice(op.cond.owner, arms, loops)
            elif op.regions:
                for region in op.regions:
                    yield from self._nodes(region.first_block, loops)
            elif isinstance(op, PTOOp):
                self._note_declarations(op)
                if phases := op.linked_phases(self.arch):
                    yield self._step(op, phases, loops)

    def _choice(self, test: Operation | Block, arms: list[list[Node]], loops: tuple[Loop, ...]) -> Choice:
        if isinstance(test, arith.CmpiOp) and (predicate := test.predicate.value.data) in (_EQUAL, _UNEQUAL):
            difference = self.values.of(test.lhs) - self.values.of(test.rhs)
            for loop in loops:
                if difference.constant == 0 and list(difference.terms) == [loop.trips.counter]:
                    loop.starts_differently = True
                    return Choice(arms, loop, int(predicate == _UNEQUAL))
        return Choice(arms)

    def _note_declarations(self, op: PTOOp) -> None:
        for space, base, size in op.reserved_bytes():
            low, high = (base, base) if isinstance(base, int) else self.values.range(base)
            self.kept[space].append(Range(low, high + size - 1))
        if isinstance(op, AllocTileOp) and op.addr and op.tile.space in MOVABLE_SPACES:
            names = derived_values(op.result)
            start = self.values.of(op.addr).value
            if start is not None and all(self._is_plain(use.operation, name) for name in names for use in name.uses):
                self.homes[op] = Range(start, start + op.size_bytes - 1)
                self._roots |= dict.fromkeys(names, op)
                self._unsteady.update(filter(_is_resized_in_another_block, names))
            else:
                self._keep(op.result)
        elif isinstance(op, SetValidShapeOp) and (root := self._roots.get(op.source)):
            self.reshaped.add(root)
            self._extents[op.source] = self.values.of(op.valid_row), self.values.of(op.valid_col)

    def _is_plain(self, user: Operation, tile: SSAValue) -> bool:
        """Whether the op is done with the tile's address when it ends, and runs on the core that has the memory."""
        if not isinstance(user, PTOOp) or any(user.operand(name) is tile for name in user.BINDS + user.HOLDS):
            return False
        # The cube finds a tile's scales from its address.
        if user.PIPE is Pipe.M and any(
            is_tile(each) and tile_of(each).space is Space.SCALING for each in user.operands
        ):
            return False
        core = self._core or kernel_kind(user)
        return core is None or core is KernelKind.owning(tile_of(tile).space)

    def _keep(self, target: SSAValue | Access) -> None:
        for footprint in self._footprints.of(target.target if isinstance(target, Access) else target):
            if isinstance(footprint.memory, Space) and not is_global(footprint.memory):
                self.kept[footprint.memory].append(footprint.hull)

    def _step(self, op: PTOOp, phases: tuple[Phase, ...], loops: tuple[Loop, ...]) -> Step:
        step = Step(op, [], [])
        for phase in phases:
            touches = []
            for access in phase.accesses:
                if (tile := access.value) and (root := self._roots.get(tile)):
                    touches.append(touch := Touch(op, tile, root, access.role, phase.pipe, loops))
                    self._measure(touch, access, phase)
                else:
                    self._keep(access)
            step.phases.append((phase, touches))
            step.touches.extend(touches)
        self.touches += step.touches
        return step

    def _measure(self, touch: Touch, access: Access, phase: Phase) -> None:
        (footprint,), home = self._footprints.of(access.target), self.homes[touch.root]
        touch.start, last = footprint.hull
        if not home.holds(footprint.hull):
            # A window that may overhang could pass values to the tiles beside its own.
            self.kept[touch.space].append(footprint.hull if footprint.start else EVERYWHERE)
            touch.start, last = home
        touch.end = last + 1
        is_read, everything = touch.role is Role.READ, (1 << touch.end - touch.start) - 1
        touch.bytes = everything if is_read or touch.role is Role.SCRATCH else 0
        address, extents = self._footprints.address(touch.tile), self._valid_extents(touch.tile)
        if touch.role is Role.SCRATCH or address is None or address.start is None or extents is None:
            return
        if is_read and (isinstance(access.target, Padded) or not self._keeps_to_valid(touch, extents, phase)):
            return
        if not is_read and not touch.op.fills(self.arch):
            return
        storage, shape = storage_of(touch.tile), tile_of(touch.tile).shape
        layout = storage.shape, storage.element_bytes, storage.blayout, storage.slayout, storage.fractal
        touch.region = Region(address.start, (*layout, storage.compact), extents)
        rows, cols = (
            max(0, min(extent.range.high if is_read else extent.range.low, room))
            for extent, room in zip(extents, shape, strict=True)
        )
        if (rows, cols) == storage.shape:
            valid = (1 << storage.size_bytes) - 1
        elif storage.is_boxed:
            return
        else:
            lines, length = (rows, cols) if storage.is_row_major else (cols, rows)
            valid = _repeated((1 << length * storage.element_bytes) - 1, lines, max(storage.byte_strides))
        if address.start.value == touch.start:
            touch.bytes = valid & everything
        elif not is_read and address.start.constant == touch.start and home.holds(footprint.hull):
            _note_sweep(touch, address.start, valid)

    def _valid_extents(self, tile: SSAValue) -> Extents | None:
        """At the point that the walk has reached."""
        op, (rows, cols) = tile.owner, tile_of(tile).valid_shape
        if rows is not None and cols is not None:
            return Linear(rows), Linear(cols)
        if not isinstance(op, AllocTileOp | SubViewOp) or tile not in self._roots:
            return None
        if tile in self._unsteady:
            return None
        if tile not in self._extents:
            first, second = (
                Linear(size) if size is not None else given and self.values.of(given)
                for size, given in ((rows, op.valid_row), (cols, op.valid_col))
            )
            self._extents[tile] = (first, second) if first and second else None
        return self._extents[tile]

    def _keeps_to_valid(self, touch: Touch, extents: Extents, phase: Phase) -> bool:
        """Whether an op reads only an input's valid elements. Most go by their output's valid shape."""
        if touch.op.READS_ONLY_VALID:
            return True
        output = touch.op.operand("dst")
        if phase.kind is not Kind.STREAM or output is None or not is_tile(output):
            return False
        if (written := self._valid_extents(output)) is None:
            return False
        return all(
            read.value == room or wanted == read or (wanted.value == 1 and read.range.low >= 1)
            for read, wanted, room in zip(extents, written, tile_of(touch.tile).shape, strict=True)
        )


def _note_sweep(touch: Touch, start: Linear, valid: int) -> None:
    if not touch.loops or touch.op.parent_op() is not (loop := touch.loops[-1]).op:
        return
    if (counter := loop.trips.counter) and list(start.terms) == [counter] and start.terms[counter] > 0:
        loop.sweeps.append((touch, _repeated(valid, loop.trips.iterations.low, start.terms[counter])))


def _is_resized_in_another_block(tile: SSAValue) -> bool:
    users = (use.operation for use in tile.uses)
    return any(isinstance(op, SetValidShapeOp) and op.parent is not tile.owner.parent for op in users)


def _repeated(mask: int, count: int, pitch: int) -> int:
    have = 1
    while have < count:
        more = min(have, count - have)
        mask, have = mask | mask << more * pitch, have + more
    return mask if count else 0
