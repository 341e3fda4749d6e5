"""When each tile holds a value that may still be read.

Liveness is kept for each *name*: an allocation, or a value that a loop, a branch, a select or a call hands on.
Views count as uses of their name. An op reads at one point and writes at the next.
"""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from xdsl.dialects import func, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffers import AllocOp, ReinterpretOp, keeps_valid_shape, known_valid_shape
from ptoas.dialects.pto.effects import Padded, Role
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.types import MultiTileBufType, TileBufType, tile_of
from ptoas.lowering.analysis.flow import Arm, Construct, Event, common, may_hold, merged
from ptoas.lowering.analysis.footprints import parent_of
from ptoas.lowering.analysis.handovers import handovers, is_loop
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
    is_required: bool


class Liveness:
    def __init__(self, function: func.FuncOp, arch: Arch) -> None:
        self.uses: list[Use] = []
        """In the order of the text."""
        self.sources: dict[SSAValue, list[SSAValue]] = defaultdict(list)
        """For a name that is no allocation, the tiles that are handed to it."""
        self.reuses: list[Reuse] = []
        self.calls: dict[int, func.CallOp] = {}
        self.allocations: list[AllocOp] = []
        self.held: set[SSAValue] = set()
        self._arch, self._values, self._point = arch, Values(), 0
        self._names: dict[SSAValue, tuple[SSAValue, bool]] = {}
        self._born: dict[SSAValue, Event] = {}
        self.body = Arm(0)
        self._walk(function.body.block, self.body)
        by_name: dict[SSAValue, list[Use]] = defaultdict(list)
        for use in self.uses:
            by_name[use.name].append(use)
        self.overwrites: set[Use] = set()
        """The writes that leave nothing of the tile's old value."""
        self.live = {name: self._live(name, uses) for name, uses in by_name.items()}

    def name_of(self, value: SSAValue) -> SSAValue:
        return self._names.get(value, (value, True))[0]

    def is_whole(self, value: SSAValue) -> bool:
        """Whether the value starts where its name does, and is as large."""
        return self._names.get(value, (value, True))[1]

    def roots(self, name: SSAValue) -> list[AllocOp]:
        """The allocations that the name may stand for."""
        return [each.owner for each in self._origins(name) if isinstance(each.owner, AllocOp)]

    def is_whole_of_roots(self, name: SSAValue) -> bool:
        return all(self.is_whole(source) for each in self._origins(name) for source in self.sources.get(each, ()))

    def _origins(self, name: SSAValue) -> list[SSAValue]:
        found, seen = [name], {name}
        for each in found:
            for source in map(self.name_of, self.sources.get(each, ())):
                if source not in seen:
                    seen.add(source)
                    found.append(source)
        return found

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
            self._walk_arms(blocks, outer, repeats=is_loop(op), may_skip=len(blocks) < 2)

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
        accesses = [(phase.pipe, *access) for phase in op.phases(self._arch) for access in phase.accesses]
        for pipe, target, role in sorted(accesses, key=lambda access: access[2] is not Role.READ):
            value = target.tile if isinstance(target, Padded) else target
            if isinstance(value, SSAValue) and _is_tile(value):
                # An input is in use until the op has written its outputs, unless they may take its place.
                is_early = role is Role.READ and value in reusable
                self._add(op, value, reading if is_early else reading + 1, arm, role, pipe, target is not value)
        for value in filter(None, map(op.operand, op.HOLDS)):
            self._add(op, value, reading + 1, arm, Role.READ)
            self.held.add(self.name_of(value))

    def _reuses(self, op: PTOOp) -> Iterator[Reuse]:
        if (target := op.operand("dst")) is None or not _is_tile(target):
            return
        names = op.in_place_inputs(self._arch)
        # An operand that also stands where it may not be overwritten is not reusable.
        others = {value for name in op.READS if name not in (*names, op.tied_input()) and (value := op.operand(name))}
        for name in dict.fromkeys((*names, op.tied_input())):
            if (source := op.operand(name)) and _is_tile(source) and source not in others:
                is_whole = self.is_whole(source) and self.is_whole(target)
                if is_whole and _geometry(source) == _geometry(target):
                    yield Reuse(op, source, target, name == op.tied_input())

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

    def _live(self, name: SSAValue, uses: list[Use]) -> list[Range]:
        born, writes = self._born[name], [use for use in uses if use.writes]
        self.overwrites.update(overwrites := self._overwrites(name, writes))
        reads = [Event(use.point, use.arm, True) for use in uses if not use.writes]
        kills = [Event(use.point, use.arm, False) for use in overwrites]
        live = may_hold([born, *reads, *kills], born.arm, forward=False)
        if writes and isinstance(name.owner, AllocOp):
            # Until its first write a tile holds nothing. Under another name it may be written unseen.
            starts = [Event(use.point, use.arm, True) for use in uses if use.writes or use.pipe is None]
            live = common(live, may_hold(starts, born.arm, forward=True))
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


def _geometry(value: SSAValue) -> tuple[object, ...]:
    tile = tile_of(value)
    return tile.space, tile.dtype, tile.shape, tile.blayout, tile.slayout, tile.fractal, tile.compact
