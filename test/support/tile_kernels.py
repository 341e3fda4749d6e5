"""Wraps a few ops in a kernel that loads their vec tiles before, and stores them after."""

from string import Template
from typing import NamedTuple

import numpy as np

from ptoas.dialects.pto import PTO
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.elementwise import BinaryOp, ScalarOp, UnaryOp
from ptoas.sim.elements import numpy_dtype
from ptoas.sim.launch import Settings
from support.simulating import run_text

_SPELLINGS = {numpy_dtype(dtype): dtype for dtype in reversed(DTYPE_BYTES) if not dtype.startswith("si")}


class Vec(NamedTuple):
    data: np.ndarray
    """The whole tile, as a matrix."""
    valid: tuple[int, int] | None = None
    col_major: bool = False
    dtype: str | None = None
    """For those that NumPy holds as bits."""
    fields: str = ""
    """More of the type, such as `pad=2`."""


def column(*numbers):
    return Vec(np.resize(np.float32(numbers), (8, 1)), (len(numbers), 1), col_major=True)


def with_pattern(op, pattern, axis):
    return f'pto.{op} ins(%s, {{maskPattern = #pto.mask_pattern<{pattern}>}} : $s, "{axis}") outs(%d : $d)'


def plain_elementwise_ops():
    families = UnaryOp, BinaryOp, ScalarOp
    return {op.name.removeprefix("pto.") for op in PTO.operations if issubclass(op, families)}


def tile_kernel(body, tiles):
    """In `body`, `%a` is the tile named a, and `$a` its type."""
    before, after, parameters, types, address = [], [], [], {}, 0
    for name, tile in tiles.items():
        (rows, cols), size = tile.data.shape, tile.data.nbytes
        dtype = tile.dtype or _SPELLINGS[tile.data.dtype]
        fields = [f"valid={tile.valid[0]}x{tile.valid[1]}" if tile.valid else "", "blayout=col_major" * tile.col_major]
        parts = [f"vec, {rows}x{cols}x{dtype}", *filter(None, [*fields, tile.fields])]
        types[name] = f"!pto.tile_buf<{', '.join(parts)}>"
        raw, view = f"!pto.tile_buf<vec, {size // 32}x32xi8>", f"!pto.partition_tensor_view<{size // 32}x32xi8>"
        parameters.append(f"%{name}.ptr: !pto.ptr<i8>")
        before.append(f"""
          %{name}.at = arith.constant {address} : i64
          %{name}.rows = arith.constant {size // 32} : index
          %{name}.view = pto.make_tensor_view %{name}.ptr, shape = [%{name}.rows, %c32], strides = [%c32, %c1]
            : !pto.tensor_view<?x?xi8>
          %{name}.part = pto.partition_view %{name}.view, offsets = [%c0, %c0], sizes = [%{name}.rows, %c32]
            : !pto.tensor_view<?x?xi8> -> {view}
          %{name}.raw = pto.alloc_tile addr = %{name}.at : {raw}
          %{name} = pto.alloc_tile addr = %{name}.at : {types[name]}
          pto.tload ins(%{name}.part : {view}) outs(%{name}.raw : {raw})""")
        after.append(f"pto.tstore ins(%{name}.raw : {raw}) outs(%{name}.part : {view})")
        address += size
    constants = [f"%c{number} = arith.constant {number} : index" for number in (0, 1, 32)]
    lines = [*constants, *before, Template(body).substitute(types), *after, "return"]
    return f"func.func @kernel({', '.join(parameters)}) {{\n" + "\n".join(lines) + "\n}"


def run_ops(body, *, arch="a5", backend="emitc", expanded=False, options=None, warnings=None, **tiles):
    """Each whole tile afterwards, by name. A bare array is a row-major tile that is all valid.

    `%c0`, `%c1` and `%c32` are there as indices. The run's warnings go to `warnings`; without it there must be none.
    With `expanded`, the ops run as VPTO. `options` are more of the compile's.
    """
    tiles = {name: tile if isinstance(tile, Vec) else Vec(tile) for name, tile in tiles.items()}
    orders = {name: "F" if tile.col_major else "C" for name, tile in tiles.items()}
    buffers = {name: bytearray(tile.data.tobytes(orders[name])) for name, tile in tiles.items()}
    options = {"arch": arch, "backend": "vpto" if expanded else None, **(options or {})}
    settings = Settings(backend="vpto" if expanded else backend)
    said = run_text(tile_kernel(body, tiles), *buffers.values(), settings=settings, **options)
    if warnings is None:
        assert said == []
    else:
        warnings += said
    return {
        name: np.frombuffer(buffers[name], tile.data.dtype).reshape(tile.data.shape, order=orders[name])
        for name, tile in tiles.items()
    }
