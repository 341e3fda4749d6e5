"""What the vector ops share whose result has another shape or order than their sources."""

from collections.abc import Iterable
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.parser import Parser, UnresolvedOperand

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dps import VectorOp
from ptoas.dialects.pto.effects import Kind
from ptoas.dialects.pto.extents import known_valid_shape
from ptoas.dialects.pto.target import Arch
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import tile_of


class ReshapingOp(VectorOp):
    KIND: ClassVar[Kind] = Kind.PLAIN

    def dictated_shape(self) -> tuple[int, int] | None:
        """The most that the library writes of dst, if it goes by the sources and not by dst's valid shape."""
        return None

    def is_padded(self, name: str) -> bool:
        if name == "dst" and (written := self.dictated_shape()):
            valid = known_valid_shape(getattr(self, name))
            return any(size > (room or 0) for size, room in zip(written, valid, strict=True))
        return name in self.PADDED


def most_valid(tile: SSAValue) -> tuple[int, int]:
    rows, cols = known_valid_shape(tile)
    return tile_of(tile).rows if rows is None else rows, tile_of(tile).cols if cols is None else cols


def may_equal(size: int | None, other: int | None) -> bool:
    return size is None or other is None or size == other


def scaled(size: int | None, factor: int) -> int | None:
    return None if size is None else size * factor


def require_elements(op: PTOOp, *names: str) -> None:
    for name, tile in rules.tiles(op, *names):
        rules.require(
            0 not in tile.valid_shape,
            f"expects {name}'s valid sizes to be non-zero, not {shape_text(tile.valid_shape)}",
        )


def require_a5(arch: Arch) -> None:
    rules.require(arch is Arch.A5, f"is only supported on a5, not {arch}")


def parse_types_of(parser: Parser, names: Iterable[UnresolvedOperand]) -> list[SSAValue]:
    """`: A, B`, and no more than a type for each operand, so that other things may follow a comma."""
    values: list[SSAValue] = []
    for name in names:
        parser.parse_punctuation("," if values else ":", " and a type for each operand")
        values.append(parser.resolve_operand(name, parser.parse_type()))
    return values
