"""What fills mat from gm or with a pattern, and the copies from it to bias and scaling."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import I64, IntegerAttr, i1, i32, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.irdl import irdl_attr_definition, operand_def, opt_operand_def, prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.enum_syntax import Spaced, parse_member
from ptoas.dialects.pto.rules import require
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe, Space
from ptoas.dialects.pto.types import PtrType
from ptoas.dialects.vpto import cube_base
from ptoas.dialects.vpto.bursts import PlainBurstCopyOp
from ptoas.dialects.vpto.cube_base import CubeOp, bits, given, plain_syntax

SMALL_C0 = 4
"""The elements that a line keeps with `smallc0_en`."""
SCALING_UNIT_BYTES = 64
_GROUPS = {
    "shape": ("n_value", "d_value"),
    "src_layout": ("src_inner_stride", "src_outer_stride"),
    "dst_group": ("group_count", "dst_loop2_stride", "dst_loop3_stride", "dst_loop4_stride"),
    "ctrl": ("l2_cache_ctrl", "smallc0_en"),
}


class FracMode(StrEnum):
    Nd2nz = "nd2nz"
    Dn2nz = "dn2nz"


@irdl_attr_definition
class FracModeAttr(Spaced, EnumAttribute[FracMode]):
    name = "pto.cube_load_frac_mode"


class CubeCopyOp(CubeOp):
    READS: ClassVar[tuple[str, ...]] = ("source",)
    WRITES: ClassVar[tuple[str, ...]] = ("destination",)


class MteGmL1Op(PlainBurstCopyOp):
    """Copies bursts of bytes from gm to mat."""

    name = "pto.mte_gm_l1"
    ROUTE: ClassVar = (Space.GM, Space.MAT)
    PIPE: ClassVar = Pipe.MTE2
    KIND: ClassVar = Kind.LOAD


class InboundOp(CubeCopyOp):
    SPACES: ClassVar = {"source": Space.GM, "destination": Space.MAT}
    PIPE: ClassVar[Pipe | None] = Pipe.MTE2
    KIND: ClassVar[Kind] = Kind.LOAD


class BoxingLoadOp(InboundOp):
    FIELDS: ClassVar = {
        **dict.fromkeys(("n_value", *_GROUPS["dst_group"]), bits(16)),
        **dict.fromkeys((*_GROUPS["src_layout"], "loop1_src_stride", "loop4_src_stride"), bits(40)),
        "d_value": bits(21),
    }

    def check(self, arch: Arch) -> None:
        super().check(arch)
        sizes = [DTYPE_BYTES[self.buffer(name).dtype] for name in self.SPACES]
        require(sizes[0] == sizes[1], "expects source and destination to have the same element size")
        if constant_of(self.operand("smallc0_en")):
            depth = constant_of(self.operand("d_value")) or 0
            require(depth <= SMALL_C0, f"expects d_value to be at most {SMALL_C0} with smallc0_en, not {depth}")


class MteGmL1FracOp(BoxingLoadOp):
    """Copies matrices from gm to mat, and cuts their lines into strips of 32 bytes, the last padded with zeros."""

    name = "pto.mte_gm_l1_frac"
    source = operand_def()
    destination = operand_def()
    n_value = operand_def(i64)
    d_value = operand_def(i64)
    src_inner_stride = operand_def(i64)
    group_count = operand_def(i64)
    dst_loop2_stride = operand_def(i64)
    dst_loop3_stride = operand_def(i64)
    dst_loop4_stride = operand_def(i64)
    l2_cache_ctrl = operand_def(i64)
    smallc0_en = operand_def(i1)
    src_outer_stride = opt_operand_def(i64)
    mode = prop_def(FracModeAttr)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        pointers = cube_base.parse_named(parser, cls.SPACES)
        parser.parse_punctuation(",")
        mode, groups = parse_member(parser, FracMode), {}
        for keyword, names in _GROUPS.items():
            parser.parse_punctuation(",")
            parser.parse_keyword(keyword)
            position = parser.pos
            found = parser.parse_comma_separated_list(Parser.Delimiter.PAREN, parser.parse_unresolved_operand)
            if not len(names) - (keyword == "src_layout") <= len(found) <= len(names):
                parser.raise_error(f"expected the operands {', '.join(names)}", position)
            groups[keyword] = dict(zip(names, found, strict=False))
        attributes = parser.parse_optional_attr_dict() | {"mode": FracModeAttr(mode)}
        parser.parse_punctuation(":")
        operands = {}
        for name, pointer in pointers.items():
            operands[name] = parser.resolve_operand(pointer, parser.parse_type())
            parser.parse_punctuation(",")
        parser.parse_keyword(mode)
        for keyword, group in groups.items():
            parser.parse_punctuation(",")
            parser.parse_keyword(keyword)
            is_bracketed = parser.parse_optional_punctuation("(")
            for place, (name, operand) in enumerate(group.items()):
                if place:
                    parser.parse_punctuation(",")
                operands[name] = parser.resolve_operand(operand, parser.parse_type())
            if is_bracketed:
                parser.parse_punctuation(")")
        return cls.make(operands, attributes=attributes)

    def print(self, printer: Printer) -> None:
        cube_base.print_values(printer, " ", self.operands[:2], f", {self.mode.data}")
        for keyword, names in _GROUPS.items():
            cube_base.print_values(printer, f", {keyword}(", given(self, names), ")")
        self.print_attributes(printer, "mode")
        cube_base.print_types(printer, self.operands[:2])
        printer.print_string(f", {self.mode.data}")
        for keyword, names in _GROUPS.items():
            is_bracketed = keyword == "src_layout"
            cube_base.print_types(printer, given(self, names), f", {keyword}{'(' if is_bracketed else ' '}")
            printer.print_string(")" * is_bracketed)


class TableCopyOp(CubeCopyOp):
    """A copy from mat whose lengths and gaps count units."""

    FIELDS: ClassVar = {
        "n_burst": bits(12),
        **dict.fromkeys(("len_burst", "nburst_src_gap", "nburst_dst_gap", "source_gap", "dst_gap"), bits(16)),
    }

    def check(self, arch: Arch) -> None:
        super().check(arch)
        if self.SPACES["destination"] is Space.BIAS:
            src, dst = (family(self.buffer(name).dtype) for name in self.SPACES)
            require(
                dst == {"f32": "f32", "f16": "f32", "bf16": "f32", "i32": "i32"}.get(src),
                f"copies f32, f16 or bf16 to f32, or i32 to i32, not {src} to {dst}",
            )


class _GroupedTableCopyOp(TableCopyOp):
    source = operand_def()
    destination = operand_def()
    len_burst = operand_def(i64)
    n_burst = operand_def(i64)
    nburst_src_gap = operand_def(i64)
    nburst_dst_gap = operand_def(i64)
    SYNTAX: ClassVar[str] = (
        "$source `,` $destination `,` $len_burst `nburst` `` `(` $n_burst `,` $nburst_src_gap `,` $nburst_dst_gap `)`"
        " attr-dict `:` type($source) `,` type($destination) `,` type($len_burst) `,` type($n_burst) `,`"
        " type($nburst_src_gap) `,` type($nburst_dst_gap)"
    )


class MteL1BtOp(_GroupedTableCopyOp):
    """Copies bursts of 32-byte units from mat to bias, and widens 16-bit floats."""

    name = "pto.mte_l1_bt"
    SPACES: ClassVar = {"source": Space.MAT, "destination": Space.BIAS}
    PIPE: ClassVar = Pipe.MTE1


class MteL1FbOp(_GroupedTableCopyOp):
    """Copies bursts of 64-byte units from mat to the fixpipe's buffer."""

    name = "pto.mte_l1_fb"
    SPACES: ClassVar = {"source": Space.MAT, "destination": Space.SCALING}
    PIPE: ClassVar = Pipe.FIX


class FillOp(CubeOp):
    fill_word_bits = prop_def(IntegerAttr[I64])
    PIPE: ClassVar[Pipe | None] = Pipe.MTE2
    WRITES: ClassVar[tuple[str, ...]] = ("dst",)
    SPACES: ClassVar = {"dst": Space.MAT}
    FIELDS: ClassVar = {
        "byte_offset": range(0, 1 << 32, BLOCK_BYTES),
        **dict.fromkeys(("repeat_times", "block_num_32b", "dst_gap_32b"), bits(15)),
    }

    @property
    def word_bits(self) -> int:
        return self.fill_word_bits.value.data

    def check(self, arch: Arch) -> None:
        super().check(arch)
        require(self.word_bits in (16, 32), f"expects fill_word_bits to be 16 or 32, not {self.word_bits}")


class RawFillL1Op(FillOp):
    """Fills runs of 32-byte blocks of mat, with gaps between them, from `byte_offset` on with a word."""

    name = "pto.raw_fill_l1"
    dst = operand_def()
    byte_offset = operand_def(i64)
    raw_value = operand_def(i32)
    repeat_times = operand_def(i64)
    block_num_32b = operand_def(i64)
    dst_gap_32b = operand_def(i64)
    SYNTAX: ClassVar = plain_syntax("dst", "byte_offset", "raw_value", "repeat_times", "block_num_32b", "dst_gap_32b")


class CreateCbufMatrixOp(FillOp):
    """Fills runs of 32-byte blocks of mat, with gaps between them, with a word."""

    name = "pto.create_cbuf_matrix"
    dst = operand_def(PtrType)
    raw_value = operand_def(i32)
    repeat_times = operand_def(i64)
    block_num_32b = operand_def(i64)
    dst_gap_32b = operand_def(i64)
    SYNTAX: ClassVar = plain_syntax("dst", "raw_value", "repeat_times", "block_num_32b", "dst_gap_32b")

    def check(self, arch: Arch) -> None:
        super().check(arch)
        wanted, found = f"ui{self.word_bits}", self.buffer("dst").dtype
        require(found == wanted, f"expects dst to point to {wanted} for its fill_word_bits, not to {found}")
