"""The proof: a fixed point of what the pipes know, over all paths of one core's code."""

from collections.abc import Callable, Hashable, Iterable
from functools import partial
from heapq import heappop, heappush
from typing import NamedTuple

from xdsl.dialects.func import ReturnOp
from xdsl.ir import Operation

from ptoas.dialects.pto.target import Pipe
from ptoas.lowering.proof import code as c
from ptoas.lowering.proof.facts import Facts
from ptoas.lowering.proof.findings import UndecidedError
from ptoas.lowering.proof.knowledge import Knowledge
from ptoas.lowering.proof.ledger import Ledger
from ptoas.lowering.proof.paths import Paths
from ptoas.lowering.proof.places import Picks
from ptoas.lowering.proof.relevance import Detail


class Precision(NamedTuple):
    horizon: int
    """How many iterations back the ages of accesses are told apart."""
    detail: Detail


Entry = tuple[int, Facts, Hashable]
"""A position, and the kind of path that reaches it. Paths of one kind share a state."""


class Flow:
    """`prove` raises `BreachError` at the first rule that some path may break, and otherwise has proved the code."""

    def __init__(self, code: c.Code, precision: Precision, steps: int) -> None:
        self.code, self.precision = code, precision
        self._ledger = Ledger(code, precision.horizon, picks_slots=precision.detail.picks_slots)
        self._paths = Paths(code, precision.detail)
        self.states: dict[Entry, Knowledge] = {}
        self._pending: list[tuple[int, int, Entry]] = []
        self._is_pending: set[Entry] = set()
        self.steps_allowed = self.steps_left = steps
        self._arrivals = 0
        self.kept_at = {loop.head.position for loop in code.loops}
        """The positions whose states stay. The others' last only until the paths that meet there have been joined."""
        self.forgets_at = {loop.end.position for loop in code.loops if loop.trips.depth == 1}
        """The positions from which no path leads back, so that the earlier states can go."""
        self.ignored: set[Operation] = set()
        """The waits and barriers that are taken to order nothing, as the input has them."""
        self.on_pairing: Callable[[Operation, Operation], None] = lambda first, second: None
        """Is told of two flag ops that can only go together."""
        self.replaced: dict[Entry, Knowledge | None] = {}
        """The states as they were before `resume`."""

    def prove(self) -> None:
        ids = {each for it in self.code.instructions if isinstance(it, c.BufferId) for each in it.op.possible_ids}
        self._arrive(0, Facts(), Knowledge.at_start(self._ledger.on_pipe, sorted(ids)))
        self._settle()

    def resume(self, entries: Iterable[Entry]) -> None:
        """Goes on from a finished proof, after more sync has come to be ignored at these entries."""
        self.replaced, self._pending, self._is_pending = {}, [], set()
        for entry in entries:
            self._schedule(entry)
        self._settle()

    def undo(self) -> None:
        for entry, state in self.replaced.items():
            if state is None:
                self.states.pop(entry, None)
            else:
                self.states[entry] = state
        self.replaced = {}

    def _settle(self) -> None:
        # The earliest position goes first, so a loop settles before what follows it.
        while self._pending:
            entry = heappop(self._pending)[2]
            self._is_pending.remove(entry)
            if entry[0] in self.forgets_at:
                self.states = {each: state for each, state in self.states.items() if each[0] >= entry[0]}
            state = self.states[entry] if entry[0] in self.kept_at else self.states.pop(entry)
            self._run(entry[0], entry[1], state.copy())

    def _schedule(self, entry: Entry) -> None:
        if entry not in self._is_pending:
            self._is_pending.add(entry)
            self._arrivals += 1
            heappush(self._pending, (entry[0], self._arrivals, entry))

    def _arrive(self, position: int, facts: Facts, state: Knowledge) -> None:
        entry = position, self._paths.still_of_use(facts, position), state.shape
        if known := self.states.get(entry):
            for token, setter in known.held.items():
                self.on_pairing(setter, state.held[token])
        if joined := known.joined(state) if known else state:
            self.replaced.setdefault(entry, known)
            self.states[entry] = joined
            self._schedule(entry)

    def _run(self, start: int, facts: Facts, state: Knowledge) -> None:
        instructions = self.code.instructions
        for position in range(start, len(instructions)):
            each = instructions[position]
            self.steps_left -= 1
            if self.steps_left < 0:
                raise UndecidedError(self.code.kernel.function, "it has too many kinds of path to follow")
            if position > start and (isinstance(each, c.Label) or position in self.kept_at):
                self._arrive(position, facts, state)
                return
            if isinstance(each, c.Work):
                places = self._paths.picks(position, facts)
                if len(places) != 1:
                    for picks, narrowed in places:
                        self._work(each, position, picks, fork := state.copy())
                        self._arrive(position + 1, narrowed, fork)
                    return
                self._work(each, position, places[0][0], state)
            elif isinstance(each, c.Barrier):
                if self._is_heeded(each.op):
                    state.barrier(each.pipe)
            elif isinstance(each, c.LibraryCall):
                state.require_free(each.op, each.flags)
            elif isinstance(each, c.Publish):
                if isinstance(each.op, ReturnOp):
                    state.require_nothing_held(each.op)
                self._ledger.check_stores(each.op, state.unfinished[Pipe.S])
            elif isinstance(each, c.Flag | c.BufferId):
                cases = self._paths.ids(each.op, facts)
                if len(cases) != 1:
                    for number, narrowed in cases:
                        self._use_id(each, number, fork := state.copy())
                        self._arrive(position + 1, narrowed, fork)
                    return
                self._use_id(each, cases[0][0], state)
            elif not isinstance(each, c.Label):
                self._transfer(each, position, facts, state)
                return

    def _work(self, each: c.Work, position: int, picks: Picks, state: Knowledge) -> None:
        numbers = self._ledger.touches_at(position, picks)
        self._ledger.check(position, numbers, state.unfinished[each.phase.pipe])
        state.issue(each.phase.pipe, sum(1 << number for number in numbers), each.phase.awaited_by)

    def _is_heeded(self, op: Operation) -> bool:
        return not self.ignored or self.code.kernel.original(op) not in self.ignored

    def _use_id(self, each: c.Flag | c.BufferId, number: int, state: Knowledge) -> None:
        if isinstance(each, c.Flag):
            self.on_pairing(each.op, state.flag(each.op, number, is_heeded=self._is_heeded(each.op)))
        else:
            state.buffer_id(each.op, number)

    def _transfer(self, each: c.Instruction, position: int, facts: Facts, state: Knowledge) -> None:
        ledger = self._ledger
        for target, narrowed in self._paths.following(each, position, facts):
            moved = state
            if isinstance(each, c.Repeat) and target == each.loop.head.position:
                moved = state.renumbered(partial(ledger.aged, loop=each.loop))
            elif isinstance(each, c.Repeat | c.Condition) and target == each.loop.end.position:
                moved = state.renumbered(partial(ledger.left, loop=each.loop))
            self._arrive(target, narrowed, moved)
