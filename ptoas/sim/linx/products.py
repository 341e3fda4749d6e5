"""Matrix products, on one PE or shared among the four."""

import numpy as np

from ptoas.dialects.linx.releases import PE_COUNT
from ptoas.sim.cube import accumulated
from ptoas.sim.elements import Array
from ptoas.sim.linx.headers import Work
from ptoas.sim.linx.tiles import ROW_MAJOR, Shape, Tile, element_type, matrix_tile, row_major_tile
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import decode

_ROW_CELLS = {"M16": 16, "M32": 32}
_SUMS = {"S": "S32", "U": "U32"}


def multiply(work: Work) -> Tile:
    work.require_norm_layout()
    matrix, is_old = work.header.matrix, work.release.old_layout
    if work.has_pairs:
        raise RunError("multiplies 4-bit numbers, which the simulator does not support")
    if matrix.post_processes:
        raise RunError("asks B.FPATR for post-processing, which the simulator does not support")
    if (matrix.transposes_a and len(work.shared) < 2) or (matrix.transposes_b and not work.shared):
        raise RunError("can transpose only a Shared operand")
    dtype = _SUMS.get(work.dtype[0], "FP32")
    if dtype != _SUMS.get(work.second_dtype[0], "FP32"):
        raise RunError(f"cannot multiply {work.dtype} by {work.second_dtype}")
    m, n, k = (work.dimension(slot, 1) for slot in range(3))
    if work.operation.startswith("TGEMV") and m != 1:
        raise RunError(f"takes one row, not {m}")
    all_rows, own, layout = _rows(work, m)
    rows = len(range(all_rows)[own])
    tiles = work.local + work.shared
    # A bias comes after the factors, and an accumulator before them.
    extra = work.local[-1] if work.operation.endswith(".BIAS") else tiles[0] if len(tiles) == 3 else None
    if extra:
        del tiles[len(work.local) - 1 if work.operation.endswith(".BIAS") else 0]
    a, b = tiles
    if len(work.shared) == 2:
        left = _shared(a, (all_rows, k), work.dtype, bool(matrix.transposes_a))[own]
    else:
        left, layout = a.read((rows, k), work.dtype, *(() if is_old else _ROW_CELLS)), a.layout
    if work.shared:
        right = _shared(b, (k, n), work.second_dtype, bool(matrix.transposes_b) != work.release.transposes_shared_b)
    else:
        right = b.read((k, n), work.second_dtype, ROW_MAJOR if is_old else "N8")
    total = _doubles(left, work.dtype) @ _doubles(right, work.second_dtype)
    if extra and work.operation.endswith(".BIAS"):
        total += extra.read((1, n), dtype)
    elif extra:
        if len(work.shared) == 2 and extra.layout in _ROW_CELLS:
            layout = extra.layout
        total += extra.read((rows, n), dtype, layout)
    values = accumulated(total, element_type(dtype))
    if is_old:
        return row_major_tile(values, 1 << (n - 1).bit_length(), dtype, work.header.size)
    return matrix_tile(values, layout, dtype, work.header.size)


def _rows(work: Work, m: int) -> tuple[int, slice, str]:
    """The rows of the whole product, this PE's part of them, and that part's layout unless an operand gives one."""
    if not work.shared:
        return m, slice(m), ROW_MAJOR
    if work.release.old_layout:
        each, layout, m = m, ROW_MAJOR, m * PE_COUNT
    elif fitting := [(rows, layout) for layout, rows in _ROW_CELLS.items() if m <= rows * PE_COUNT]:
        each, layout = fitting[0]
    else:
        raise RunError(f"takes at most {max(_ROW_CELLS.values()) * PE_COUNT} rows with a Shared operand, not {m}")
    return m, slice(work.pe.number * each, (work.pe.number + 1) * each), layout


def _shared(tile: Tile, shape: Shape, dtype: str, is_stored_transposed: bool) -> Array:
    return tile.read((shape[1], shape[0]), dtype).T if is_stored_transposed else tile.read(shape, dtype)


def _doubles(values: Array, dtype: str) -> Array:
    return decode(values, element_type(dtype)).astype(np.float64)
