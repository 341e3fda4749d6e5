"""Which variables a block of Python writes before it reads them."""

import ast
import dis
from collections.abc import Iterable, Sequence
from types import CodeType


def written_first(body: Sequence[ast.stmt]) -> tuple[str, ...]:
    """The names whose values from before the block are never read in it."""
    return tuple(sorted(_names(body, ast.Store) - _read_first(body, set())))


def is_read_next(code: CodeType, offset: int, name: str) -> bool:
    """Whether the first use of a variable after an instruction is a read. This needs no source."""
    for each in dis.get_instructions(code):
        names = each.argval if isinstance(each.argval, tuple) else (each.argval,)
        if each.offset > offset and each.opcode in (*dis.haslocal, *dis.hasfree) and name in names:
            # Python 3.13 joins two uses in one instruction, as in STORE_FAST_LOAD_FAST.
            uses = [word for word in each.opname.split("_") if word in ("LOAD", "STORE")] or [""]
            return uses[names.index(name)] == "LOAD"
    return False


def _names(nodes: Iterable[ast.AST], use: type[ast.expr_context]) -> set[str]:
    inner = [each for node in nodes for each in ast.walk(node)]
    found = {each.id for each in inner if isinstance(each, ast.Name) and isinstance(each.ctx, use)}
    if use is ast.Store:
        return found | {each.name for each in inner if isinstance(each, ast.FunctionDef)}
    return found | _names_updated(inner)


def _names_updated(nodes: Iterable[ast.AST]) -> set[str]:
    return {each.target.id for each in nodes if isinstance(each, ast.AugAssign) and isinstance(each.target, ast.Name)}


def _read_first(body: Sequence[ast.stmt], outer: set[str]) -> set[str]:
    read, written = set[str](), set(outer)
    for statement in body:
        if isinstance(statement, ast.For | ast.With | ast.If | ast.While):
            head = [each for each in ast.iter_child_nodes(statement) if not isinstance(each, ast.stmt)]
            read |= _names(head, ast.Load) - written
            read |= _read_first(statement.body, written | _names(head, ast.Store))
            read |= _read_first(getattr(statement, "orelse", ()), written)
        else:
            read |= _names([statement], ast.Load) - written
            if isinstance(statement, ast.Assign | ast.AnnAssign | ast.FunctionDef):
                written |= _names([statement], ast.Store)
    return read
