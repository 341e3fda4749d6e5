"""Copies of boxes from mat to left and right, and of their MX scales."""

import numpy as np
from xdsl.dialects.builtin import IntegerAttr

from ptoas.dialects.pto.dtypes import DTYPE_BYTES, family
from ptoas.dialects.pto.mx_matmul import BYTES_PER_SCALE_ADDRESS, MX_K_UNIT
from ptoas.dialects.pto.target import BLOCK_BYTES, Space, ceil_div, round_up
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.vpto.cube_base import FRACTAL_BYTES, strip_width
from ptoas.dialects.vpto.feeding import BoxFeedOp, ScaleFeedOp
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import Array
from ptoas.sim.handles import Pointer
from ptoas.sim.memory import Region, RunError
from ptoas.sim.ops.tiles import ScaleMemories
from ptoas.sim.vpto.cube_operands import Operands, operands, start_of


def scales_of(core: Core, matrix: Pointer) -> Pointer:
    """Where the MX scales of a matrix in left or right are."""
    memory = core.part(ScaleMemories)[matrix.memory.space]
    return Pointer(memory, start_of(matrix, "matrix", BYTES_PER_SCALE_ADDRESS) // BYTES_PER_SCALE_ADDRESS, "ui8")


def _across(given: Operands) -> int:
    """The matrix's side that is not k."""
    size: int = given["m" if given["destination"].memory.space is Space.LEFT else "n"]
    return size


def _box_controls(given: Operands, *, transposes: bool) -> list[int]:
    """The starts of a shape count boxes too."""
    dtype, across = given["source"].dtype, _across(given)
    width, lines, depth = strip_width(dtype), across, given["k"]
    if transposes:
        side = max(width, BOX_LINES)
        lines, depth = round_up(depth, side), round_up(lines, side)
    down, k_start = ceil_div(lines, BOX_LINES), given["start_col"] // (1 + (family(dtype) == "f4"))
    return [given["start_row"], k_start, down, ceil_div(depth, width), down, ceil_div(across, BOX_LINES)]


@simulates(BoxFeedOp)
def _feed(core: Core, op: BoxFeedOp) -> None:
    given, flag = operands(core, op), op.properties.get("transpose")
    transposes = bool(flag.value.data if isinstance(flag, IntegerAttr) else given.get("transpose"))
    controls = _box_controls(given, transposes=transposes) if "k" in given else [given[name] for name in op.CONTROLS]
    m_start, k_start, m_step, k_step, src_stride, dst_stride = controls
    src, dst = given["source"], given["destination"]
    start = start_of(src, "source", BLOCK_BYTES) + (k_start * src_stride + m_start) * FRACTAL_BYTES
    shape = (k_step, m_step * BOX_LINES, BLOCK_BYTES)
    strips = core.load(Region(src.memory, start, 1, shape, (src_stride * FRACTAL_BYTES, BLOCK_BYTES, 1)), "ui8")
    if transposes:
        strips = _transposed(strips, src.dtype)
    start, pitch, height = start_of(dst, "destination", FRACTAL_BYTES), dst_stride * BOX_LINES, strips.shape[1]
    if height > pitch and len(strips) > 1:
        core.launch.warn(op, f"writes strips of {height} lines only {pitch} lines apart, so they overlap")
    # Where strips overlap, a device keeps the end of the earlier one.
    for first in range(0, height, pitch):
        part = strips[:, first : first + pitch]
        core.store(
            Region(dst.memory, start + first * BLOCK_BYTES, 1, part.shape, (pitch * BLOCK_BYTES, BLOCK_BYTES, 1)), part
        )


def _transposed(strips: Array, dtype: str) -> Array:
    width, is_packed = strip_width(dtype), family(dtype) == "f4"
    count, lines, _ = strips.shape
    if lines % (side := max(width, BOX_LINES)) or count * width % side:
        raise RunError(f"transposes {lines}x{count * width} elements, but {dtype} goes in squares of {side}")
    elements = np.stack([strips & 0xF, strips >> 4], axis=-1) if is_packed else strips.view(f"u{DTYPE_BYTES[dtype]}")
    turned = (
        elements.reshape(count, lines // width, width, width).transpose(1, 0, 3, 2).reshape(lines // width, -1, width)
    )
    return turned[..., ::2] | turned[..., 1::2] << 4 if is_packed else np.ascontiguousarray(turned).view(np.uint8)


@simulates(ScaleFeedOp)
def _feed_scales(core: Core, op: ScaleFeedOp) -> None:
    given = operands(core, op)
    if "k" in given:
        pairs = ceil_div(given["k"], MX_K_UNIT)
        controls = [given["start_row"], given["start_col"], ceil_div(_across(given), BOX_LINES), pairs, pairs, pairs]
    else:
        controls = [given[name] for name in op.CONTROLS]
    x_start, y_start, x_step, y_step, src_stride, dst_stride = controls
    src, dst, shape = given["source"], scales_of(core, given["destination"]), (x_step, y_step * BLOCK_BYTES)
    start = start_of(src, "source", BLOCK_BYTES) + (x_start * src_stride + y_start) * BLOCK_BYTES
    boxes = core.load(Region(src.memory, start, 1, shape, (src_stride * BLOCK_BYTES, 1)), "ui8")
    core.store(dst.region(shape, (dst_stride * BLOCK_BYTES, 1)), boxes)
