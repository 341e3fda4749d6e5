"""a5's matrix products in which each 32 elements along k share a scale."""

from collections.abc import Iterator
from typing import ClassVar

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.dps import DpsOp, tile_operand
from ptoas.dialects.pto.dtypes import DTypes
from ptoas.dialects.pto.matmul import MatmulOp
from ptoas.dialects.pto.target import Arch, Pipe, Space, ceil_div
from ptoas.dialects.pto.tile import MX_GROUP, SCALE_FRACTAL, Tile, shape_text
from ptoas.dialects.pto.types import tile_of

MX_K_UNIT = 64
BYTES_PER_SCALE_ADDRESS = 16
"""The cube looks for a matrix's MX scales at the matrix's address divided by this."""


def _scale_shapes(matrix: Tile) -> tuple[tuple[int | None, ...], ...]:
    """The shape and the valid shape of the scales of a left or a right tile."""

    def groups(size: int | None) -> int | None:
        return size and ceil_div(size, MX_GROUP)

    shapes = matrix.shape, matrix.valid_shape
    return tuple((rows, groups(cols)) if matrix.space is Space.LEFT else (groups(rows), cols) for rows, cols in shapes)


def _check_scale_shape(name: str, scale: Tile, matrix: Tile) -> None:
    whole, valid = _scale_shapes(matrix)
    form = "[M, ceil(K/32)]" if matrix.space is Space.LEFT else "[ceil(K/32), N]"
    for axis in (rules.ROWS, rules.COLS):
        size, valid_size = scale.shape[axis], scale.valid_shape[axis]
        rules.require(
            size in (whole[axis], valid[axis]),
            f"expects {name}'s shape to be {form}, {shape_text(whole)}, not {shape_text(scale.shape)}",
        )
        rules.require(
            valid_size == valid[axis] or None in (valid_size, valid[axis]),
            f"expects {name}'s valid shape to be {form}, {shape_text(valid)}, not {shape_text(scale.valid_shape)}",
        )


def _layout_fault(name: str, scale: Tile, matrix: Tile) -> str | None:
    order = "row_major" if matrix.space is Space.LEFT else "col_major"
    if (scale.blayout.value, scale.slayout.value, scale.fractal) == (order, order, SCALE_FRACTAL):
        return None
    return f"expects {name} to use blayout={order}, slayout={order}, fractal={SCALE_FRACTAL}"


class MxMatmulOp(MatmulOp):
    DTYPES: ClassVar[DTypes] = DTypes("", a5_also="f8 f4")

    def _scales(self) -> Iterator[tuple[str, Tile, Tile]]:
        pairs = zip(rules.tiles(self, "lhs_scale", "rhs_scale"), rules.tiles(self, "lhs", "rhs"), strict=True)
        return ((name, scale, matrix) for (name, scale), (_, matrix) in pairs)

    def check(self, arch: Arch) -> None:
        rules.require(arch is Arch.A5, "is only supported on a5")
        super().check(arch)
        rules.in_space(self, Space.SCALING, "lhs_scale", "rhs_scale")
        for name, tile in rules.tiles(self, "lhs", "rhs"):
            rules.require(tile.dtype != "f8E4M3", f"expects {name} to be f8E4M3FN, not f8E4M3, which has infinities")
            k = tile.cols if name == "lhs" else tile.rows
            rules.require(k % MX_K_UNIT == 0, f"expects {name}'s physical K to be a multiple of {MX_K_UNIT}, not {k}")
            rules.require(0 not in tile.valid_shape, f"expects {name} to have valid elements")
        for name, scale, matrix in self._scales():
            _check_scale_shape(name, scale, matrix)
            if not self.ONE_ROW and (fault := _layout_fault(name, scale, matrix)):
                rules.require(False, fault)
        if self.ONE_ROW:
            rules.same_valid(self, "dst", "acc_in", "bias")

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        yield from filter(None, (_layout_fault(*each) for each in self._scales()))


class _PlainOp(MxMatmulOp):
    lhs = tile_operand()
    lhs_scale = tile_operand()
    rhs = tile_operand()
    rhs_scale = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("lhs", "lhs_scale", "rhs", "rhs_scale")


class _AccumulatingOp(MxMatmulOp):
    acc_in = tile_operand()
    lhs = tile_operand()
    lhs_scale = tile_operand()
    rhs = tile_operand()
    rhs_scale = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("acc_in", *_PlainOp.INS)
    TIED: ClassVar[str] = "acc_in"


class _BiasedOp(MxMatmulOp):
    lhs = tile_operand()
    lhs_scale = tile_operand()
    rhs = tile_operand()
    rhs_scale = tile_operand()
    bias = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = (*_PlainOp.INS, "bias")


class TMatmulMxOp(_PlainOp):
    """dst = (lhs * lhs_scale) @ (rhs * rhs_scale)"""

    name = "pto.tmatmul.mx"


class TMatmulMxAccOp(_AccumulatingOp):
    """dst = acc_in + (lhs * lhs_scale) @ (rhs * rhs_scale)"""

    name = "pto.tmatmul.mx.acc"


class TMatmulMxBiasOp(_BiasedOp):
    """dst = (lhs * lhs_scale) @ (rhs * rhs_scale) + bias, with bias added to each row"""

    name = "pto.tmatmul.mx.bias"


class TGemvMxOp(_PlainOp):
    """dst = (lhs * lhs_scale) @ (rhs * rhs_scale), for an lhs of one row"""

    name = "pto.tgemv.mx"
    ONE_ROW: ClassVar = True


class TGemvMxAccOp(_AccumulatingOp):
    """dst = acc_in + (lhs * lhs_scale) @ (rhs * rhs_scale), for an lhs of one row"""

    name = "pto.tgemv.mx.acc"
    ONE_ROW: ClassVar = True


class TGemvMxBiasOp(_BiasedOp):
    """dst = (lhs * lhs_scale) @ (rhs * rhs_scale) + bias, for an lhs of one row"""

    name = "pto.tgemv.mx.bias"
    ONE_ROW: ClassVar = True


class TGetScaleAddrOp(DpsOp):
    """Gives dst the address at which the cube looks for the scales of src, a left or right tile."""

    name = "pto.tget_scale_addr"
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar = ("src",)
    PIPE: ClassVar = Pipe.S
    WRITES: ClassVar = ()
    BINDS: ClassVar = ("dst",)
    HOLDS: ClassVar = ("src",)
    """Another tile in src's bytes would have its scales in dst's."""

    def check(self, arch: Arch) -> None:
        rules.require(arch is Arch.A5, "is only supported on a5")
        rules.in_space(self, Space.SCALING, "dst")
        rules.in_space(self, (Space.LEFT, Space.RIGHT), "src")
        _check_scale_shape("dst", tile_of(self.dst), tile_of(self.src))

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if fault := _layout_fault("dst", tile_of(self.dst), tile_of(self.src)):
            yield fault
