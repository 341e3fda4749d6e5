"""What fills mat from gm or with a pattern, and the copies from it to bias and scaling."""

from collections.abc import Sequence

import numpy as np

from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.scale_words import Bits
from ptoas.dialects.pto.target import BLOCK_BYTES, Space, round_up
from ptoas.dialects.vpto import cube_registers as registers
from ptoas.dialects.vpto import raw_cube, staging
from ptoas.dialects.vpto.staging import SCALING_UNIT_BYTES, SMALL_C0, FracMode
from ptoas.sim.core import Core, simulates
from ptoas.sim.elements import bits_of
from ptoas.sim.memory import Region, RunError
from ptoas.sim.numbers import decode
from ptoas.sim.vpto.bursts import Level, copy_bursts
from ptoas.sim.vpto.cube_operands import Operands, operands, register, start_of

_LOOPS = ((Bits(0, 21), registers.SetLoop1StrideOutToL1Op), (Bits(21, 21), registers.SetLoop2StrideOutToL1Op))
_LOOP_STRIDES = Bits(0, 40), Bits(40, 21)
_ONCE_EACH = sum(count.unit for count, _ in _LOOPS)


@simulates(raw_cube.CopyGmToCbufOp)
def _copy_in(core: Core, op: raw_cube.CopyGmToCbufOp) -> None:
    src, dst, times, length, *strides = core.get_values(op.operands)
    levels, counts = [Level(times, *strides)], register(core, registers.SetLoopSizeOutToL1Op, _ONCE_EACH)
    for count, setter in _LOOPS:
        if count.of(counts) != 1:
            levels.append(Level(count.of(counts), *(field.of(register(core, setter)) for field in _LOOP_STRIDES)))
    copy_bursts(core, src, dst, length, levels)


@simulates(staging.MteGmL1FracOp)
def _load_boxes(core: Core, op: staging.MteGmL1FracOp) -> None:
    given = operands(core, op)
    group = [given[name] for name in ("group_count", "dst_loop2_stride", "dst_loop3_stride", "dst_loop4_stride")]
    _cut_into_strips(core, given, op.mode.data, given["src_inner_stride"], given.get("src_outer_stride", 0), group)


@simulates(raw_cube.RawBoxingLoadOp)
def _load_boxes_raw(core: Core, op: raw_cube.RawBoxingLoadOp) -> None:
    given, word = operands(core, op), register(core, registers.SetMte2NzParaOp)
    mode = FracMode.Nd2nz if isinstance(op, raw_cube.CopyGmToCbufNd2NzOp) else FracMode.Dn2nz
    group = [Bits(lowest, 16).of(word) for lowest in range(0, 64, 16)]
    _cut_into_strips(core, given, mode, given["loop1_src_stride"], given["loop4_src_stride"], group)


def _cut_into_strips(core: Core, given: Operands, mode: FracMode, inner: int, outer: int, group: Sequence[int]) -> None:
    src, dst, lines, depth = (given[name] for name in ("source", "destination", "n_value", "d_value"))
    count, (between_lines, between_strips, between_matrices) = group[0], (BLOCK_BYTES * each for each in group[1:])
    item, start = DTYPE_BYTES[src.dtype], start_of(dst, "destination", BLOCK_BYTES)
    if 0 in (count, lines, depth):
        return
    steps = (inner, item) if mode is FracMode.Nd2nz else (item, inner)
    values = core.load(Region(src.memory, src.offset, item, (count, lines, depth), (outer, *steps)), f"ui{8 * item}")
    width = BLOCK_BYTES // item
    if given["smallc0_en"]:
        if depth > SMALL_C0:
            raise RunError(f"needs d_value to be at most {SMALL_C0} with smallc0_en, not {depth}")
        width, between_lines = SMALL_C0, SMALL_C0 * item
        lines = round_up(lines, max(BLOCK_BYTES // between_lines, 1))
    padded = np.zeros((count, lines, round_up(depth, width)), values.dtype)
    padded[:, : values.shape[1], :depth] = values
    strips = padded.reshape(count, lines, -1, width)
    strides = (between_matrices, between_lines, between_strips, item)
    core.store(Region(dst.memory, start, item, strips.shape, strides), strips)


@simulates(staging.TableCopyOp)
def _copy_table(core: Core, op: staging.TableCopyOp) -> None:
    given = operands(core, op)
    src, dst, times, (*_, src_gap, dst_gap) = given["source"], given["destination"], given["n_burst"], given.values()
    is_bias = dst.memory.space is Space.BIAS
    unit = BLOCK_BYTES if is_bias else SCALING_UNIT_BYTES
    dtype = src.dtype if is_bias else "ui8"
    item, length = DTYPE_BYTES[dtype], given["len_burst"] * unit
    start, shape = start_of(src, "source", BLOCK_BYTES), (times, length // item)
    values = core.load(Region(src.memory, start, item, shape, (length + src_gap * unit, item)), dtype)
    if dtype == "f16" and not given.get("conv_control", True):
        values = bits_of(values).astype(np.uint32)
    elif is_bias:
        values = decode(values, dtype)
    item, start = values.itemsize, start_of(dst, "destination", unit)
    core.store(Region(dst.memory, start, item, shape, (shape[1] * item + dst_gap * unit, item)), values)


@simulates(staging.FillOp)
def _fill(core: Core, op: staging.FillOp) -> None:
    given, item = operands(core, op), op.word_bits // 8
    start = start_of(given["dst"], "destination", BLOCK_BYTES) + given.get("byte_offset", 0)
    length, gap = given["block_num_32b"] * BLOCK_BYTES, given["dst_gap_32b"] * BLOCK_BYTES
    region = Region(given["dst"].memory, start, item, (given["repeat_times"], length // item), (length + gap, item))
    core.store(region, np.array(given["raw_value"] % (1 << op.word_bits), f"u{item}"))
