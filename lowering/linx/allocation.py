"""Gives each tile's live range a hand or a Shared register, after MLIR's ArmSME allocator."""

from collections import Counter, defaultdict
from collections.abc import Set
from itertools import count

from ptoas.dialects.diagnostics import Diagnostic, about, op_error
from ptoas.dialects.linx.releases import HAND_DEPTH, HANDS
from ptoas.lowering.linx import headers
from ptoas.lowering.linx.liveness import Liveness, described, scan, tile_liveness, writers_of
from ptoas.lowering.linx.program import Program, Slot, Step, Tile

LIVE_IN_A_HAND = HAND_DEPTH // 2
"""With no more, a hand can be put into any order by copies within it, and lose nothing off its end meanwhile."""


def coalesce(program: Program) -> None:
    """Drops each copy whose two ends can be one register, and makes instructions of the others."""
    liveness = tile_liveness(program)
    ranges, writes, merged = liveness.ranges(), defaultdict[Tile, int](int), dict[Tile, Tile]()
    for point, step in enumerate(liveness.steps):
        if step.tile_result:
            writes[step.tile_result] |= 1 << point

    def root(tile: Tile) -> Tile:
        while tile in merged:
            tile = merged[tile]
        return tile

    for point, step in enumerate(liveness.steps):
        if step.kind == "copy" and step.tile_result:
            source, result = root(step.tiles[0]), root(step.tile_result)
            if source is result or source.form != result.form or source.form.is_dynamic:
                continue
            stays_equal = writes[result] == 1 << point and not writes[source] & ranges[result]
            if stays_equal or not ranges[source] & ranges[result]:
                merged[result] = source
                ranges[source] |= ranges[result]
                writes[source] |= writes[result] & ~(1 << point)
    for block in program.blocks:
        steps, block.steps = block.steps, []
        for step in steps:
            step.tiles = list(map(root, step.tiles))
            if step.tile_result:
                step.result = root(step.tile_result)
            if step.kind != "copy":
                block.steps.append(step)
            elif (copied := step.tile_result) and copied is not step.tiles[0]:
                if copied.form.is_shared:
                    raise op_error(
                        step.origin, "needs a copy of a Shared tile, as its source is written again too soon"
                    )
                block.steps += program.copy(step.origin, step.tiles[0], copied, step.shape)


def _release_unread(program: Program, remarks: list[Diagnostic]) -> None:
    """Only a reader frees a tile. One that dies on an edge, or unread, gets a store to the stack as its last reader."""
    liveness = tile_liveness(program)
    writers = writers_of(program)
    order = {tile: number for number, tile in enumerate(liveness.ranges())}

    def releases(step: Step, tiles: Set[Tile]) -> list[Step]:
        local = [tile for tile in sorted(tiles, key=order.__getitem__) if not tile.form.is_shared]
        for tile in local:
            message = (
                f"{described(tile, writers[tile])} has no last reader on some path, so a store to the stack frees it"
            )
            remarks.append(about(writers[tile][0].origin, "remark", message))
        return [program.release(step.origin, tile) for tile in local]

    dying = {
        successor: liveness.after(block.steps[-1]) - liveness.into(successor)
        for block in program.blocks
        for successor in block.successors
    }
    for block in program.blocks:
        label, *steps = block.steps
        block.steps = [label, *releases(label, dying.get(block, frozenset()))]
        for step in steps:
            # Inline assembly keeps its inputs, unless it says otherwise.
            kept = step.tiles if step.kind == "template" and "%K" not in step.text[0] else []
            unread = {tile for tile in (step.tile_result, *kept) if tile and tile not in liveness.after(step)}
            block.steps += (step, *releases(step, unread))


class Allocator:
    """`budget` is how many bytes of the Local pool the live tiles may take."""

    def __init__(self, program: Program, budget: int) -> None:
        self._program, self._budget = program, budget
        self.remarks: list[Diagnostic] = []

    def run(self, *, releases: bool) -> None:
        self._spill_until_placed()
        if releases:
            _release_unread(self._program, self.remarks)

    def _spill_until_placed(self) -> None:
        while True:
            self._liveness: Liveness[Tile] = tile_liveness(self._program)
            self._ranges = self._liveness.ranges()
            self._ends = {
                tile: (points.bit_length(), number) for number, (tile, points) in enumerate(self._ranges.items())
            }
            self._writers = writers_of(self._program)
            if spilled := self._over_budget():
                self._spill(spilled, "the Local pool may run dry otherwise")
            elif spilled := self._place():
                self._spill(spilled, "more tiles are live at once than the hands hold")
            else:
                return

    def _is_recomputed(self, tile: Tile) -> bool:
        first, *others = self._writers[tile]
        is_constant = all(isinstance(each, int) for each in first.scalars)
        return not others and is_constant and headers.is_fill(first.text[0])

    def _cheapest(self, tiles: list[Tile]) -> Tile:
        """One that a single block makes again, or else the one that ends last."""
        return max(tiles, key=lambda tile: (self._is_recomputed(tile), self._ends[tile]))

    def _over_budget(self) -> dict[Tile, None]:
        spilled: dict[Tile, None] = {}
        liveness = self._liveness
        counted, idle, idle_bytes = liveness.bits_of(tile for tile in self._ranges if not tile.form.is_shared), 0, 0
        for step in liveness.steps:
            now = liveness.among(liveness.before(step).bits & counted & ~liveness.bits_of(step.tiles))
            idle_bytes += sum(tile.form.size * (1 if tile in now else -1) for tile in liveness.among(now.bits ^ idle))
            idle = now.bits
            # The destination is charged before the sources are returned.
            used = [*set(step.tiles), *filter(None, [step.tile_result])]
            excess = idle_bytes + sum(tile.form.size for tile in used if not tile.form.is_shared) - self._budget
            candidates = [tile for tile in now if not tile.is_pinned] if excess > 0 else []
            while excess > 0 and candidates:
                candidates.remove(victim := self._cheapest(candidates))
                spilled[victim] = None
                counted ^= liveness.bits_of([victim])
                excess -= victim.form.size
        return spilled

    def _place(self) -> dict[Tile, None]:
        """Gives the ranges to spill, if the hands are too few."""
        spilled: dict[Tile, None] = {}
        crossing = set(self._liveness.into_any(self._program.blocks))
        seats: dict[Tile, tuple[int, int]] = {}
        for tile, overlapping in scan(self._ranges, spilled):
            rivals = [each for each in overlapping if each.form.is_shared == tile.form.is_shared]
            if tile.form.is_shared:
                self._place_shared(tile, {each.place for each in rivals})
                continue
            # An accumulating product may not go from t#1 to t.
            hands = range(any(headers.accumulates(step.text[0]) for step in self._writers[tile]), len(HANDS))
            taken = {seats[each] for each in rivals}
            free = [(hand, seat) for hand in hands for seat in range(LIVE_IN_A_HAND) if (hand, seat) not in taken]
            if not free:
                candidates = [each for each in (*rivals, tile) if not each.is_pinned]
                if not candidates:
                    raise op_error(self._writers[tile][0].origin, "names more tiles than the hands hold at once")
                spilled[victim := self._cheapest(candidates)] = None
                free = [seats.get(victim, (hands[0], 0))]
            # A tile that passes a join needs no copy there if nothing else is pushed on its hand meanwhile.
            clashes = Counter(each.place for each in rivals if tile in crossing or each in crossing)
            seats[tile] = min(free, key=lambda seat: clashes[seat[0]])
            tile.place = seats[tile][0]
        return spilled

    def _place_shared(self, tile: Tile, taken: set[int]) -> None:
        tile.place = next(number for number in count() if number not in taken)
        if tile.place >= (most := self._program.target.release.shared_tiles):
            raise op_error(self._writers[tile][0].origin, f"needs more than the {most} Shared registers")

    def _spill(self, spilled: dict[Tile, None], reason: str) -> None:
        program, slots = self._program, dict[Tile, Slot]()
        for tile in spilled:
            if not self._is_recomputed(tile):
                slots[tile] = program.new_slot(tile.form.size)
            how = "spilled to the stack" if tile in slots else "computed again at each use"
            writers = self._writers[tile]
            tied = [step for step in writers if step.kind == "template" and tile in step.tiles]
            message = f"{described(tile, writers)} is {how}: {reason}"
            message += ", as this inline assembly keeps the value that it replaces" * bool(tied)
            self.remarks.append(about((tied or writers)[0].origin, "remark", message))
        for block in program.blocks:
            steps, block.steps = block.steps, []
            for step in steps:
                for tile in dict.fromkeys(each for each in step.tiles if each in spilled):
                    carrier = _carrier(tile)
                    if tile in slots:
                        block.steps.append(program.transfer(step.origin, carrier, slots[tile], stores=False))
                    else:
                        block.steps.append(_again(self._writers[tile][0], carrier))
                    step.tiles = [carrier if each is tile else each for each in step.tiles]
                if (result := step.tile_result) and result in slots:
                    step.result = carrier = _carrier(result)
                    store = program.transfer(step.origin, carrier, slots[result], stores=True, shape=step.shape)
                    block.steps += (step, store)
                elif result not in spilled:
                    block.steps.append(step)


def _carrier(spilled: Tile) -> Tile:
    carrier = Tile(spilled.form, spilled.shape)
    carrier.is_pinned = True
    return carrier


def _again(fill: Step, result: Tile) -> Step:
    step = Step(fill.kind, fill.origin, fill.text, (), fill.scalars, result)
    step.dimensions, step.shape = fill.dimensions, fill.shape
    return step
