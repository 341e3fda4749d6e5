"""Writes one copy out of acc, with the clauses that a tile op's scale, ReLU and types call for."""

from typing import NamedTuple

from xdsl.dialects import arith
from xdsl.dialects.builtin import f32, i32
from xdsl.ir import Attribute, SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.attributes import CompactMode, ReluPreMode, STPhase
from ptoas.dialects.pto.base import PTOOp, constant_of
from ptoas.dialects.pto.dtypes import family, is_integer
from ptoas.dialects.pto.fixpipe import FixpipeOp
from ptoas.dialects.pto.scale_words import IS_SIGNED, SHIFT
from ptoas.dialects.pto.target import Space, round_up
from ptoas.dialects.pto.tile import BOX_LINES
from ptoas.dialects.pto.transfers import TStoreOp
from ptoas.dialects.pto.types import pointer_of
from ptoas.dialects.vpto import cube_words as fields
from ptoas.dialects.vpto import writeback_modes as modes
from ptoas.dialects.vpto.writeback_modes import QUANTISINGS, Destinations, StoreLayout, UnitFlag
from ptoas.dialects.vpto.writebacks import MteL0cGmOp, MteL0cL1Op, MteL0cUbOp
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.cube_tiles import expect, words
from ptoas.lowering.vpto.operands import tile_operand

_WRITEBACKS: dict[Space, type[PTOOp]] = {Space.GM: MteL0cGmOp, Space.MAT: MteL0cL1Op, Space.VEC: MteL0cUbOp}
_RAW_NAMES = {Space.GM: "gm", Space.MAT: "cbuf", Space.VEC: "ub"}
_UNIT_FLAGS = {STPhase.Partial: UnitFlag.CheckOnly, STPhase.Final: UnitFlag.CheckAndClear}
_UNIT_FLAG_CODES = {UnitFlag.CheckOnly: 2, UnitFlag.CheckAndClear: 3}


class Target(NamedTuple):
    pointer: SSAValue
    stride: Int
    """The elements from one line, or one strip, to the next."""
    layout: StoreLayout | None
    """None keeps the boxes, and nz2nz cuts those of f32 in two."""
    destinations: Destinations = Destinations.Single
    subblock: int = 0
    atomic: modes.AtomicElement | None = None


def drain(
    builder: Builder,
    op: FixpipeOp,
    at: tuple[Int, Int],
    shape: tuple[Int, Int],
    target: Target,
    *,
    is_packed: bool = False,
) -> None:
    """If no tile op made the product, it is taken to fill all rows, unless the tile is compact or `is_packed`."""
    src, (row, col), space = tile_operand(builder, op.operands[0]), at, pointer_of(target.pointer).space
    if op.has_relu and op.reluPreMode.data is not ReluPreMode.NormalRelu:
        raise op_error(op, f"asks for {op.reluPreMode.data}, but has no operand for its slopes")
    expect(
        builder, (col.known or 0) % BOX_LINES == 0, f"a window that starts inside a strip of acc, at column {col.known}"
    )
    pitch = builder.index(round_up(src.type.rows, BOX_LINES))
    if (rows := builder.product_rows.get(op)) is not None:
        pitch = builder.index(rows).at_least(1).in_units_of(BOX_LINES) * BOX_LINES
    elif is_packed or src.type.compact is CompactMode.Normal:
        pitch = src.rows.in_units_of(BOX_LINES) * BOX_LINES
    source = src.pointer(family(src.dtype), (col - col % BOX_LINES) * pitch + col % BOX_LINES + row * BOX_LINES)
    mode, flag = _mode(builder, op, src.dtype, pointer_of(target.pointer).dtype), None
    if isinstance(op, TStoreOp):
        flag = _UNIT_FLAGS.get(op.stPhase.data)
    if (word := op.operand("preQuantScalar")) and mode and _needs_whole_word(word, pointer_of(target.pointer).dtype):
        _drain_raw(builder, op, word, source, shape, pitch, target, mode, flag)
        return
    names = ("m", "n", "src_stride", "dst_stride", "sid", "l2_cache_ctrl")
    operands: dict[str, SSAValue | None] = {"source": source, "destination": target.pointer}
    operands |= zip(names, words(builder, *shape, pitch, target.stride, 0, 0), strict=True)
    attributes: dict[str, Attribute] = {}
    if mode:
        operands["pre_quant"], attributes["pre_quant_mode"] = _payload(builder, op), modes.QuantModeAttr(mode)
    if op.has_relu:
        attributes["pre_relu_mode"] = op.reluPreMode
    if flag:
        attributes["unit_flag"] = modes.UnitFlagAttr(flag)
    if target.layout:
        attributes["mode"] = modes.StoreLayoutAttr(target.layout)
        if target.layout is not StoreLayout.Nz2nd:
            (operands["split" if target.layout is StoreLayout.Nz2nz else "loop0_src_stride"],) = words(builder, 1)
    if target.atomic:
        attributes["atomic_type"] = modes.AtomicElementAttr(target.atomic)
        attributes["atomic_op"] = modes.AtomicCombiningAttr(modes.AtomicCombining.Add)
    if space is Space.VEC:
        attributes["dst_mode"] = modes.DestinationsAttr(target.destinations)
        if target.destinations is Destinations.Single:
            (operands["sub_blockid"],) = words(builder, target.subblock)
    builder.insert(_WRITEBACKS[space].make(operands, attributes=attributes))


def _mode(builder: Builder, op: FixpipeOp, source: str, target: str) -> str | None:
    types = family(source), family(target)
    if not op.scale and types[0] == types[1]:
        return None
    ending = "_vec" if op.fp_tile else "_scalar" if op.scale else "f16"
    found = [mode for mode, each in QUANTISINGS.items() if each == types and mode.endswith(ending)]
    # These go by way of f16, or keep i32, which no tile op asks for.
    found = [mode for mode in found if not mode.startswith(("qf162", "deqs32"))]
    expect(builder, found, f"turning {source} into {target} {'with' if op.scale else 'without'} a scale")
    return found[0]


def _payload(builder: Builder, op: FixpipeOp) -> SSAValue:
    if op.fp_tile:
        return tile_operand(builder, op.fp_tile).pointer("f32")
    if op.scale:
        return builder.pure(arith.BitcastOp, [builder.pure(arith.TruncIOp, [op.scale], i32)], f32)
    return builder.constant(1, f32)


def _needs_whole_word(word: SSAValue, target: str) -> bool:
    """A scalar payload is only the factor. An integer result also depends on the word's upper half."""
    number, sign = constant_of(word), IS_SIGNED.unit * (not target.startswith("u"))
    if family(target) != "i8":
        return is_integer(target)
    return number is None or number >> SHIFT.lowest << SHIFT.lowest != sign


def _drain_raw(
    builder: Builder,
    op: FixpipeOp,
    word: SSAValue,
    source: SSAValue,
    shape: tuple[Int, Int],
    pitch: Int,
    target: Target,
    mode: str,
    flag: UnitFlag | None,
) -> None:
    expect(builder, not target.subblock, "an integer result in the second vector core from a scale word with an offset")
    code = list(QUANTISINGS).index(mode)
    high, low = divmod(code, 1 << fields.QUANT_LOW.width)
    settings = {
        fields.QUANT_HIGH: high,
        fields.QUANT_LOW: low,
        fields.RELU: int(op.has_relu),
        fields.UNIT_FLAG: _UNIT_FLAG_CODES[flag] if flag else 0,
        fields.IS_NZ2ND: target.layout is StoreLayout.Nz2nd,
        fields.IS_NZ2DN: target.layout is StoreLayout.Nz2dn,
    }
    xt = pitch + sum(field.unit * value for field, value in settings.items())
    xm = shape[0] * fields.ROWS.unit + shape[1] * fields.COLS.unit + target.stride * fields.DST_STRIDE.unit
    builder.emit("set_quant_pre", word)
    if target.layout:
        builder.emit("set_loop3_para", *words(builder, 1, 0))
    if target.layout is StoreLayout.Nz2dn:
        builder.emit("set_channel_para", *words(builder, 0, fields.LOOP0_STRIDE.unit >> fields.PAIR_LOW_BITS))
    if target.atomic:
        builder.emit(f"set_atomic_{target.atomic}")
        builder.emit("set_atomic_add")
    name = f"copy_matrix_cc_to_{_RAW_NAMES[pointer_of(target.pointer).space]}"
    builder.emit(name, source, target.pointer, *words(builder, xm, xt))
    if target.atomic:
        builder.emit("set_atomic_none")
