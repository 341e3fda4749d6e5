"""Gathers and scatters from one vec tile to another."""

from xdsl.dialects.builtin import i32
from xdsl.ir import SSAValue

from ptoas.dialects.diagnostics import op_error
from ptoas.dialects.pto import gather, tables
from ptoas.dialects.pto.dtypes import DTYPE_BYTES, dtype_of, family, is_integer
from ptoas.dialects.pto.selection import MaskPattern, SelectionOp
from ptoas.dialects.pto.target import BLOCK_BYTES, Space
from ptoas.dialects.pto.types import TileBufType
from ptoas.dialects.vpto.types import AlignType, VRegType, lanes_of, vreg_of
from ptoas.lowering.vpto import registers
from ptoas.lowering.vpto.builder import Builder
from ptoas.lowering.vpto.expansions import expands
from ptoas.lowering.vpto.hoisting import hoisting_scope
from ptoas.lowering.vpto.integers import shifted
from ptoas.lowering.vpto.lanewise import Lanes, Needs, Run, along_lines, element_strides, over_valid_region
from ptoas.lowering.vpto.operands import TileOperand, tile_operand
from ptoas.lowering.vpto.ops.row_folds import along_row
from ptoas.lowering.vpto.strided import Grid, copy_lines, gathered, refuse_in_place, unsigned


def _picked(op: SelectionOp, tile: TileOperand) -> Grid:
    assert op.maskPattern
    pattern, grid = op.maskPattern.data, Grid.of(tile)
    return (grid.rows_from if op.picks_rows else grid.columns_from)(pattern.first, pattern.step)


@expands(gather.TGatherOp)
def _gather(builder: Builder, op: gather.TGatherOp) -> None:
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    if op.indices:
        refuse_in_place(src, dst)
        indices = tile_operand(builder, op.indices)
        dtype = unsigned(max(indices.type.element_bytes, dst.type.element_bytes))
        with hoisting_scope(builder), over_valid_region(dst, [indices], Needs.NOTHING, dtype) as lanes:
            found = gathered(src, 0, lanes.viewed(lanes.of(op.indices), dtype), lanes.mask)
            lanes.store(lanes.viewed(found, dst.dtype), op.dst)
    elif op.maskPattern:
        pattern = op.maskPattern.data
        count = ((src.rows if op.picks_rows else src.cols) + (pattern.step - 1 - pattern.first)) // pattern.step
        if op.picks_rows:
            copy_lines(_picked(op, src), Grid.of(dst), count, src.cols)
        else:  # The rows go end to end, whatever dst's shape.
            copy_lines(_picked(op, src), Grid.of(dst)._replace(pitch=count), src.rows, count)
    else:
        _gather_positions(op, src, dst)


def _gather_positions(op: gather.TGatherOp, src: TileOperand, dst: TileOperand) -> None:
    """Each row is a stream of stores. The bytes that AR has counted at its end are what cdst gets."""
    assert op.cdst
    builder, width = src.builder, lanes_of("i32")
    with hoisting_scope(builder), builder.loop(src.rows) as rows:
        row, start = rows.counter, builder.moved(dst.pointer("i32"), rows.counter * dst.pitch)
        origin = row * (src.cols.in_units_of(width) * width) + (op.offset.value.data if op.offset else 0)

        def step(lanes: Lanes, stream: SSAValue) -> list[SSAValue]:
            positions = registers.counting(builder, origin + lanes.col, "i32")
            kept = builder.value("vsqz", positions, _matches(lanes, op, src))
            return [builder.value("vstur", stream, kept, start, mode="POST_UPDATE")]

        builder.emit("sprclr", spr="AR")
        first = Lanes(builder, "i32", Run.ACROSS, row, builder.index(0), src.cols)
        builder.emit("vstar", *along_row(first, [builder.value("init_align", result=AlignType())], step), start)
        counts = tile_operand(builder, op.cdst).pointer("ui32")
        builder.emit("sprsts", counts, (row * DTYPE_BYTES["ui32"]).to(i32), spr="AR")


def _matches(lanes: Lanes, op: gather.TGatherOp, src: TileOperand) -> SSAValue:
    """Against a tile, all but f16 is compared as unsigned integers, as the library does."""
    assert op.kValue
    builder, values = lanes.builder, lanes.of(op.src)
    if isinstance(op.kValue.type, TileBufType):
        held = tile_operand(builder, op.kValue)
        bounds = registers.load(builder, held.pointer(), lanes.row, f"BRC_B{8 * held.type.element_bytes}")
        if src.dtype == "f16":
            values, bounds = _as_numbers(lanes, values), _converted(lanes, _as_numbers(lanes, bounds), "f32", rnd="R")
        else:
            values = _converted(lanes, values, "si32", rnd="R", sat="SAT") if src.dtype == "f32" else values
            values, bounds = lanes.viewed(values, "ui32"), lanes.viewed(bounds, "ui32")
            bounds = shifted(lanes, "vshrs", bounds, 16) if held.type.element_bytes == 2 else bounds
    elif is_integer(src.dtype) and dtype_of(op.kValue.type).startswith(("f", "bf")):
        raise op_error(op, f"compares {src.dtype} with a kValue of {op.kValue.type}, which VPTO does not support")
    else:
        values = _as_numbers(lanes, values)
        bounds = lanes.broadcast(op.kValue, values)
    return lanes.compare(values, op.comparison.value, bounds)


def _as_numbers(lanes: Lanes, register: SSAValue) -> SSAValue:
    """Those of 16 bits, in the low half of each lane, are widened."""
    dtype = vreg_of(register).dtype
    if DTYPE_BYTES[dtype] == 4:
        return register
    wide = "f32" if dtype == "f16" else "ui32" if dtype.startswith("u") else "si32"
    return _converted(lanes, register, wide, part="EVEN")


def _converted(lanes: Lanes, register: SSAValue, dtype: str, **modes: str) -> SSAValue:
    """No instruction makes a float of a ui32, so one is taken as signed."""
    source = vreg_of(register).dtype
    source = f"s{family(source)}" if is_integer(source) and source != "ui16" else source
    operands = lanes.viewed(register, source), lanes.viewed(lanes.mask, source)
    return lanes.builder.value("vcvt", *operands, result=VRegType.of(dtype), **modes)


@expands(gather.TGatherBOp)
def _gather_blocks(builder: Builder, op: gather.TGatherBOp) -> None:
    src, table, dst = (tile_operand(builder, value) for value in (op.src, op.offsets, op.dst))
    if not dst.type.is_row_major or (src.address.known or 0) % BLOCK_BYTES:
        raise op_error(op, f"needs a row_major dst and a {BLOCK_BYTES}-byte aligned src in VPTO")
    refuse_in_place(src, dst)
    # The offsets are 32-bit integers, whatever the type of their tile.
    words, pitch, per_block = table.pointer("ui32"), element_strides(table)[0], BLOCK_BYTES // dst.type.element_bytes
    is_aligned = (table.address.known or 0) % BLOCK_BYTES == pitch * DTYPE_BYTES["ui32"] % BLOCK_BYTES == 0
    with hoisting_scope(builder), over_valid_region(dst, [], Needs.COLUMN) as lanes:
        place = lanes.row * pitch + lanes.col // per_block
        if is_aligned:
            offsets = registers.load(builder, words, place)
        else:
            offsets = registers.load_unaligned(builder, builder.moved(words, place))
        blocks = lanes.count.at_most(lanes_of(dst.dtype)).in_units_of(per_block)
        mask, register = registers.first_lanes(builder, blocks, "ui32"), VRegType.of(dst.dtype)
        lanes.store(builder.value("vgatherb", src.pointer(dst.dtype), offsets, mask, result=register), op.dst)


@expands(gather.TScatterOp)
def _scatter(builder: Builder, op: gather.TScatterOp) -> None:
    src, dst = tile_operand(builder, op.src), tile_operand(builder, op.dst)
    if op.maskPattern is None or op.maskPattern.data is not MaskPattern.P1111:
        refuse_in_place(src, dst)
        _clear(dst)
    if op.indexes is None:
        copy_lines(Grid.of(src), _picked(op, dst), src.rows, src.cols)
        return
    indexes = tile_operand(builder, op.indexes)
    dtype = unsigned(indexes.type.element_bytes)
    with hoisting_scope(builder), over_valid_region(indexes, [src], Needs.NOTHING, dtype) as lanes:
        builder.emit("vscatter", lanes.of(op.src), dst.pointer(), lanes.viewed(lanes.of(op.indexes), dtype), lanes.mask)


def _clear(tile: TileOperand) -> None:
    """All of it, whatever is valid."""
    builder, length = tile.builder, tile.builder.index(tile.type.size_bytes)
    if (tile.address.known or 0) % BLOCK_BYTES:
        raise op_error(builder.origin, f"needs a {BLOCK_BYTES}-byte aligned dst in VPTO")
    with hoisting_scope(builder), along_lines(builder, "ui8", Run.FLAT, (0, 1), length, Needs.NOTHING) as lanes:
        registers.store(builder, lanes.broadcast(0), tile.pointer("ui8"), lanes.col, lanes.mask)


@expands(tables.TableOp)
def _refuse_table(builder: Builder, op: tables.TableOp) -> None:
    if op.data.space is Space.VEC:
        raise op_error(op, "has no expansion into VPTO: it runs on the vector pipe, where only SIMT code can reach gm")
    raise op_error(op, "has no expansion into VPTO for a dst in mat; load each row with pto.tload")
