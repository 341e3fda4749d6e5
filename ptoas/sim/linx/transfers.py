"""Loads, stores and moves."""

import numpy as np

from ptoas.dialects.linx.operations import NO_DTYPE
from ptoas.dialects.linx.releases import PE_COUNT
from ptoas.sim.linx.headers import Work
from ptoas.sim.linx.tiles import ROW_MAJOR, Shape, Tile, held_as, matrix_tile, row_major_tile
from ptoas.sim.memory import Region, RunError

_LOADED_CELLS = {"ND2M16": "M16", "ND2M32": "M32", "ND2N8": "N8"}
_STORED_CELLS = {"M162ND": "M16", "M322ND": "M32", "N82ND": "N8"}


def _layout(work: Work, cells: dict[str, str]) -> str:
    if not (layout := cells.get(work.header.data.layout)):
        work.require_norm_layout()
        return ROW_MAJOR
    if work.shared or work.header.shared_result is not None or 2 in work.header.dimensions:
        raise RunError("takes a Local tile and no lb2 with a matrix layout")
    return layout


def _region(work: Work, shape: Shape, columns: int) -> Region:
    item = held_as(work.dtype).itemsize
    base, stride = 0, columns * item
    if given := work.header.registers:
        base = work.pe.registers[given.first]
        stride = work.pe.registers[given.second] * (item if work.release.old_layout else 1)
    return work.pe.space.region(base, item, shape, (stride, item))


def load(work: Work) -> Tile:
    layout, (shape, columns) = _layout(work, _LOADED_CELLS), work.geometry()
    region, size = _region(work, shape, columns), work.header.size
    if shape[0] * shape[1] * region.item > size:
        raise RunError(f"cannot hold {shape[0]}x{shape[1]} elements of {work.dtype} in {size} bytes")
    values = region.memory.fetch(region, held_as(work.dtype))
    if layout == ROW_MAJOR:
        return row_major_tile(values, columns, work.dtype, size, work.header.data.pad)
    return matrix_tile(values, layout, work.dtype, size)


def store(work: Work) -> None:
    (tile,) = work.local + work.shared
    layout, (shape, columns) = _layout(work, _STORED_CELLS), work.geometry(tile)
    if not tile.values.size:  # This PE has no rows of a product.
        return
    if layout == ROW_MAJOR == tile.layout and columns != tile.columns:
        raise RunError(f"gives {columns} columns in lb2, but the tile has {tile.columns}")
    values, region = tile.read(shape, work.dtype, layout), _region(work, shape, columns)
    if work.shared and work.release.old_layout:
        # Each PE stores its own quarter of the tile's bytes.
        offsets = (np.arange(shape[0])[:, None] * columns + np.arange(shape[1])) * region.item
        own = offsets * PE_COUNT // tile.size == work.pe.number
        region.memory.put(region, values[own], own)
    else:
        region.memory.put(region, values)


def move(work: Work) -> Tile:
    work.require_norm_layout()
    (tile,) = work.local
    dtype = tile.dtype if work.dtype == NO_DTYPE else work.dtype
    if not tile.values.size:
        return tile._replace(size=work.header.size)
    shape, columns = work.geometry(tile)
    values = tile.read(shape, dtype, tile.layout)
    if tile.layout == ROW_MAJOR:
        return row_major_tile(values, columns, dtype, work.header.size, work.header.data.pad)
    return matrix_tile(values, tile.layout, dtype, work.header.size)
