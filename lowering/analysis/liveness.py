"""When each tile holds a value that may still be read.

Liveness is kept for each *name*: an allocation, or a value that a loop, a branch, a select or a call hands on.
Views count as uses of their name. An op reads at one point and writes at the next.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from heapq import heappop, heappush
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.allocations import AllocOp
from ptoas.dialects.pto.base import PTOOp, constant_of, parent_of
from ptoas.dialects.pto.buffers import ReinterpretOp, SubViewOp, storage_of
from ptoas.dialects.pto.effects import Role
from ptoas.dialects.pto.extents import keeps_valid_shape, known_valid_shape
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import MultiTileBufType, TileBufType, tile_of
from ptoas.lowering.analysis.flow import Arm, Construct, Event, common, contains, may_hold, merged
from ptoas.lowering.analysis.handovers import handovers
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.values import Values


class Use(NamedTuple):
    op: Operation
    value: SSAValue
    name: SSAValue
    point: int
    arm: Arm
    role: Role
    pipe: Pipe | None = None
    """None where the tile is only handed on, or is used by code that is not in sight."""
    padded: bool = False

    @property
    def writes(self) -> bool:
        return self.role is not Role.READ


class Reuse(NamedTuple):
    """An input that the op's output may overwrite."""

    op: PTOOp
    source: SSAValue
    target: SSAValue


class Liveness:
    def __init__(self, function: func.FuncOp, arch: Arch, held_by_callee: Callable[[func.CallOp], list[int]]) -> None:
        """`held_by_callee` gives the positions of the arguments that stay in use after a call."""
        self.uses: list[Use] = []
        """In the order of the text."""
        self.sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        """For each name, the tiles that are handed to it, or that must live as long as it does."""
        self.reuses: list[Reuse] = []
        self.ties: list[Reuse] = []
        """Where the library takes an input to be at the output's address."""
        self._reach: dict[SSAValue, int] = defaultdict(int)
        """How far from a name's start its windows are written, which for one that overhangs is past its end."""
        self._held_by_callee = held_by_callee
        self.calls: dict[int, func.CallOp] = {}
        self.allocations: list[AllocOp] = []
        self.held: set[SSAValue] = set()
        self._arch, self._values, self._point = arch, Values(), 0
        self._names: dict[SSAValue, tuple[SSAValue, bool]] = {}
        self._born: dict[SSAValue, Event] = {}
        self.body = Arm(0)
        self._walk(function.body.block, self.body)
        self._source_names = {name: list(map(self.name_of, tiles)) for name, tiles in self.sources.items()}
        self.targets: dict[SSAValue, list[SSAValue]] = {}
        for target, names in self._source_names.items():
            for name in names:
                self.targets.setdefault(name, []).append(target)
        self.uses_of: dict[SSAValue, list[Use]] = {}
        for use in self.uses:
            self.uses_of.setdefault(use.name, []).append(use)
        self.overwrites: set[Use] = set()
        """The writes that leave nothing of the tile's old value."""
        self.unwritten_reads: dict[SSAValue, Use] = {}
        """For an allocation, the first read that no write can come before."""
        self.never_written: set[SSAValue] = set()
        self.live = {name: self._live(name, uses) for name, uses in self.uses_of.items()}

    def name_of(self, value: SSAValue) -> SSAValue:
        return self._names.get(value, (value, True))[0]

    def is_whole(self, value: SSAValue) -> bool:
        """Whether the value starts where its name does, and is as large."""
        return self._names.get(value, (value, True))[1]

    def birth(self, name: SSAValue) -> int:
        return self._born[name].point

    def is_live(self, name: SSAValue, point: int) -> bool:
        return contains(self.live.get(name, []), point)

    def may_be_used_after(self, name: SSAValue, point: int) -> bool:
        """Read or written, that is, while the name stands for the tile that it does at the point."""
        born = self._born[name]
        uses = [Event(use.point, use.arm, True) for use in self.uses_of.get(name, ())]
        return contains(may_hold([born, *uses], born.arm, forward=False), point)

    def extent(self, op: AllocOp) -> int:
        """The bytes that one run of an allocation needs."""
        return max(op.size_bytes, self._reach[op.results[0]])

    def spread(self, masks: dict[SSAValue, int], *, forward: bool) -> dict[SSAValue, int]:
        """Adds each name's bits to those of the names that it is handed to or, going backward, that it is handed."""
        edges, sign = (self.targets, 1) if forward else (self._source_names, -1)
        masks = dict(masks)
        # In the order of the text, only a back edge makes a name come up again.
        pending = {sign * self._born[name].point: name for name in masks}
        queue = sorted(pending)
        while queue:
            name = pending.pop(heappop(queue))
            for other in edges.get(name, ()):
                if masks[name] & ~masks.get(other, 0):
                    masks[other] = masks.get(other, 0) | masks[name]
                    if (key := sign * self._born[other].point) not in pending:
                        pending[key] = other
                        heappush(queue, key)
        return masks

    def _next(self) -> int:
        self._point += 1
        return self._point

    def _walk(self, block: Block, arm: Arm) -> None:
        self._declare(block.args, arm)
        for op in block.ops:
            reading, writing = self._next(), self._next()
            for each in handovers(op):
                if _is_tile(each.source):
                    self.sources[each.target].append(each.source)
                    if each.source in op.operands:
                        self._add(op, each.source, reading, arm, Role.READ)
            if isinstance(op, PTOOp):
                self._add_accesses(op, reading, arm)
            elif isinstance(op, func.CallOp | func.ReturnOp):
                self._add_unseen(op, writing, arm)
            if op.regions:
                self._walk_regions(op, arm)
            self._declare(op.results, arm)
        arm.span = Range(arm.span.low, self._next())

    def _declare(self, values: tuple[SSAValue, ...], arm: Arm) -> None:
        for value in filter(_is_tile, values):
            if parent := parent_of(value):
                same_bytes = isinstance(value.owner, ReinterpretOp) and _size(value) == _size(parent)
                self._names[value] = self.name_of(parent), same_bytes and self.is_whole(parent)
                continue
            self._born[value] = Event(self._next(), arm, False)
            if isinstance(value.owner, AllocOp):
                self.allocations.append(value.owner)

    def _walk_regions(self, op: Operation, outer: Arm) -> None:
        blocks = [block for region in op.regions for block in region.blocks]
        if isinstance(op, scf.WhileOp):
            # Each round runs the first region, and the last round skips the second.
            loop, arm = self._open(outer, repeats=True, may_skip=False)
            self._walk(blocks[0], arm)
            self._walk_arms(blocks[1:], arm, repeats=False, may_skip=True)
            arm.span = Range(arm.span.low, self._next())
            loop.span = Range(loop.span.low, self._next())
        elif isinstance(op, scf.ForOp):
            trips = self._values.trips(op).iterations
            self._walk_arms(blocks, outer, repeats=trips.high > 1, may_skip=trips.low == 0)
        else:
            self._walk_arms(blocks, outer, repeats=False, may_skip=len(blocks) < 2)

    def _open(self, outer: Arm, *, repeats: bool, may_skip: bool) -> tuple[Construct, Arm]:
        construct = Construct(self._next(), repeats=repeats, may_skip=may_skip)
        construct.arms.append(Arm(self._next(), construct, outer))
        return construct, construct.arms[0]

    def _walk_arms(self, blocks: list[Block], outer: Arm, *, repeats: bool, may_skip: bool) -> None:
        construct = Construct(self._next(), repeats=repeats, may_skip=may_skip)
        for block in blocks:
            construct.arms.append(Arm(self._next(), construct, outer))
            self._walk(block, construct.arms[-1])
        construct.span = Range(construct.span.low, self._next())

    def _add(
        self,
        op: Operation,
        value: SSAValue,
        point: int,
        arm: Arm,
        role: Role,
        pipe: Pipe | None = None,
        padded: bool = False,
    ) -> None:
        self.uses.append(Use(op, value, self.name_of(value), point, arm, role, pipe, padded))

    def _add_accesses(self, op: PTOOp, reading: int, arm: Arm) -> None:
        reuses = list(self._reuses(op))
        self.reuses += reuses
        reusable = {reuse.source for reuse in reuses}
        if (tied := op.operand(op.tied_input())) and (dst := op.operand("dst")):
            self.ties.append(Reuse(op, tied, dst))
        accesses = [(phase.pipe, access) for phase in op.phases(self._arch) for access in phase.accesses]
        for pipe, access in sorted(accesses, key=lambda each: each[1].role is not Role.READ):
            if (value := access.value) and _is_tile(value):
                # An input is in use until the op has written its outputs, unless they may take its place.
                is_early, is_padded = access.role is Role.READ and value in reusable, access.target is not value
                self._add(op, value, reading if is_early else reading + 1, arm, access.role, pipe, is_padded)
                if is_padded and access.role is not Role.READ:
                    name = self.name_of(value)
                    self._reach[name] = max(self._reach[name], _end_of_window(value))
        bound = [self.name_of(value) for value in filter(None, map(op.operand, op.BINDS))]
        for value in filter(None, map(op.operand, op.HOLDS)):
            self._add(op, value, reading + 1, arm, Role.READ)
            if bound and isinstance(bound[0].owner, AllocOp) and bound[0].owner.parent is op.parent:
                self.sources[bound[0]].append(value)
            else:
                self.held.add(self.name_of(value))

    def _reuses(self, op: PTOOp) -> Iterator[Reuse]:
        if (target := op.operand("dst")) is None or not _is_tile(target):
            return
        names = (*op.in_place_inputs(self._arch), op.tied_input())
        # An operand that also stands where it may not be overwritten is not reusable.
        others = {value for name in op.READS if name not in names and (value := op.operand(name))}
        for source in dict.fromkeys(filter(None, map(op.operand, names))):
            is_whole = _is_tile(source) and self.is_whole(source) and self.is_whole(target)
            if is_whole and source not in others and _geometry(source) == _geometry(target):
                yield Reuse(op, source, target)

    def _add_unseen(self, op: func.CallOp | func.ReturnOp, point: int, arm: Arm) -> None:
        tiles = list(filter(_is_tile, op.operands))
        for value in tiles:
            self._add(op, value, point, arm, Role.READ)
        if isinstance(op, func.CallOp):
            self.calls[point] = op
            for value in tiles:
                self._add(op, value, point, arm, Role.WRITE)
            for result in filter(_is_tile, op.results):
                self.sources[result] += tiles
            self.held.update(self.name_of(op.arguments[index]) for index in self._held_by_callee(op))

    def _live(self, name: SSAValue, uses: list[Use]) -> list[Range]:
        born, writes = self._born[name], [use for use in uses if use.writes]
        self.overwrites.update(overwrites := self._overwrites(name, writes))
        reads = [Event(use.point, use.arm, True) for use in uses if not use.writes]
        kills = [Event(use.point, use.arm, False) for use in overwrites]
        live = may_hold([born, *reads, *kills], born.arm, forward=False)
        if isinstance(name.owner, AllocOp):
            # Until its first write a tile holds nothing. Under another name it may be written unseen.
            starts = [Event(use.point, use.arm, True) for use in uses if use.writes or use.pipe is None]
            written = may_hold(starts, born.arm, forward=True)
            # An op's own write does not come before its read.
            if unwritten := [
                use for use in uses if use.pipe and not use.writes and not contains(written, use.point - 1)
            ]:
                self.unwritten_reads[name] = unwritten[0]
            self.never_written.update([name] * (not starts))
            live = common(live, written) if writes else live
        return merged(live + [Range(use.point, use.point) for use in uses])

    def _overwrites(self, name: SSAValue, writes: list[Use]) -> list[Use]:
        """Filling the valid region is enough if that is the whole tile, or if no write ever goes outside it."""
        writes_alike = all(use.value is name and not use.padded for use in writes)
        if not (isinstance(name.owner, AllocOp) and writes_alike and keeps_valid_shape(name)):
            values = {use.value for use in writes}
            full = {each for each in values if self.is_whole(each) and known_valid_shape(each) == tile_of(each).shape}
            writes = [use for use in writes if use.value in full]
        return [
            use for use in writes if use.role is Role.WRITE and isinstance(use.op, PTOOp) and use.op.fills(self._arch)
        ]


def _is_tile(value: SSAValue) -> bool:
    return isinstance(value.type, TileBufType | MultiTileBufType)


def _size(value: SSAValue) -> int:
    return tile_of(value).size_bytes


def _end_of_window(value: SSAValue) -> int:
    """An offset that is no constant is taken to stay inside the parent."""
    runs, pitch, length = storage_of(value).window(*tile_of(value).shape)
    end = (runs - 1) * pitch + length if isinstance(value.owner, SubViewOp) else 0
    while parent := parent_of(value):
        if isinstance(value.owner, SubViewOp):
            steps = zip(value.owner.offsets, storage_of(parent).byte_strides, strict=True)
            end += sum((constant_of(offset) or 0) * stride for offset, stride in steps)
        value = parent
    return end


def _geometry(value: SSAValue) -> tuple[object, ...]:
    tile = tile_of(value)
    return tile.space, tile.dtype, tile.shape, tile.blayout, tile.slayout, tile.fractal, tile.compact
