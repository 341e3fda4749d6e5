"""The layout of each view of global memory, which the library wants at compile time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from math import prod

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.dialects.func import CallOp, ReturnOp
from xdsl.ir import Operation, SSAValue
from xdsl.passes import ModulePass

from ptoas.dialects.context import report
from ptoas.dialects.diagnostics import about, op_error
from ptoas.dialects.pto.attributes import Layout, LayoutAttr, SLayout
from ptoas.dialects.pto.base import PTOOp, constant_of, functions
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.queues import DeclareGlobalOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.tile import BOX_LINES, SCALE_FRACTAL, Tile
from ptoas.dialects.pto.types import TileBufType, ViewType, array_of, element_dtype
from ptoas.dialects.pto.views import MakeTensorViewOp, PartitionViewOp
from ptoas.lowering.analysis.graphs import reached
from ptoas.lowering.analysis.handovers import handovers

Place = SSAValue | tuple[str, int]
"""A view, or a function's name and the position of a parameter. Its result has the position `RESULT`."""

RESULT = -1
SCALE_LAYOUTS = (Layout.MX_A_ZZ, Layout.MX_B_NN)


class InferLayout(ModulePass):
    """Give each tensor view the layout that its strides and the tiles that it is copied to or from call for."""

    name = "pto-infer-layout"

    def apply(self, ctx: Context, op: ModuleOp) -> None:
        for group in _groups(op):
            makers = _makers(group)
            for maker in makers:
                _check_given(ctx, maker)
            if unset := [maker for maker in makers if maker.layout is None]:
                choices = [[maker.layout.data] if maker.layout else _possible(maker) for maker in makers]
                shared = [layout for layout in choices[0] if all(layout in each for each in choices)]
                chosen = _choose(shared, group) if shared else None
                for maker in unset:
                    maker.layout = LayoutAttr(chosen or _possible(maker)[0])


def view_layouts(module: ModuleOp) -> dict[Place, Layout]:
    """Views that may be one and the same share a layout. One from outside gets the layout that its users want."""
    layouts: dict[Place, Layout] = {}
    for group in _groups(module):
        found: dict[Layout, MakeTensorViewOp] = {}
        for maker in _makers(group):
            found.setdefault(maker.layout.data if maker.layout else _possible(maker)[0], maker)
        if len(found) > 1:
            (first, one), (second, other), *_ = found.items()
            raise op_error(
                other,
                f"has the layout {second}, but a branch, a loop or a call mixes its view with one of {first}",
                about(one, "note", "the other view is made here"),
            )
        # An entry that no view describes is filled row after row.
        has_entry = any(isinstance(each, SSAValue) and isinstance(each.owner, DeclareGlobalOp) for each in group)
        possible = list(found) or ([Layout.ND] if has_entry else list(Layout))
        layouts |= dict.fromkeys(group, possible[0] if len(possible) == 1 else _choose(possible, group))
    return layouts


def _groups(module: ModuleOp) -> Iterator[list[Place]]:
    neighbours: dict[Place, list[Place]] = defaultdict(list)
    for first, second in _links(module):
        neighbours[first].append(second)
        neighbours[second].append(first)
    seen: set[Place] = set()
    for start in neighbours:
        if start not in seen:
            group = reached([start], neighbours)
            seen.update(group)
            yield group


def _links(module: ModuleOp) -> Iterator[tuple[Place, Place]]:
    for function in functions(module):
        name = function.sym_name.data
        yield from _signature_links(name, () if function.is_declaration else function.args, ())
        for op in function.body.walk():
            if isinstance(op, PartitionViewOp):
                yield op.source, op.result
            elif isinstance(op, DeclareGlobalOp):
                # An entry has the strides of the view that describes its queue's slots.
                yield op.entry, op.entry
                yield from ((op.entry, ring) for queue in op.queues if (ring := queue.ring) and _is_view(ring))
            elif isinstance(op, PTOOp):
                yield from ((result, result) for result in op.results if _is_view(result))
            elif isinstance(op, CallOp):
                yield from _signature_links(op.callee.root_reference.data, op.operands, op.results)
            elif isinstance(op, ReturnOp):
                yield from _signature_links(name, (), op.operands)
            else:
                yield from ((each.source, each.target) for each in handovers(op) if _is_view(each.source))


def _signature_links(
    function: str, arguments: Sequence[SSAValue], results: Sequence[SSAValue]
) -> Iterator[tuple[Place, Place]]:
    yield from (((function, index), value) for index, value in enumerate(arguments) if _is_view(value))
    yield from (((function, RESULT), value) for value in results if _is_view(value))


def _is_view(value: SSAValue) -> bool:
    return isinstance(value.type, ViewType)


def _makers(group: list[Place]) -> list[MakeTensorViewOp]:
    return [each.owner for each in group if isinstance(each, SSAValue) and isinstance(each.owner, MakeTensorViewOp)]


def _sizes(view: MakeTensorViewOp) -> list[int | None]:
    return [typed or constant_of(size) for typed, size in zip(array_of(view.result).shape, view.shape, strict=True)]


def _possible(view: MakeTensorViewOp) -> list[Layout]:
    """The layouts that the shape and the strides allow, the most likely first."""
    scales = SCALE_LAYOUTS if element_dtype(view.result) == "!pto.f8E8M0" else ()
    return [*(_plain_layouts(view) or (Layout.ND, Layout.DN)), *[Layout.NZ] * _ends_in_boxes(view), *scales]


def _plain_layouts(view: MakeTensorViewOp) -> list[Layout]:
    """ND if each row is contiguous, and DN if each column is."""
    *_, rows, cols = 1, *_sizes(view)
    *_, row_stride, col_stride = None, *map(constant_of, view.strides)
    found = [Layout.ND] * (1 in (col_stride, cols)) + [Layout.DN] * (1 in (row_stride, rows))
    is_column = cols == 1 and rows != 1
    return found[::-1] if row_stride == 1 and (col_stride != 1 or is_column) else found


def _ends_in_boxes(view: MakeTensorViewOp) -> bool:
    """Whether the last two dimensions are one dense box of a tile, which is 16 wide for an accumulator."""
    if len(sizes := _sizes(view)) < 3:
        return False
    widths = BLOCK_BYTES // DTYPE_BYTES[element_dtype(view.result)], BOX_LINES
    strides = list(map(constant_of, view.strides[-2:]))
    return sizes[-2] == BOX_LINES and sizes[-1] in widths and strides == [sizes[-1], 1]


def _check_given(ctx: Context, view: MakeTensorViewOp) -> None:
    if view.layout is None or (given := view.layout.data) in SCALE_LAYOUTS:
        return
    sizes, strides = _sizes(view), list(map(constant_of, view.strides))
    if None in sizes or None in strides or given in (possible := _possible(view)):
        return
    row_bytes = (sizes[-2] or 0) * DTYPE_BYTES[element_dtype(view.result)] if len(sizes) > 2 else 0
    if given is Layout.NZ and row_bytes == BLOCK_BYTES and sizes[-3] == BOX_LINES and strides[-2:] == [sizes[-1], 1]:
        # Upstream looks for the box one dimension further out than the library does.
        message = "has the layout nz, but the library wants the box of 16 rows by 32 bytes in the last two dimensions"
        report(ctx, about(view, "warning", f"'{view.name}' op {message}"))
        return
    raise op_error(
        view,
        f"has a layout mismatch: {given} is given, but the shape {sizes} and the strides {strides} are {possible[0]}",
    )


def _choose(possible: list[Layout], group: list[Place]) -> Layout:
    """The most likely layout that a user wants."""
    views = (place for place in group if isinstance(place, SSAValue))
    wanted = {_wanted_by(use.operation, view) for view in views for use in view.uses}
    return next((layout for layout in possible if layout in wanted), possible[0])


def _wanted_by(user: Operation, view: SSAValue) -> Layout | None:
    """For an op that copies between the view and a tile."""
    ends = [user.operand("src"), user.operand("dst")] if isinstance(user, PTOOp) else []
    tiles = [end.type.data for end in ends if end and isinstance(end.type, TileBufType)]
    if view not in ends or not tiles:
        return None
    if isinstance(given := user.get_attr_or_prop("layout"), LayoutAttr):
        return given.data
    return _layout_for(tiles[0], has_several_boxes=prod(size or 2 for size in array_of(view).shape[:-2]) > 1)


def _layout_for(tile: Tile, *, has_several_boxes: bool) -> Layout:
    if not tile.is_boxed:
        return Layout.ND if tile.is_row_major else Layout.DN
    if tile.fractal == SCALE_FRACTAL and tile.dtype == "!pto.f8E8M0":
        if tile.slayout is SLayout.ColMajor:
            return Layout.MX_B_NN
        return Layout.ND if tile.rows == 1 else Layout.MX_A_ZZ
    if tile.slayout is SLayout.ColMajor:
        return Layout.DN
    # Only the cube core's copies can cut a plain matrix into boxes, or put it together again.
    return Layout.NZ if not tile.is_row_major and (has_several_boxes or tile.space is Space.VEC) else Layout.ND
