"""The library's GlobalTensor, which has five dimensions, and whose type holds all that is known of them."""

from collections.abc import Sequence
from typing import NamedTuple

from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.pto.types import Array, Shape
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.lowering.emitc import spelling
from ptoas.lowering.layouts import SCALE_LAYOUTS

SCALE_BOX = BOX_LINES, 2


class Tensor(NamedTuple):
    """A size or a stride of None comes at run time."""

    dtype: str
    shape: Shape
    strides: Shape
    layout: Layout

    @property
    def cpp_type(self) -> str:
        shape, strides = _extents("Shape", self.shape), _extents("Stride", self.strides)
        return (
            f"GlobalTensor<{spelling.scalar_type(self.dtype)}, {shape}, {strides}, pto::{spelling.enum(self.layout)}>"
        )


def any_tensor(array: Array, layout: Layout) -> Tensor:
    """The type that can hold every view of one IR type and layout."""
    shape = (1, None, None, *SCALE_BOX) if is_cut_into_boxes(len(array.shape), layout) else array.shape
    return Tensor(array.dtype, (1,) * (MAX_RANK - len(shape)) + shape, (None,) * MAX_RANK, layout)


def is_cut_into_boxes(rank: int, layout: Layout) -> bool:
    """The IR may give MX scales as a matrix, but the library takes the boxes in which they are stored."""
    return rank == 2 and layout in SCALE_LAYOUTS


def _extents(template: str, extents: Sequence[int | None]) -> str:
    return f"pto::{template}<{', '.join(map(spelling.extent, extents))}>"
