"""Checks that op verifiers share. Each takes operands by name, and passes over those that are absent."""

from collections.abc import Iterator

from xdsl.utils.exceptions import VerifyException

from ptoas.dialects.pto.base import PTOOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, DTypes, family
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.tile import Tile, shape_text
from ptoas.dialects.pto.types import TileBufType, array_of, element_dtype

ROWS, COLS = 0, 1
_AXIS_NAMES = ("rows", "columns")


def require(condition: object, message: str) -> None:
    if not condition:
        raise VerifyException(message)


def one_of(words: list[str]) -> str:
    return words[0] if len(words) == 1 else f"{', '.join(words[:-1])} or {words[-1]}"


def tiles(op: PTOOp, *names: str) -> Iterator[tuple[str, Tile]]:
    for name in names:
        if (value := op.operand(name)) and isinstance(value.type, TileBufType):
            yield name, value.type.data


def _dtypes(op: PTOOp, names: tuple[str, ...]) -> list[tuple[str, str]]:
    return [(name, element_dtype(value)) for name in names if (value := op.operand(name))]


def in_space(op: PTOOp, spaces: Space | tuple[Space, ...], *names: str) -> None:
    allowed = (spaces,) if isinstance(spaces, Space) else spaces
    for name, tile in tiles(op, *names):
        if tile.space not in allowed:
            raise VerifyException(f"expects {name} in the {one_of(list(allowed))} address space, not {tile.space}")


def row_major(op: PTOOp, *names: str) -> None:
    for name, tile in tiles(op, *names):
        if not tile.is_row_major:
            found = f"but it is a col_major tile of {shape_text(tile.shape)}"
            spread = "; the rowexpand ops spread a column over a tile" * (tile.cols == 1 and name == "src1")
            raise VerifyException(f"expects {name} to use the row_major blayout, {found}{spread}")


def unboxed(op: PTOOp, *names: str) -> None:
    for name, tile in tiles(op, *names):
        require(not tile.is_boxed, f"expects {name} to use the none_box slayout")


def dtype_in(op: PTOOp, allowed: DTypes, arch: Arch, *names: str) -> None:
    families = allowed.on(arch)
    for name, dtype in _dtypes(op, names):
        if family(dtype) not in families:
            raise VerifyException(f"expects {name}'s element type to be {one_of(families)} on {arch}, not {dtype}")


def same_dtype(op: PTOOp, *names: str) -> None:
    (first, expected), *others = _dtypes(op, names)
    for name, dtype in others:
        if dtype != expected:
            raise VerifyException(
                f"expects {first} and {name} to have the same element type, not {expected} and {dtype}"
            )


def same_element_size(op: PTOOp, *names: str) -> None:
    (first, expected), *others = _dtypes(op, names)
    for name, dtype in others:
        if DTYPE_BYTES[dtype] != DTYPE_BYTES[expected]:
            raise VerifyException(
                f"expects {first} and {name} to have the same element size, not {expected} and {dtype}"
            )


def same_shape(op: PTOOp, *names: str) -> None:
    (first, expected), *others = tiles(op, *names)
    for name, tile in others:
        if tile.shape != expected.shape:
            shapes = f"{shape_text(expected.shape)} and {shape_text(tile.shape)}"
            raise VerifyException(f"expects {first} and {name} to have the same shape, not {shapes}")


def same_valid(op: PTOOp, *names: str, axes: tuple[int, ...] = (ROWS, COLS)) -> None:
    """The valid sizes agree wherever the types give them."""
    found = list(tiles(op, *names))
    for axis in axes:
        known = [(name, size) for name, tile in found if (size := tile.valid_shape[axis]) is not None]
        for name, size in known[1:]:
            if size != known[0][1]:
                raise VerifyException(
                    f"expects {known[0][0]} and {name} to have the same valid {_AXIS_NAMES[axis]}, "
                    f"not {known[0][1]} and {size}"
                )


def is_empty(op: PTOOp, name: str) -> bool:
    """Front ends give an idle core 0x0 tiles to write, whatever the sources hold."""
    return all(tile.valid_shape == (0, 0) for _, tile in tiles(op, name))


def positive_sizes(op: PTOOp, name: str) -> None:
    if view := op.operand(name):
        require(0 not in array_of(view).shape, f"expects {name}'s static sizes to be positive")


def at_least_bytes(op: PTOOp, name: str, size: int) -> None:
    for _, tile in tiles(op, name):
        require(tile.size_bytes >= size, f"expects {name} to hold at least {size} bytes, not {tile.size_bytes}")
