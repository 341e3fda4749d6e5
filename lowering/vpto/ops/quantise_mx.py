"""Quantisation to the microscaling formats: the loops over groups of rows, and over groups of columns."""

from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto.dtypes import DTYPE_BYTES
from ptoas.dialects.pto.quantise_mx import TQuantMxOp, VecStoreMode
from ptoas.dialects.pto.target import BLOCK_BYTES, Arch
from ptoas.dialects.pto.tile import BOX_LINES, MX_GROUP
from ptoas.dialects.vpto.types import lanes_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder, Int
from ptoas.lowering.vpto.copies import fill_window
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines, element_strides
from ptoas.lowering.vpto.microscaling import magnitudes, packed, quantised, scales_for
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.windows import Window, is_multiple

_PACKING = {1: "PK4_B32", 2: "PK_B32", 4: None}


@expands(TQuantMxOp)
def _quantise(builder: Builder, op: TQuantMxOp) -> None:
    for name in op.INS + op.OUTS[:-1]:
        if element_strides(tile := tile_operand(builder, getattr(op, name)))[1] != 1 and tile.type.cols > 1:
            raise op_error(op, f"needs {name} to be row_major in VPTO")
    src = tile_operand(builder, op.src)
    if op.groups_rows:
        _down_columns(builder, op, src)
    else:
        _find_maxima(builder, op, src)
        _find_scales(builder, op, src)
        _scale_rows(builder, op, src)
    if op.exp_zz:
        _box_exponents(builder, op, src, op.exp_zz)
    if op.overwritten_inputs(Arch.A5):
        with builder.vector_scope():
            padding = Window.of(src, src.rows, src.type.cols - src.cols, 0, src.cols)
            fill_window(padding, registers.broadcast(builder, 0, src.dtype))


def _store(lanes: Lanes, register: SSAValue, tile: TileOperand, offset: Int, size: int = 0) -> None:
    """The low `size` bytes of each lane, by default an element, from `offset` elements on."""
    builder, start = lanes.builder, offset * tile.type.element_bytes
    size = size or tile.type.element_bytes
    word = f"ui{8 * size}"
    if is_multiple(start, BLOCK_BYTES):
        pointer = tile.pointer(word)
        registers.store(builder, lanes.viewed(register, word), pointer, start // size, lanes.mask, _PACKING[size])
    else:
        pointer = builder.moved(tile.pointer(word), start // size)
        registers.store_unaligned(builder, packed(lanes, register, size), pointer, lanes.count.at_most(lanes_of("i32")))


def _store_here(lanes: Lanes, register: SSAValue, value: SSAValue, row: Int) -> None:
    tile = tile_operand(lanes.builder, value)
    _store(lanes, register, tile, row * element_strides(tile)[0] + lanes.col)


def _store_quantised(lanes: Lanes, op: TQuantMxOp, scales: SSAValue) -> None:
    builder, codes = lanes.builder, quantised(lanes, op, scales)
    if not op.is_fp4:
        _store_here(lanes, codes, op.dst, lanes.row)
        return
    dst, count = tile_operand(builder, op.dst), lanes.count.at_most(lanes_of("i32")).in_units_of(2)
    # A product shows that the offset is a multiple of 32, as a quotient would not.
    col = lanes.col // lanes_of("i32") * (lanes_of("i32") // 2)
    _store(Lanes(builder, "i32", Run.ACROSS, lanes.row, col, count), codes, dst, lanes.row * dst.pitch + col)


def _down_columns(builder: Builder, op: TQuantMxOp, src: TileOperand) -> None:
    """With `interleave`, the exponents of two groups go in neighbouring bytes."""
    together = 2 if op.interleaves else 1
    bands = (0, src.rows // (MX_GROUP * together))
    with hoisting_scope(builder), along_lines(builder, "i32", Run.ACROSS, bands, src.cols, Needs.COLUMN) as lanes:
        first, *second = (_quantise_group(lanes, op, lanes.row * together + index) for index in range(together))
        if second:
            both, exp = lanes.apply("vor", first, shifted(lanes, "vshls", second[0], 8)), tile_operand(builder, op.exp)
            _store(lanes, both, exp, lanes.row * exp.pitch + lanes.col * 2, size=2)
        else:
            _store_here(lanes, first, op.exp, lanes.row)


def _quantise_group(lanes: Lanes, op: TQuantMxOp, group: Int) -> SSAValue:
    """Gives the exponents, which it does not store."""
    builder = lanes.builder

    def at(row: Int) -> Lanes:
        return Lanes(builder, "i32", Run.ACROSS, group * MX_GROUP + row, lanes.col, lanes.count)

    with builder.loop(MX_GROUP, carried=[lanes.broadcast(0)]) as row:
        row.carried = [lanes.apply("vmax", row.carried[0], magnitudes(lanes, at(row.counter).of(op.src)))]
    held, scales = scales_for(lanes, op, row.carried[0])
    _store_here(lanes, held.max, op.max, group)
    _store_here(lanes, held.scaling, op.scaling, group)
    with builder.loop(MX_GROUP) as row:
        _store_quantised(at(row.counter), op, scales)
    return held.exp


def _find_maxima(builder: Builder, op: TQuantMxOp, src: TileOperand) -> None:
    """They wait in `max`, in src's type."""
    maxima, per_row = tile_operand(builder, op.max), src.cols // MX_GROUP
    word = f"i{8 * src.type.element_bytes}"
    with hoisting_scope(builder), builder.loop(src.rows) as row, builder.loop(per_row) as group:
        lanes = Lanes(builder, "i32", Run.ACROSS, row.counter, group.counter * MX_GROUP, builder.index(MX_GROUP))
        largest = lanes.viewed(lanes.apply("vcmax", magnitudes(lanes, lanes.of(op.src))), word)
        place, dist = row.counter * per_row + group.counter, f"1PT_B{8 * DTYPE_BYTES[word]}"
        registers.store(builder, largest, maxima.pointer(word), place, registers.all_lanes(builder, word), dist)


def _find_scales(builder: Builder, op: TQuantMxOp, src: TileOperand) -> None:
    """`max` and `scaling` have no gaps. Only an f32 source may have an `exp` with gaps."""
    exp, maxima, scaling = (tile_operand(builder, value) for value in (op.exp, op.max, op.scaling))
    rows, cols = exp.rows, exp.cols
    if cols.known == element_strides(exp)[0]:
        rows, cols = builder.index(1), rows * cols
    with hoisting_scope(builder), along_lines(builder, "i32", Run.ACROSS, (0, rows), cols, Needs.COLUMN) as lanes:
        place = lanes.row * cols + lanes.col
        if is_multiple(place * src.type.element_bytes, BLOCK_BYTES):
            loaded = registers.load(builder, maxima.pointer(), place, None if src.dtype == "f32" else "UNPK_B16")
        else:
            loaded = registers.load_unaligned(builder, builder.moved(maxima.pointer(), place))
        found = lanes.viewed(loaded, "i32")
        held, _ = scales_for(lanes, op, found)
        if held.max is not found:
            _store(lanes, held.max, maxima, place)
        _store(lanes, held.scaling, scaling, place)
        _store_here(lanes, held.exp, op.exp, lanes.row)


def _scale_rows(builder: Builder, op: TQuantMxOp, src: TileOperand) -> None:
    scaling = tile_operand(builder, op.scaling)
    with (
        hoisting_scope(builder),
        along_lines(builder, "i32", Run.ACROSS, (0, src.rows), src.cols, Needs.COLUMN) as lanes,
    ):
        first = (lanes.row * src.cols + lanes.col) // MX_GROUP
        held = registers.load_unaligned(builder, builder.moved(scaling.pointer(), first))
        groups = shifted(lanes, "vshrs", registers.counting(builder, 0, "i32"), MX_GROUP.bit_length() - 1)
        word = f"i{8 * src.type.element_bytes}"
        scales = lanes.viewed(builder.value("vselr", lanes.viewed(held, word), lanes.viewed(groups, word)), "i32")
        scales = scales if src.dtype == "f32" else shifted(lanes, "vshls", scales, 16)
        _store_quantised(lanes, op, lanes.viewed(scales, "f32"))


def _box_exponents(builder: Builder, op: TQuantMxOp, src: TileOperand, value: SSAValue) -> None:
    """A box has a pair of exponents from each of 16 rows."""
    exp, boxes = tile_operand(builder, op.exp), tile_operand(builder, value)
    rows, cols = src.rows.known or 0, (src.cols.known or 0) // MX_GROUP
    pitch = cols if exp.type.rows == 1 else exp.pitch
    if op.storeMode is None or op.storeMode.data is not VecStoreMode.NZ:
        raise op_error(op, "has an exp_zz, which is defined only for storeMode nz")
    if rows % BOX_LINES or cols % 2 or pitch % 2 or rows * cols > boxes.type.size_bytes:
        raise op_error(op, f"has {rows}x{cols} exponents, which are not whole boxes of {BOX_LINES}x2 that fit exp_zz")
    with hoisting_scope(builder), builder.loop(rows, BOX_LINES) as row, builder.loop(cols // 2) as pair:
        lanes = Lanes(builder, "i16", Run.DOWN, row.counter, pair.counter, builder.index(BOX_LINES))
        offsets = lanes.apply("vmuls", registers.counting(builder, 0, "i16"), pitch // 2)
        start = builder.moved(exp.pointer("i16"), row.counter * (pitch // 2) + pair.counter)
        box = builder.value("vgather2", start, offsets, lanes.mask, result=offsets.type)
        place = row.counter * (cols // 2) + pair.counter * BOX_LINES
        registers.store(builder, box, boxes.pointer("i16"), place, lanes.mask)
