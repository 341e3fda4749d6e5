"""Turns Local registers into distances, with copies where one would leave its hand or where paths disagree."""

from collections import Counter
from collections.abc import Set

from xdsl.ir import Operation

from ptoas.dialects.linx.releases import HAND_DEPTH, HANDS
from ptoas.lowering.linx import headers
from ptoas.lowering.linx.allocation import LIVE_IN_A_HAND
from ptoas.lowering.linx.liveness import tile_liveness
from ptoas.lowering.linx.program import BasicBlock, Program, Step, Tile

Hand = list[Tile | None]
"""From #1 on. None is an entry that nothing will read."""


def name_tiles(program: Program) -> None:
    liveness = tile_liveness(program)
    live_into = {block: liveness.into(block) for block in program.blocks}
    edges = Counter(successor for block in program.blocks for successor in block.successors)
    entries: dict[BasicBlock, list[Hand]] = {program.blocks[0]: [[None] * HAND_DEPTH for _ in HANDS]}
    for block in program.blocks:
        queues = _Queues(program, entries[block])
        *steps, end = block.steps
        for step in steps:
            queues.make_room(step, liveness.before(step), liveness.after(step))
            queues.commit(step)
        for successor in block.successors:
            live = live_into[successor]
            if edges[successor] > 1:
                queues.agree(end.origin, live, entries.get(successor))
            entries.setdefault(successor, queues.only(live))
        block.steps = [*queues.steps, end]


class _Queues:
    def __init__(self, program: Program, hands: list[Hand]) -> None:
        self._program, self._hands, self.steps = program, [list(hand) for hand in hands], list[Step]()

    def only(self, live: Set[Tile]) -> list[Hand]:
        return [[tile if tile in live else None for tile in hand] for hand in self._hands]

    def commit(self, step: Step) -> None:
        step.distances = [0 if tile.form.is_shared else self._distance(tile) for tile in step.tiles]
        if (result := step.tile_result) and not result.form.is_shared:
            hand = self._hands[result.place]
            hand[:] = [result, *(None if tile is result else tile for tile in hand[:-1])]
        self.steps.append(step)

    def make_room(self, step: Step, before: Set[Tile], after: Set[Tile]) -> None:
        if not (result := step.tile_result) or result.form.is_shared:
            return
        self._save_oldest(step.origin, result.place, after - {result})
        if headers.accumulates(step.text[0]):
            # The selector of the accumulator may not equal the number of the destination's hand.
            while step.tiles[0].place * HAND_DEPTH + self._distance(step.tiles[0]) - 1 == result.place:
                self._save_oldest(step.origin, step.tiles[0].place, before)
                self._push(step.origin, step.tiles[0].place, None)

    def agree(self, origin: Operation, live: Set[Tile], wanted: list[Hand] | None) -> None:
        """The first edge into a join sets the order. The others push as few entries as will match it."""
        for number, hand in enumerate(self.only(live)):
            if any(hand[LIVE_IN_A_HAND:]):
                for tile in filter(None, reversed(hand)):
                    self._push(origin, number, tile)
            if wanted is not None:
                goal, now = wanted[number], self._hands[number]
                pushes = next(
                    shift
                    for shift in range(LIVE_IN_A_HAND + 1)
                    if all(want in (None, have) for want, have in zip(goal[shift:], now, strict=False))
                )
                for entry in reversed(goal[:pushes]):
                    self._push(origin, number, entry)

    def _distance(self, tile: Tile) -> int:
        return self._hands[tile.place].index(tile) + 1

    def _save_oldest(self, origin: Operation, hand: int, needed: Set[Tile]) -> None:
        while (oldest := self._hands[hand][-1]) in needed:
            self._push(origin, hand, oldest)

    def _push(self, origin: Operation, hand: int, tile: Tile | None) -> None:
        """A copy of `tile`, or a filler."""
        if tile is None:
            filler = Tile(headers.FILLER)
            filler.place = hand
            self.commit(self._program.anything(origin, filler))
            return
        for step in self._program.copy(origin, tile, tile, tile.shape):
            self.commit(step)
