"""Vector ops that sort. They work on records of 8 bytes: a value, and the index that it came with."""

from collections.abc import Iterator
from typing import ClassVar, Self

from xdsl.dialects.builtin import BoolAttr, IntegerType, VectorType, i16
from xdsl.ir import SSAValue
from xdsl.irdl import opt_operand_def, opt_prop_def, var_operand_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import SEGMENTED, Operands, constant_of
from ptoas.dialects.pto.dps import parse_typed_operands, print_types, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import FLOATS, DTypes
from ptoas.dialects.pto.effects import FlagId, own_flags
from ptoas.dialects.pto.extents import is_covered, known_valid_shape
from ptoas.dialects.pto.reshaping import ReshapingOp, most_valid, parse_types_of
from ptoas.dialects.pto.target import Arch, Pipe, round_up
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import TileBufType, tile_of

SORT_BLOCK = 32
MERGED_RUNS = 4
RECORD_BYTES = 8
_LISTS = ("src0", "src1", "src2", "src3")


class TSort32Op(ReshapingOp):
    """dst = each run of 32 elements of src in descending order, each followed by its entry of idx"""

    name = "pto.tsort32"
    src = tile_operand()
    idx = tile_operand()
    tmp = opt_operand_def(TileBufType)
    dst = tile_operand()
    INS: ClassVar = ("src", "idx", "tmp")
    DTYPES: ClassVar = FLOATS
    READS: ClassVar = ("src", "idx")
    SCRATCH_ON_A5: ClassVar = True

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src", "idx", "dst")
        rules.dtype_in(self, DTypes("i32"), arch, "idx")

    def fills(self, arch: Arch) -> bool:
        """A short last block is sorted only with a tmp."""
        cols = known_valid_shape(self.src)[rules.COLS] or 0
        cols -= 0 if self.tmp else cols % SORT_BLOCK
        return is_covered(self.dst, rules.COLS, cols * RECORD_BYTES // tile_of(self.src).element_bytes)

    def dictated_shape(self) -> tuple[int, int]:
        rows, cols = most_valid(self.src)
        return rows, cols * RECORD_BYTES // tile_of(self.src).element_bytes

    def missing_scratch(self, arch: Arch) -> Tile | None:
        """The form without scratch drops a last run of fewer than 32."""
        src, cols = tile_of(self.src), known_valid_shape(self.src)[rules.COLS]
        if self.tmp or (cols is not None and cols % SORT_BLOCK == 0):
            return None
        return scratch_tile(self.src, round_up(cols or src.cols, SORT_BLOCK) * src.element_bytes)


class TMrgSortOp(ReshapingOp):
    """dst = the source with each four sorted runs of `blockLen` elements merged, or two to four sorted sources merged

    With `exhausted`, a merge of several sources stops when one of them runs out, and `excuted` (upstream's spelling)
    gets the number of records taken from each.
    """

    name = "pto.tmrgsort"
    srcs = var_operand_def(TileBufType)
    blockLen = opt_operand_def(IntegerType)
    dsts = var_operand_def(TileBufType)
    tmp = opt_operand_def(TileBufType)
    excuted = opt_operand_def(VectorType(i16, [4]))
    exhausted = opt_prop_def(BoolAttr)
    irdl_options = SEGMENTED
    INS: ClassVar = (*_LISTS, "blockLen", "tmp")
    OUTS: ClassVar = ("dst", "excuted")
    INNER_ATTRIBUTES: ClassVar = ("exhausted",)
    READS: ClassVar = _LISTS
    DTYPES: ClassVar = FLOATS
    ONE_DTYPE: ClassVar = (*_LISTS, "tmp", "dst")
    SCRATCH_ON_A5: ClassVar = True

    @property
    def dst(self) -> SSAValue:
        return self.dsts[0]

    def operand(self, name: str) -> SSAValue | None:
        if name in _LISTS:
            return dict(zip(_LISTS, self.srcs, strict=False)).get(name)
        return next(iter(self.dsts), None) if name == "dst" else super().operand(name)

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        parser.parse_punctuation("(")
        names = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_unresolved_operand)
        lacks_tmp = parser.parse_optional_keyword("no_tmp")
        attributes = parser.parse_optional_attr_dict()
        *first, last = values = parse_types_of(parser, names)
        operands: Operands
        if not isinstance(last.type, TileBufType):
            operands = {"srcs": first, "blockLen": last}
        else:
            operands = {"srcs": values} if lacks_tmp else {"srcs": first, "tmp": last}
        parser.parse_punctuation(")")
        parser.parse_keyword("outs")
        parser.parse_punctuation("(")
        dst, *counts = parse_typed_operands(parser)
        parser.parse_punctuation(")")
        attributes |= parser.parse_optional_attr_dict()
        return cls.make({**operands, "dsts": dst, "excuted": counts}, attributes=attributes)

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        printer.print_list(self.inputs(), printer.print_ssa_value)
        printer.print_string("" if self.tmp or self.blockLen else " no_tmp")
        printer.print_op_attributes({} if self.exhausted is None else {"exhausted": self.exhausted})
        print_types(printer, self.inputs())
        printer.print_string(")")
        self.print_outputs(printer)

    def check(self, arch: Arch) -> None:
        count = len(self.srcs)
        rules.require(len(self.dsts) == 1, f"expects one dst, not {len(self.dsts)}")
        if self.blockLen:
            is_plain = count == 1 and not (self.tmp or self.excuted or self.exhausted)
            rules.require(is_plain, "takes blockLen with one source only, and then no tmp, excuted or exhausted")
        else:
            rules.require(
                2 <= count <= len(_LISTS),
                f"expects 2 to 4 sources, not {count}; the last input is tmp unless 'no_tmp' follows it",
            )
            rules.require(self.excuted, "expects a vector<4xi16> after dst when it merges several sources")
        super().check(arch)

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, *self.ONE_DTYPE)
        for name, tile in rules.tiles(self, *self.ONE_DTYPE):
            rules.require(tile.rows == 1, f"expects {name} to have one row, not {tile.rows}")
        if (length := constant_of(self.blockLen)) is not None:
            rules.require(length > 0 and length % 64 == 0, f"expects blockLen to be a multiple of 64, not {length}")
        if self.tmp:
            room, needed = tile_of(self.tmp).cols, tile_of(self.dst).cols
            rules.require(room >= needed, f"expects tmp.cols >= dst.cols, not {room} and {needed}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        merged = sum(tile_of(src).valid_cols or 0 for src in self.srcs)
        if self.tmp and not self.exhausted and (room := tile_of(self.tmp).cols) < merged:
            yield f"merges {merged} columns into a tmp that has {room}"

    def fills(self, arch: Arch) -> bool:
        """Runs that do not make up a last four are left out."""
        if not self.blockLen:
            return True
        cols, group = known_valid_shape(self.srcs[0])[rules.COLS] or 0, MERGED_RUNS * (constant_of(self.blockLen) or 0)
        return group > 0 and is_covered(self.dst, rules.COLS, cols - cols % group)

    def dictated_shape(self) -> tuple[int, int] | None:
        return most_valid(self.srcs[0]) if self.blockLen else None

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return own_flags((Pipe.V, Pipe.S)) if self.exhausted else frozenset()

    def missing_scratch(self, arch: Arch) -> Tile | None:
        """The library merges all of the sources there, and then copies as much as dst takes."""
        if self.tmp or self.blockLen:
            return None
        dst = tile_of(self.dst)
        return scratch_tile(self.dst, max(dst.cols, sum(tile_of(src).cols for src in self.srcs)) * dst.element_bytes)
