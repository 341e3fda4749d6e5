"""Matrix products on the cube unit."""

from collections.abc import Iterator
from typing import ClassVar

from xdsl.irdl import opt_prop_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import AccPhase, AccPhaseAttr, BLayout, SLayout
from ptoas.dialects.pto.buffers import require_own_pitch
from ptoas.dialects.pto.dps import DpsOp, tile_operand
from ptoas.dialects.pto.dtypes import DTypes, family
from ptoas.dialects.pto.extents import fold_covers, valid_extents
from ptoas.dialects.pto.rules import COLS, ROWS
from ptoas.dialects.pto.target import Arch, Pipe, Space
from ptoas.dialects.pto.tile import Tile, shape_text

_LARGEST_SIDE = 4095
_A5_LAYOUTS = {
    "lhs": (BLayout.ColMajor, SLayout.RowMajor),
    "rhs": (BLayout.RowMajor, SLayout.ColMajor),
    "dst": (BLayout.ColMajor, SLayout.RowMajor),
}


def _agree(first: Tile, first_axis: int, second: Tile, second_axis: int) -> bool:
    """In full size or in valid size: the library multiplies the valid regions."""
    one, other = first.shape[first_axis], second.shape[second_axis]
    return one == other or (first.valid_shape[first_axis] or one) == (second.valid_shape[second_axis] or other)


class MatmulOp(DpsOp):
    accPhase = opt_prop_def(AccPhaseAttr, default_value=AccPhaseAttr(AccPhase.Unspecified))
    PIPE: ClassVar[Pipe | None] = Pipe.M
    READS: ClassVar[tuple[str, ...]] = ("acc_in", "lhs", "lhs_scale", "rhs", "rhs_scale", "bias")
    DTYPES: ClassVar[DTypes] = DTypes("i8 f16 bf16 f32", a5_also="f8 hif8")
    ONE_ROW: ClassVar[bool] = False
    """Whether lhs and dst are vectors."""

    def fills(self, arch: Arch) -> bool:
        lhs, rhs, dst = map(self.operand, ("lhs", "rhs", "dst"))
        assert lhs and rhs and dst
        depth, cols = valid_extents(rhs)
        rows, depth = (1, depth) if self.ONE_ROW else valid_extents(lhs)
        return fold_covers(depth, (rows, cols), dst)

    def check(self, arch: Arch) -> None:
        rules.in_space(self, Space.LEFT, "lhs")
        rules.in_space(self, Space.RIGHT, "rhs")
        rules.in_space(self, Space.ACC, "acc_in", "dst")
        rules.in_space(self, Space.BIAS, "bias")
        tiles = dict(rules.tiles(self, "lhs", "rhs", "dst"))
        lhs, rhs, dst = tiles.values()
        rules.dtype_in(self, self.DTYPES, arch, "lhs", "rhs")
        if {family(lhs.dtype), family(rhs.dtype)} not in ({"f8"}, {"f4"}):
            rules.same_dtype(self, "lhs", "rhs")
        product = "i32" if family(lhs.dtype) == "i8" else "f32"
        rules.require(
            family(dst.dtype) == product, f"expects dst to be {product} for {lhs.dtype} inputs, not {dst.dtype}"
        )
        rules.same_dtype(self, "dst", "acc_in", "bias")
        require_own_pitch(self, "acc_in", "dst")
        rules.require(
            _agree(lhs, COLS, rhs, ROWS) and _agree(lhs, ROWS, dst, ROWS) and _agree(rhs, COLS, dst, COLS),
            "expects shapes MxK, KxN and MxN, not " + ", ".join(shape_text(tile.shape) for tile in tiles.values()),
        )
        sides = (lhs.valid_rows, lhs.valid_cols, rhs.valid_cols)
        rules.require(
            max(side or 0 for side in sides) <= _LARGEST_SIDE, f"expects m, k and n of at most {_LARGEST_SIDE}"
        )
        for name, tile in rules.tiles(self, *("lhs", "dst") * self.ONE_ROW):
            rules.require(tile.valid_rows in (1, None), f"expects {name} to have one valid row, not {tile.valid_rows}")
        for _, bias in rules.tiles(self, "bias"):
            rules.require(bias.rows == 1, f"expects bias to have one row, not {bias.rows}")
        if arch is Arch.A5:
            rules.row_major(self, "bias")
            for name, (blayout, slayout) in _A5_LAYOUTS.items():
                rules.require(
                    (tiles[name].blayout, tiles[name].slayout) == (blayout, slayout),
                    f"expects {name} to use blayout={blayout}, slayout={slayout} on a5",
                )

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if len({tile for _, tile in rules.tiles(self, "acc_in", "dst")}) > 1:
            yield "has different types for acc_in and dst, but the library takes one type for both"


class _PlainOp(MatmulOp):
    lhs = tile_operand()
    rhs = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("lhs", "rhs")


class _AccumulatingOp(MatmulOp):
    acc_in = tile_operand()
    lhs = tile_operand()
    rhs = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("acc_in", "lhs", "rhs")
    TIED: ClassVar[str] = "acc_in"


class _BiasedOp(MatmulOp):
    lhs = tile_operand()
    rhs = tile_operand()
    bias = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("lhs", "rhs", "bias")


class TMatmulOp(_PlainOp):
    """dst = lhs @ rhs"""

    name = "pto.tmatmul"


class TMatmulAccOp(_AccumulatingOp):
    """dst = acc_in + lhs @ rhs"""

    name = "pto.tmatmul.acc"


class TMatmulBiasOp(_BiasedOp):
    """dst = lhs @ rhs + bias, with bias added to each row"""

    name = "pto.tmatmul.bias"


class TGemvOp(_PlainOp):
    """dst = lhs @ rhs, for an lhs of one row"""

    name = "pto.tgemv"
    ONE_ROW: ClassVar = True


class TGemvAccOp(_AccumulatingOp):
    """dst = acc_in + lhs @ rhs, for an lhs of one row"""

    name = "pto.tgemv.acc"
    ONE_ROW: ClassVar = True


class TGemvBiasOp(_BiasedOp):
    """dst = lhs @ rhs + bias, for an lhs of one row"""

    name = "pto.tgemv.bias"
    ONE_ROW: ClassVar = True
