"""What to add to a syntax error of xDSL's, so that it leads to the fix."""

import re

from xdsl.dialects.arith import CMPF_COMPARISON_OPERATIONS, CMPI_COMPARISON_OPERATIONS
from xdsl.parser import Parser

from ptoas.dialects.diagnostics import suggestion
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_meant


def advice(parser: Parser, message: str, offset: int) -> str:
    """The tail for a message as `reworded` gives it. The parser stands where it gave up."""
    token = parser._current_token.text
    types = [f"!{each.name}" for each in parser.ctx.loaded_types]
    if unknown := re.fullmatch(r"unknown or unsupported type or attribute '(.*)'", message):
        return suggestion(unknown[1], [each.name for each in (*parser.ctx.loaded_types, *parser.ctx.loaded_attrs)])
    if alias := re.fullmatch(r"undefined symbol alias '(.*)'", message):
        defined = list(parser.attribute_aliases)[-1000:]
        return suggestion(alias[1], defined) or suggestion(alias[1][1:], types)
    if re.match("expected (type|an element type)", message):
        if token.startswith("%"):
            return "; all operands come before their types, as in ins(%a, %b : A, B)"
        return suggestion(dtype_meant(token) or token, [*DTYPE_BYTES, "index", *types])
    if re.match("expected (an )?operand", message) and re.match(r"-|\d", token):
        return "; give the number a name with arith.constant"
    if predicate := re.fullmatch(r"unknown comparison mnemonic: (.*)", message):
        is_float = parser.lexer.input.content[offset:].removeprefix("arith.").startswith("cmpf")
        choices = CMPF_COMPARISON_OPERATIONS if is_float else CMPI_COMPARISON_OPERATIONS
        return suggestion(predicate[1], choices) or f"; the choices are {', '.join(choices)}"
    if message.startswith("operation has 0 results"):
        return "; drop the name before '=', since a tile op writes into its outs(...)"
    return ""
