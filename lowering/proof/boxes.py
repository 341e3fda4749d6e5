"""Partitions as boxes of indices, which tells them apart where the strides of their view are not constants."""

from collections import Counter
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.ir import Block, SSAValue

from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.effects import Target
from ptoas.dialects.pto.extents import is_rebound
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.views import MakeTensorViewOp, PartitionViewOp, view_sizes
from ptoas.lowering.analysis.byte_sets import Footprint
from ptoas.lowering.analysis.linear import Linear, Range
from ptoas.lowering.analysis.values import Trips, Values

_MOST_FACTORS = 16

_Product = tuple[int, Counter[Linear]]


class Box(NamedTuple):
    view: Hashable
    """Equal for views with the same pointer, shape and strides."""
    depth: int
    """How many loops can change the view."""
    axes: tuple[Footprint, ...]
    """The indices along each dimension."""

    def earlier(self, loop: Trips, distance: Linear) -> "Box | None":
        if self.depth >= loop.depth:
            return None
        return self._replace(axes=tuple(axis.earlier(loop, distance) for axis in self.axes))


def are_apart(first: Box | None, second: Box | None) -> bool:
    """As long as both accesses stay inside the view."""
    if first is None or second is None or first.view != second.view:
        return False
    return not all(map(Footprint.may_overlap, first.axes, second.axes))


def box_of(target: Target, values: Values) -> Box | None:
    """For a partition of a dense view with a stride that is not constant. Constant strides give exact bytes."""
    if (ops := _partition_and_view(target)) is None:
        return None
    part, view = ops
    strides, shape = tuple(map(values.of, view.strides)), _sizes(view.result, view.shape, values)
    if not any(stride.terms for stride in strides) or not _is_dense(view, values):
        return None
    made = view.ptr.owner
    depth = max(values.depth(made if isinstance(made, Block) else made.parent), *(x.depth for x in (*strides, *shape)))
    return Box((view.ptr, view.result.type, shape, strides), depth, axes_of(part, values))


def axes_of(part: PartitionViewOp, values: Values) -> tuple[Footprint, ...]:
    sizes = (each if isinstance(each, int) else values.range(each).high for each in view_sizes(part.result, part.sizes))
    return tuple(Footprint(Space.GM, values.of(at), max(size, 1)) for at, size in zip(part.offsets, sizes, strict=True))


def leaves_view(target: Target, values: Values) -> bool:
    """Whether a partition, of which all numbers are known, has indices that its view has not."""
    if (ops := _partition_and_view(target)) is None:
        return False
    part, view = ops
    rooms = zip(axes_of(part, values), _sizes(view.result, view.shape, values), strict=True)
    return not all(Range(0, size.range.high - 1).holds(axis.hull) for axis, size in rooms)


def _partition_and_view(target: Target) -> tuple[PartitionViewOp, MakeTensorViewOp] | None:
    part = target.owner if isinstance(target, SSAValue) else None
    if not isinstance(part, PartitionViewOp) or not isinstance(view := part.source.owner, MakeTensorViewOp):
        return None
    return (part, view) if len(part.offsets) == len(view.shape) == len(view.strides) else None


def _sizes(view: SSAValue, sizes: Sequence[SSAValue], values: Values) -> tuple[Linear, ...]:
    return tuple(Linear(each) if isinstance(each, int) else values.of(each) for each in view_sizes(view, sizes))


def _is_dense(view: MakeTensorViewOp, values: Values) -> bool:
    """Whether, in some order of the dimensions, each stride is the product of the sizes before it."""
    if view.layout and view.layout.data not in (Layout.ND, Layout.DN):
        return False
    if is_rebound(view.result) or any(is_rebound(each) for use in view.result.uses for each in use.operation.results):
        return False
    pairs = zip(view_sizes(view.result, view.shape), view.strides, strict=True)
    axes = [(_product(size, values), _product(stride, values)) for size, stride in pairs]
    expected: _Product = (1, Counter())
    axes = [axis for axis in axes if axis[0] != expected]
    while axis := next((each for each in axes if each[1] == expected), None):
        axes.remove(axis)
        expected = expected[0] * axis[0][0], expected[1] + axis[0][1]
    return not axes


def _product(value: int | SSAValue, values: Values) -> _Product:
    """A constant, and the other factors."""
    if isinstance(value, int):
        return value, Counter()
    constant, factors, pending = 1, Counter[Linear](), [value]
    for each in pending:
        if (number := values.of(each).value) is not None:
            constant *= number
        elif isinstance(each.owner, arith.MuliOp) and len(pending) < _MOST_FACTORS:
            pending += each.owner.operands
        else:
            factors[values.of(each)] += 1
    return constant, factors
