"""Copies between global memory and tiles."""

from collections.abc import Iterator
from math import prod
from typing import ClassVar, Self

from xdsl.dialects.builtin import BoolAttr, IndexType, i64
from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import Attribute, SSAValue
from xdsl.irdl import irdl_attr_definition, operand_def, opt_operand_def, opt_prop_def
from xdsl.parser import Parser
from xdsl.printer import Printer
from xdsl.utils.str_enum import StrEnum

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AtomicType, Layout, PadValue, STPhase
from ptoas.dialects.pto.base import SEGMENTED, Operands, constant_of
from ptoas.dialects.pto.dps import DpsOp, parse_typed_operand, print_typed_operands, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.effects import Access, Kind, Padded, Role
from ptoas.dialects.pto.enum_syntax import Bracketed, parse_enum
from ptoas.dialects.pto.extents import known_valid_shape, view_covers
from ptoas.dialects.pto.fixpipe import FixpipeOp, print_clause
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import PartitionTensorViewType, TileBufType, array_of, tile_of
from ptoas.dialects.pto.views import MakeTensorViewOp, PartitionViewOp

_TRANSFERABLE = DTypes("i8 i16 i32 i64 f16 bf16 f32", a5_also="f8 hif8 f8E8M0 f4")
_UNSCALED = DTypes("i32 f16 bf16 f32")
_SCALED = {"i32": DTypes("i8 f16", a5_also="bf16"), "f32": DTypes("i8", a5_also="f16 bf16 f32 hif8 f8")}
_WIDEST_ACCUMULATOR_ON_A3 = 4095


class PadMode(StrEnum):
    PadNull = "PadNull"
    PadFirstElem = "PadFirstElem"
    PadValue = "PadValue"


@irdl_attr_definition
class PadModeAttr(Bracketed, EnumAttribute[PadMode]):
    name = "pto.padmode"


def _ignored_stride(view: SSAValue, tile: SSAValue) -> Iterator[str]:
    """The library copies each line as one run of bytes, and so touches bytes that a view with gaps there leaves out."""
    maker, kind, shape = view.owner, tile_of(tile), array_of(view).shape
    while isinstance(maker, PartitionViewOp):
        maker = maker.source.owner
    if not isinstance(maker, MakeTensorViewOp) or len(maker.strides) != len(shape):
        return
    if not kind.is_boxed:
        axes = [-1 if kind.is_row_major else -2]
    elif maker.layout is None:
        axes = [-1, -2]  # The layout will be whichever fits.
    else:
        axes = {Layout.ND: [-1], Layout.DN: [-2]}.get(maker.layout.data, [])
    strides, valid = list(map(constant_of, maker.strides)), known_valid_shape(tile)
    if axes and all(
        -axis <= len(shape) and strides[axis] not in (None, 1) and shape[axis] != 1 and valid[axis] not in (0, 1)
        for axis in axes
    ):
        line = "row" if axes[0] == -1 else "column"
        yield (
            f"takes each {line} as contiguous, but the view's stride there is {strides[axes[0]]}; "
            "it touches other bytes than the view's, and sync does not cover those"
        )


class _InboundOp(DpsOp):
    INS: ClassVar[tuple[str, ...]] = ("src",)
    PIPE: ClassVar[Pipe | None] = Pipe.MTE2

    def check(self, arch: Arch) -> None:
        rules.in_space(self, (Space.VEC, Space.MAT), "dst")
        rules.dtype_in(self, _TRANSFERABLE, arch, "src", "dst")
        rules.same_element_size(self, "src", "dst")
        rules.positive_sizes(self, "src")


class TLoadOp(_InboundOp):
    """Copies a view of global memory into a tile."""

    name = "pto.tload"
    src = operand_def(PartitionTensorViewType)
    dst = tile_operand()
    pad_value = opt_operand_def()
    left_padding_num = opt_operand_def(IndexType)
    right_padding_num = opt_operand_def()
    init_condition = opt_operand_def()
    pad_mode = opt_prop_def(PadModeAttr)
    init_out_buffer = opt_prop_def(BoolAttr)
    irdl_options = SEGMENTED
    KIND: ClassVar = Kind.LOAD
    RESTATING_ATTRIBUTES: ClassVar = ("layout",)
    CLAUSES: ClassVar = (
        "pad_mode",
        "pad_value",
        "left_padding_num",
        "init_out_buffer",
        "right_padding_num",
        "init_condition",
    )
    """What may follow the attributes, each as `name = ...`, in this order."""

    def check(self, arch: Arch) -> None:
        super().check(arch)
        dst = tile_of(self.dst)
        if arch is Arch.A5 and dst.space is Space.VEC and dst.is_boxed:
            rules.require(dst.is_nz, "expects a boxed vec dst to use blayout=col_major, slayout=row_major on a5")
        if arch is Arch.A5 and dst.element_bytes == 8:
            rules.require(dst.pad in (PadValue.Null, PadValue.Zero), f"cannot pad {dst.dtype} with {dst.pad} on a5")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from _ignored_stride(self.src, self.dst)
        shape, dst = array_of(self.src).shape, tile_of(self.dst)
        if prod(size or 0 for size in shape) > dst.rows * dst.cols:
            yield f"loads {shape_text(shape)} elements into a tile of {shape_text(dst.shape)}"
        if len(self.operands) > 2 or self.init_out_buffer or (self.pad_mode and self.pad_mode.data != PadMode.PadNull):
            asked = ", ".join(name for name in self.CLAUSES if getattr(self, name))
            yield f"ignores {asked}: the library pads only by the tile type's pad; use that, or pto.tfillpad"

    def accesses(self, arch: Arch) -> list[Access]:
        src, dst = self.operands[:2]
        pads = tile_of(dst).pad is not PadValue.Null
        return [Access(src, Role.READ), Access(Padded(dst) if pads else dst, Role.WRITE)]

    def fills(self, arch: Arch) -> bool:
        return view_covers(self.src, self.dst)

    @classmethod
    def parse_outputs(cls, parser: Parser, inputs: Operands, attributes: dict[str, Attribute]) -> Self:
        parser.parse_keyword("outs")
        with parser.in_parens():
            operands = {**inputs, "dst": parse_typed_operand(parser)}
        attributes |= parser.parse_optional_attr_dict()
        for name in cls.CLAUSES:
            if parser.parse_optional_keyword(name):
                parser.parse_punctuation("=")
                if name == "pad_mode":
                    attributes[name] = parse_enum(parser, PadModeAttr)
                elif name == "init_out_buffer":
                    attributes[name] = parser.parse_attribute()
                else:
                    operands[name] = parse_typed_operand(parser)
        return cls.make(operands, attributes=attributes)

    def print_outputs(self, printer: Printer) -> None:
        print_clause(printer, " outs(", self.dst)
        printer.print_string(")")
        self.print_attributes(printer, *self.CLAUSES)
        for name in self.CLAUSES:
            if name in self.properties:
                printer.print_string(f" {name} = {self.properties[name]}")
            else:
                print_clause(printer, f" {name} = ", self.operand(name))


class TPrefetchOp(_InboundOp):
    """Brings a view of global memory into the cache, by way of dst, whose contents are lost."""

    name = "pto.tprefetch"
    src = operand_def(PartitionTensorViewType)
    dst = tile_operand()

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if tile_of(self.dst).space is Space.MAT:
            yield "has dst in mat, but the library takes its address for one in vec"

    def accesses(self, arch: Arch) -> list[Access]:
        return [Access(self.src, Role.READ), Access(Padded(self.dst), Role.WRITE)]


class TStoreOp(FixpipeOp):
    """Copies a tile's valid region to a view of global memory, or adds it there."""

    name = "pto.tstore"
    READS_ONLY_VALID: ClassVar = True
    src = tile_operand()
    dst = operand_def(PartitionTensorViewType)
    fp = opt_operand_def(TileBufType)
    preQuantScalar = opt_operand_def(i64)
    stPhase = opt_prop_def(attrs.STPhaseAttr, default_value=attrs.STPhaseAttr(STPhase.Unspecified))
    atomicType = opt_prop_def(attrs.AtomicTypeAttr, default_value=attrs.AtomicTypeAttr(AtomicType.AtomicNone))
    INS: ClassVar = ("src", "fp", "preQuantScalar")
    RESTATING_ATTRIBUTES: ClassVar = ("layout",)

    def check(self, arch: Arch) -> None:
        src = tile_of(self.src)
        rules.in_space(self, (Space.VEC, Space.ACC) if arch is Arch.A5 else (Space.VEC, Space.MAT, Space.ACC), "src")
        rules.positive_sizes(self, "dst")
        self.check_fixpipe(arch)
        if src.space is Space.ACC:
            self._check_accumulator(arch)
            return
        rules.dtype_in(self, _TRANSFERABLE, arch, "src")
        rules.same_element_size(self, "src", "dst")
        held, room = (prod(size or 0 for size in shape) for shape in (src.valid_shape, array_of(self.dst).shape))
        rules.require(held == room or 0 in (held, room), f"expects dst to have src's {held} valid elements, not {room}")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from _ignored_stride(self.dst, self.src)

    def _check_accumulator(self, arch: Arch) -> None:
        src = tile_of(self.src)
        if self.fp:
            phase = self.stPhase.data
            rules.require(phase is STPhase.Unspecified, f"takes no stPhase together with fp, but has {phase}")
        else:
            self.require_conversion(_SCALED[family(src.dtype)] if self.scale else _UNSCALED, arch)
        if self.preQuantScalar:
            rules.require(array_of(self.dst).dtype != "f8E5M2", "cannot scale to f8E5M2, only to f8E4M3 or hif8")
        rules.require(
            arch is Arch.A5 or src.cols <= _WIDEST_ACCUMULATOR_ON_A3,
            f"expects src to have at most {_WIDEST_ACCUMULATOR_ON_A3} columns on a3, not {src.cols}",
        )

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.FIX if self.source is Space.ACC else Pipe.MTE3

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        parser.parse_keyword("ins")
        with parser.in_parens():
            inputs = {
                "src": parse_typed_operand(parser),
                "fp": parse_typed_operand(parser) if parser.parse_optional_keyword("fp") else None,
                "preQuantScalar": parse_typed_operand(parser) if parser.parse_optional_punctuation(",") else None,
            }
        return cls.parse_outputs(parser, inputs, {})

    def print(self, printer: Printer) -> None:
        printer.print_string(" ins(")
        print_typed_operands(printer, [self.src])
        print_clause(printer, " fp ", self.fp)
        print_clause(printer, ", ", self.preQuantScalar)
        printer.print_string(")")
        self.print_outputs(printer)
