"""Copies of a whole tile."""

from typing import ClassVar, Self

from xdsl.dialects.builtin import i64
from xdsl.ir import SSAValue
from xdsl.irdl import opt_operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import SLayout
from ptoas.dialects.pto.buffers import require_own_pitch
from ptoas.dialects.pto.dps import parse_typed_operand, tile_operand
from ptoas.dialects.pto.effects import Access, Kind, Phase, Role
from ptoas.dialects.pto.extents import known_valid_shape, tile_covers
from ptoas.dialects.pto.fixpipe import TileMoveOp, print_clause
from ptoas.dialects.pto.modes import MxGroupAxis, MxGroupAxisAttr
from ptoas.dialects.pto.target import Arch, Pipe, Space, round_up
from ptoas.dialects.pto.tile import BOX_LINES, SCALE_FRACTAL, shape_text
from ptoas.dialects.pto.types import TileBufType, tile_of

_EXPONENT_TYPES = ["ui8", "!pto.hif8", "!pto.f8E8M0"]
_REPACK_HEADER_BYTES = 64


class TMovOp(TileMoveOp):
    """Copies a tile to another, which may differ in memory and layout.

    A second tile in scaling scales an accumulator. One in vec is the scratch with which a5 repacks MX exponents
    into the boxes that the cube reads.
    """

    name = "pto.tmov"
    src = tile_operand()
    dst = tile_operand()
    fp = opt_operand_def(TileBufType)
    preQuantScalar = opt_operand_def(i64)
    grpAxis = opt_prop_def(MxGroupAxisAttr)
    INS: ClassVar = ("src", "fp", "preQuantScalar")
    KIND: ClassVar = Kind.STREAM
    SCRATCH: ClassVar = ("fp",)
    """In a repack only."""

    @property
    def tmp(self) -> SSAValue | None:
        return second if (second := self.fp) and tile_of(second).space is not Space.SCALING else None

    @property
    def fp_tile(self) -> SSAValue | None:
        return None if self.tmp else self.fp

    @property
    def groups_rows(self) -> bool:
        return self.grpAxis is not None and self.grpAxis.data is MxGroupAxis.Axis0

    def check(self, arch: Arch) -> None:
        if self.tmp:
            self._check_repack(arch)
            return
        super().check(arch)
        source, target = self.route
        rules.require(not self.grpAxis, "takes grpAxis only for a repack, which has a tmp tile in vec after src")
        rules.require(not (self.scale and self.is_split), "takes only a single accToVecMode with fp or preQuantScalar")
        if source is not Space.ACC and target is not Space.BIAS:
            rules.same_element_size(self, "src", "dst")
        if arch is Arch.A3 or source is Space.MAT:
            rules.same_shape(self, "src", "dst")
        if source is Space.MAT:
            require_own_pitch(self, "src", "dst")

    def _check_repack(self, arch: Arch) -> None:
        src, dst = tile_of(self.src), tile_of(self.dst)
        rules.require(src.space is not Space.ACC, "expects fp in the scaling address space")
        rules.require(arch is Arch.A5, "repacks with a tmp tile only on a5")
        rules.require(
            not (self.preQuantScalar or self.accToVecMode or self.has_relu),
            "takes no preQuantScalar, accToVecMode or reluPreMode for a repack",
        )
        rules.in_space(self, Space.VEC, "src", "tmp", "dst")
        rules.require(len(set(self.operands)) == 3, "expects src, tmp and dst to be three different tiles")
        rules.same_dtype(self, "src", "tmp", "dst")
        rules.require(src.dtype in _EXPONENT_TYPES, f"repacks {rules.one_of(_EXPONENT_TYPES)}, not {src.dtype}")
        rules.row_major(self, "src", "dst")
        rules.unboxed(self, "src")
        rules.require(dst.slayout is SLayout.RowMajor, "expects dst to use the row_major slayout")
        require_own_pitch(self, "src", "tmp", "dst")
        sizes = [size for size in (*src.valid_shape, *dst.valid_shape) if size is not None]
        rules.require(len(sizes) == 4, "expects src and dst to have static valid shapes for a repack")
        src_rows, src_cols, rows, cols = sizes
        rules.require(
            src_rows * src_cols == rows * cols,
            f"expects as many valid elements in dst as in src, not {rows}x{cols} for {src_rows}x{src_cols}",
        )
        rules.require(
            src_cols == src.cols or (src_rows == 1 and not self.groups_rows),
            f"expects src's valid elements to have no gaps, but {src_cols} of its {src.cols} columns are valid",
        )
        if self.groups_rows:
            rules.require(
                src_rows > 0 and src_rows % 2 == src_cols % BOX_LINES == 0,
                f"expects src's valid shape to be whole boxes of 2x16 for axis0, not {shape_text(src.valid_shape)}",
            )
            return
        rules.require(cols % 2 == 0, f"expects dst to have an even number of valid columns, not {cols}")
        padded = round_up(rows, BOX_LINES) * cols
        rules.at_least_bytes(self, "src", padded)
        rules.at_least_bytes(self, "dst", padded)
        rules.at_least_bytes(self, "tmp", _REPACK_HEADER_BYTES + padded // BOX_LINES)

    def pipe(self, arch: Arch) -> Pipe:
        dst = tile_of(self.dst)
        # MX scales lie beside left and right. The rest of scaling is the fixpipe's own buffer.
        if dst.space is Space.SCALING and dst.dtype != "!pto.f8E8M0" and dst.fractal != SCALE_FRACTAL:
            return Pipe.FIX
        return super().pipe(arch)

    def accesses(self, arch: Arch) -> list[Access]:
        read = filter(None, (self.src, self.fp_tile))
        copy = [*(Access(tile, Role.READ) for tile in read), Access(self.dst, Role.WRITE)]
        if (tmp := self.tmp) is None or self.groups_rows:
            return copy
        # Along axis 1, the library also zeroes src's rows up to a whole box.
        return [*copy, Access(self.src, Role.WRITE), Access(tmp, Role.SCRATCH)]

    def phases(self, arch: Arch) -> tuple[Phase, ...]:
        src, dst = tile_of(self.src), tile_of(self.dst)
        keeps_order = (src.blayout, src.slayout) == (dst.blayout, dst.slayout)
        return (Phase(self.pipe(arch), tuple(self.accesses(arch)), self.KIND if keeps_order else Kind.PLAIN),)

    def needs_disjoint_tiles(self) -> bool:
        return self.tmp is not None

    def fills(self, arch: Arch) -> bool:
        if self.tmp:
            (rows, cols), dst = known_valid_shape(self.src), tile_of(self.dst)
            return self.groups_rows and (rows or 0) * (cols or 0) >= dst.rows * dst.cols
        return self.source is Space.MAT or (not self.goes_to_a_vector_core and tile_covers(self.src, self.dst))

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        with parser.in_parens():
            inputs = {"src": parse_typed_operand(parser)}
            while "preQuantScalar" not in inputs and parser.parse_optional_punctuation(","):
                value = parse_typed_operand(parser)
                inputs["fp" if isinstance(value.type, TileBufType) and "fp" not in inputs else "preQuantScalar"] = value
        return cls.parse_outputs(parser, inputs, {})

    def print(self, printer: Printer) -> None:
        print_clause(printer, " ins(", self.src)
        print_clause(printer, ", ", self.fp)
        print_clause(printer, ", ", self.preQuantScalar)
        printer.print_string(")")
        self.print_outputs(printer)
