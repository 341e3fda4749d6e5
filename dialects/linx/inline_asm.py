"""Block assembly in a kernel."""

import re
from typing import ClassVar, Self

from xdsl.dialects.builtin import StringAttr
from xdsl.ir import SSAValue
from xdsl.irdl import opt_operand_def, prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.linx.fields import COMMENT
from ptoas.dialects.linx.operations import REGISTERS
from ptoas.dialects.linx.releases import HANDS
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import SEGMENTED, PTOOp
from ptoas.dialects.pto.dps import parse_typed_operands, print_typed_operands
from ptoas.dialects.pto.dtypes import is_scalar
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.types import PtrType, TileBufType

PLACEHOLDER = re.compile(r"%([A-Z]?)([0-9]{1,4})")
"""A modifier, and the number of an operand."""


class AsmOp(PTOOp):
    """`linx.asm "text" ins(...) outs(%tile : T)`. The text counts the inputs from %0, and then the output."""

    name = "linx.asm"
    template = prop_def(StringAttr)
    sources = var_operand_def()
    dst = opt_operand_def(TileBufType)
    irdl_options = SEGMENTED
    WRITES: ClassVar = ("dst",)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        template, groups = StringAttr(parser.parse_str_literal()), dict[str, list[SSAValue]]()
        for keyword, name in (("ins", "sources"), ("outs", "dst")):
            if parser.parse_optional_keyword(keyword):
                with parser.in_parens():
                    groups[name] = parse_typed_operands(parser)
        if len(groups.get("dst", ())) > 1:
            parser.raise_error("'linx.asm' op writes at most one tile")
        return cls.make(groups, attributes={"template": template, **parser.parse_optional_attr_dict()})

    def print(self, printer: Printer) -> None:
        printer.print_string(" ")
        printer.print_attribute(self.template)
        for keyword, values in (("ins", self.sources), ("outs", [self.dst] if self.dst else [])):
            if values:
                printer.print_string(f" {keyword}(")
                print_typed_operands(printer, values)
                printer.print_string(")")
        self.print_attributes(printer, "template")

    def check(self, arch: Arch) -> None:
        for value in self.sources:
            is_taken = isinstance(value.type, TileBufType | PtrType) or is_scalar(value.type)
            rules.require(is_taken, f"takes tiles, pointers and scalars, not {value.type}")
        text, count = self.template.data, len(self.operands)
        rules.require("%" not in PLACEHOLDER.sub("", text), "has a % that names no operand, as %0 or %S0 does")
        for modifier, number in PLACEHOLDER.findall(text):
            named, index = f"%{modifier}{number}", int(number)
            rules.require(modifier in ("", *"SKRZ"), f"has {named}, but the modifiers are S, K, R and Z")
            rules.require(index < count, f"has {named}, but only {count} operands")
            value, is_input = self.operands[index], index < len(self.sources)
            rules.require(not modifier or isinstance(value.type, TileBufType), f"has {named}, which is no tile")
            is_tied = is_input and value is self.dst
            rules.require(modifier != "K" or (is_input and not is_tied), f"has {named}, which is no pure input")
            rules.require(modifier != "R" or is_tied, f"has {named}, which is no input that is also the output")
        lines = [re.split(COMMENT, line, maxsplit=1)[0] for line in text.split("\n")]
        for line in lines:
            self._check_ownership(line)
        if self.dst:
            self._check_output("\n".join(lines))

    def _check_ownership(self, line: str) -> None:
        """The compiler places tiles and scalars, and sees only what the text does through its operands."""
        output = rf"%S?{len(self.sources)}" if self.dst else None
        for arrow, listed in re.findall(r"->\s*(%?\w+)|\]\s*,\s*\[\s*(%?\w+)", line):
            written = arrow or listed
            is_owned = re.fullmatch(r"(?i)zero|lb\d", written) or (output and re.fullmatch(output, written))
            rules.require(bool(is_owned), f"writes {written}, but may write only its output tile, and lb0 to lb2")
        literal, registers = PLACEHOLDER.sub("%", line), "|".join(each for each in REGISTERS if each != "zero")
        if re.match(r"(?i)\s*([\w.$]+:\s*)*(BSTART|B\.DATR)", line):  # These name no registers, and S32 is a type.
            literal = ""
        # These words take no register, and types such as S32 are spelt like one.
        names_types = re.match(r"(?i)\s*(BSTART|B\.DATR)", line)
        named = re.search(rf"(?i)(?<![\w.])([{HANDS}]#\d*|S\d+|{registers})(?![\w:])", literal)
        if named and not names_types:
            rules.require(False, f"names {named[0]}, but the compiler chooses the registers; pass an operand")
        leaves = re.search(r"(?i)BSTART\S*\s+(DIRECT|COND|RET)\b", line)
        rules.require(not leaves, "branches, which the compiler cannot follow; use scf.if or scf.for")

    def _check_output(self, text: str) -> None:
        last = len(self.sources)
        places = [each for each in PLACEHOLDER.finditer(text) if int(each[2]) == last and each[1] != "Z"]
        rules.require(len(places) == 1, f"must name its output, %{last}, exactly once")
        rules.require(text[: places[0].start()].rstrip().endswith("->"), f"must write its output, as ->%{last}")
        for modifier, number in in_later_blocks(text, places[0].end()):
            is_tile = isinstance(self.operands[number].type, TileBufType) and modifier != "Z"
            rules.require(not is_tile, f"names the tile %{number} after the block that writes its output")


def in_later_blocks(text: str, position: int) -> list[tuple[str, int]]:
    """The placeholders of the blocks that start after `position`."""
    rest = text[position:].upper().partition("BSTART")[2]
    return [(modifier, int(number)) for modifier, number in PLACEHOLDER.findall(rest)]
