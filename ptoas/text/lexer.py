"""xDSL's lexer, with the common tokens taken by one regular expression."""

import re
from contextlib import suppress

from xdsl.utils.exceptions import ParseError
from xdsl.utils.lexer import Span, Token
from xdsl.utils.mlir_lexer import MLIRLexer, MLIRToken, MLIRTokenKind, StringLiteral

_BLANK = r"(?:\s++|//[^\n]*+)*+"
_COMMON_TOKEN = re.compile(
    _BLANK
    + r"""(?:
        (?P<PERCENT_IDENT>%(?:[0-9]+|[a-zA-Z$._-][\w$.-]*))
      | (?P<BARE_IDENT>[a-zA-Z_][\w$.]*)
      | (?P<EXCLAMATION_IDENT>![a-zA-Z$._-][\w$.-]*)
      | (?P<punctuation>[:,()\[\]<>=}?]|->)
    )""",
    re.VERBOSE | re.ASCII,
)
_FLOAT_WITHOUT_POINT = re.compile(r"[0-9]+[eE][-+]?[0-9]+")
_MOST_DIGITS = 100
"""Python will not print an integer of some thousand digits, so no message could quote one."""
_NAME_START = re.compile(r"[\w$.-]", re.ASCII)
_KINDS = {kind.name: kind for kind in MLIRTokenKind} | {
    kind.value: kind for kind in MLIRTokenKind if isinstance(kind.value, str)
}


class PTOLexer(MLIRLexer):
    # Possessive, where xDSL's own take exponential time on a string that is never closed.
    _whitespace_regex = re.compile(_BLANK, re.ASCII)
    _unescaped_characters_regex = re.compile(r'"(?:[^"\\\n\v\f]++|\\(?:["nt\\]|[0-9A-Fa-f]{2}))*+"')

    def lex(self) -> MLIRToken:
        if match := _COMMON_TOKEN.match(self.input.content, self.pos):
            group = match.lastgroup or ""
            start, self.pos = match.span(group)
            return Token(_KINDS[match[group] if group == "punctuation" else group], Span(start, self.pos, self.input))
        self._consume_whitespace()
        first = self.input.at(self.pos) or ""
        if not (first.isascii() and first.isprintable()):
            raise ParseError(Span(self.pos, self.pos + 1, self.input), f"unexpected character {first!r}")
        if first == '"' and not self._unescaped_characters_regex.match(self.input.content, self.pos):
            raise ParseError(Span(self.pos, self.pos + 1, self.input), "the string is not closed, or has a bad escape")
        if first in ("#", "!", "%", "^") and not _NAME_START.match(self.input.content, self.pos + 1):
            hint = "; a comment starts with //" * (first == "#")
            raise ParseError(Span(self.pos, self.pos + 1, self.input), f"a name must follow '{first}'{hint}")
        if match := _FLOAT_WITHOUT_POINT.match(self.input.content, self.pos):
            raise ParseError(Span(*match.span(), self.input), "a float needs a decimal point, as in 1.0e-6")
        token = super().lex()
        if token.kind is MLIRTokenKind.INTEGER_LIT and token.span.len > _MOST_DIGITS:
            raise ParseError(token.span, "the number is too large")
        if token.kind is MLIRTokenKind.BYTES_LIT:
            # Printers escape all but ASCII, and xDSL takes what is so escaped for bytes.
            with suppress(UnicodeDecodeError):
                StringLiteral(token.span.start, token.span.end, self.input).bytes_contents.decode()
                return Token(MLIRTokenKind.STRING_LIT, token.span)
        return token
