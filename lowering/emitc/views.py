"""C++ for pointers and views of global memory."""

from collections.abc import Sequence
from typing import NamedTuple

from xdsl.ir import Operation, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import pointers, views
from ptoas.dialects.pto.attributes import Layout
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.collectives import CollectiveOp
from ptoas.dialects.pto.target import ceil_div
from ptoas.dialects.pto.types import PtrType, array_of
from ptoas.lowering.emitc import spelling
from ptoas.lowering.emitc.tensors import SCALE_BOX, Tensor, any_tensor, is_cut_into_boxes
from ptoas.lowering.emitc.writer import Binding, Expression, Writer, defining_op, handles, joined


class Extent(NamedTuple):
    """A size, a stride or an offset, with its value if that is known."""

    static: int | None
    expression: Expression

    @classmethod
    def fixed(cls, value: int) -> "Extent":
        return cls(value, Expression(str(value), Binding.UNARY))

    def times(self, other: "Extent") -> "Extent":
        if self.static is not None and other.static is not None:
            return Extent.fixed(self.static * other.static)
        if self.static == 0 or other.static == 1:
            return self
        if self.static == 1:
            return other
        text = f"{self.expression.at_most(Binding.PRODUCT)} * {other.expression.at_most(Binding.UNARY)}"
        return Extent(None, Expression(text, Binding.PRODUCT))

    def in_units_of(self, unit: int) -> "Extent":
        """Rounded up."""
        if self.static is not None:
            return Extent.fixed(ceil_div(self.static, unit))
        text = f"({self.expression.at_most(Binding.SUM)} + {unit - 1}) / {unit}"
        return Extent(None, Expression(text, Binding.PRODUCT))


_ONE = Extent.fixed(1)


@handles(views.AddPtrOp)
def _add_pointer(writer: Writer, op: views.AddPtrOp) -> None:
    text = f"{writer.operand(op.ptr, Binding.SUM)} + {writer.operand(op.offset, Binding.PRODUCT)}"
    writer.define(op.result, Expression(text, Binding.SUM))


@handles(pointers.PointerCastOp)
def _cast_pointer(writer: Writer, op: pointers.PointerCastOp) -> None:
    source, result = op.operands[0], op.results[0]
    before, after = writer.type_of(source), writer.type_of(result)
    if not isinstance(result.type, PtrType):
        address = f"reinterpret_cast<int64_t>({writer[source]})"
        expression = Expression(address) if after == "int64_t" else Expression(f"({after}){address}", Binding.UNARY)
    else:
        # An address has no sign to extend.
        is_narrow = not pointers.as_pointer(source.type) and "64" not in before
        text = f"(uint64_t)(u{before.removeprefix('u')}){writer.operand(source)}" if is_narrow else writer[source]
        expression = Expression(f"reinterpret_cast<{after}>({text})")
    writer.define(result, expression)


@handles(views.MakeTensorViewOp)
def _tensor_view(writer: Writer, op: views.MakeTensorViewOp) -> None:
    sizes, strides = _extents(writer, op.result)
    if is_cut_into_boxes(len(sizes), layout := writer.layouts[op.result]):
        sizes, strides = _scale_boxes(layout, sizes, sizes)
    else:
        sizes = _sizes(writer, op.result, op.shape)
    declare_view(writer, op.result, writer[op.ptr], sizes, strides)


@handles(views.PartitionViewOp)
def _partition_view(writer: Writer, op: views.PartitionViewOp) -> None:
    whole, strides = _extents(writer, op.source)
    sizes, offsets = _sizes(writer, op.result, op.sizes), _values(writer, op.offsets)
    steps = strides
    if is_cut_into_boxes(len(sizes), layout := writer.layouts[op.source]):
        _require_whole_boxes(op, layout, offsets)
        depth = _along_boxes(layout, whole)[1].in_units_of(SCALE_BOX[1]).times(Extent.fixed(SCALE_BOX[1]))
        steps = _along_boxes(layout, [depth, Extent.fixed(SCALE_BOX[0])])
        sizes, strides = _scale_boxes(layout, sizes, whole)
    if isinstance(maker := op.source.owner, views.MakeTensorViewOp):
        base = writer.operand(maker.ptr, Binding.SUM)
    else:
        base = writer.member(op.source, "data()")
    terms = [offset.times(step) for offset, step in zip(offsets, steps, strict=True)]
    parts = [term.expression.at_most(Binding.PRODUCT) for term in terms if term.static is None]
    constant = sum(term.static or 0 for term in terms)
    declare_view(writer, op.result, " + ".join([base, *parts, *[str(constant)] * bool(constant)]), sizes, strides)


@handles(views.ViewQueryOp)
def _view_query(writer: Writer, op: views.ViewQueryOp) -> None:
    sizes, strides = _extents(writer, op.tensor_view)
    extents = sizes if isinstance(op, views.GetTensorViewDimOp) else strides
    if (axis := constant_of(op.dim_index)) is None:
        index = writer.named(op.dim_index)
        *others, last = (extent.expression.at_most(Binding.SUM) for extent in extents)
        choices = "".join(f"{index} == {number} ? {text} : " for number, text in enumerate(others))
        expression = Expression(choices + last, Binding.LOOSE)
    else:
        # The index may have become a constant only after the op was verified.
        if not 0 <= axis < len(extents):
            raise op_error(op, f"asks for dimension {axis} of a view that has {len(extents)}")
        expression = extents[axis].expression
    writer.define(op.result, expression, may_inline=False)


def declare_view(
    writer: Writer, view: SSAValue, start: str, sizes: Sequence[Extent], strides: Sequence[Extent]
) -> None:
    """Declares a view that begins at the pointer `start`. The missing outer dimensions get a size of 1."""
    array, layout = array_of(view), writer.layouts[view]
    is_handed_on = any(_wants_any_tensor(use.operation, view) for use in view.uses)
    if is_handed_on and not is_cut_into_boxes(len(array.shape), layout):
        sizes, strides = _with_typed_rank(view, sizes, strides)
    missing = views.MAX_RANK - len(sizes)
    sizes, strides = [*[_ONE] * missing, *sizes], [*[sizes[0].times(strides[0])] * missing, *strides]
    if is_handed_on:
        tensor = any_tensor(array, layout)
    else:
        tensor = Tensor(array.dtype, _statics(sizes), _statics(strides), layout)
    arguments = [start, _given(sizes, tensor.shape), _given(strides, tensor.strides)]
    while arguments[-1] == "{}":
        arguments.pop()
    writer.tensors[view] = tensor
    name = writer.name(view, "view")
    writer.code.add(f"{writer.type_of(view)} {name} = {{{joined(arguments)}}};", serves=name)


def _wants_any_tensor(user: Operation, view: SSAValue) -> bool:
    """Whether the view will share a variable, a parameter or an array with views that may have other strides."""
    return view in user.members if isinstance(user, CollectiveOp) else not isinstance(user, PTOOp)


def _statics(extents: Sequence[Extent]) -> tuple[int | None, ...]:
    return tuple(None if extent.static == spelling.DYNAMIC else extent.static for extent in extents)


def _given(extents: Sequence[Extent], typed: Sequence[int | None]) -> str:
    texts = [extent.expression.text for extent, static in zip(extents, typed, strict=True) if static is None]
    return f"{{{joined(texts)}}}"


def _values(writer: Writer, values: Sequence[SSAValue]) -> list[Extent]:
    return [Extent(constant_of(value), writer.expressions[value]) for value in values]


def _sizes(writer: Writer, view: SSAValue, sizes: Sequence[SSAValue]) -> list[Extent]:
    """The type has the last word, if it has as many dimensions."""
    typed, given = array_of(view).shape, _values(writer, sizes)
    if len(typed) != len(given):
        return given
    return [
        Extent(None, size.expression) if static is None else Extent.fixed(static)
        for static, size in zip(typed, given, strict=True)
    ]


def _extents(writer: Writer, view: SSAValue) -> tuple[list[Extent], list[Extent]]:
    """The size and the stride of each dimension of the view's IR type."""
    op, rank = defining_op(view), len(array_of(view).shape)
    if isinstance(op, views.MakeTensorViewOp):
        sizes = zip(_sizes(writer, view, op.shape), _values(writer, op.shape), strict=True)
        return [given if typed.static is None else typed for typed, given in sizes], _values(writer, op.strides)
    if isinstance(op, views.PartitionViewOp):
        return _with_typed_rank(view, _sizes(writer, view, op.sizes), _extents(writer, op.source)[1])
    tensor = writer.tensor_of(view)
    if is_cut_into_boxes(rank, tensor.layout):
        raise op_error(op, f"hands on a matrix with the layout {tensor.layout} whose parts are used; hand on the parts")

    def stored(getter: str, statics: Sequence[int | None]) -> list[Extent]:
        return [
            Extent(None, Expression(writer.member(view, f"{getter}({axis})")))
            if static is None
            else Extent.fixed(static)
            for axis, static in enumerate(statics)
        ][-rank:]

    return stored("GetShape", tensor.shape), stored("GetStride", tensor.strides)


def _with_typed_rank(
    view: SSAValue, sizes: Sequence[Extent], strides: Sequence[Extent]
) -> tuple[list[Extent], list[Extent]]:
    """A partition's type may add outer dimensions of size 1, or leave out the first such."""
    typed, kept = array_of(view).shape, list(zip(sizes, strides, strict=True))
    dropped = [axis for axis, size in enumerate(sizes) if size.static == 1][: max(len(kept) - len(typed), 0)]
    kept = [each for axis, each in enumerate(kept) if axis not in dropped]
    kept[:0] = [(_ONE, Extent.times(*kept[0]))] * (len(typed) - len(kept))
    if len(kept) != len(typed) or any(
        None not in (size.static, static) and size.static != static
        for (size, _), static in zip(kept, typed, strict=True)
    ):
        raise op_error(defining_op(view), f"has sizes that are not those of {view.type}, which a user of it relies on")
    return [size for size, _ in kept], [stride for _, stride in kept]


def _along_boxes(layout: Layout, pair: Sequence[Extent]) -> list[Extent]:
    """From rows and columns to the dimensions in which a box of scales has 16 and 2 elements, or back."""
    return list(pair if layout is Layout.MX_A_ZZ else pair[::-1])


def _scale_boxes(layout: Layout, sizes: Sequence[Extent], whole: Sequence[Extent]) -> tuple[list[Extent], list[Extent]]:
    (lines, depth), (all_lines, all_depth) = (
        map(Extent.in_units_of, _along_boxes(layout, each), SCALE_BOX) for each in (sizes, whole)
    )
    box = Extent.fixed(SCALE_BOX[0] * SCALE_BOX[1])
    pitch = all_depth.times(box)
    shape = [_ONE, lines, depth, *map(Extent.fixed, SCALE_BOX)]
    return shape, [all_lines.times(pitch), pitch, box, Extent.fixed(SCALE_BOX[1]), _ONE]


def _require_whole_boxes(op: views.PartitionViewOp, layout: Layout, offsets: Sequence[Extent]) -> None:
    for offset, unit in zip(_along_boxes(layout, offsets), SCALE_BOX, strict=True):
        if (offset.static or 0) % unit:
            raise op_error(op, f"starts inside a box of {layout} scales: {offset.static} is no multiple of {unit}")
