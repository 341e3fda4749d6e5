"""Reads and prints the clauses of the `mte_l0c_*` ops."""

from xdsl.ir import Attribute, Data, SSAValue
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.printer import Printer

from ptoas.dialects.pto.attributes import ReluPreMode, ReluPreModeAttr
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.enum_syntax import parse_member, parse_word
from ptoas.dialects.vpto import cube_base
from ptoas.dialects.vpto import writeback_modes as modes
from ptoas.dialects.vpto.cube_base import given
from ptoas.dialects.vpto.writeback_modes import Destinations, Saturation, StoreLayout

LOOP3 = ("loop3_count", "loop3_src_stride", "loop3_dst_stride")
_CLAUSE_OPERANDS = ("sub_blockid", "pre_quant", "pre_relu", "clip_value", "split", "loop0_src_stride", *LOOP3)
_RANKS = {
    keyword: rank
    for rank, keywords in enumerate(
        ("dst_mode", "unit_flag", "pre_quant", "pre_relu", "nz2nd nz2dn nz2nz", "loop3", "sat nosat", "atomic")
    )
    for keyword in keywords.split()
}


class Clauses:
    """Reads those that follow the leading operands, each after a comma."""

    def __init__(self, parser: Parser) -> None:
        self._parser = parser
        self.operands: dict[str, UnresolvedOperand] = {}
        self.attributes: dict[str, Attribute] = {}
        last = ""
        while parser.parse_optional_punctuation(","):
            position = parser.pos
            keyword = parse_word(parser, _RANKS)
            if _RANKS[keyword] <= _RANKS.get(last, -1):
                parser.raise_error(f"{keyword} cannot follow {last}", position)
            if keyword in list(StoreLayout):
                self._layout(StoreLayout(keyword))
            elif keyword in ("sat", "nosat"):
                self._saturation(Saturation(keyword))
            else:
                with parser.in_parens():
                    getattr(self, f"_{keyword}")()
            last = keyword

    def _operand(self, name: str) -> None:
        self.operands[name] = self._parser.parse_unresolved_operand()

    def _key(self, key: str) -> None:
        self._parser.parse_keyword(key)
        self._parser.parse_punctuation("=")

    def _dst_mode(self) -> None:
        split = self._parser.parse_optional_keyword_in(("split_m", "split_n"))
        self.attributes["dst_mode"] = modes.DestinationsAttr(Destinations(split or Destinations.Single))
        if not split:
            self._operand("sub_blockid")

    def _unit_flag(self) -> None:
        self.attributes["unit_flag"] = modes.UnitFlagAttr(parse_member(self._parser, modes.UnitFlag))

    def _pre_quant(self) -> None:
        self._operand("pre_quant")
        self._parser.parse_punctuation(",")
        self._key("mode")
        self.attributes["pre_quant_mode"] = modes.QuantModeAttr(modes.QuantModeAttr.parse_parameter(self._parser))

    def _pre_relu(self) -> None:
        if payload := self._parser.parse_optional_unresolved_operand():
            self.operands["pre_relu"] = payload
            self._parser.parse_punctuation(",")
        self._key("mode")
        self.attributes["pre_relu_mode"] = ReluPreModeAttr(parse_member(self._parser, ReluPreMode))
        if self._parser.parse_optional_punctuation(","):
            self._key("clip")
            self._operand("clip_value")

    def _layout(self, layout: StoreLayout) -> None:
        self.attributes["mode"] = modes.StoreLayoutAttr(layout)
        if layout is not StoreLayout.Nz2nd and self._parser.parse_optional_punctuation("("):
            self._operand("split" if layout is StoreLayout.Nz2nz else "loop0_src_stride")
            self._parser.parse_punctuation(")")

    def _loop3(self) -> None:
        self.operands |= cube_base.parse_named(self._parser, LOOP3)

    def _saturation(self, mode: Saturation) -> None:
        if mode is Saturation.Sat and self._parser.parse_optional_punctuation("("):
            self._parser.parse_keyword("preserve_nan")
            self._parser.parse_punctuation(")")
            mode = Saturation.PreserveNan
        self.attributes["sat_mode"] = modes.SaturationAttr(mode)

    def _atomic(self) -> None:
        self._key("type")
        self.attributes["atomic_type"] = modes.AtomicElementAttr(parse_member(self._parser, modes.AtomicElement))
        self._parser.parse_punctuation(",")
        self._key("op")
        self.attributes["atomic_op"] = modes.AtomicCombiningAttr(parse_member(self._parser, modes.AtomicCombining))


def print_clauses(printer: Printer, op: PTOOp) -> list[SSAValue]:
    """Gives the operands that it has printed."""
    words = {name: value.data for name, value in op.properties.items() if isinstance(value, Data)}

    def clause(lead: str, names: tuple[str, ...] = (), end: str = "") -> None:
        cube_base.print_values(printer, lead, given(op, names), end)

    if mode := words.get("dst_mode"):
        clause(", dst_mode(", ("sub_blockid",), ")" if mode is Destinations.Single else f"{mode})")
    if (mode := words.get("unit_flag")) and mode is not modes.UnitFlag.Off:
        clause(f", unit_flag({mode})")
    if op.operand("pre_quant"):
        clause(", pre_quant(", ("pre_quant",), f", mode = {words['pre_quant_mode']})")
    if mode := words.get("pre_relu_mode"):
        clause(", pre_relu(", ("pre_relu",), f"{', ' * bool(op.operand('pre_relu'))}mode = {mode}")
        clause(", clip = " * bool(op.operand("clip_value")), ("clip_value",), ")")
    if mode := words.get("mode"):
        extra = ("split", "loop0_src_stride")
        clause(f", {mode}(", extra, ")") if given(op, extra) else clause(f", {mode}")
    if given(op, LOOP3):
        clause(", loop3(", LOOP3, ")")
    if mode := words.get("sat_mode"):
        clause(", sat(preserve_nan)" if mode is Saturation.PreserveNan else f", {mode}")
    if mode := words.get("atomic_op"):
        clause(f", atomic(type = {words['atomic_type']}, op = {mode})")
    return given(op, _CLAUSE_OPERANDS)
