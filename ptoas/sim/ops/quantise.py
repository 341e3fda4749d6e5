"""Quantisation to 8-bit integers, and its inverse."""

import numpy as np
from xdsl.ir import SSAValue

from ptoas.dialects.pto.quantise import QuantType, TDequantOp, TQuantOp
from ptoas.dialects.pto.tile import shape_text
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import convert


def _first_elements(core: Core, op: TQuantOp, value: SSAValue) -> Array:
    """A column with a number for each of src's rows. The library takes them in stored order, whatever the shape."""
    tile, (rows, _) = core.tile(value), core.tile(op.src).valid
    if rows > tile.type.rows * tile.type.cols:
        raise RunError(
            f"goes out of bounds: a number for each of {rows} rows from a {shape_text(tile.type.shape)} tile"
        )
    return core.load(tile.pointer.region((rows, 1), (1, 1)), tile.type.dtype)


@simulates(TQuantOp)
def _quantise(core: Core, op: TQuantOp) -> None:
    src = core.tile(op.src)
    if 0 in src.valid:
        return
    scaled = core.read(src) * _first_elements(core, op, op.fp)
    if op.offset:
        scaled += _first_elements(core, op, op.offset)
    if op.overwritten_inputs(core.arch):
        core.write(src, scaled)  # For the race check. What the library leaves there is of no use.
        src.spoil(src.valid)
    target = "i8" if op.quant_type.data is QuantType.INT8_SYM else "ui8"
    core.write(op.dst, convert(scaled, "f32", target, saturate=True))


@simulates(TDequantOp)
def _dequantise(core: Core, op: TDequantOp) -> None:
    rows, cols = core.tile(op.dst).valid
    if cols:
        offset, scale = core.read(op.offset, (rows, 1)), core.read(op.scale, (rows, 1))
        core.write(op.dst, (core.read(op.src, (rows, cols)).astype(np.float32) - offset) * scale)
