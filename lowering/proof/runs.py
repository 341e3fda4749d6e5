"""One concrete run of a core's code, on its integers and addresses alone. A fault that it meets is real."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith, func, scf
from xdsl.ir import Block, Operation, SSAValue

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffer_ids import BUFFER_IDS, StaticBufferIdOp
from ptoas.dialects.pto.effects import FixedBytes, FlagId, Kind, Role, Target
from ptoas.dialects.pto.flags import AnyFlagOp, FlagOp
from ptoas.dialects.pto.scalars import StoreScalarOp
from ptoas.dialects.pto.target import EVENT_IDS, Pipe
from ptoas.dialects.pto.types import MultiTileBufType, PtrType, TileBufType, ViewType
from ptoas.dialects.pto.views import PartitionViewOp
from ptoas.lowering.analysis.byte_sets import Footprint, Memory
from ptoas.lowering.analysis.handovers import is_loop
from ptoas.lowering.analysis.linear import Range
from ptoas.lowering.analysis.masks import members
from ptoas.lowering.proof import code as c
from ptoas.lowering.proof.boxes import Box, are_apart, axes_of, box_of, leaves_view
from ptoas.lowering.proof.findings import BreachError, Finding, Hazard, HazardKind, UndecidedError
from ptoas.lowering.proof.inputs import Choose, Inputs
from ptoas.lowering.proof.integers import computed, is_computable
from ptoas.lowering.proof.knowledge import Knowledge
from ptoas.lowering.proof.regions import Regions, shared_bytes
from ptoas.lowering.proof.touches import Groups, Touch, race, streams
from ptoas.lowering.proof.uniform import is_uniform
from ptoas.lowering.proof.witnesses import Path, Witness

_NARROW = 1 << 16
_OPAQUE = (func.CallOp, StoreScalarOp)
"""A run cannot pass over a piece of work that holds one of these, for later paths may depend on it."""

_FIRST_TURNS, _LAST_TURNS = 12, 4
"""The iterations that are run of a long loop whose sync never changes."""


class _StuckError(Exception):
    """The run is too long, or needs a number that it cannot know."""


class _Issued(NamedTuple):
    touch: Touch
    peers: list[Touch]
    path: Path
    time: int


class Run:
    def __init__(self, code: c.Code, choose: Choose, steps: int, *, is_thorough: bool = False) -> None:
        self._code, self.steps_left = code, steps
        self._is_thorough, self.is_shortened = is_thorough, False
        self._ever_set: set[FlagId] = set()
        self._boxes: dict[Target, Box | None] = {}
        self._outside = 0
        """The accesses that leave their view."""
        self._racing: tuple[int, ...] = ()
        self._numbers: dict[SSAValue, int] = {}
        self._regions = Regions(code.kernel.function, self._numbers)
        self.inputs = Inputs(self._numbers, self._regions, choose)
        self._groups = Groups(code.arch)
        uses_ids = any(isinstance(each, c.BufferId) for each in code.instructions)
        self._state = Knowledge.at_start(self._groups.on_pipe, BUFFER_IDS if uses_ids else ())
        self._issued: list[_Issued] = []
        self._hulls: list[Range] = []
        self._bit_of: dict[Hashable, int] = {}
        """An op that touches the same bytes again takes over its bit."""
        self._in_memory: dict[Memory, int] = defaultdict(int)
        self._apart: dict[int, int] = defaultdict(int)
        self._path: list[tuple[Operation, int]] = []
        self._passed: list[tuple[Operation, int]] = []
        self._set_at: dict[Operation | None, tuple[Path, int]] = {}
        self._earlier: tuple[Path, int] = (), 0

    def witness(self) -> Witness | None:
        function = self._code.kernel.function
        try:
            self.inputs.start(function.args)
            self._block(function.body.block)
        except BreachError as breach:
            return self._witness_of(breach.finding)
        except (_StuckError, UndecidedError):
            pass
        return None

    def _witness_of(self, finding: Finding) -> Witness:
        path, time = self._earlier if isinstance(finding, Hazard) else self._set_at.get(finding.earlier, ((), 0))
        state, racing = self._state, self._racing
        pending = {token: op for token, op in state.held.items() if isinstance(token, FlagId)}
        when = tuple(self._path), path, tuple(self._passed[time:])
        return Witness(
            finding,
            self.inputs.chosen,
            *when,
            self._numbers,
            pending,
            self._ever_set,
            covering=[flag for flag in pending if racing and not state.unfinished[flag] >> racing[0] & 1],
            hulls=[self._hulls[each] for each in racing],
            leaves_view=any(self._outside >> each & 1 for each in racing),
        )

    def _block(self, block: Block) -> Sequence[SSAValue]:
        """Gives the operands of the last op."""
        numbers = self._numbers
        for op in block.ops:
            self.steps_left -= 1
            if self.steps_left < 0:
                raise _StuckError
            if op.regions and op not in self._code.actions:
                self._nest(op)
            elif isinstance(op, func.CallOp) or (op.regions and any(isinstance(each, _OPAQUE) for each in op.walk())):
                raise _StuckError
            elif isinstance(op, PTOOp | func.ReturnOp):
                self._perform(op)
            elif isinstance(op, arith.SelectOp) and op.cond in numbers:
                self._hand_over(op.results, [op.lhs if numbers[op.cond] else op.rhs])
            elif is_computable(op) and all(each in numbers for each in op.operands):
                if (number := computed(op, [numbers[each] for each in op.operands])) is None:
                    raise _StuckError
                numbers[op.results[0]] = number
            elif op.results:
                self.inputs.compute(op)
        return block.last_op.operands if block.last_op else ()

    def _number(self, value: SSAValue) -> int:
        if value not in self._numbers:
            raise _StuckError
        return self._numbers[value]

    def _hand_over(self, names: Sequence[SSAValue], values: Sequence[SSAValue]) -> None:
        has_bytes = TileBufType | MultiTileBufType | ViewType | PtrType
        pairs = list(zip(names, values, strict=False))
        bindings = [(name, self._regions.binding(value)) for name, value in pairs if isinstance(name.type, has_bytes)]
        self.inputs.rename(pairs)
        for name, binding in bindings:
            self._regions.bind(name, binding)

    def _within(self, op: Operation, turn: int, block: Block) -> Sequence[SSAValue]:
        self._path.append((op, turn))
        last = self._block(block)
        self._path.pop()
        return last

    def _nest(self, op: Operation) -> None:
        turn = 0
        if isinstance(op, scf.IfOp):
            turn = int(bool(self._number(op.cond)))
            if block := op.regions[1 - turn].first_block:
                self._hand_over(op.results, self._within(op, turn, block))
        elif isinstance(op, scf.ForOp):
            turn = self._for(op)
        elif isinstance(op, scf.WhileOp):
            turn = self._while(op)
        else:
            if isinstance(op, PTOOp) and self._code.runs(op):
                self._hand_over(op.results, self._block(op.regions[0].block))
            return
        self._passed.append((op, turn))

    def _for(self, op: scf.ForOp) -> int:
        start, stop, step = map(self._number, (op.lb, op.ub, op.step))
        if step <= 0:
            raise _StuckError
        counter, *variables = op.body.block.args
        values: Sequence[SSAValue] = op.iter_args
        turn, count = 0, max(-((start - stop) // step), 0)
        while turn < count:
            if turn == _FIRST_TURNS and self._may_shorten(op, count):
                self.is_shortened = True
                # The iterations left out might have ordered these accesses, and would have ordered nothing older.
                own = sum(1 << bit for bit, each in enumerate(self._issued) if any(op is it for it, _ in each.path))
                self._state.forget(own)
                self.steps_left -= len(self._issued) // 8
                turn = count - _LAST_TURNS
            self._hand_over(variables, values)
            self._numbers[counter] = start + turn * step
            values, turn = self._within(op, turn, op.body.block), turn + 1
        self._hand_over(op.results, values)
        return count

    def _may_shorten(self, op: scf.ForOp, count: int) -> bool:
        if count <= _FIRST_TURNS + _LAST_TURNS or not is_uniform(self._code, op):
            return False
        return not self._is_thorough or count * len(op.body.block.ops) > self.steps_left

    def _while(self, op: scf.WhileOp) -> int:
        before, after, turn = op.before_region.block, op.after_region.block, 0
        values: Sequence[SSAValue] = op.arguments
        while True:
            self._hand_over(before.args, values)
            condition, *values = self._within(op, turn, before)
            if not self._number(condition):
                self._hand_over(op.results, values)
                return turn
            self._hand_over(after.args, values)
            values, turn = self._within(op, turn, after), turn + 1

    def _perform(self, op: Operation) -> None:
        self._regions.execute(op)
        state, own = self._state, 0
        for each in self._code.actions.get(op, ()):
            if isinstance(each, c.Work):
                own |= self._work(each, own)
            elif isinstance(each, c.Barrier):
                state.barrier(each.pipe)
            elif isinstance(each, c.Flag):
                state.flag(each.op, event := each.op.flag.event if isinstance(each.op, FlagOp) else self._id(op))
                self._ever_set.add(FlagId(*each.op.route, event))
                self._set_at[op] = tuple(self._path), len(self._passed)
            elif isinstance(each, c.BufferId):
                state.buffer_id(each.op, each.op.buffer if isinstance(each.op, StaticBufferIdOp) else self._id(op))
                self._set_at[op] = tuple(self._path), len(self._passed)
            elif isinstance(each, c.LibraryCall):
                state.require_free(op, each.flags)
            elif isinstance(each, c.Publish):
                self._publish(op)
        self.inputs.execute(op)

    def _id(self, op: Operation) -> int:
        """An id that comes straight from outside is the caller's to keep in range."""
        number = self._number(op.operands[0])
        possible = BUFFER_IDS if not isinstance(op, AnyFlagOp) else EVENT_IDS
        low, high = self._code.values.range(op.operands[0])
        if number not in possible and self.inputs.chosen and high - low > _NARROW:
            raise _StuckError
        return number

    def _work(self, work: c.Work, own: int) -> int:
        phase, regions, touches, numbers = work.phase, self._regions, [], []
        for target, role in phase.accesses:
            # That a signal covers all memory is a precaution, and proves no fault.
            is_guess = phase.kind is Kind.SIGNAL and isinstance(target, FixedBytes)
            if is_guess:
                continue
            is_read = role is Role.READ
            region = regions.read_by(work.op, target, self._code.arch) if is_read else regions.region(target, work.op)
            if region:
                touches.append(Touch(work, region, role, None if region.repeats else region, self._box(target)))
                numbers.append(self._enter(touches[-1], target))
        path, unfinished, bits = tuple(self._path), self._state.unfinished[phase.pipe] & ~own, 0
        for number, touch in zip(numbers, touches, strict=True):
            rivals = unfinished & self._in_memory[touch.footprint.memory] & self._groups.rivals(touch)
            self._check(number, touch, touches, rivals & ~self._apart[number], path)
        for number, touch in zip(numbers, touches, strict=True):
            self._issued[number] = _Issued(touch, touches, path, len(self._passed))
            bits |= 1 << number
        self._state.issue(phase.pipe, bits, phase.awaited_by)
        return bits

    def _box(self, target: Target) -> Box | None:
        """The proof's box, with the numbers of the moment."""
        if not isinstance(target, SSAValue) or not isinstance(part := target.owner, PartitionViewOp):
            return None
        if target not in self._boxes:
            self._boxes[target] = box_of(target, self._code.addresses)
        if self._boxes[target] is None or not isinstance(view := part.source.owner, Operation):
            return None
        made_of = self._regions.address(part.source), part.source.type, *map(self._numbers.get, view.operands)
        return Box(made_of, 0, axes_of(part, self._regions.values))

    def _enter(self, touch: Touch, target: Target) -> int:
        key = touch.work.op, touch.pipe, touch.footprint, touch.role, touch.box
        if key not in self._bit_of:
            self._bit_of[key] = number = len(self._issued)
            self._issued.append(_Issued(touch, [], (), 0))
            self._hulls.append(touch.footprint.hull)
            self._outside |= leaves_view(target, self._regions.values) << number
            self._groups.add(touch, 1 << number)
            self._in_memory[touch.footprint.memory] |= 1 << number
        return self._bit_of[key]

    def _check(self, number: int, touch: Touch, peers: list[Touch], rivals: int, path: Path) -> None:
        found = []
        for older in members(rivals):
            earlier, (low, high) = self._issued[older], self._hulls[older]
            is_near = low <= self._hulls[number].high and self._hulls[number].low <= high
            self.steps_left -= 1 if is_near else older % 8 == 0  # A miss costs little.
            is_apart = not is_near or are_apart(earlier.touch.box, touch.box)
            if is_apart or (shared := shared_bytes(earlier.touch.footprint, touch.footprint)) is None:
                self._apart[number] |= 1 << older
                continue
            turns = dict(path)
            is_carried = any(is_loop(op) and turns.get(op, turn) != turn for op, turn in earlier.path)
            if is_carried or not streams(earlier.peers, peers, Footprint.may_overlap):
                found.append((earlier, race(earlier.touch, touch, shared, is_carried), older))
        if found:
            earlier, hazard, older = max(found, key=lambda each: (not each[1].is_carried, each[0].time))
            self._earlier, self._racing = (earlier.path, earlier.time), (older, number)
            raise BreachError(hazard)

    def _publish(self, op: Operation) -> None:
        if isinstance(op, func.ReturnOp):
            self._state.require_nothing_held(op)
        for number in members(self._state.unfinished[Pipe.S] & self._groups.stores):
            issued = self._issued[number]
            work, place = next((each for each in issued.peers if each.writes), issued.touch)[:2]
            self._earlier = issued.path, issued.time
            raise BreachError(Hazard(HazardKind.STORE, work.op, op, work.phase.pipe, Pipe.S, place.memory, place.hull))
