"""Copies between global memory and tiles, and from tile to tile."""

from collections.abc import Iterator
from math import prod
from typing import ClassVar

from xdsl.dialects.builtin import IndexType
from xdsl.irdl import irdl_op_definition, operand_def, opt_prop_def

from ptoas.dialects.pto import attributes as attrs
from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AtomicType, PadValue, ReluPreMode, SLayout, STPhase
from ptoas.dialects.pto.base import constant_of
from ptoas.dialects.pto.buffers import require_own_pitch
from ptoas.dialects.pto.dps import DpsOp, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.effects import Access, Kind, Padded, Role
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import PartitionTensorViewType, array_of, tile_of

_TRANSFERABLE = DTypes("i8 i16 i32 i64 f16 bf16 f32", a5_also="f8")
_FROM_ACCUMULATOR = DTypes("i32 f16 bf16 f32")

# (source space, destination space): the pipe that moves the data
_ROUTES = {
    (Space.VEC, Space.VEC): Pipe.V,
    (Space.VEC, Space.MAT): Pipe.MTE3,
    (Space.MAT, Space.LEFT): Pipe.MTE1,
    (Space.MAT, Space.RIGHT): Pipe.MTE1,
    (Space.MAT, Space.BIAS): Pipe.MTE1,
    (Space.MAT, Space.SCALING): Pipe.FIX,
    (Space.ACC, Space.MAT): Pipe.FIX,
    (Space.ACC, Space.VEC): Pipe.FIX,
}


@irdl_op_definition
class TLoadOp(DpsOp):
    """Copies a view of global memory into a tile."""

    name = "pto.tload"
    src = operand_def(PartitionTensorViewType)
    dst = tile_operand()
    INS: ClassVar = ("src",)
    PIPE: ClassVar = Pipe.MTE2
    KIND: ClassVar = Kind.LOAD
    UNSUPPORTED_ATTRIBUTES: ClassVar = ("pad_mode", "init_out_buffer")

    def check(self, arch: Arch) -> None:
        rules.in_space(self, (Space.VEC, Space.MAT), "dst")
        rules.dtype_in(self, _TRANSFERABLE, arch, "src", "dst")
        rules.same_element_size(self, "src", "dst")
        rules.positive_sizes(self, "src")
        dst = tile_of(self.dst)
        if arch is Arch.A5 and dst.space is Space.VEC and dst.is_boxed:
            is_nz = not dst.is_row_major and dst.slayout is SLayout.RowMajor
            rules.require(is_nz, "expects a boxed vec dst to use blayout=col_major, slayout=row_major on a5")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        shape, dst = array_of(self.src).shape, tile_of(self.dst)
        if prod(size or 0 for size in shape) > dst.rows * dst.cols:
            yield f"loads {shape_text(shape)} elements into a tile of {shape_text(dst.shape)}"

    def accesses(self, arch: Arch) -> list[Access]:
        pads = tile_of(self.dst).pad is not PadValue.Null
        return [Access(self.src, Role.READ), Access(Padded(self.dst) if pads else self.dst, Role.WRITE)]


class _FixpipeOp(DpsOp):
    """A copy that can transform an accumulator on its way out."""

    reluPreMode = opt_prop_def(attrs.ReluPreModeAttr, default_value=attrs.ReluPreModeAttr(ReluPreMode.NoRelu))
    READS: ClassVar[tuple[str, ...]] = ("src",)

    def check_fixpipe(self, source: Space) -> None:
        plain = self.reluPreMode.data is ReluPreMode.NoRelu
        rules.require(plain or source is Space.ACC, "takes reluPreMode only when src is in acc")


@irdl_op_definition
class TStoreOp(_FixpipeOp):
    """Copies a tile's valid region to a view of global memory, or adds it there."""

    name = "pto.tstore"
    src = tile_operand()
    dst = operand_def(PartitionTensorViewType)
    stPhase = opt_prop_def(attrs.STPhaseAttr, default_value=attrs.STPhaseAttr(STPhase.Unspecified))
    atomicType = opt_prop_def(attrs.AtomicTypeAttr, default_value=attrs.AtomicTypeAttr(AtomicType.AtomicNone))
    INS: ClassVar = ("src",)

    def check(self, arch: Arch) -> None:
        src = tile_of(self.src)
        rules.in_space(self, (Space.VEC, Space.ACC) if arch is Arch.A5 else (Space.VEC, Space.MAT, Space.ACC), "src")
        rules.positive_sizes(self, "dst")
        self.check_fixpipe(src.space)
        if src.space is Space.ACC:
            rules.dtype_in(self, DTypes("i32 f32"), arch, "src")
            rules.dtype_in(self, _FROM_ACCUMULATOR, arch, "dst")
        else:
            rules.dtype_in(self, _TRANSFERABLE, arch, "src")
            rules.same_element_size(self, "src", "dst")
            held, room = (prod(size or 0 for size in shape) for shape in (src.valid_shape, array_of(self.dst).shape))
            rules.require(
                held == room or 0 in (held, room), f"expects dst to have src's {held} valid elements, not {room}"
            )

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.FIX if tile_of(self.src).space is Space.ACC else Pipe.MTE3


class TileMoveOp(_FixpipeOp):
    accToVecMode = opt_prop_def(attrs.AccToVecModeAttr)

    @property
    def route(self) -> tuple[Space, Space]:
        (_, src), (_, dst) = rules.tiles(self, "src", "dst")
        return src.space, dst.space

    def check(self, arch: Arch) -> None:
        source, target = route = self.route
        possible = route in _ROUTES and (arch is Arch.A5 or route != (Space.VEC, Space.MAT))
        rules.require(possible, f"cannot move a tile from {source} to {target} on {arch}")
        self.check_fixpipe(source)
        if self.accToVecMode:
            rules.require(route == (Space.ACC, Space.VEC), "takes accToVecMode only from acc to vec")
        if source is Space.ACC:
            rules.dtype_in(self, DTypes("i32 f32"), arch, "src")
        elif target is not Space.BIAS:
            rules.same_element_size(self, "src", "dst")

    def pipe(self, arch: Arch) -> Pipe:
        return _ROUTES[self.route]


@irdl_op_definition
class TMovOp(TileMoveOp):
    """Copies a tile to another, which may differ in memory and layout."""

    name = "pto.tmov"
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src",)
    KIND: ClassVar = Kind.STREAM
    UNSUPPORTED_ATTRIBUTES: ClassVar = ("grpAxis",)

    def check(self, arch: Arch) -> None:
        super().check(arch)
        if arch is Arch.A3 or self.route[0] is Space.MAT:
            rules.same_shape(self, "src", "dst")
        if self.route[0] is Space.MAT:
            require_own_pitch(self, "src", "dst")


@irdl_op_definition
class TExtractOp(TileMoveOp):
    """dst = the window of src that starts at (index_row, index_col)"""

    name = "pto.textract"
    src = tile_operand()
    index_row = operand_def(IndexType)
    index_col = operand_def(IndexType)
    dst = tile_operand()
    INS: ClassVar = ("src", "index_row", "index_col")

    def check(self, arch: Arch) -> None:
        super().check(arch)
        src, dst = tile_of(self.src), tile_of(self.dst)
        rules.require(dst.space is not Space.BIAS, "cannot extract into bias")
        if src.space is not Space.ACC:
            rules.same_dtype(self, "src", "dst")
        if dst.space in (Space.LEFT, Space.RIGHT):
            rules.require(family(dst.dtype) in ("i8", "f8", "f16", "bf16", "f32"), f"cannot feed the cube {dst.dtype}")
        if self.route == (Space.VEC, Space.VEC):
            alike = (src.blayout, src.slayout) == (dst.blayout, dst.slayout)
            rules.require(alike, "expects src and dst to have the same layout from vec to vec")
        starts = constant_of(self.index_row), constant_of(self.index_col)
        for axis, start, size, room in zip(("rows", "columns"), starts, dst.shape, src.shape, strict=True):
            if start is not None:
                rules.require(0 <= start <= room - size, f"reads {axis} {start} to {start + size}, but src has {room}")

    def pipe(self, arch: Arch) -> Pipe:
        return Pipe.MTE1 if self.route[0] is Space.MAT else super().pipe(arch)
