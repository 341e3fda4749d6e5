"""The limits on a text, which keep the time, the memory and the stack of a compile bounded."""

import re
import sys
from collections.abc import Callable, Sequence
from math import prod
from typing import Any, NamedTuple, NoReturn, TypeVar

from xdsl.context import Context
from xdsl.dialects.builtin import ComplexType, LocationAttr
from xdsl.ir import Attribute, Block, Operation, Region, TypeAttribute
from xdsl.parser import Parser

from ptoas.dialects.nesting import MAX_NESTING

T = TypeVar("T")

MAX_OPS = 120_000
MAX_TOKENS = 4_000_000
MAX_TOKEN = 1 << 20
MAX_DEPTH = 32
"""Of a type, an attribute or a location."""
MAX_RANK = 16
MAX_ELEMENTS = 64
"""Of a dense attribute, where a few bytes can stand for any number."""
MAX_ALIAS = 256 << 10
MAX_TEXT = 64 << 20
"""Of what aliases, or the tables of bytecode, stand for in all."""

TOO_MANY_OPS = f"the input has more than the limit of {MAX_OPS:,} ops"

# A level takes up to 20 frames, so Python's usual limit of 1,000 does only for shallow input.
sys.setrecursionlimit(max(sys.getrecursionlimit(), 2500))

_SHORTEST_OP = len("cf.br")
_TOKEN = r"""(?://[^\n]*+\s*+)++ | (?P<token>
    (?P<op> (?:pto|arith|scf|cf|func|linx)\.[\w.]++(?!\s*+[-=,}]) | "\w++\.[\w.]++"(?=\() )
  | !pto\.\w++<[^<>\n]{0,300}+> | "(?:[^"\\\n]++|\\.)*+"? | [%^@#!]?[\w$.]++ | \S )"""
_STRING_OR_BLANK = r'("(?:[^"\\]++|\\.)*+")|(?:\s++|//[^\n]*+)++'


class _Alias(NamedTuple):
    size: int
    depth: int


class BoundedParser(Parser):
    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx, "")
        self._ops = self._regions = self._dimensions = 0
        self._depth = self._deepest = 0
        self._aliases: dict[str, _Alias] = {}
        self._expansion = 0
        """How much text the aliases used so far stand for."""

    def check_length(self) -> None:
        """Refuses most texts that are too long in far less time than parsing takes to find out."""
        text, tokens, ops = self.lexer.input, 0, 0
        if text.len <= MAX_OPS * _SHORTEST_OP:
            return
        for match in re.finditer(_TOKEN, text.content, re.VERBOSE | re.ASCII):
            start, end = match.span("token")
            tokens += start >= 0
            ops += match.start("op") >= 0
            if ops > MAX_OPS:
                self.raise_error(TOO_MANY_OPS, start)
            if tokens > MAX_TOKENS:
                self.raise_error(f"the input has more than the limit of {MAX_TOKENS:,} tokens", start)
            if end - start > MAX_TOKEN:
                self.raise_error(f"the token is longer than the limit of {MAX_TOKEN >> 20} MiB", start)

    def _count_op(self) -> None:
        self._ops += 1
        if self._ops > MAX_OPS:
            self.raise_error(TOO_MANY_OPS)

    def parse_operation(self) -> Operation:
        self._count_op()
        return super().parse_operation()

    def _parse_block(self) -> Block:
        self._count_op()
        return super()._parse_block()

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        if self._regions >= MAX_NESTING:
            self.raise_error(f"regions are nested more than {MAX_NESTING} deep")
        self._regions += 1
        region = super().parse_optional_region(arguments)
        self._regions -= 1
        return region

    def _reach(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            self.raise_error(f"types, attributes or locations are nested more than {MAX_DEPTH} deep")
        self._deepest = max(self._deepest, depth)

    def _nested(self, parse: Callable[[], T]) -> T:
        self._depth += 1
        self._reach(self._depth)
        parsed = parse()
        self._depth -= 1
        return parsed

    def parse_optional_type(self) -> TypeAttribute | None:
        self._dimensions = 0
        return self._nested(super().parse_optional_type)

    def parse_optional_attribute(self) -> Attribute | None:
        parse = super().parse_optional_attribute
        # A type or a location counts its own level.
        return self._nested(parse) if self._current_token.text.startswith(("[", "{", "#")) else parse()

    def _parse_location(self) -> LocationAttr:
        return self._nested(self._parse_location_body)

    def _parse_location_body(self) -> LocationAttr:
        return super()._parse_location()

    def parse_shape_dimension(self, allow_dynamic: bool = True) -> int:
        self._dimensions += 1
        if self._dimensions > MAX_RANK:
            self.raise_error(f"a shape has at most {MAX_RANK} dimensions")
        return super().parse_shape_dimension(allow_dynamic)

    def _define_alias(self, name: str, parse: Callable[[], T]) -> T:
        """Aliases that each use the one before twice stand for a text that doubles with every line."""
        start, expansion, deepest = self.pos, self._expansion, self._deepest
        self._deepest = self._depth
        parsed = parse()
        own = re.sub(_STRING_OR_BLANK, r"\1", self.lexer.input.content[start : self.pos])
        if (size := len(own) + self._expansion - expansion) > MAX_ALIAS:
            self.raise_error(f"{name} stands for more than the limit of {MAX_ALIAS >> 10} KiB of text", start)
        self._aliases[name] = _Alias(size, self._deepest - self._depth)
        self._expansion, self._deepest = expansion, deepest
        return parsed

    def _use_alias(self, name: str) -> None:
        size, depth = self._aliases[name]
        self._reach(self._depth + depth - 1)
        self._expansion += size
        if self._expansion > MAX_TEXT:
            self.raise_error(f"the aliases stand for more than the limit of {MAX_TEXT >> 20} MiB of text")

    def _parse_alias_def(self) -> None:
        self._define_alias(self._current_token.text, super()._parse_alias_def)

    def _parse_extended_type_or_attribute(self, attr_or_dialect_name: str, is_type: Any) -> Any:
        if (name := "#!"[is_type] + attr_or_dialect_name) in self._aliases:
            self._use_alias(name)
        return super()._parse_extended_type_or_attribute(attr_or_dialect_name, is_type)

    def _parse_dense_literal_type(self) -> Any:
        start, shaped = self.pos, super()._parse_dense_literal_type()
        if prod(size or 1 for size in shaped.get_shape()) > MAX_ELEMENTS:
            self.raise_error(f"a dense attribute may have {MAX_ELEMENTS} elements at most", start)
        if isinstance(shaped.element_type, ComplexType):
            self.raise_error("complex numbers are not supported", start)
        return shaped

    def _parse_builtin_affine_map(self) -> NoReturn:
        """A long sum in one is a deep tree, and no op has a use for one."""
        self.raise_error("affine maps and sets are not supported")

    _parse_builtin_affine_set = _parse_builtin_affine_map
