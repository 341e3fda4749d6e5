"""Device control flow as `with` blocks: `pto.for_` and `pto.if_`. They need no source text."""

import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NoReturn, Self

from xdsl.dialects import scf
from xdsl.ir import Block, Region

from ptoas.dsl.control import If, Range
from ptoas.dsl.forms import flattened, same
from ptoas.dsl.names import is_read_next
from ptoas.dsl.numbers import INDEX, convert, dtype_for, is_number, truth
from ptoas.dsl.trace import TraceError, current, emit
from ptoas.dsl.values import Value, described, no_such, type_named, wrap


class _Named:
    _values: dict[str, Any]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name not in self._values:
            raise AttributeError(no_such("there is no value", name, list(vars(self).get("_values", ()))))
        return self._values[name]

    def _refuse(self, *_: object) -> NoReturn:
        raise TraceError(f"pto.{type(self).__name__} is no number; test one of its values")

    __bool__ = __eq__ = _refuse


class for_(_Named):
    """`with pto.for_(start, stop, step=1) as i:`"""

    def __init__(self, start: object, stop: object, step: object = 1) -> None:
        self._range, self._values = Range(start, stop, step), {}

    def carry(self, **initial: Any) -> Self:
        for name, value in initial.items():
            self._values[name] = value if isinstance(value, Value) else convert(value, dtype_for(value))
        return self

    def __enter__(self) -> Any:
        frame = sys._getframe(1)
        self._start, self._locals = frame.f_lasti, dict(frame.f_locals)
        self._initial, self._next = [value.ssa for value in self._values.values()], dict[str, Any]()
        self._body = Block(arg_types=[type_named(INDEX), *(value.type for value in self._initial)])
        current().blocks.append(self._body)
        self._values = dict(zip(self._values, map(wrap, self._body.args[1:]), strict=True))
        self.iv = self._range.item(self._body.args[0])
        return self.iv

    def update(self, **values: Any) -> None:
        for name, value in values.items():
            old = self.final(name)
            if not (is_number(old) and is_number(value)) and getattr(value, "type", None) != old.type:
                raise TraceError(f"'{name}' is {old!r}, so it cannot become {described(value)}")
        if current().blocks[-1] is not self._body:
            raise TraceError("update must be directly in the loop's body")
        self._next |= values

    def final(self, name: str) -> Any:
        return self.__getattr__(name)

    def __exit__(self, error: object, *_: object) -> None:
        if error is None:
            # `control.With` sees more, but only in a function that was rewritten.
            for name, value in dict((frame := sys._getframe(1)).f_locals).items():
                if not same(self._locals.get(name, value), value) and is_read_next(frame.f_code, self._start, name):
                    raise TraceError(f"'{name}' changes in pto.for_, which does not carry it; name it in .carry(...)")
            emit(scf.YieldOp(*flattened((self._values | self._next).values(), list(self._body.arg_types[1:]))))
            current().blocks.pop()
            start, stop, step = self._range.bounds
            op = emit(scf.ForOp(start, stop, step, self._initial, Region(self._body)))
            self._values = dict(zip(self._values, map(wrap, op.results), strict=True))


class if_(_Named):
    """`with pto.if_(condition) as branch:`, around `with branch.then_:` and perhaps `with branch.else_:`"""

    def __init__(self, condition: object) -> None:
        self._branch, self._values = If(truth(condition)), {}
        self._assigned: list[dict[str, Any]] = []

    def __enter__(self) -> Self:
        return self

    @property
    def then_(self) -> AbstractContextManager[None]:
        return self._arm(0)

    @property
    def else_(self) -> AbstractContextManager[None]:
        return self._arm(1)

    @contextmanager
    def _arm(self, number: int) -> Iterator[None]:
        if len(self._assigned) != number:
            raise TraceError("pto.if_ takes one then_ block, and after it at most one else_ block")
        self._branch.enters(number == 0)
        self._assigned.append({})
        yield
        self._branch.end_arm()

    def assign(self, **values: Any) -> None:
        if not self._assigned:
            raise TraceError("assign must be in a then_ or else_ block")
        self._assigned[-1] |= values

    def __exit__(self, error: object, *_: object) -> None:
        if error is not None:
            return
        if len(self._assigned) < 2:
            with self.else_:
                pass
        then, otherwise = self._assigned
        if missing := sorted(then.keys() ^ otherwise.keys()):
            raise TraceError(f"only one arm assigns '{missing[0]}'")
        merged = self._branch.end([tuple(arm[name] for name in then) for arm in self._assigned])
        self._values = dict(zip(then, merged, strict=True))
