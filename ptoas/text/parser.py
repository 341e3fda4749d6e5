"""xDSL's parser, made to record where each op stands, to be quicker, and to read what MLIR reads."""

import re
import struct
from collections.abc import Callable, Sequence
from functools import cache
from typing import NoReturn, Self, TypeVar

from xdsl.dialects.builtin import (
    ArrayAttr,
    FileLineColLoc,
    FusedLoc,
    IntAttr,
    LocationAttr,
    ModuleOp,
    NoneAttr,
    StringAttr,
    UnknownLoc,
)
from xdsl.ir import AttributeInvT, Block, Operation, Region, SSAValue, TypeAttribute
from xdsl.parser import Parser, ParserState, UnresolvedOperand
from xdsl.utils.exceptions import DiagnosticException, ParseError
from xdsl.utils.lexer import Input, Span
from xdsl.utils.mlir_lexer import MLIRTokenKind

from ptoas.dialects.annotations import stray_arch
from ptoas.dialects.context import PTOContext
from ptoas.dialects.diagnostics import CompileError, Diagnostic, Position, positions, reworded, suggestion
from ptoas.dialects.unsupported import why_unsupported
from ptoas.text.lexer import PTOLexer
from ptoas.text.limits import BoundedParser
from ptoas.text.retired import RETIRED, MalformedOpError, rewritten_op
from ptoas.text.source import Source

T = TypeVar("T")

_TYPE_TEXT = re.compile(r"!pto\.\w+<[^<>\n/]*>|(?:index|[su]?i(?P<width>\d+)|b?f\d+)(?![\w$.])", re.ASCII)
_RESULT_NAMES = re.compile(r"(?:%[^=\n]*=\s*)?")
_UP_TO_LOCATION = r"(?:[^\n]|\n(?=\s*(?:outs\b|loc\b|:|->)))*?(?=\bloc\()"
"""The rest of an op, which may go on over several lines."""
_LONGEST_OP = 10_000
_BETWEEN_OPS = re.compile("expected an op or|expected a module|the file ends|regions are nested|the input has")
_CODE = re.compile(r'(?:\s*+(?:"[^"\n]*+"|[^\s/]))++')
_ONLY_ENDINGS = re.compile(r"(?:_\d+)+")
_ALIAS_DEFINITION = re.compile(r"^[ \t]*(#[\w$.-]+)[ \t]*=[ \t]*loc\(", re.MULTILINE)

# What xDSL's parser lets escape, besides ParseError, on text that is wrong.
UNLOCATED_ERRORS = (DiagnosticException, ValueError, ArithmeticError, NotImplementedError, struct.error)

_int_attr = cache(IntAttr[int])


def give_name(value: SSAValue, name: str) -> None:
    """Keeps the whole name. Each copy that xDSL makes drops an ending such as `_1`, and fails on an empty name."""
    value._name = f"v{name[1:]}" if name[0] == "_" and _ONLY_ENDINGS.fullmatch(name) else name


class _Scopes(dict[str, tuple[SSAValue, ...]]):
    """xDSL copies all names at each region, which is quadratic. We drop a region's own names at its end instead."""

    def copy(self) -> Self:
        return self


class PTOParser(BoundedParser):
    def __init__(self, ctx: PTOContext, source: Source) -> None:
        super().__init__(ctx)
        self._parser_state = ParserState(PTOLexer(Input(source.text, source.name)))
        self.ssa_values = _Scopes()
        self._ctx, self._source = ctx, source
        self._file_name = StringAttr(source.name)
        self._types: dict[str, TypeAttribute] = {}
        self._location_aliases: dict[str, int] | None = None

    def parse_operation(self) -> Operation:
        if (name := self._current_token.text.strip('"')) in RETIRED:
            self._refuse_retired_op(name)
        names = _RESULT_NAMES.match(self._source.text, self.pos)
        start = names.end() if names else self.pos
        try:
            op = super().parse_operation()
        except UNLOCATED_ERRORS as error:
            self.raise_error(str(error) or "the op is too large", start)
        _, line, column = self._source.position(start)
        here = FileLineColLoc(self._file_name, _int_attr(line), _int_attr(column))
        op.location = (
            here if isinstance(op.location, UnknownLoc) else FusedLoc(ArrayAttr((here, op.location)), NoneAttr())
        )
        return op

    def _get_op_by_name(self, name: str) -> type[Operation]:
        if op_type := self.ctx.get_optional_op(name, dialect_stack=self._parser_state.dialect_stack):
            return op_type
        start = self._source.text.rfind(name, 0, self.pos)
        if why := why_unsupported(name):
            self.raise_error(f"'{name}' op {why}", start if start >= 0 else self.pos)
        hint = suggestion(name, [op.name for op in self.ctx.loaded_ops])
        self.raise_error(f"unknown or unsupported op '{name}'{hint}", start if start >= 0 else self.pos)

    def _refuse_retired_op(self, name: str) -> NoReturn:
        source, start = self._source, self.pos
        try:
            message = f"'{name}' op is retired; 'ptoas migrate' rewrites it as: {rewritten_op(source.text, start)}"
        except MalformedOpError as error:
            message, start = str(error), error.offset
        raise CompileError(Diagnostic("error", message, source.position(start), _origin(self._ctx, source, start)))

    def parse_optional_type(self) -> TypeAttribute | None:
        """Parses each spelling of a type once: tile types are half the bytes of a kernel."""
        if (match := _TYPE_TEXT.match(self._source.text, self.pos)) is None:
            if (name := self._current_token.text).startswith("!") and (why := why_unsupported(name[1:])):
                self.raise_error(f"the type '{name}' {why}")
            return super().parse_optional_type()
        if (known := self._types.get(match[0])) is not None:
            self._resume_from(match.end())
            return known
        if len(match["width"] or "") > 3 or match[0] in ("f80", "f128"):
            self.raise_error("the type is too wide", self.pos, match.end())
        if (parsed := super().parse_optional_type()) is not None:
            self._types[match[0]] = parsed
        return parsed

    def parse_optional_region(self, arguments: Sequence[Parser.Argument] | None = None) -> Region | None:
        outer_names = len(self.ssa_values)
        region = super().parse_optional_region(arguments)
        while len(self.ssa_values) > outer_names:
            self.ssa_values.popitem()
        return region

    def _parse_block(self) -> Block:
        """xDSL does not note a label that a branch has named before, and then fails on a second one."""
        label = self._current_token
        block = super()._parse_block()
        self.blocks[label.text[1:]] = (block, label.span)
        return block

    def _parse_block_body(self, block: Block) -> None:
        super()._parse_block_body(block)
        if self._current_token.kind not in (MLIRTokenKind.R_BRACE, MLIRTokenKind.CARET_IDENT):
            found = self._current_token.text
            self.raise_error(f"expected an op or '}}', not '{found}'" if found else "the file ends before its last '}'")

    def resolve_operand(self, operand: UnresolvedOperand, type: AttributeInvT) -> SSAValue[AttributeInvT]:
        """Refuses a use before its definition, which xDSL allows."""
        name = operand.operand_name
        if (values := self.ssa_values.get(name)) is None:
            hint = suggestion(f"%{name}", [f"%{known}" for known in list(self.ssa_values)[-1000:]])
            self.raise_error(f"%{name} is not defined here{hint}", operand.span)
        if operand.index < len(values) and (actual := values[operand.index].type) is not type and actual != type:
            self.raise_error(f"%{name} has the type {actual}, but is used as {type}", operand.span)
        return super().resolve_operand(operand, type)

    def _register_ssa_definition(self, name: str, values: Sequence[SSAValue], span: Span) -> None:
        if name in self.ssa_values:
            self.raise_error(f"%{name} is already defined", span)
        self.ssa_values[name] = tuple(values)
        for value in () if name[0].isdigit() else values:
            give_name(value, name)

    def parse_comma_separated_list(
        self, delimiter: Parser.Delimiter, parse: Callable[[], T], context_msg: str = ""
    ) -> list[T]:
        """Takes a single result type without parentheses, as in `scf.if %c -> i32`."""
        lacks_parenthesis = delimiter is self.Delimiter.PAREN and self._current_token.kind is not MLIRTokenKind.L_PAREN
        if lacks_parenthesis and self._source.text[max(self.pos - 80, 0) : self.pos].rstrip().endswith("->"):
            return [parse()]
        return super().parse_comma_separated_list(delimiter, parse, context_msg)

    def _parse_location_body(self) -> LocationAttr:
        alias = self._current_token.text
        if self.parse_optional_keyword("fused"):
            return self._parse_fused_location()
        if self._current_token.kind is not MLIRTokenKind.HASH_IDENT:
            return super()._parse_location_body()
        if alias not in self.attribute_aliases:
            self._define_location(alias)
        if not isinstance(location := self.attribute_aliases[alias], LocationAttr):
            self.raise_error(f"{alias} is not a location")
        self._use_alias(alias)
        self._consume_token()
        return location

    def _define_location(self, alias: str) -> None:
        """Looks ahead for `#loc1`, since MLIR prints those at the end of the file."""
        if self._location_aliases is None:
            self._location_aliases = {m[1]: m.end() for m in _ALIAS_DEFINITION.finditer(self._source.text)}
        if (definition := self._location_aliases.pop(alias, None)) is None:
            self.raise_error(f"{alias} is not defined, or is defined by itself")
        use = self.pos
        self._resume_from(definition)
        # The definition stands where the use does, which has counted its level.
        self._depth -= 1
        self.attribute_aliases[alias] = self._define_alias(alias, self._parse_location)
        self._depth += 1
        self._resume_from(use)

    def _parse_fused_location(self) -> FusedLoc:
        """Takes the metadata of `fused<"cse">[...]`, and drops it."""
        if self.parse_optional_punctuation("<"):
            self.parse_attribute()
            self.parse_punctuation(">")
        parts = self.parse_comma_separated_list(self.Delimiter.SQUARE, self._parse_location)
        return FusedLoc(ArrayAttr(parts), NoneAttr())

    def _parse_alias_def(self) -> None:
        alias = self._current_token.text
        if self._location_aliases is not None and isinstance(self.attribute_aliases.get(alias), LocationAttr):
            del self.attribute_aliases[alias]
        super()._parse_alias_def()


def parse_module(ctx: PTOContext, source: Source) -> ModuleOp:
    """Raises `CompileError` for text that does not parse."""
    parser = None
    try:
        parser = PTOParser(ctx, source)
        parser.check_length()
        module = parser.parse_module()
        ctx.diagnostics += stray_arch(module, ctx.arch)
        return module
    except ParseError as error:
        from ptoas.text.advice import advice

        message, offset = reworded(error.msg), error.span.start
        tail = advice(parser, message, offset) if parser else ""
        if parser and offset == parser.pos and not _BETWEEN_OPS.match(message):
            message, offset = _with_token(message, parser._current_token.text), _end_of_unfinished_op(source, offset)
        message += tail
    except RecursionError:
        message, offset = "types or attributes are nested too deeply", parser.pos if parser else 0
    except UNLOCATED_ERRORS as error:
        message, offset = reworded(str(error) or "the attribute is too large"), parser.pos if parser else 0
    offset = min(offset, len(source.text.rstrip()))
    raise CompileError(Diagnostic("error", message, source.position(offset), _origin(ctx, source, offset)))


def _with_token(message: str, token: str) -> str:
    if not message.startswith("expected") or re.search(r"\b(not|got|but|supported)\b", message):
        return message
    return f"{message}, not '{token[:40]}'" if token else f"{message}, but the file ends"


def _end_of_unfinished_op(source: Source, offset: int) -> int:
    """A wrong token that starts a line mostly belongs to the next op, so MLIR too points at the line before."""
    end = offset
    while end > max(offset - _LONGEST_OP, 0):
        start = source.text.rfind("\n", 0, end) + 1
        if code := _CODE.match(source.text, start, end):
            return offset if end == offset else code.end()
        end = start - 1
    return offset


def _origin(ctx: PTOContext, source: Source, offset: int) -> Position | None:
    """The front end's position for the op at `offset`, which the parser gave up on before its `loc(...)`."""
    if (match := re.compile(_UP_TO_LOCATION).match(source.text, offset, offset + _LONGEST_OP)) is None:
        return None
    try:
        parser = PTOParser(ctx, source)
        parser._resume_from(match.end())
        return next(positions(parser.parse_optional_location() or UnknownLoc()), None)
    except (ParseError, RecursionError, *UNLOCATED_ERRORS):
        return None
