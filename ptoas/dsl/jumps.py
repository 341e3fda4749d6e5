"""Turns a loop's `break` and `continue` into flags, because the device's loops and branches have one way out.

for x in xs:            goes = True
    if a: break         for item in xs:         # It ends once `goes` is false.
    rest                    if goes:
else:                           x = item; runs = True
    tail                        if a: goes = runs = False
                                if runs: rest
                        if goes: tail
"""

import ast
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple


class Flagged(NamedTuple):
    """The parts of a loop that has no jumps of its own."""

    start: list[ast.stmt]
    body: list[ast.stmt]
    orelse: list[ast.stmt]
    target: ast.expr | None
    goes: str | None = None
    """The variable that a `break` makes false."""


def flagged(loop: ast.For | ast.While) -> Flagged:
    """A loop with a jump in a `try` or `with` keeps its jumps, so only Python can take them."""
    target, jumps = getattr(loop, "target", None), list(_jumps(loop.body))
    if not jumps or any(is_in_handler for _, is_in_handler in jumps):
        return Flagged([], loop.body, loop.orelse, target)
    goes, runs, item = (f"<{word} {loop.lineno}>" for word in ("goes", "runs", "item"))
    body = [_set(loop, True, runs), *_guarded(loop.body, goes, runs)]
    if not any(isinstance(jump, ast.Break) for jump, _ in jumps):
        return Flagged([], body, loop.orelse, target)
    if target:
        take = ast.copy_location(ast.Assign([target], ast.Name(item, ast.Load())), target)
        body, target = _under(goes, [take, *body]), ast.Name(item, ast.Store())
    return Flagged([_set(loop, True, goes)], body, _under(goes, loop.orelse), target, goes)


def _blocks(statement: ast.stmt) -> Iterator[list[ast.stmt]]:
    """The blocks in which a jump belongs to the loop around `statement`."""
    if isinstance(statement, ast.For | ast.While):
        yield statement.orelse
    elif not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        parts: list[Any] = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
        yield from (getattr(part, field, []) for part in parts for field in ("body", "orelse", "finalbody"))


def _jumps(block: Sequence[ast.stmt], is_in_handler: bool = False) -> Iterator[tuple[ast.stmt, bool]]:
    for statement in block:
        if isinstance(statement, ast.Break | ast.Continue):
            yield statement, is_in_handler
        for inner in _blocks(statement):
            yield from _jumps(inner, is_in_handler or isinstance(statement, ast.Try | ast.TryStar | ast.With))


def _guarded(block: Sequence[ast.stmt], goes: str, runs: str) -> list[ast.stmt]:
    for number, statement in enumerate(block):
        if isinstance(statement, ast.Break | ast.Continue):
            cleared = (goes, runs) if isinstance(statement, ast.Break) else (runs,)
            return [*block[:number], _set(statement, False, *cleared)]
        if any(_jumps([statement])):
            for inner in _blocks(statement):
                inner[:] = _guarded(inner, goes, runs)
            return [*block[: number + 1], *_under(runs, _guarded(block[number + 1 :], goes, runs))]
    return list(block)


def _set(at: ast.stmt, value: bool, *flags: str) -> ast.stmt:
    return ast.copy_location(ast.Assign([ast.Name(flag, ast.Store()) for flag in flags], ast.Constant(value)), at)


def _under(flag: str, block: list[ast.stmt]) -> list[ast.stmt]:
    return [ast.copy_location(ast.If(ast.Name(flag, ast.Load()), block, []), block[0])] if block else []
