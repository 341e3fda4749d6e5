"""Matrix products on the cube unit."""

import numpy as np

from ptoas.dialects.pto.attributes import CompactMode
from ptoas.dialects.pto.matmul import MatmulOp
from ptoas.dialects.pto.mx_matmul import BYTES_PER_SCALE_ADDRESS, TGetScaleAddrOp
from ptoas.dialects.pto.target import Space, ceil_div, round_up
from ptoas.dialects.pto.tile import BOX_LINES, MX_GROUP
from ptoas.sim.copies import holds_single_nibbles
from ptoas.sim.core import Core, simulates
from ptoas.sim.cube import accumulated, with_scales
from ptoas.sim.elements import Array
from ptoas.sim.fixpipe import ProductRows
from ptoas.sim.handles import Pair, TileRef
from ptoas.sim.memory import RunError
from ptoas.sim.numbers import decode


@simulates(MatmulOp)
def _multiply(core: Core, op: MatmulOp) -> None:
    """`accPhase` changes no value."""
    tiles = {name: core.tile(value) for name in (*op.INS, *op.OUTS) if (value := op.operand(name))}
    lhs, rhs, dst = tiles["lhs"], tiles["rhs"], tiles["dst"]
    (m, k), n = (1, rhs.valid[0]) if op.ONE_ROW else lhs.valid, rhs.valid[1]
    if 0 in (m, k, n):
        return
    left = _factor(core, "lhs", lhs, tiles.get("lhs_scale"), (m, k))
    total = left @ _factor(core, "rhs", rhs, tiles.get("rhs_scale"), (k, n))
    if bias := tiles.get("bias"):
        total += core.read(bias, (1, n))
    if acc_in := tiles.get("acc_in"):
        if acc_in.start != dst.start:
            core.launch.warn(op, "has acc_in and dst at different addresses, but the library adds to what dst holds")
        total += core.read(dst, (m, n))
    core.write(dst, accumulated(total, dst.type.dtype))
    core.state(ProductRows)[dst.start] = round_up(m, BOX_LINES)


@simulates(TGetScaleAddrOp)
def _bind_scales(core: Core, op: TGetScaleAddrOp) -> None:
    core.tile(op.dst).address = core.tile(op.src).start // BYTES_PER_SCALE_ADDRESS


def _factor(core: Core, name: str, tile: TileRef, scales: TileRef | None, shape: Pair) -> Array:
    _check_pitch(core, name, tile, shape)
    values = decode(core.read(tile, shape), tile.type.dtype)
    values = (values[:, ::2] if holds_single_nibbles(tile.type) else values).astype(np.float64)
    if scales is None:
        return values
    if scales.type.element_bytes != 1:
        raise RunError(f"has a {name}_scale of {scales.type.dtype}, but the cube reads exponents of one byte")
    if scales.start != (expected := tile.start // BYTES_PER_SCALE_ADDRESS):
        where = f"at {scales.start}, but a device reads it from {expected}"
        core.launch.warn(core.op, f"has {name}_scale {where}; pto.tget_scale_addr gives it that address")
    rows, cols = shape
    is_left = tile.type.space is Space.LEFT
    codes = core.read(scales, (rows, ceil_div(cols, MX_GROUP)) if is_left else (ceil_div(rows, MX_GROUP), cols))
    return with_scales(values, codes, axis=int(is_left))


def _check_pitch(core: Core, name: str, tile: TileRef, shape: Pair) -> None:
    """The cube knows only m, k and n, and takes its operands to be packed to those."""
    kind, along = tile.type, int(tile.type.is_row_major)
    if kind.compact is CompactMode.Normal or kind.rows == 1 or shape[1 - along] <= kind.box[1 - along]:
        return
    if (packed := round_up(shape[along], kind.box[along])) != kind.shape[along]:
        sizes = f"{packed} of {name}'s {kind.shape[along]} {('rows', 'columns')[along]}"
        core.launch.warn(core.op, f"uses {sizes}, so a device gives other values unless {name} is compact")
