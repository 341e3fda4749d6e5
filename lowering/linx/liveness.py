"""Which registers are live where, over the control-flow graph."""

from collections import defaultdict
from collections.abc import Callable, Container, Iterable, Iterator, Set
from functools import reduce
from operator import or_
from typing import Generic, TypeVar

from ptoas.dialects.diagnostics import about
from ptoas.dialects.linx.sizes import size_text
from ptoas.dialects.pto.base import PTOOp
from ptoas.lowering.analysis.masks import members
from ptoas.lowering.linx.program import BasicBlock, Program, Register, Step, Tile

R = TypeVar("R", Tile, Register)
T = TypeVar("T")


class Live(Set[R]):
    """A set of registers as bits. Before spilling, thousands may be live at each step."""

    def __init__(self, bits: int, numbers: dict[object, int], registers: list[R]) -> None:
        self.bits, self._numbers = bits, numbers
        self._registers: list[R] = registers

    def __contains__(self, register: object) -> bool:
        return register in self._numbers and bool(self.bits >> self._numbers[register] & 1)

    def __iter__(self) -> Iterator[R]:
        return map(self._registers.__getitem__, members(self.bits))

    def __len__(self) -> int:
        return self.bits.bit_count()

    @classmethod
    def _from_iterable(cls, registers: Iterable[T]) -> frozenset[T]:
        return frozenset(registers)


class Liveness(Generic[R]):
    def __init__(self, program: Program, kind: type[R], reads: Callable[[Step], Iterable[object]]) -> None:
        self.steps: list[Step] = list(program.steps())
        self._registers: list[R] = [each for each in _named(program, reads) if isinstance(each, kind)]
        self._numbers: dict[object, int] = {each: number for number, each in enumerate(self._registers)}
        self._reads, self._after = reads, dict[Step, int]()
        while sum(map(self._revise, reversed(program.blocks))):
            pass

    def bits_of(self, registers: Iterable[object]) -> int:
        return sum(1 << self._numbers[each] for each in set(registers) if each in self._numbers)

    def among(self, bits: int) -> Live[R]:
        return Live(bits, self._numbers, self._registers)

    def into(self, block: BasicBlock) -> Live[R]:
        return self.among(self._after.get(block.steps[0], 0))

    def into_any(self, blocks: Iterable[BasicBlock]) -> Live[R]:
        return self.among(reduce(or_, (self.into(block).bits for block in blocks), 0))

    def before(self, step: Step) -> Live[R]:
        return self.among(self._after[step] & ~self.bits_of([step.result]) | self.bits_of(self._reads(step)))

    def after(self, step: Step) -> Live[R]:
        return self.among(self._after[step])

    def _revise(self, block: BasicBlock) -> bool:
        live = self.into_any(block.successors).bits
        if self._after.get(block.steps[-1]) == live:
            return False
        for step in reversed(block.steps):
            self._after[step] = live
            live = self.before(step).bits
        return True

    def ranges(self) -> dict[R, int]:
        """For each register, in the order of appearance, a bit for each step that writes it or leaves it live."""
        ranges, held = dict.fromkeys(self._registers, 0), 0
        for point, now in enumerate([*(self._after[step] | self.bits_of([step.result]) for step in self.steps), 0]):
            for each in self.among(now ^ held):
                # This flips all bits from the point up. The final 0 ends every range.
                ranges[each] ^= -1 << point
            held = now
        return ranges


def _named(program: Program, reads: Callable[[Step], Iterable[object]]) -> Iterable[object]:
    return dict.fromkeys(each for step in program.steps() for each in (*reads(step), step.result))


def tile_liveness(program: Program) -> Liveness[Tile]:
    return Liveness(program, Tile, lambda step: step.tiles)


def scalar_liveness(program: Program) -> Liveness[Register]:
    return Liveness(program, Register, lambda step: step.scalars)


def scan(ranges: dict[R, int], dropped: Container[R] = ()) -> Iterable[tuple[R, list[R]]]:
    """Each range by its start, with the earlier ones that overlap it, but for those `dropped` by then."""
    starts = {each: (points & -points).bit_length() for each, points in ranges.items()}
    unfinished: list[R] = []
    for each in sorted(ranges, key=starts.__getitem__):
        unfinished = [
            other for other in unfinished if ranges[other].bit_length() >= starts[each] and other not in dropped
        ]
        yield each, [other for other in unfinished if ranges[each] & ranges[other]]
        unfinished.append(each)


def mark_last_uses(program: Program) -> None:
    """A source's value ends at a step if its register is dead afterwards, or is the one that the step writes."""
    liveness = tile_liveness(program)
    for step in liveness.steps:
        step.last_uses = frozenset(
            tile for tile in step.tiles if tile is step.result or tile not in liveness.after(step)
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
                marks.update({columns[tile]: "|" for tile in liveness.after(step)})
                if (result := step.tile_result) and result not in step.tiles:
                    marks[columns[result]] = "S"
                what = step.text[0].removeprefix("BSTART.") if step.kind == "tile" else step.kind
                lines.append(f"{''.join(marks[column] for column in range(len(columns)))}  {what}")
    return "\n".join([*lines, *_legend(program, columns)]) + "\n"
