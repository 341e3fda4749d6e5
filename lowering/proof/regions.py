"""The bytes that an operand really touches in one concrete run."""

from collections import Counter
from collections.abc import Mapping
from itertools import product
from math import prod

from xdsl.dialects.func import FuncOp
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.allocations import AllocOp, MultiTileGetOp, TAssignOp
from ptoas.dialects.pto.buffers import SetValidShapeOp, SubViewOp, storage_of
from ptoas.dialects.pto.effects import FixedBytes, Slots, Target
from ptoas.dialects.pto.elementwise import ElementwiseOp
from ptoas.dialects.pto.queues import InitializePipeOp, TPopOp
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.types import PtrType, TileBufType, ViewType, tile_of
from ptoas.lowering.analysis.byte_sets import Footprint, strided
from ptoas.lowering.analysis.footprints import Footprints
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.values import Values, range_of_type

_MOST_RUNS = 1 << 14

_Binding = tuple[Footprint | None, Footprint | None, tuple[int, int] | None]


class _Numbers(Values):
    def __init__(self, numbers: Mapping[SSAValue, int]) -> None:
        super().__init__()
        self._numbers = numbers

    def of(self, value: SSAValue) -> Linear:
        number = self._numbers.get(value)
        return Linear.unknown(range_of_type(value.type), 0) if number is None else Linear(number)


class Regions(Footprints):
    """Footprints in which every integer has its value of the moment, and a tile counts with its valid shape."""

    def __init__(self, function: FuncOp, numbers: Mapping[SSAValue, int]) -> None:
        super().__init__(function, _Numbers(numbers))
        self._arguments_may_alias = False
        self._numbers = numbers
        self._valid: dict[SSAValue, tuple[int, int] | None] = {}
        self._touched: dict[SSAValue, Footprint | None] = {}
        self._turns: Counter[tuple[object, ...]] = Counter()
        self._slot: dict[Slots, Footprint | None] = {}

    def execute(self, op: Operation) -> None:
        """Takes note of an op that makes, moves or resizes an operand."""
        for result in op.results:
            self._addresses.pop(result, None)
            self._touched.pop(result, None)
        if isinstance(op, AllocOp | SubViewOp):
            self._valid[op.results[0]] = self._valid_shape(op.results[0], op.valid_row, op.valid_col)
        elif isinstance(op, MultiTileGetOp):
            self._valid[op.results[0]] = self._valid.get(op.source)
        elif isinstance(op, SetValidShapeOp):
            self._valid[op.source] = self._valid_shape(op.source, op.valid_row, op.valid_col)
            self._touched.pop(op.source, None)
        elif isinstance(op, TAssignOp):
            place = Footprint(tile_of(op.tile).space, self.values.of(op.addr))
            for name in (op.tile, op.result):
                self.bind(name, (place, None, self._valid.get(op.tile)))
        elif isinstance(op, TPopOp) and isinstance(op.tile.type, TileBufType):
            slots = Slots(op.pipe_handle, tile_of(op.tile).space)
            self._slot[slots] = self._next_slot(slots, "pop")
            self.bind(op.tile, (self._slot[slots], None, self._valid.get(op.tile)))

    def valid_shape(self, tile: SSAValue) -> tuple[int, int] | None:
        return self._valid.get(tile) or self._valid_shape(tile, None, None)

    def binding(self, value: SSAValue) -> _Binding:
        """All that another name for the value needs."""
        is_view = isinstance(value.type, ViewType)
        return self.address(value), self.region(value) if is_view else None, self._valid.get(value)

    def bind(self, name: SSAValue, binding: _Binding) -> None:
        self._addresses[name], region, self._valid[name] = binding
        self._touched.pop(name, None)
        if isinstance(name.type, ViewType):
            self._touched[name] = region

    def region(self, target: Target, op: Operation | None = None) -> Footprint | None:
        """None if the bytes are not known, or there are none."""
        if isinstance(target, Slots):
            return self._slot.get(target) if isinstance(op, TPopOp) else self._next_slot(target, "free")
        if not isinstance(target, SSAValue):
            is_known = isinstance(target, FixedBytes) or self.address(target[0])
            return _if_concrete(self.of(target)[0]) if is_known else None
        if target not in self._touched:
            self._touched[target] = _if_concrete(self._operand_region(target))
        return self._touched[target]

    def read_by(self, op: Operation, target: Target, arch: Arch) -> Footprint | None:
        """An elementwise op reads an input over dst's valid shape, whatever the input's own."""
        if isinstance(op, ElementwiseOp) and isinstance(target, SSAValue) and (dst := op.operand("dst")):
            shape = self.valid_shape(dst)
            if shape and target in map(op.operand, op.in_place_inputs(arch)) and shape != self.valid_shape(target):
                return _if_concrete(self._operand_region(target, shape))
        return self.region(target, op)

    def _operand_region(self, value: SSAValue, shape: tuple[int, int] | None = None) -> Footprint | None:
        if (address := self.address(value)) is None or isinstance(value.type, PtrType):
            return None
        if not isinstance(value.type, TileBufType):
            sizes = getattr(value.owner, "sizes", None) or getattr(value.owner, "shape", ())
            return self.of(value)[0] if all(self._numbers.get(size, 0) > 0 for size in sizes) else None
        # Of a tile whose valid shape was lost on the way, only the first element is taken to be touched.
        rows, cols = shape or self.valid_shape(value) or (1, 1)
        most_rows, most_cols = tile_of(value).shape
        if rows <= 0 or cols <= 0:
            return None
        count, pitch, length = storage_of(value).window(min(rows, most_rows), min(cols, most_cols))
        return strided(address, length, [(count, pitch)])

    def _valid_shape(self, tile: SSAValue, *given: SSAValue | None) -> tuple[int, int] | None:
        sizes = zip(tile_of(tile).valid_shape, given, strict=True)
        rows, cols = (self._numbers.get(value) if value and static is None else static for static, value in sizes)
        return None if rows is None or cols is None else (rows, cols)

    def _next_slot(self, slots: Slots, move: str) -> Footprint | None:
        queue = slots.queue.owner
        assert isinstance(queue, InitializePipeOp)
        turn, base, size = self._turns[slots, move], queue.consumer_base(slots.space), queue.slot_size.value.data
        self._turns[slots, move] += 1
        start = self.values.of(base) + Linear(turn % queue.local_slots * size) if base else None
        return _if_concrete(Footprint(slots.space, start, size))


def _if_concrete(footprint: Footprint | None) -> Footprint | None:
    is_concrete = footprint and footprint.start and not footprint.start.terms and footprint.memory is not Space.GM
    return footprint if is_concrete else None


def shared_bytes(first: Footprint, second: Footprint) -> Range | None:
    """The first and last byte that two concrete regions of one memory have in common."""
    if not first.may_overlap(second) or max(prod(n for n, _ in each.repeats) for each in (first, second)) > _MOST_RUNS:
        return None
    runs = sorted((start, side) for side, each in enumerate((first, second)) for start in _starts(each))
    ends: list[int | None] = [None, None]
    shared = []
    for start, side in runs:
        ends[side] = end = start + (second if side else first).length - 1
        if (other := ends[1 - side]) is not None and other >= start:
            shared += [start, min(other, end)]
    return Range(min(shared), max(shared)) if shared else None


def _starts(region: Footprint) -> list[int]:
    assert region.start
    steps = product(*([index * pitch for index in range(count)] for count, pitch in region.repeats))
    return [region.start.constant + sum(each) for each in steps]
