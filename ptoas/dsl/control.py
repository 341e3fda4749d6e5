"""Device loops and branches: what the statements of a rewritten function call."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from typing import Any

from xdsl.dialects import scf
from xdsl.ir import Block, Region, SSAValue

from ptoas.dsl.forms import Fixed, Form, flattened, form_of, rebuilt, same, types_in
from ptoas.dsl.numbers import INDEX, Scalar, convert, known, truth
from ptoas.dsl.trace import TraceError, current, emit
from ptoas.dsl.values import described, type_named, why_unmerged
from ptoas.dsl.variables import UNSET, Variables, variable

Scope = Callable[[], object]
"""A closure over the variables of the function. It is never called."""

_MOST_GUARDED_PASSES = 256


class _Statement:
    NOUN: str
    is_device = False

    def __init__(self) -> None:
        self.where = f"the run-time {self.NOUN} at line {current().site()[0].line}"

    def leave(self, keyword: str) -> None:
        if self.is_device:
            reason = "" if keyword == "return" else " when the loop has a jump in a try or with block"
            raise TraceError(f"'{keyword}' cannot leave {self.where}{reason}; put the rest under an if")


class With(_Statement):
    """It is the device's if it opens a block, as `pto.for_` does."""

    NOUN = "block"

    def __init__(self) -> None:
        super().__init__()
        self._depth = len(current().blocks)

    def start(self, scope: Scope) -> None:
        opened = current().blocks[self._depth :]
        self.is_device, self._is_loop = bool(opened), any(block.args for block in opened)
        if self.is_device:
            self._variables = Variables(scope)

    def end(self, written_first: Sequence[str]) -> None:
        """The block carries only what it names, so nothing may read any other change: no later trip, no later line."""
        if not self.is_device:
            return
        variables = self._variables
        advice = "name it in .carry(...), or write a plain for" if self._is_loop else "use .assign(...), or a plain if"
        for slot, old, new in zip(variables.slots, variables.before, variables.take(self.where), strict=True):
            if same(old, new):
                continue
            reason = f"changes in {self.where}, which does not carry it; {advice}"
            if not slot.is_variable or (self._is_loop and old is not UNSET and slot.name not in written_first):
                raise TraceError(f"'{slot.name}' {reason}")
            current().lost[slot.name] = reason
            slot.set(UNSET)


class If(_Statement):
    """Python runs each arm that `enters` allows, and then calls `end`."""

    NOUN = "if"

    def __init__(self, condition: object, *scopes: Scope) -> None:
        super().__init__()
        self.is_device = isinstance(condition, Scalar)
        self._arms: list[Block] = []
        self._outcomes: list[list[Any]] = []
        if self.is_device:
            self._condition, self._variables = truth(condition).ssa, Variables(*scopes)
        else:
            self._taken = bool(condition)

    def enters(self, arm: bool) -> bool:
        if not self.is_device:
            return self._taken is arm
        self.end_arm()
        self._arms.append(Block())
        current().blocks.append(self._arms[-1])
        return True

    def end_arm(self) -> None:
        if len(self._outcomes) < len(self._arms):
            current().blocks.pop()
            self._outcomes.append(self._variables.take(self.where))

    def end(self, values: Sequence[object] = (None, None)) -> Any:
        """Merges the variables, and gives the one of `values` that belongs to the arm taken."""
        if not self.is_device:
            return None
        self.end_arm()
        if (result_form := form_of(values)) is None:
            raise TraceError(f"this is {' or '.join(map(described, values))} at run time, and {why_unmerged(values)}")
        merged: list[tuple[Any, Sequence[object], Form]] = []
        for slot, old, *versions in zip(self._variables.slots, self._variables.before, *self._outcomes, strict=True):
            if all(version is old for version in versions):
                continue
            if (form := form_of(versions)) is None:
                slot.lose(versions, self.where)
            else:
                merged.append((slot, versions, form))
        forms = [*(form for _, _, form in merged), result_form]
        for number, arm in enumerate(self._arms):
            current().blocks.append(arm)
            emit(scf.YieldOp(*flattened([*(each[number] for _, each, _ in merged), values[number]], forms)))
            current().blocks.pop()
        op = emit(scf.IfOp(self._condition, types_in(forms), Region(self._arms[0]), Region(self._arms[1])))
        *results, result = rebuilt(iter(op.results), forms)
        for (slot, _, _), value in zip(merged, results, strict=True):
            slot.set(value)
        return result


class _Loop(_Statement):
    """Traces the body again until it is known which variables it changes, and with what types."""

    NOUN = "loop"

    def __init__(self, scope: Scope, goes: str | None) -> None:
        """`goes` names the variable that a `break` makes false."""
        super().__init__()
        self._scope, self._goes = scope, goes and variable(scope, goes)

    def _is_unbroken(self) -> Any:
        return self._goes.get() if self._goes else True

    def _start_body(self, values: Iterable[SSAValue]) -> None:
        self._assign(values)
        if self._goes:
            self._goes.set(True)

    def _watch(self) -> None:
        self._variables = Variables(self._scope)
        self._versions: dict[int, list[Any]] = {}
        self._forms: dict[int, Form] = {}

    @property
    def _form(self) -> Form:
        return list(self._forms.values())

    def _assign(self, values: Iterable[SSAValue]) -> None:
        slots = self._variables.slots
        for number, value in zip(self._forms, rebuilt(iter(values), self._form), strict=True):
            slots[number].set(value)
        for number in self._versions.keys() - self._forms.keys():
            slots[number].lose(self._versions[number][:2], self.where)

    def _end_body(self, *leading: SSAValue) -> bool:
        """Closes the body's block. False if the body must be traced again."""
        before, after = self._variables.before, self._variables.take(self.where)
        is_settled = True
        for number, (old, new) in enumerate(zip(before, after, strict=True)):
            if number in self._versions and number not in self._forms:
                continue
            if number not in self._versions and same(old, new):
                continue
            versions = self._versions.setdefault(number, [old])
            versions.append(new)
            if (form := form_of(versions)) is None:
                self._forms.pop(number, None)
                is_settled &= self._variables.was_unset(number)
            else:
                is_settled &= number in self._forms and _outline(form) == _outline(self._forms[number])
                self._forms[number] = form
        if is_settled:
            emit(scf.YieldOp(*leading, *flattened([after[number] for number in self._forms], self._form)))
        current().blocks.pop()
        return is_settled

    def _initial(self) -> list[SSAValue]:
        return flattened([self._variables.before[number] for number in self._forms], self._form)


def _outline(form: Form) -> object:
    return list(map(_outline, form)) if isinstance(form, list) else None if isinstance(form, Fixed) else form


class Range:
    """The bounds of an `scf.for`, which only counts upwards, for Python's `range`."""

    def __init__(self, *bounds: object) -> None:
        if not 1 <= len(bounds) <= 3:
            raise TraceError(f"range takes 1 to 3 arguments, not {len(bounds)}")
        given = (0, *bounds, 1) if len(bounds) == 1 else (*bounds, 1)[:3]
        if known(given[2]) == 0:
            raise TraceError("the step of a range must not be zero")
        self._start, stop, self._step = (convert(bound, INDEX) for bound in given)
        if self._step.is_natural:
            self.bounds = [self._start.ssa, stop.ssa, self._step.ssa]
        else:
            trips = -((self._start - stop) // self._step)
            self.bounds = [convert(bound, INDEX).ssa for bound in (0, trips, 1)]

    def item(self, counter: SSAValue) -> Any:
        if self._step.is_natural:
            return Scalar(counter, self._start.is_natural)
        return self._start + Scalar(counter) * self._step


def iterable(function: Callable[..., Any], *arguments: object) -> Any:
    return Range(*arguments) if function is range else function(*arguments)


class For(_Loop):
    def __init__(self, items: Any, scope: Scope, goes: str | None) -> None:
        super().__init__(scope, goes)
        self.is_device, self._items = isinstance(items, Range), items

    def __iter__(self) -> Iterator[Any]:
        return self._passes(self._items) if self.is_device else self._unrolled()

    def _unrolled(self) -> Iterator[Any]:
        guarded = 0
        for item in self._items:
            yield item
            if (goes := self._is_unbroken()) is False:
                return
            guarded += isinstance(goes, Scalar)
            if guarded > _MOST_GUARDED_PASSES and not isinstance(self._items, Sized):
                raise TraceError("a run-time 'break' cannot stop Python from unrolling this loop; use range or while")

    def _passes(self, items: Range) -> Iterator[Any]:
        self._watch()
        start, stop, step = items.bounds
        while True:
            body = Block(arg_types=[type_named(INDEX), *types_in(self._form)])
            current().blocks.append(body)
            self._start_body(body.args[1:])
            yield items.item(body.args[0])
            can_break = self._is_unbroken() is not True
            if self._end_body(*[(Scalar(body.args[0]) + Scalar(step)).ssa] if can_break else ()):
                break
            body.drop_all_references()
        initial = self._initial()
        if not can_break:
            self._assign(emit(scf.ForOp(start, stop, step, initial, body)).results)
            return
        current().blocks.append(test := Block(arg_types=body.arg_types))
        self._assign(test.args[1:])
        emit(scf.ConditionOp(((Scalar(test.args[0]) < Scalar(stop)) & self._is_unbroken()).ssa, *test.args))
        current().blocks.pop()
        self._assign(emit(scf.WhileOp([start, *initial], body.arg_types, Region(test), Region(body))).results[1:])


class While(_Loop):
    """Python runs `while loop.goes_on() and loop.holds(condition)`. It is plain until a condition is a run-time one."""

    def goes_on(self) -> bool:
        if not self.is_device:
            self._watch()
        elif self._end_body():
            op = scf.WhileOp(self._initial(), types_in(self._form), Region(self._test), Region(self._body))
            self._assign(emit(op).results)
            return False
        else:
            self._body.drop_all_references()
            self._test.drop_all_references()
        self._test: Block = Block(arg_types=types_in(self._form))
        current().blocks.append(self._test)
        self._assign(self._test.args)
        self._before_test = [slot.get() for slot in self._variables.slots]
        return True

    def holds(self, condition: object) -> bool:
        blocks = current().blocks
        if not self.is_device and not isinstance(condition, Scalar):
            blocks.pop()
            blocks[-1].add_ops([self._test.detach_op(op) for op in list(self._test.ops)])
            return bool(condition)
        self.is_device = True
        for slot, old in zip(self._variables.slots, self._before_test, strict=True):
            if not same(old, slot.get()):
                raise TraceError(f"the condition of a run-time loop cannot assign '{slot.name}'")
        emit(scf.ConditionOp(truth(condition).ssa, *self._test.args))
        self._body: Block = Block(arg_types=self._test.arg_types)
        blocks[-1] = self._body
        self._start_body(self._body.args)
        return True
