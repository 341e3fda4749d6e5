"""Writes the loops of a chain."""

from collections.abc import Hashable, Sequence

from xdsl.ir import SSAValue

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.types import element_dtype
from ptoas.dialects.vpto.types import lanes_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.fusion.chains import Order, producer
from ptoas.lowering.vpto.fusion.steps import Pattern, Step
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, is_one_stretch, over_valid_region
from ptoas.lowering.vpto.operands import tile_operand
from ptoas.lowering.vpto.ops.row_folds import along_row, fits_register, over_rows, store_fold

Held = dict[Hashable, SSAValue]
"""Registers, by the names of the parts that they hold."""


class _HeldLanes(Lanes):
    """A place as one step sees it. It loads only what no register holds."""

    def __init__(self, plain: Lanes, step: Step, here: Held, in_row: Held) -> None:
        vars(self).update(vars(plain), dtype=step.dtype)
        self._plain, self._here, self._in_row = plain, here, in_row
        self._names = {(read.tile, read.pattern): read.name for read in step.reads}

    def of(self, value: SSAValue) -> SSAValue:
        if (name := self._names[value, Pattern.SAME_PLACE]) not in self._here:
            self._here[name] = self._plain.of(value)
        return self.viewed(self._here[name], element_dtype(value))

    def of_first_column(self, value: SSAValue) -> SSAValue:
        if (name := self._names[value, Pattern.FIRST_COLUMN]) not in self._in_row:
            self._in_row[name] = self._plain.of_first_column(value)
        return self.viewed(self._in_row[name], element_dtype(value))

    def of_first_row(self, value: SSAValue) -> SSAValue:
        return self._plain.of_first_row(value)


class ChainWriter:
    def __init__(self, builder: Builder, steps: Sequence[Step], stored: Sequence[Step]) -> None:
        self._builder, self._steps, self._stored = builder, steps, {step.op for step in stored}

    def write(self, order: Order) -> None:
        """One scope, where the builder stands."""
        builder, steps = self._builder, self._steps
        if not (folds := _folds(steps)):
            parts = (part for step in steps for part in (step.write, *step.reads))
            tiles = [tile_operand(builder, part.tile) for part in parts]
            wanted = {step.needs for step in steps}
            needs = next(each for each in (Needs.ROW, Needs.COLUMN, Needs.NOTHING) if each in wanted)
            if order is Order.RISING and not (needs is Needs.NOTHING and is_one_stretch(tiles[0], tiles)):
                needs = Needs.ROW
            with hoisting_scope(builder), over_valid_region(tiles[0], tiles, needs, steps[0].dtype) as lanes:
                self._run(steps, lanes, {}, {})
            return
        sources, stages = [tile_operand(builder, step.over) for step in folds], _stages(steps)
        with over_rows(sources[0]) as first:
            if len(stages) > 1 or any(map(fits_register, sources)):
                self._hold_row(first, stages)
            else:
                self._go_along_row(first)

    def _run(self, steps: Sequence[Step], plain: Lanes, here: Held, in_row: Held) -> list[SSAValue]:
        """The steps at one place. It gives the registers that the reductions take in."""
        folded = []
        for step in steps:
            self._builder.origin = step.op
            register = step.formula(lanes := _HeldLanes(plain, step, here, in_row), step.op)
            if step.fold:
                folded.append(register)
                continue
            if step.op in self._stored:
                lanes.store(register, step.write.tile)
            here[step.write.name] = _as_loaded(lanes, register, element_dtype(step.write.tile))
        return folded

    def _go_along_row(self, first: Lanes) -> None:
        folds, width = _folds(self._steps), lanes_of(first.dtype)

        def step(lanes: Lanes, *totals: SSAValue) -> list[SSAValue]:
            return _taken_in(folds, lanes, totals, self._run(self._steps, lanes, {}, {}))

        # The order of the additions is that of a reduction that is not fused.
        if first.count.known is None:
            totals = along_row(first, [each.fold.start(self._builder, each.dtype) for each in folds if each.fold], step)
        else:
            totals = along_row(_from_column(first, width), self._run(self._steps, first, {}, {}), step)
        self._finish(folds, first, totals, {})

    def _hold_row(self, first: Lanes, stages: Sequence[Sequence[Step]]) -> None:
        """With no loop along the row, its registers outlast a reduction."""
        starts = range(0, first.count.known or 1, lanes_of(first.dtype))
        places: list[tuple[Lanes, Held]] = [(_from_column(first, start), {}) for start in starts]
        in_row: Held = {}
        for stage in stages:
            folds, taken = _folds(stage), self._run(stage, *places[0], in_row)
            totals = [self._first_total(each, first, register) for each, register in zip(folds, taken, strict=True)]
            for lanes, here in places[1:]:
                totals = _taken_in(folds, lanes, totals, self._run(stage, lanes, here, in_row))
            self._finish(folds, first, totals, in_row)

    def _first_total(self, step: Step, first: Lanes, register: SSAValue) -> SSAValue:
        if first.count.known is not None or fits_register(tile_operand(self._builder, step.over)):
            return register
        assert step.fold is not None
        return _taken_in([step], first, [step.fold.start(self._builder, step.dtype)], [register])[0]

    def _finish(self, folds: Sequence[Step], first: Lanes, totals: Sequence[SSAValue], in_row: Held) -> None:
        builder = self._builder
        for step, total in zip(folds, totals, strict=True):
            assert step.fold is not None
            builder.origin = step.op
            result = step.fold.reduce(_HeldLanes(first, step, {}, {}), total)
            if step.op in self._stored:
                store_fold(tile_operand(builder, step.write.tile), first.row, result)
            everywhere = registers.all_lanes(builder, step.dtype)
            in_row[step.write.name] = builder.value("vdup", result, everywhere, position="LOWEST")


def _folds(steps: Sequence[Step]) -> list[Step]:
    return [step for step in steps if step.fold]


def _stages(steps: Sequence[Step]) -> list[list[Step]]:
    """A step that needs a reduction of the current stage starts the next."""
    stages: list[list[Step]] = [[]]
    for step in steps:
        if any((source := producer(read, stages[-1])) and source.fold for read in step.reads):
            stages.append([])
        stages[-1].append(step)
    return stages


def _from_column(first: Lanes, start: int) -> Lanes:
    builder = first.builder
    return Lanes(builder, first.dtype, Run.ACROSS, first.row, builder.index(start), first.count - start)


def _taken_in(
    folds: Sequence[Step], lanes: Lanes, totals: Sequence[SSAValue], taken: Sequence[SSAValue]
) -> list[SSAValue]:
    return [
        step.fold.step(_HeldLanes(lanes, step, {}, {}), total, register)
        for step, total, register in zip(folds, totals, taken, strict=True)
        if step.fold
    ]


def _as_loaded(lanes: Lanes, register: SSAValue, dtype: str) -> SSAValue:
    """A load leaves zeros in the rest of a lane that is wider than its element."""
    if DTYPE_BYTES[dtype] == DTYPE_BYTES[lanes.dtype]:
        return register
    words = lanes.viewed(register, f"ui{8 * DTYPE_BYTES[lanes.dtype]}")
    return lanes.apply("vand", words, lanes.broadcast((1 << 8 * DTYPE_BYTES[dtype]) - 1, words))
