"""Rewrites a function's `if`, `for`, `while`, `and`, `or` and `not` into calls of `control` and `expressions`.

The statements stay in their function and keep their positions, so names and errors mean what they did.
"""

import __future__

import ast
from collections.abc import Iterator, Sequence
from copy import deepcopy
from functools import lru_cache
from types import CellType, CodeType, FunctionType
from typing import Any

from ptoas.dsl import control, expressions
from ptoas.dsl.jumps import flagged
from ptoas.dsl.names import written_first

_CONTROL, _EXPRESSIONS = "<control>", "<expressions>"
"""Our names are no identifiers, so they clash with none of the user's."""
_BUILT_IN = ("min", "max", "int", "float", "bool", "range", "any", "all")


def rewritten(function: FunctionType, source: str) -> FunctionType:
    """`source` is the text of the function's file. A function that is not in it stays plain Python."""
    code = function.__code__
    if (found := _definitions(source).get((code.co_name, code.co_firstlineno))) is None:
        return function
    definition = _Rewriter().visit(deepcopy(found))
    definition.name, definition.decorator_list = "<kernel>", []
    outer: Any = ast.parse("def outer(): pass")
    outer.body[0].args, outer.body[0].body = _parameters(_CONTROL, _EXPRESSIONS, *code.co_freevars), [definition]
    flags = code.co_flags & __future__.annotations.compiler_flag
    module = compile(ast.fix_missing_locations(outer), code.co_filename, "exec", flags, dont_inherit=True)
    inner = _code_in(_code_in(module, "outer"), definition.name).replace(co_name=code.co_name)
    cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
    cells |= {_CONTROL: CellType(control), _EXPRESSIONS: CellType(expressions)}
    closure = tuple(cells[name] for name in inner.co_freevars)
    result = FunctionType(inner, function.__globals__, code.co_name, function.__defaults__, closure)
    result.__kwdefaults__, result.__qualname__ = function.__kwdefaults__, function.__qualname__
    return result


@lru_cache(maxsize=8)
def _definitions(source: str) -> dict[tuple[str, int], ast.FunctionDef]:
    try:
        nodes = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)]
    except SyntaxError:
        return {}
    return {(node.name, node.decorator_list[0].lineno if node.decorator_list else node.lineno): node for node in nodes}


def _code_in(code: CodeType, name: str) -> CodeType:
    return next(each for each in code.co_consts if isinstance(each, CodeType) and each.co_name == name)


def _parameters(*names: str) -> ast.arguments:
    return ast.arguments([], [ast.arg(name) for name in names], None, [], [], None, [])


def _name(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def _call(owner: str, method: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(_name(owner), method, ast.Load()), list(arguments), [])


def _later(value: ast.expr) -> ast.Lambda:
    return ast.Lambda(_parameters(), value)


def _assigns(node: ast.AST) -> bool:
    """A lambda would keep the target of `:=` to itself."""
    return any(isinstance(each, ast.NamedExpr) for each in ast.walk(node))


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, ast.FunctionDef | ast.Lambda):
            yield from _own_nodes(child)


def _at(node: ast.stmt, *statements: ast.stmt) -> list[ast.stmt]:
    """Puts new statements at the first word of `node`. Python would place a method call at the last line of a span."""
    for statement in statements:
        ast.copy_location(statement, node)
        statement.end_lineno, statement.end_col_offset = node.lineno, node.col_offset + 1
    return list(statements)


class _Rewriter(ast.NodeTransformer):
    def __init__(self) -> None:
        self._open: list[tuple[str, bool]] = []
        """The variables that hold the enclosing statements, and whether each is a loop."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if any(isinstance(each, ast.Yield | ast.YieldFrom) for each in _own_nodes(node)):
            return node
        outer, self._open = self._open, []
        self.generic_visit(node)
        self._open = outer
        return node

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def _scope(self, node: ast.stmt, flag: str | None = None) -> ast.expr:
        """Naming a variable in a lambda makes it a cell, which `control` can read and write."""
        names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
        names |= {each.name for each in ast.walk(node) if isinstance(each, ast.FunctionDef | ast.ClassDef)}
        names |= {each.name for each in ast.walk(node) if isinstance(each, ast.MatchAs) and each.name}
        names |= {flag} if flag else set()
        return _later(ast.Tuple([_name(name) for name in sorted(names)], ast.Load()))

    def _block(self, statements: Sequence[ast.stmt], *inside: tuple[str, bool]) -> list[ast.stmt]:
        outer, self._open = self._open, [*self._open, *inside]
        holder = ast.Module(list(statements), [])
        self.generic_visit(holder)
        self._open = outer
        return holder.body

    def _start(self, kind: str, *arguments: ast.expr) -> tuple[str, ast.stmt]:
        name = f"<statement {len(self._open)}>"
        return name, ast.Assign([ast.Name(name, ast.Store())], _call(_CONTROL, kind, *arguments))

    def visit_If(self, node: ast.If) -> list[ast.stmt]:
        scope = self._scope(node)
        name, start = self._start("If", self.visit(node.test), scope)
        arms = (
            ast.If(_call(name, "enters", ast.Constant(arm)), self._block(body, (name, False)) or [ast.Pass()], [])
            for arm, body in ((True, node.body), (False, node.orelse))
        )
        return _at(node, start, *arms, ast.Expr(_call(name, "end")))

    def visit_For(self, node: ast.For) -> list[ast.stmt]:
        loop = flagged(deepcopy(node))
        scope, items = self._scope(node, loop.goes), node.iter
        if isinstance(items, ast.Call) and ast.unparse(items.func) == "range" and not items.keywords:
            items = ast.copy_location(_call(_CONTROL, "iterable", items.func, *map(self.visit, items.args)), items)
        else:
            items = self.visit(items)
        name, start = self._start("For", items, scope, ast.Constant(loop.goes))
        body, orelse = self._block(loop.body, (name, True)), self._block(loop.orelse)
        return _at(node, *loop.start, start, ast.For(loop.target or node.target, _name(name), body, orelse))

    def visit_While(self, node: ast.While) -> list[ast.stmt]:
        loop, condition = flagged(deepcopy(node)), node.test
        name, start = self._start("While", self._scope(node, loop.goes), ast.Constant(loop.goes))
        if loop.goes:
            tested = _call(_EXPRESSIONS, "tested", condition)
            condition = ast.copy_location(ast.BoolOp(ast.And(), [_name(loop.goes), tested]), condition)
        test = ast.BoolOp(ast.And(), [_call(name, "goes_on"), _call(name, "holds", self.visit(condition))])
        body, orelse = self._block(loop.body, (name, True)), self._block(loop.orelse)
        return _at(node, *loop.start, start, ast.While(test, body, orelse))

    def visit_With(self, node: ast.With) -> list[ast.stmt]:
        name, start = self._start("With")
        items = [self.visit(item) for item in node.items]
        names = ast.Tuple([ast.Constant(each) for each in written_first(node.body)], ast.Load())
        first, last = _at(node, ast.Expr(_call(name, "start", self._scope(node))), ast.Expr(_call(name, "end", names)))
        return _at(node, start, ast.With(items, [first, *self._block(node.body, (name, False)), last]))

    def visit_Return(self, node: ast.Return | ast.Break | ast.Continue) -> list[ast.stmt]:
        checks = []
        for name, is_loop in reversed(self._open):
            checks.append(ast.Expr(_call(name, "leave", ast.Constant(type(node).__name__.lower()))))
            if is_loop and not isinstance(node, ast.Return):
                break
        self.generic_visit(node)
        return [*_at(node, *checks), node]

    visit_Break = visit_Continue = visit_Return

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if _assigns(node):
            return node
        return ast.copy_location(_call(_EXPRESSIONS, "choose", node.test, _later(node.body), _later(node.orelse)), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        self.generic_visit(node)
        if _assigns(node):
            return node
        *others, result = node.values
        for value in reversed(others):
            result = _call(_EXPRESSIONS, "both" if isinstance(node.op, ast.And) else "either", value, _later(result))
        return ast.copy_location(result, node)

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        is_not = isinstance(node.op, ast.Not)
        return ast.copy_location(_call(_EXPRESSIONS, "negation", node.operand), node) if is_not else node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        """`a < b < c` is `a < b and b < c`, where `b` is evaluated once."""
        self.generic_visit(node)
        return node if _assigns(node) else ast.copy_location(_chain(node.left, node.ops, node.comparators), node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.func, ast.Name) and node.func.id in _BUILT_IN:
            node.func, node.args = _call(_EXPRESSIONS, "call").func, [node.func, *node.args]
        return node


def _chain(left: ast.expr, operators: list[ast.cmpop], others: list[ast.expr]) -> ast.expr:
    if len(operators) == 1 and isinstance(operators[0], ast.In | ast.NotIn):
        found = _call(_EXPRESSIONS, "is_in", left, others[0])
        return found if isinstance(operators[0], ast.In) else _call(_EXPRESSIONS, "negation", found)
    if len(operators) == 1:
        return ast.Compare(left, operators, others)
    first = _chain(_name("<left>"), operators[:1], [_name("<right>")])
    rest = _chain(_name("<right>"), operators[1:], others[1:])
    test = ast.Lambda(_parameters("<left>", "<right>"), _call(_EXPRESSIONS, "both", first, _later(rest)))
    return ast.Call(test, [left, others[0]], [])
