"""Matrix products of left and right into acc."""

from collections.abc import Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import UnitAttr, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute
from xdsl.irdl import irdl_attr_definition, operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import family
from ptoas.dialects.pto.enum_syntax import Spaced, parse_member
from ptoas.dialects.pto.mx_matmul import MX_K_UNIT
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType
from ptoas.dialects.vpto import cube_base
from ptoas.dialects.vpto.cube_base import CubeOp, bits, plain_syntax


class MadUnitFlag(StrEnum):
    CheckOnly = "check_only"
    CheckAndSet = "check_and_set"


class MadSatMode(StrEnum):
    Sat = "sat"
    NoSat = "nosat"


class Tf32Mode(StrEnum):
    RoundEven = "round_even"
    RoundAway = "round_away"


@irdl_attr_definition
class MadUnitFlagAttr(Spaced, EnumAttribute[MadUnitFlag]):
    name = "pto.mad_unit_flag_mode"


@irdl_attr_definition
class MadSatModeAttr(Spaced, EnumAttribute[MadSatMode]):
    name = "pto.mad_sat_mode"


@irdl_attr_definition
class Tf32ModeAttr(Spaced, EnumAttribute[Tf32Mode]):
    name = "pto.tf32_mode"


class ProductOp(CubeOp):
    """The operands lie packed: each strip has m rows, or n for rhs, rounded up to 16."""

    PIPE: ClassVar[Pipe | None] = Pipe.M
    READS: ClassVar[tuple[str, ...]] = ("lhs", "rhs", "bias")
    WRITES: ClassVar[tuple[str, ...]] = ("dst",)
    SPACES: ClassVar = {"lhs": Space.LEFT, "rhs": Space.RIGHT, "dst": Space.ACC, "bias": Space.BIAS}
    IS_MX: ClassVar[bool] = False

    def check(self, arch: Arch) -> None:
        super().check(arch)
        lhs, rhs, dst = (self.buffer(name).dtype for name in ("lhs", "rhs", "dst"))
        allowed = ("f8", "f4") if self.IS_MX else ("i8", "f16", "bf16", "f32", "f8", "hif8")
        require(
            family(lhs) == family(rhs) and family(lhs) in allowed,
            f"expects lhs and rhs to be of one kind among {', '.join(allowed)}, not {lhs} and {rhs}",
        )
        product = "i32" if family(lhs) == "i8" else "f32"
        require(family(dst) == product, f"expects dst to be {product} for {lhs} inputs, not {dst}")
        if self.operand("bias"):
            bias = self.buffer("bias").dtype
            require(bias == dst, f"expects bias to have dst's element type, {dst}, not {bias}")


class MadOp(ProductOp):
    """With one row and without `disable_gemv`, lhs and its scales lie in order, not in boxes."""

    unit_flag_mode = opt_prop_def(MadUnitFlagAttr)
    disable_gemv = opt_prop_def(UnitAttr)
    sat_mode = opt_prop_def(MadSatModeAttr)
    tf32_mode = opt_prop_def(Tf32ModeAttr)
    n_dir = opt_prop_def(UnitAttr)
    FIELDS: ClassVar = dict.fromkeys("mnk", bits(12, 1))
    ACCUMULATES: ClassVar[bool] = False

    def check(self, arch: Arch) -> None:
        super().check(arch)
        dtype = self.buffer("lhs").dtype
        require(not self.tf32_mode or dtype == "f32", f"takes tf32_mode only for f32 inputs, not for {dtype}")
        require(not self.sat_mode or family(dtype) != "i8", "takes sat or nosat only for floats")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if self.IS_MX and (k := constant_of(self.operand("k")) or 0) % MX_K_UNIT:
            yield f"has k = {k}, but the cube takes MX operands in multiples of {MX_K_UNIT}"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        operands = cube_base.parse_named(parser, (name for name, _ in cls.get_irdl_definition().operands))
        clauses: dict[str, Attribute] = {}
        if parser.parse_optional_keyword("unit_flag"):
            with parser.in_parens():
                clauses["unit_flag_mode"] = MadUnitFlagAttr(parse_member(parser, MadUnitFlag))
        if parser.parse_optional_keyword("disable_gemv"):
            clauses["disable_gemv"] = UnitAttr()
        if mode := parser.parse_optional_keyword_in(("sat", "nosat")):
            clauses["sat_mode"] = MadSatModeAttr(MadSatMode(mode))
        if not cls.IS_MX and parser.parse_optional_keyword("tf32_mode"):
            with parser.in_parens():
                clauses["tf32_mode"] = Tf32ModeAttr(parse_member(parser, Tf32Mode))
        if parser.parse_optional_keyword("n_dir"):
            clauses["n_dir"] = UnitAttr()
        clauses |= parser.parse_optional_attr_dict()
        return cls.make(cube_base.parse_types(parser, operands), attributes=clauses)

    def print(self, printer: Printer) -> None:
        clauses = (
            f" unit_flag({self.unit_flag_mode.data})" if self.unit_flag_mode else "",
            " disable_gemv" if self.disable_gemv else "",
            f" {self.sat_mode.data}" if self.sat_mode else "",
            f" tf32_mode({self.tf32_mode.data})" if self.tf32_mode else "",
            " n_dir" if self.n_dir else "",
        )
        cube_base.print_values(printer, " ", self.operands, "".join(clauses))
        self.print_attributes(printer, *self.properties)
        cube_base.print_types(printer, self.operands)


class _UnbiasedOp(MadOp):
    lhs = operand_def(PtrType)
    rhs = operand_def(PtrType)
    dst = operand_def(PtrType)
    m = operand_def(i64)
    n = operand_def(i64)
    k = operand_def(i64)


class _AccumulatingOp(_UnbiasedOp):
    READS: ClassVar[tuple[str, ...]] = ("lhs", "rhs", "dst")
    ACCUMULATES: ClassVar[bool] = True


class _BiasedOp(MadOp):
    lhs = operand_def(PtrType)
    rhs = operand_def(PtrType)
    dst = operand_def(PtrType)
    bias = operand_def(PtrType)
    m = operand_def(i64)
    n = operand_def(i64)
    k = operand_def(i64)


class MadPlainOp(_UnbiasedOp):
    """dst = lhs @ rhs, for m x k and k x n elements"""

    name = "pto.mad"


class MadAccOp(_AccumulatingOp):
    """dst += lhs @ rhs"""

    name = "pto.mad_acc"


class MadBiasOp(_BiasedOp):
    """dst = lhs @ rhs + bias, with bias added to each row"""

    name = "pto.mad_bias"


class MadMxOp(_UnbiasedOp):
    """dst = lhs @ rhs, each scaled by the exponents that were loaded for its address"""

    name = "pto.mad_mx"
    IS_MX: ClassVar = True


class MadMxAccOp(_AccumulatingOp):
    """dst += lhs @ rhs, each scaled by its exponents"""

    name = "pto.mad_mx_acc"
    IS_MX: ClassVar = True


class MadMxBiasOp(_BiasedOp):
    """dst = lhs @ rhs + bias, with lhs and rhs scaled by their exponents"""

    name = "pto.mad_mx_bias"
    IS_MX: ClassVar = True


class RawMadOp(ProductOp):
    """`xt` holds the sizes, and says what the sum starts from. The modes are those in CTRL."""

    READS: ClassVar[tuple[str, ...]] = ("lhs", "rhs", "bias", "dst")


class _UnbiasedRawOp(RawMadOp):
    lhs = operand_def(PtrType)
    rhs = operand_def(PtrType)
    dst = operand_def(PtrType)
    xt = operand_def(i64)
    SYNTAX: ClassVar[str] = plain_syntax("lhs", "rhs", "dst", "xt")


class _BiasedRawOp(RawMadOp):
    lhs = operand_def(PtrType)
    rhs = operand_def(PtrType)
    dst = operand_def(PtrType)
    bias = operand_def(PtrType)
    xt = operand_def(i64)
    SYNTAX: ClassVar[str] = plain_syntax("lhs", "rhs", "dst", "bias", "xt")


class MadRawOp(_UnbiasedRawOp):
    """`pto.mad` or `pto.mad_acc`, with its sizes and flags in one word."""

    name = "pto.mad_raw"


class MadBiasRawOp(_BiasedRawOp):
    """`pto.mad_bias`, with its sizes and flags in one word."""

    name = "pto.mad_bias_raw"


class MadMxRawOp(_UnbiasedRawOp):
    """`pto.mad_mx` or `pto.mad_mx_acc`, with its sizes and flags in one word."""

    name = "pto.mad_mx_raw"
    IS_MX: ClassVar = True


class MadMxBiasRawOp(_BiasedRawOp):
    """`pto.mad_mx_bias`, with its sizes and flags in one word."""

    name = "pto.mad_mx_bias_raw"
    IS_MX: ClassVar = True
