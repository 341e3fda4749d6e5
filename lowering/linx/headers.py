"""The words that open a tile block, and what the target decides about them."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from ptoas.dialects.linx.instructions import DataAttributes, Instruction, MatrixAttributes, TileStart
from ptoas.dialects.linx.operations import per_element
from ptoas.dialects.linx.ops import Form
from ptoas.dialects.linx.releases import DEFAULT_RELEASE, Release
from ptoas.dialects.linx.words import text_of

T = TypeVar("T")

FILLER = Form("U32", 1, 1, 4, 128)
"""The smallest tile, which only takes up a place in a hand."""


class Target(NamedTuple):
    release: Release
    pes: int

    def stride_unit(self, form: Form) -> int:
        return form.element_bytes if self.release.old_layout else 1

    def mask(self, *, writes_shared: bool) -> str:
        """One PE loads a Shared tile for all."""
        return "1000" if self.pes == 1 else "0001" if writes_shared else "1111"


def _words(*instructions: Instruction | None) -> list[str]:
    """These are spelt alike in all releases."""
    return [text_of(each, DEFAULT_RELEASE) for each in instructions if each is not None]


def compute(operation: str, dtype: str, attributes: DataAttributes | None = None) -> list[str]:
    return _words(TileStart(operation, dtype), attributes)


def move(form: Form) -> list[str]:
    return compute("TMOV", form.dtype)


def transfer(form: Form, *, stores: bool) -> list[str]:
    cells = DataAttributes(f"{form.cells}2ND") if stores else DataAttributes(f"ND2{form.cells}", pad="Zero")
    return compute("TSTORE" if stores else "TLOAD", form.dtype, None if form.cells == "NORM" else cells)


def product(operation: str, lhs: Form, rhs: Form, release: Release) -> list[str]:
    other_type = DataAttributes(dtype=rhs.dtype, pad="Zero") if rhs.dtype != lhs.dtype else None
    transposes = MatrixAttributes(transposes_b=int(rhs.is_shared and release.transposes_shared_b))
    return [*compute(operation, lhs.dtype, other_type), text_of(transposes, release)]


def dimensions(form: Form, shape: Sequence[T]) -> list[T | int]:
    rows, cols = shape
    if (count := per_element(form.dtype)) > 1:  # Such a tile has a static shape.
        return [count * form.cols, rows, count * form.pitch]
    return [cols, rows, form.pitch] if form.cells in ("NORM", "BITS") else [cols, rows]


def accumulates(start: str) -> bool:
    return start.startswith("BSTART.CUBE") and ".ACC," in start


def is_fill(start: str) -> bool:
    return start.startswith("BSTART.TEPL TEXPANDS,")
