"""What the vector ops share whose result has another shape or order than their sources."""

from collections.abc import Iterable
from typing import ClassVar

from xdsl.ir import SSAValue
from xdsl.parser import Parser, UnresolvedOperand

from ptoas.dialects.pto import rules
from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.buffers import known_valid_shape
from ptoas.dialects.pto.dps import VectorOp
from ptoas.dialects.pto.effects import Access, FlagId, Kind, Padded
from ptoas.dialects.pto.target import Arch, Pipe
from ptoas.dialects.pto.tile import shape_text
from ptoas.dialects.pto.types import tile_of


def own_flags(*pairs: tuple[Pipe, Pipe]) -> frozenset[FlagId]:
    """The library takes id 0 for the flags inside these calls."""
    return frozenset(FlagId(source, target, 0) for source, target in pairs)


SCALAR_LOOP_FLAGS = own_flags((Pipe.V, Pipe.S), (Pipe.S, Pipe.V))
"""Those around a scalar loop inside a vector call. Seen from outside, such a call runs on V alone."""


class ReshapingOp(VectorOp):
    KIND: ClassVar[Kind] = Kind.PLAIN
    PADDED: ClassVar[tuple[str, ...]] = ("tmp",)
    """The tiles of which the library may touch any element, whatever their valid shape."""

    def accesses(self, arch: Arch) -> list[Access]:
        padded = {value: Padded(value) for name in self.PADDED if (value := self.operand(name))}
        return [
            Access(padded.get(target, target) if isinstance(target, SSAValue) else target, role)
            for target, role in super().accesses(arch)
        ]

    def has_scalar_loop(self, arch: Arch) -> bool:
        return False

    def library_flags(self, arch: Arch) -> frozenset[FlagId]:
        return SCALAR_LOOP_FLAGS if self.has_scalar_loop(arch) else frozenset()


def may_equal(size: int | None, other: int | None) -> bool:
    return size is None or other is None or size == other


def scaled(size: int | None, factor: int) -> int | None:
    return None if size is None else size * factor


def is_covered(tile: SSAValue, axis: int, written: int | None) -> bool:
    """Whether `written` rows or columns surely include all the valid ones."""
    if written is None:
        return False
    if written >= tile_of(tile).shape[axis]:
        return True
    valid = known_valid_shape(tile)[axis]
    return valid is not None and written >= valid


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
