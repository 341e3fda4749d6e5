"""Ops that print, or stop the kernel. Tiles and views are laid out as the library lays them out."""

import re
from collections.abc import Iterable, Iterator
from math import prod

import numpy as np

from ptoas.dialects.pto import debugging
from ptoas.dialects.pto.attributes import BLayout, Layout, SLayout
from ptoas.dialects.pto.debugging import PrintFormat
from ptoas.dialects.pto.dtypes import dtype_of
from ptoas.dialects.pto.target import Space
from ptoas.dialects.pto.views import MAX_RANK
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array, Scalar
from ptoas.sim.handles import TileRef, View
from ptoas.sim.memory import RunError
from ptoas.sim.printf import formatted
from ptoas.sim.scattered import require_below

_WIDTHS_AND_PRECISIONS = {
    PrintFormat.Width8_Precision4: (8, 4),
    PrintFormat.Width8_Precision2: (8, 2),
    PrintFormat.Width10_Precision6: (10, 6),
}
_LAYOUT_NAMES = {
    (BLayout.RowMajor, SLayout.NoneBox): "ND",
    (BLayout.ColMajor, SLayout.NoneBox): "DN",
    (BLayout.RowMajor, SLayout.RowMajor): "Zz",
    (BLayout.ColMajor, SLayout.RowMajor): "Nz",
    (BLayout.RowMajor, SLayout.ColMajor): "Zn",
    (BLayout.ColMajor, SLayout.ColMajor): "Nn",
}


@simulates(debugging.TrapOp)
def _trap(core: Core, op: debugging.TrapOp) -> None:
    raise RunError("stops the kernel")


@simulates(debugging.PrintOp)
def _print(core: Core, op: debugging.PrintOp) -> None:
    if core.launch.settings.printed:
        text = op.format_bytes.decode(errors="replace")
        values = {each.text: formatted(each, _argument(core, op)) for each in op.conversions} | {"%%": "%"}
        _show(core, [re.sub("|".join(map(re.escape, values)), lambda match: values[match[0]], text)])


def _show(core: Core, texts: Iterable[str]) -> None:
    """At once, since the run may yet fail or hang, which is when prints are wanted most."""
    if printed := core.launch.settings.printed:
        try:
            printed.writelines(texts)
            printed.flush()
        except (OSError, UnicodeError) as error:
            raise RunError(f"cannot print: {error}") from None


def _argument(core: Core, op: debugging.PrintOp) -> Scalar:
    """In C, true is 1."""
    return abs(core[op.scalar]) if dtype_of(op.scalar.type) == "i1" else core[op.scalar]


@simulates(debugging.TPrintOp)
def _print_tile(core: Core, op: debugging.TPrintOp) -> None:
    src, form = core[op.src], op.printFormat.data if op.printFormat else PrintFormat.Width8_Precision4
    if isinstance(src, TileRef):
        values = core.read(src, src.type.shape)
        if op.tmp and src.type.space is not Space.VEC:
            values = _through(core, core.view(op.tmp), src, values)
        lines = _tile_lines(src, values, form)
    else:
        lines = _view_lines(src, core.load(src.region, src.pointer.dtype), form)
    _show(core, (f"{line}\n" for line in lines))


def _through(core: Core, tmp: View, tile: TileRef, values: Array) -> Array:
    """An acc tile is copied row by row, but a mat tile byte for byte, and so is printed in the order of its boxes."""
    require_below(np.array([values.size - 1]), prod(tmp.shape), "element", "tmp")
    in_rows = tile.type.shape, (tile.type.cols, 1)
    if tile.type.space is Space.MAT:
        values = core.load(tile.pointer.region(*in_rows), tile.type.dtype)
    core.store(tmp.pointer.region(*in_rows), values)
    return values


def _cells(values: Array, form: PrintFormat) -> Array:
    width, precision = _WIDTHS_AND_PRECISIONS[form]
    return np.char.mod(f"%{width}.{precision}f" if values.dtype.kind == "f" else f"%{width}d", values)


def _tile_lines(tile: TileRef, values: Array, form: PrintFormat) -> Iterator[str]:
    (rows, cols), (valid_rows, valid_cols) = tile.type.shape, tile.valid
    layout, space = _LAYOUT_NAMES[tile.type.blayout, tile.type.slayout], tile.type.space.value.capitalize()
    yield f"=== [TPRINT Tile] Data Type: {values.dtype}, Layout: {layout}, TileType: {space} ==="
    yield f"  Shape: [{rows}, {cols}], Valid Shape: [{valid_rows}, {valid_cols}]"
    lines = _cells(values, form).tolist()
    if 0 < valid_rows < rows:
        lines.insert(valid_rows, ["-" * _WIDTHS_AND_PRECISIONS[form][0]] * cols)
    for cells in lines:
        if 0 < valid_cols < cols:
            cells[valid_cols - 1] += "|"
        yield " ".join(cells)


def _view_lines(view: View, values: Array, form: PrintFormat) -> Iterator[str]:
    yield f"=== [TPRINT GlobalTensor] Data Type: {values.dtype}, Layout: {view.layout.name} ==="
    shape = (1,) * (MAX_RANK - values.ndim) + values.shape
    cells = _cells(values, form).reshape(shape)
    if view.layout is Layout.NZ:
        rows, cols = shape[2] * shape[3], shape[0] * shape[1] * shape[4]
        yield f"  Logical Shape: [{rows}, {cols}]"
        yield from map(" ".join, cells.transpose(2, 3, 0, 1, 4).reshape(rows, cols))
        return
    yield f"  Shape: {list(shape)}"
    for batch in np.ndindex(shape[:-2]):
        yield f"  Batch {list(batch)}:"
        yield from map(" ".join, cells[batch])
