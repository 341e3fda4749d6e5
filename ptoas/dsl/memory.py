"""Pointers, views and tiles."""

import operator
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NoReturn

from xdsl.dialects.builtin import ArrayAttr, IntegerAttr, i64
from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.pto import tile as geometry
from ptoas.dialects.pto import types
from ptoas.dialects.pto.allocations import VALID_NAMES, AllocTileOp
from ptoas.dialects.pto.attributes import BLayout, CompactMode, Layout, LayoutAttr, PadValue, SLayout
from ptoas.dialects.pto.buffers import GetValidShapeOp, SetValidShapeOp, SubViewOp
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.target import Arch, Space
from ptoas.dialects.pto.views import MakeTensorViewOp, PartitionViewOp
from ptoas.dsl import ops
from ptoas.dsl.elements import Element
from ptoas.dsl.enums import member
from ptoas.dsl.no_operators import NoOperators
from ptoas.dsl.numbers import Scalar, convert, index, known
from ptoas.dsl.trace import Restart, Site, TraceError, current, emit
from ptoas.dsl.usage import with_usage
from ptoas.dsl.values import NOT_A_TILE, DType, Value, described, dtype_name, type_named

Sizes = Sequence[Any]


class _Memory:
    __slots__ = ()
    _ssa: SSAValue

    @property
    def dtype(self) -> DType:
        return DType(types.element_dtype(self._ssa))

    element_type = dtype


class Pointer(Value, _Memory):
    IR_TYPE = types.PtrType
    __slots__ = ()

    def __add__(self, offset: object) -> Any:
        return ops.build("addptr", self, offset, result_type=self.type)

    __radd__ = __add__

    def __getitem__(self, *_: object) -> NoReturn:
        raise TraceError("a pointer has no []; use scalar.load(ptr, offset) or scalar.store(value, ptr, offset)")

    __setitem__ = __getitem__


class View(Value, _Memory):
    IR_TYPE = types.ViewType
    __slots__ = ("shape", "strides")

    def __init__(self, ssa: SSAValue, shape: Sizes = (), strides: Sizes = ()) -> None:
        super().__init__(ssa)
        self.shape, self.strides = tuple(shape), tuple(strides)

    def __getitem__(self, *_: object) -> NoReturn:
        raise TraceError("a view has no []; give load or store offsets=[...], or use pto.partition_view")

    __setitem__ = __getitem__


class Tile(Value, _Memory, NoOperators):
    IR_TYPE = types.TileBufType
    __slots__ = ("_site", "_valid")

    def __init__(self, ssa: SSAValue, valid: Sizes = (), site: Site = ()) -> None:
        super().__init__(ssa)
        self._valid, self._site = tuple(valid), site

    @property
    def shape(self) -> tuple[int, int]:
        return types.tile_of(self._ssa).shape

    @property
    def memory_space(self) -> Space:
        return types.tile_of(self._ssa).space

    @property
    def valid_shape(self) -> tuple[Any, ...]:
        typed = types.tile_of(self.ssa).valid_shape
        if None not in typed:
            return typed
        if self._valid and not current().resized:
            return self._valid
        op = emit(GetValidShapeOp.make({"source": self.ssa}, [type_named("index")] * 2))
        return tuple(Scalar(now, True) if size is None else size for size, now in zip(typed, op.results, strict=True))

    @valid_shape.setter
    def valid_shape(self, sizes: Sizes) -> None:
        if self._site not in (resized := current().resized):
            resized.add(self._site)
            raise Restart
        valid = dict(zip(VALID_NAMES, map(index, _two("valid_shape", sizes)), strict=True))
        emit(SetValidShapeOp.make({"source": self.ssa, **valid}))

    def fill(self, value: object) -> None:
        ops.build("texpands", value, self)

    def __setitem__(self, at: object, value: object) -> NoReturn:
        raise TraceError("write an element with scalar.store(value, tile[row, col]), or all with tile.fill(value)")

    def __getitem__(self, at: Any) -> Element:
        tile, (row, col) = types.tile_of(self.ssa), _two("an index", at if isinstance(at, tuple) else (0, at))
        if tile.is_boxed or isinstance(row, slice) or isinstance(col, slice):
            raise TraceError("an index names one element of a tile without boxes; pto.tile.subview gives a window")
        for place, size in zip((row, col), tile.shape, strict=True):
            if not 0 <= (known(place) or 0) < size:
                raise TraceError(f"the index {known(place)} is outside the tile's {geometry.shape_text(tile.shape)}")
        row_stride, col_stride = (stride // tile.element_bytes for stride in tile.byte_strides)
        return Element(self, row * row_stride + col * col_stride)


def expect(name: str, value: object, kind: type[Value]) -> SSAValue:
    current()  # A kernel that lacks its decorator fails here first.
    if not isinstance(value, kind):
        hint = "; make one with pto.make_tensor_view(ptr, shape)" * (kind is View and isinstance(value, Pointer))
        found = NOT_A_TILE if value is None and kind is Tile else described(value)
        raise TraceError(f"expected {name} to be a {kind.__name__.lower()}, not {found}{hint}")
    return value.ssa


def _sizes(name: str, sizes: object, count: int | None = None) -> Sizes:
    if not isinstance(sizes, list | tuple) or not sizes or count not in (None, len(sizes)):
        raise TraceError(f"expected {name} to be a list of {count or 'some'} integers, not {described(sizes)}")
    return sizes


def _two(name: str, sizes: object) -> Sizes:
    """One size is a row."""
    return (1, *sizes) if isinstance(sizes, list | tuple) and len(sizes) == 1 else _sizes(name, sizes, 2)


def _static(name: str, sizes: object) -> list[int]:
    if floats := [size for size in _two(name, sizes) if isinstance(size, float)]:
        raise TraceError(f"a tile's {name} takes integers, not {floats[0]}; / gives a float, and // an integer")
    if len(found := [size for size in map(known, _two(name, sizes)) if size is not None]) < 2:
        raise TraceError(f"a tile's {name} must be compile-time integers; valid_shape can be run-time ones")
    return found


def _typed(sizes: Sizes) -> tuple[int | None, ...]:
    typed = tuple(map(known, sizes))
    if negative := [size for size in typed if size is not None and size < 0]:
        raise TraceError(f"a size cannot be {negative[0]}")
    return typed


def _tile_type(tile: geometry.Tile) -> types.TileBufType:
    _typed(tile.shape)
    if tile.dtype not in DTYPE_BYTES:
        raise TraceError(f"a tile cannot hold {tile.dtype}")
    if fault := types.tile_fault(tile):
        raise TraceError(fault)
    return types.TileBufType(tile)


def ptr(dtype: DType, space: object = "gm") -> Attribute:
    """The type of a pointer."""
    if dtype_name(dtype) not in DTYPE_BYTES:
        raise TraceError(f"there are no pointers to {dtype}")
    return types.PtrType(types.Pointer(dtype.name, member(Space, space)))


@with_usage
def make_tensor_view(ptr: Pointer, shape: Sizes, strides: Sizes | None = None, *, layout: object = None) -> View:
    """An array in global memory. Strides count elements, and are row-major if left out."""
    source, shape = expect("ptr", ptr, Pointer), _sizes("shape", shape)
    if strides is None:
        strides = [*reversed(list(accumulate(reversed(shape[1:]), operator.mul))), 1]
    strides = _sizes("strides", strides, len(shape))
    op = MakeTensorViewOp.make(
        {"ptr": source, "shape": list(map(index, shape)), "strides": list(map(index, strides))},
        [types.TensorViewType(types.Array(_typed(shape), ptr.dtype.name))],
        {} if layout is None else {"layout": LayoutAttr(member(Layout, layout))},
    )
    return View(emit(op).results[0], shape, strides)


@with_usage
def partition_view(source: View, offsets: Sizes, sizes: Sizes) -> View:
    """A window of a view."""
    whole = expect("source", source, View)
    rank = len(types.array_of(whole).shape)
    offsets, sizes = _sizes("offsets", offsets, rank), _sizes("sizes", sizes, rank)
    op = PartitionViewOp.make(
        {"source": whole, "offsets": list(map(index, offsets)), "sizes": list(map(index, sizes))},
        [types.PartitionTensorViewType(types.Array(_typed(sizes), source.dtype.name))],
    )
    return View(emit(op).results[0], sizes, source.strides)


def _usual_layout(space: Space, rows: int, cols: int) -> tuple[BLayout, SLayout]:
    if space is Space.ACC or (space is Space.MAT and rows > 1):
        return BLayout.ColMajor, SLayout.RowMajor
    boxes = {Space.LEFT: SLayout.RowMajor, Space.RIGHT: SLayout.ColMajor}.get(space, SLayout.NoneBox)
    return BLayout.ColMajor if cols == 1 else BLayout.RowMajor, boxes


@with_usage
def alloc_tile(
    shape: Sizes,
    dtype: DType,
    memory_space: object = Space.VEC,
    *,
    valid_shape: Sizes | None = None,
    blayout: object = None,
    slayout: object = None,
    fractal_size: int | None = None,
    pad: object = PadValue.Null,
    compact: object = CompactMode.Null,
    addr: object = None,
) -> Tile:
    """A tile. Its layout, if left out, is the one that its memory usually needs."""
    trace, (rows, cols), space = current(), _static("shape", shape), member(Space, memory_space)
    site, valid = trace.site(), (rows, cols) if valid_shape is None else _two("valid_shape", valid_shape)
    typed = (None, None) if site in trace.resized else _typed(valid)
    order, boxes = _usual_layout(space, rows, cols)
    if blayout is not None:
        order = member(BLayout, blayout)
        boxes = SLayout.NoneBox if space is Space.MAT and order is BLayout.RowMajor else boxes
    if space is Space.LEFT:
        order = BLayout.ColMajor if trace.context.arch is Arch.A5 else BLayout.RowMajor
    tile = geometry.Tile(space, dtype_name(dtype), rows, cols, typed[0], typed[1], order)
    tile = tile._replace(
        slayout=boxes if slayout is None else member(SLayout, slayout),
        fractal=fractal_size or (geometry.ACC_FRACTAL if space is Space.ACC else tile.fractal),
        pad=member(PadValue, pad),
        compact=member(CompactMode, compact),
    )
    operands = {name: index(size) for name, size, fixed in zip(VALID_NAMES, valid, typed, strict=True) if fixed is None}
    if addr is not None:
        operands["addr"] = convert(addr, "i64").ssa
    return Tile(emit(AllocTileOp.make(operands, [_tile_type(tile)])).results[0], valid, site)


@with_usage
def reshape(src: Tile, shape: Sizes, dtype: DType | None = None, blayout: object = None) -> Any:
    """The same bytes as a tile of another shape, element type or layout."""
    old, (rows, cols) = types.tile_of(expect("src", src, Tile)), _static("shape", shape)
    usual = old.blayout if old.is_boxed else _usual_layout(Space.VEC, rows, cols)[0]
    new = old._replace(rows=rows, cols=cols, valid_rows=rows, valid_cols=cols, dtype=dtype_name(dtype or src.dtype))
    new = new._replace(blayout=member(BLayout, blayout or usual))
    return ops.build("treshape", src, result_type=_tile_type(new))


@with_usage
def subview(src: Tile, offsets: Sizes, sizes: Sizes, valid_shape: Sizes | None = None) -> Tile:
    """A window of a tile, which shares its bytes."""
    source, (rows, cols) = expect("src", src, Tile), _static("sizes", sizes)
    valid = (rows, cols) if valid_shape is None else _two("valid_shape", valid_shape)
    valid_rows, valid_cols = _typed(valid)
    window = types.tile_of(source)._replace(rows=rows, cols=cols, valid_rows=valid_rows, valid_cols=valid_cols)
    given = {} if valid_shape is None else dict(zip(VALID_NAMES, map(index, valid), strict=True))
    op = SubViewOp.make(
        {"source": source, "offsets": list(map(index, _sizes("offsets", offsets, 2))), **given},
        [_tile_type(window)],
        {"sizes": ArrayAttr([IntegerAttr(rows, i64), IntegerAttr(cols, i64)])},
    )
    return Tile(emit(op).results[0], valid)
