"""Which registers are live where, over the control-flow graph."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

from ptoas.dialects.diagnostics import about
from ptoas.dialects.linx.sizes import size_text
from ptoas.dialects.pto.base import PTOOp
from ptoas.lowering.linx.program import BasicBlock, Program, Register, Step, Tile

R = TypeVar("R", Tile, Register)


class Liveness(Generic[R]):
    def __init__(self, program: Program, kind: type[R], reads: Callable[[Step], Iterable[object]]) -> None:
        self._kind: type[R] = kind
        self.steps: list[Step] = list(program.steps())
        self.after: dict[Step, frozenset[R]] = {}
        self._reads: dict[Step, list[R]] = {
            step: [each for each in reads(step) if isinstance(each, kind)] for step in self.steps
        }
        while sum(map(self._revise, reversed(program.blocks))):
            pass

    def into(self, block: BasicBlock) -> frozenset[R]:
        return self.after.get(block.steps[0], frozenset())

    def before(self, step: Step) -> frozenset[R]:
        live = self.after[step]
        if isinstance(step.result, self._kind):
            live -= {step.result}
        return live.union(self._reads[step]) if self._reads[step] else live

    def _revise(self, block: BasicBlock) -> bool:
        live: frozenset[R] = frozenset().union(*map(self.into, block.successors))
        if self.after.get(block.steps[-1]) == live:
            return False
        for step in reversed(block.steps):
            self.after[step] = live
            live = self.before(step)
        return True

    def ranges(self) -> dict[R, set[int]]:
        """For each register, the steps after which it is live or by which it is written, in the order of appearance."""
        ranges: dict[R, set[int]] = {}
        step: Step
        for step in self.steps:
            for each in (*self._reads[step], step.result):
                if isinstance(each, self._kind):
                    ranges.setdefault(each, set())
        for point, step in enumerate(self.steps):
            for each in (*self.after[step], step.result):
                if isinstance(each, self._kind):
                    ranges[each].add(point)
        return ranges


def tile_liveness(program: Program) -> Liveness[Tile]:
    return Liveness(program, Tile, lambda step: step.tiles)


def scalar_liveness(program: Program) -> Liveness[Register]:
    return Liveness(program, Register, lambda step: step.scalars)


def scan(ranges: dict[R, set[int]]) -> Iterable[tuple[R, list[R]]]:
    """Each range by its start, with the earlier ones that overlap it. One that only has it in a hole does not."""
    unfinished: dict[R, int] = {}
    for each in sorted(ranges, key=lambda each: min(ranges[each])):
        points = ranges[each]
        start = min(points)
        unfinished = {other: end for other, end in unfinished.items() if end >= start}
        yield each, [other for other in unfinished if not points.isdisjoint(ranges[other])]
        unfinished[each] = max(points)


def mark_last_uses(program: Program) -> None:
    """A source's value ends at a step if its register is dead afterwards, or is the one that the step writes."""
    liveness = tile_liveness(program)
    for step in liveness.steps:
        step.last_uses = frozenset(
            tile for tile in step.tiles if tile is step.result or tile not in liveness.after[step]
        )


def writers_of(program: Program) -> dict[Tile, list[Step]]:
    writers = defaultdict[Tile, list[Step]](list)
    for step in program.steps():
        if step.tile_result:
            writers[step.tile_result].append(step)
    return writers


def described(tile: Tile, writers: list[Step]) -> str:
    """By the outputs of the ops that write it. What an op makes on the way has the name of its output too."""
    outputs = (step.origin.operand("dst") for step in writers if isinstance(step.origin, PTOOp))
    names = dict.fromkeys(f"%{each.name_hint}" for each in outputs if each and each.name_hint)
    return f"the {size_text(tile.form.size)} tile of {' and '.join(names) or repr(writers[0].origin.name)}"


def _legend(program: Program, columns: dict[Tile, int]) -> Iterable[str]:
    writers = writers_of(program)
    for tile, column in columns.items():
        places = (about(step.origin, "note", "").position for step in writers[tile])
        lines = ", ".join(map(str, sorted({place.line for place in places if place})))
        yield f"column {column + 1}: {described(tile, writers[tile])}" + f", written at line {lines}" * bool(lines)


def drawing(program: Program, name: str) -> str:
    """A row for each step that has to do with tiles, and a column for each range: S start, | live, E end."""
    liveness = tile_liveness(program)
    columns = {tile: number for number, tile in enumerate(liveness.ranges())}
    lines = [f"tile liveness of @{name}: S start, | live, E end"]
    for block in program.blocks:
        lines.append(f"^bb{block.number}:")
        for step in block.steps:
            if step.tiles or step.tile_result or step is block.steps[-1]:
                marks = defaultdict(lambda: " ", {columns[tile]: "E" for tile in liveness.before(step)})
                marks.update({columns[tile]: "|" for tile in liveness.after[step]})
                if (result := step.tile_result) and result not in step.tiles:
                    marks[columns[result]] = "S"
                what = step.text[0].removeprefix("BSTART.") if step.kind == "tile" else step.kind
                lines.append(f"{''.join(marks[column] for column in range(len(columns)))}  {what}")
    return "\n".join([*lines, *_legend(program, columns)]) + "\n"
