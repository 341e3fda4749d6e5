"""Tells paths apart by what is known of the integers that pick ids, branches and trip counts."""

from collections.abc import Collection, Iterator
from itertools import pairwise

from xdsl.dialects import scf
from xdsl.ir import Operation, SSAValue

from ptoas.dialects.pto.buffer_ids import BufferIdOp, StaticBufferIdOp
from ptoas.dialects.pto.flags import AnyFlagOp, DeclareEventIdArrayOp, EventIdArraySetOp, EventIdElementOp, FlagOp
from ptoas.dialects.pto.types import TileBufType, tile_of
from ptoas.lowering.analysis.linear import Linear, Range, Unknown
from ptoas.lowering.proof import code as c
from ptoas.lowering.proof.facts import ANY, NEGATIVE, NOT_NEGATIVE, Facts, Form, alone
from ptoas.lowering.proof.findings import UndecidedError
from ptoas.lowering.proof.places import MOST_PLACES, Picks, queue_of
from ptoas.lowering.proof.relevance import Detail, Relevance
from ptoas.lowering.proof.terms import Cases, Terms

_NEAR = 2
"""How close to a number that it is compared with a counter is followed exactly."""


class Paths:
    def __init__(self, code: c.Code, detail: Detail) -> None:
        self._values, self._detail = code.values, detail
        self._terms = Terms(code.values)
        self._relevance = Relevance(code, self._terms, detail)
        self._outer_loops = {first for first, second in pairwise(code.loops) if second.trips.depth > first.trips.depth}

    def still_of_use(self, facts: Facts, position: int) -> Facts:
        last_uses = self._relevance.last_uses
        return facts.about(lambda unknown: last_uses.get(unknown, -1) >= position)

    def ids(self, op: AnyFlagOp | BufferIdOp, facts: Facts) -> Cases:
        if isinstance(op, FlagOp | StaticBufferIdOp):
            return [(op.flag.event if isinstance(op, FlagOp) else op.buffer, facts)]
        if (cases := self._terms.cases(op.operands[0], facts)) is None:
            raise UndecidedError(op, f"the id of '{op.name}' is not known")
        return cases

    def picks(self, position: int, facts: Facts) -> list[tuple[Picks, Facts]]:
        """The cases of the integers that give an op's tiles their addresses, as far as they have few."""
        found: list[tuple[Picks, Facts]] = [({}, facts)]
        for picker in self._relevance.pickers.get(position, ()):
            split: list[tuple[Picks, Facts]] = []
            for known, before in found:
                if isinstance(picker.type, TileBufType):
                    slot = self._relevance.slots.get(picker)
                    cases = self._terms.values_of(alone(slot), before) if slot else None
                else:
                    cases = self._terms.cases(picker, before)
                if cases is None or len(cases) > MOST_PLACES:
                    split.append((known, before))
                else:
                    split += [({**known, picker: number}, then) for number, then in cases]
            found = split
        return found

    def following(self, each: c.Instruction, position: int, facts: Facts) -> Iterator[tuple[int, Facts]]:
        """Where control can go from an instruction, and what holds there."""
        if isinstance(each, c.Branch):
            for holds, then in self._outcomes(each.op.cond, position, facts):
                yield position + 1 if holds else each.otherwise.position, then
        elif isinstance(each, c.Jump):
            yield from self._go(each.target.position, each.passed, facts)
        elif isinstance(each, c.Enter):
            yield from self._enter(each.loop, position, facts)
        elif isinstance(each, c.Repeat):
            yield from self._repeat(each, position, facts)
        elif isinstance(each, c.Condition):
            loop = each.loop
            for holds, then in self._outcomes(each.op.condition, position, facts):
                if holds:
                    yield from self._go(position + 1, c.passed(loop.op.regions[1].block.args, each.op.args), then)
                else:
                    yield from self._go(loop.end.position, c.passed(loop.op.results, each.op.args), then, loop)
        elif isinstance(each, c.Bookkeeping):
            use = self._use_array if isinstance(each.op, DeclareEventIdArrayOp | EventIdElementOp) else self._use_queue
            yield from ((position + 1, then) for then in use(each.op, facts))

    def _outcomes(self, condition: SSAValue, position: int, facts: Facts) -> Cases:
        cases = self._terms.cases(condition, facts) if position in self._relevance.tests else None
        return [(1, facts), (0, facts)] if cases is None else cases

    def _enter(self, loop: c.Loop, position: int, facts: Facts) -> Iterator[tuple[int, Facts]]:
        op, (fewest, most) = loop.op, loop.trips.iterations
        entering, skipping = [facts], [facts]
        if isinstance(op, scf.ForOp) and position in self._relevance.tests:
            entering, skipping = self._bound_tests(op, Linear(0), facts)
        for then in entering if most > 0 else ():
            yield from self._go(loop.head.position, c.passed(loop.variables, loop.initial), then, count=(loop, False))
        for then in skipping if fewest == 0 else ():
            yield from self._go(loop.end.position, c.passed(op.results, loop.initial), then)

    def _repeat(self, each: c.Repeat, position: int, facts: Facts) -> Iterator[tuple[int, Facts]]:
        loop, yielded = each.loop, each.op.operands
        op, counter = loop.op, loop.trips.counter
        repeating, leaving = [facts], [facts]
        if isinstance(op, scf.ForOp) and counter and position in self._relevance.tests:
            passed = (alone(counter) + Linear(1)) * self._values.of(op.step).constant
            repeating, leaving = self._bound_tests(op, passed, facts)
        if loop in self._outer_loops:
            repeating = [self._without_side_lessons(then, loop) for then in repeating]
        for then in repeating if loop.trips.iterations.high > 1 else ():
            yield from self._go(loop.head.position, c.passed(loop.variables, yielded), then, loop, (loop, True))
        for then in leaving if isinstance(op, scf.ForOp) else ():
            yield from self._go(loop.end.position, c.passed(op.results, yielded), then, loop)

    def _without_side_lessons(self, facts: Facts, loop: c.Loop) -> Facts:
        """Each way through an inner loop tells something else of its bound. Only what a test asks for is kept."""
        terms, depth = self._terms, loop.trips.depth
        known = [*facts.remainders, *(form[0][0] for form in facts.spans)]
        bounds = {each for each in known if each in terms.compared and each in terms.value_of and each.depth < depth}
        spans = dict(facts.spans)
        for form, span in facts.spans.items():
            if len(form) == 1 and form[0][0] in bounds:
                spans[form] = _widened(span, self._terms.cuts.get(form, ()), form[0][0].range)
        moduli = self._relevance.moduli
        return Facts(spans, {each: it for each, it in facts.remainders.items() if each not in bounds or each in moduli})

    def _bound_tests(self, op: scf.ForOp, passed: Linear, facts: Facts) -> tuple[list[Facts], list[Facts]]:
        """The cases in which the iteration `passed` beyond the lower bound runs, and those in which it does not."""
        terms = self._terms
        excess = terms.of(op.lb).under(facts) + passed - terms.of(op.ub).under(facts)
        return list(terms.where(excess, NEGATIVE, facts)), list(terms.where(excess, NOT_NEGATIVE, facts))

    def _go(
        self,
        target: int,
        passed: c.Passed,
        facts: Facts,
        ended: c.Loop | None = None,
        count: tuple[c.Loop, bool] | None = None,
    ) -> Iterator[tuple[int, Facts]]:
        """A jump that hands values over, may end an iteration, and may start a loop's counter or move it on."""
        terms, changes = self._terms, {}
        for name, value in passed:
            if (unknown := terms.unknown(name)) in self._relevance.last_uses:
                changes[unknown] = terms.of(value).under(facts)
        if count and (counter := count[0].trips.counter) in self._relevance.last_uses and counter:
            changes[counter] = alone(counter) + Linear(1) if count[1] else Linear(0)
        for then in self._assigned(changes, facts, ended.trips.depth if ended else None, is_widened=bool(count)):
            yield target, then

    def _assigned(
        self, changes: dict[Unknown, Linear], facts: Facts, stale_depth: int | None, *, is_widened: bool = False
    ) -> Iterator[Facts]:
        """Gives unknowns new values all at once. What is known of others from `stale_depth` in is forgotten."""

        def stays(unknown: Unknown) -> bool:
            return unknown not in changes and (stale_depth is None or unknown.depth < stale_depth)

        measured = [((unknown, 1),) for unknown in changes if unknown in self._relevance.measured]
        compared = [form for unknown in changes for form in self._terms.compared.get(unknown, ())]
        for remainders, before in self._new_remainders(changes, facts):
            after: Facts | None = before.about(stays)
            for form in dict.fromkeys([*measured, *compared, *(form for form in before.spans if len(form) > 1)]):
                others = [unknown for unknown, _ in form if unknown not in changes]
                if after and len(others) < len(form) and all(map(stays, others)):
                    new = sum((changes.get(each, alone(each)) * factor for each, factor in form), Linear(0))
                    after = self._bounded(after, form, before.bounds(new), is_widened)
            for unknown, (remainder, modulus) in remainders.items():
                after = after and after.with_remainder(unknown, remainder, modulus)
            if after:
                yield after

    def _new_remainders(
        self, changes: dict[Unknown, Linear], facts: Facts
    ) -> list[tuple[dict[Unknown, tuple[int, int]], Facts]]:
        found: list[tuple[dict[Unknown, tuple[int, int]], Facts]] = [({}, facts)]
        for unknown, linear in changes.items():
            found = [(known, then) for known, before in found for then in self._terms.settled(linear, before)]
            if (modulus := self._relevance.moduli.get(unknown, 1)) > 1:
                split = []
                for known, before in found:
                    cases = self._terms.remainders(linear, modulus, before)
                    split += [(known, before)] if cases is None else []
                    split += [(known | {unknown: (remainder, modulus)}, then) for remainder, then in cases or ()]
                found = split
        return found

    def _bounded(self, facts: Facts, form: Form, span: Range, is_widened: bool) -> Facts | None:
        """Widening moves each end out to one of a few marks, so that a loop has only so many kinds of iteration."""
        if is_widened:
            exact = self._detail.exact_up_to if len(form) == 1 else 0
            cuts = self._terms.cuts.get(form, ())
            marks = [*range(-1, exact + 1), *(cut + near for cut in cuts for near in range(-_NEAR, _NEAR + 1))]
            span = _widened(span, marks, ANY)
        if len(form) == 1:
            return facts.assuming(alone(form[0][0]), span)
        return Facts(facts.spans | {form: span}, facts.remainders)

    def _use_queue(self, op: Operation, facts: Facts) -> Iterator[Facts]:
        queue = queue_of(op)
        turns = self._relevance.turns.get(queue or op, {})
        if queue is None or not turns:
            yield from self._assigned(dict.fromkeys(turns.values(), Linear(0)), facts, None)
            return
        turn, slot = turns[tile_of(op.operands[0]).space], self._relevance.slots.get(op.operands[0])
        if (cases := self._terms.values_of(alone(turn), facts)) is None:
            yield facts.about(lambda unknown: unknown not in (turn, slot))
        for number, then in cases or ():
            changes = {turn: Linear((number + 1) % queue.local_slots)} | ({slot: Linear(number)} if slot else {})
            yield from self._assigned(changes, then, None)

    def _use_array(self, op: Operation, facts: Facts) -> Iterator[Facts]:
        terms = self._terms
        cells = self._relevance.cells.get(op.results[0] if isinstance(op, DeclareEventIdArrayOp) else op.operands[0])
        if cells is None:
            yield facts
        elif isinstance(op, DeclareEventIdArrayOp):
            yield from self._assigned(dict.fromkeys(cells, Linear(0)), facts, None)
        else:
            cases = terms.cases(op.operands[1], facts)
            if cases is None or any(index not in range(len(cells)) for index, _ in cases):
                raise UndecidedError(op, f"the index of '{op.name}' is not known to lie in the array")
            for index, then in cases:
                if isinstance(op, EventIdArraySetOp):
                    change = {cells[index]: terms.of(op.value).under(then)}
                else:
                    change = {terms.unknown(op.results[0]): alone(cells[index])}
                yield from self._assigned(change, then, None)


def _widened(span: Range, marks: Collection[int], limits: Range) -> Range:
    low = max((mark for mark in marks if limits.low <= mark <= span.low), default=limits.low)
    return Range(low, min((mark for mark in marks if span.high <= mark <= limits.high), default=limits.high))
