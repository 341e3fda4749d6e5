"""The families of ops that compute each element of a tile from the same element of their inputs."""

from collections.abc import Iterator, Mapping
from typing import ClassVar

from xdsl.dialects.utils import EnumAttribute
from xdsl.ir import SSAValue
from xdsl.irdl import operand_def

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.attributes import Precision
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dps import VectorOp, scratch_tile, tile_operand
from ptoas.dialects.pto.dtypes import FLOATS, NUMBERS, NUMBERS_AND_BF16, DTypes, dtype_of, family
from ptoas.dialects.pto.effects import Access, Phase, Role
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch, Pipe
from ptoas.dialects.pto.tile import Tile
from ptoas.dialects.pto.types import element_dtype, tile_of


def high_precision(op: PTOOp) -> EnumAttribute[Precision] | None:
    """The op's `precisionType`, if it asks for more than the default."""
    precision = op.properties.get("precisionType")
    return precision if isinstance(precision, EnumAttribute) and precision.data is Precision.HIGH_PRECISION else None


def scalar_tail(written: SSAValue, *read: SSAValue) -> Phase:
    """A scalar loop that ends a vector call, with no flag after it."""
    return Phase(Pipe.S, (Access(written, Role.WRITE), *(Access(value, Role.READ) for value in read)))


def scratch_like(value: SSAValue) -> Tile:
    """A plain vec tile with the element type and the valid shape of `value`."""
    tile = tile_of(value)
    plain = scratch_tile(value, tile.cols * tile.element_bytes, tile.rows)
    return plain._replace(valid_rows=tile.valid_rows, valid_cols=tile.valid_cols)


def exceeds(tile: Tile, other: Tile) -> bool:
    """Whether the types show that `tile` has valid elements where `other` has none."""
    sizes = zip(tile.valid_shape, other.valid_shape, strict=True)
    return any(size is not None and limit is not None and size > limit for size, limit in sizes)


def require_scalar_like(scalar: SSAValue, tile: SSAValue) -> None:
    """Integer scalars have no signedness, so only their width counts."""
    found, wanted = dtype_of(scalar.type), element_dtype(tile)
    rules.require(family(found) == family(wanted), f"expects scalar to have src's element type {wanted}, not {found}")


class ElementwiseOp(VectorOp):
    FILLS: ClassVar[bool] = True
    TAKES_TMP: ClassVar[bool] = False
    """Whether the library has no form without a `tmp` tile. `a3_scratch` gives the one that a3 needs."""
    SCALAR_LOOP_ON_A3: ClassVar[bool] = False
    LIBRARY_LACKS: ClassVar[Mapping[Arch, str]] = {}
    """Those of `DTYPES` that upstream accepts and the library does not."""

    def is_padded(self, name: str) -> bool:
        """The library goes over dst's valid region, even where a source's is smaller."""
        return name in self.PADDED or exceeds(tile_of(getattr(self, self.OUTS[0])), tile_of(getattr(self, name)))

    def has_scalar_loop(self, arch: Arch) -> bool:
        return arch is Arch.A3 and self.SCALAR_LOOP_ON_A3

    def missing_scratch(self, arch: Arch) -> Tile | None:
        if not self.TAKES_TMP or self.operand("tmp"):
            return None
        return self.a3_scratch() if arch is Arch.A3 else scratch_tile(self._dtype(), BLOCK_BYTES)

    def a3_scratch(self) -> Tile:
        return scratch_tile(self._dtype(), BLOCK_BYTES)

    def doubts(self, arch: Arch) -> Iterator[str]:
        yield from super().doubts(arch)
        if self.LIBRARY_LACKS and family(self._dtype()) in self.LIBRARY_LACKS.get(arch, "").split():
            yield f"has no form for {self._dtype()} in the library for {arch}"

    def _dtype(self) -> str:
        return next(element_dtype(value) for name in self.ONE_DTYPE if (value := self.operand(name)))

    def require_dst_apart(self, *names: str) -> None:
        for name in names:
            rules.require(
                self.operand(name) is not self.operand("dst"),
                f"expects {name} and dst to use different storage, as the library writes dst before it reads {name}",
            )


class UnaryOp(ElementwiseOp):
    src = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src",)
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src",)
    DTYPES: ClassVar[DTypes] = FLOATS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src", "dst")
        rules.same_valid(self, "src", "dst")


class BinaryOp(ElementwiseOp):
    src0 = tile_operand()
    src1 = tile_operand()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src0", "src1")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src0", "src1")
    DTYPES: ClassVar[DTypes] = NUMBERS

    def check_form(self, arch: Arch) -> None:
        rules.row_major(self, "src0", "src1", "dst")
        rules.same_valid(self, "src0", "src1", "dst")


class ScalarOp(ElementwiseOp):
    src = tile_operand()
    scalar = operand_def()
    dst = tile_operand()
    INS: ClassVar[tuple[str, ...]] = ("src", "scalar")
    IN_PLACE: ClassVar[tuple[str, ...]] = ("src",)
    DTYPES: ClassVar[DTypes] = NUMBERS_AND_BF16
    ROWS_MAY_DIFFER_ON: ClassVar[Arch | None] = None
    """The arch on which src and dst need agree only in their valid columns."""

    def check_form(self, arch: Arch) -> None:
        axes = (rules.COLS,) if arch is self.ROWS_MAY_DIFFER_ON else (rules.ROWS, rules.COLS)
        rules.same_valid(self, "src", "dst", axes=axes)
